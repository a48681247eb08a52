"""The areas that everything is aggregated to. See docs/areas.md."""

from windthrow.storage.areas.grids import grid_areas
from windthrow.storage.areas.reading import AreaSource, read_areas
from windthrow.storage.areas.value import Areas

__all__ = ["AreaSource", "Areas", "grid_areas", "read_areas"]
