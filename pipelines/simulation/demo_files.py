"""The demo's inputs, as the files that a user would bring."""

from collections.abc import Iterator

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from rasterio import Affine, MemoryFile

from windthrow.pipelines.simulation import scenario
from windthrow.storage.location import Bytes

_SEED = 2020


def input_files() -> Iterator[tuple[str, Bytes]]:
    """Each file's path and content."""
    random = np.random.default_rng(_SEED)
    districts, lows, shares = scenario.island(random), scenario.lows(), {}
    yield "districts.geojson", districts.to_json(drop_id=True).encode()
    for low in lows:
        fields = scenario.weather(low, random)
        shares[low] = scenario.share_out(districts, fields, random)
        yield f"weather/{low.name}.nc", fields.to_netcdf(engine="scipy")
    events = pd.DataFrame(
        [(low.name, f"{low.times[0]}:00Z", f"{low.times[-1]}:00Z") for low in lows],
        columns=["event", "start", "end"],
    )
    yield "events.csv", events.to_csv(index=False).encode()
    yield "outages.csv", scenario.outage_table(districts, shares).to_csv(index=False).encode()
    for night, radiance in scenario.night_lights(districts, shares, random).items():
        yield f"lights/simulated_{night.item():%Y%m%d}.tif", _geotiff(radiance)


def _geotiff(radiance: NDArray[np.float32]) -> bytes:
    grid = scenario.LIGHTS_GRID
    shape = {"height": grid.rows, "width": grid.columns, "count": 1, "dtype": "float32"}
    place = {"crs": "EPSG:4326", "transform": Affine(*grid.transform), "nodata": np.nan}
    with MemoryFile() as memory:
        with memory.open(driver="GTiff", compress="deflate", **shape, **place) as raster:
            raster.write(radiance, 1)
        return memory.read()
