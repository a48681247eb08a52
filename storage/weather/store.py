"""The weather store's format."""

from windthrow.storage.cube import cube_format

WEATHER = cube_format("weather", version=1)
