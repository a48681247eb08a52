"""The weather that a later stage was given, as a cube."""

import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING

from windthrow.storage.cube import Cube
from windthrow.storage.location import Source
from windthrow.storage.weather.store import WEATHER

if TYPE_CHECKING:
    import xarray as xr


@contextmanager
def weather_cube(source: "Source | Cube | xr.Dataset | xr.DataArray") -> Iterator[Cube]:
    """A store, or a dataset ingested into a temporary one on this machine's disk."""
    if isinstance(source, Cube):
        yield source
    elif hasattr(source, "coords"):
        from windthrow.pipelines.runtime.compute import connect
        from windthrow.pipelines.weather.inputs import gather
        from windthrow.pipelines.weather.publishing import update
        from windthrow.storage.location import Location
        from windthrow.storage.weather.series import Selection

        with tempfile.TemporaryDirectory(prefix="windthrow-") as folder, connect() as compute:
            store = Location.of(f"{folder}/weather.zarr")
            yield update(gather([source], store), store, Selection(), compute, replacing=False)
    else:
        yield Cube.open(source, WEATHER)


def load_weather(source: Source) -> "xr.Dataset":
    """A store as a lazy dataset over the range that it holds. Damage is an error, never NaN."""
    return Cube.open(source, WEATHER).to_xarray()
