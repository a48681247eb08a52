"""xarray rasters as the input of `ingest_lights`."""

import numpy as np
import pandas as pd
import pytest
import rioxarray
import xarray as xr

from tests.granules import CLEAR, CLOUDY, cell_areas, geotiff, tile
from windthrow.engine.errors import InputError
from windthrow.pipelines import collect, ingest_lights, lights

POSITIONS = np.arange(12, dtype=np.float32).reshape(3, 4)
NIGHT = np.datetime64("2021-02-16")


def stack(times):
    """South up, with longitude first."""
    place = {"lat": [27.5, 28.5, 29.5], "lon": [-89.5, -88.5, -87.5, -86.5]}
    values = [POSITIONS[::-1] + 100 * n for n in range(len(times))]
    return xr.DataArray(values, {"time": pd.to_datetime(times)} | place).transpose("lon", ...)


def test_a_stack_keeps_its_places_and_a_rerun_writes_only_changes(tmp_path):
    raster = stack(["2021-02-16", "2021-02-17"])
    store = ingest_lights(raster.chunk(time=1), to=tmp_path)
    assert (store.lat[0], store.lon[0], store.time[0]) == (29.5, -89.5, NIGHT)
    np.testing.assert_equal(store.radiance.values, [POSITIONS, POSITIONS + 100])
    with collect() as summary:
        ingest_lights(raster, to=tmp_path)
    assert "written" not in str(summary)
    with pytest.raises(InputError, match="raster of 2021-02-16 differs"):
        ingest_lights(raster + 1, to=tmp_path)


def test_first_days_of_months_are_composites(tmp_path):
    store = ingest_lights(stack(["2017-09-01", "2017-10-01"]), to=tmp_path)
    assert (store.attrs["product"], store.sizes["time"]) == ("monthly GeoTIFF", 2)


@pytest.mark.parametrize("place", [{}, {"crs": "EPSG:3857", "cell": 1000}])
def test_an_opened_file_gives_what_the_file_gives(tmp_path, place):
    file = geotiff(tmp_path / "a_20210216.tif", POSITIONS, nodata=5, **place)
    with rioxarray.open_rasterio(file) as raster:
        found = ingest_lights(raster.assign_coords(time=NIGHT), to=tmp_path / "a")
    xr.testing.assert_allclose(found, ingest_lights(file, to=tmp_path / "b"))


def test_flags_among_the_variables_still_mask(tmp_path):
    file = tile(tmp_path, NIGHT, np.ones((2, 2)), cloud_mask=[CLEAR, CLOUDY])
    ingest_lights(ingest_lights(file, to=tmp_path / "a") * 1, to=tmp_path / "b")
    values = lights(tmp_path / "b", areas=cell_areas(1, 2, 5), to=tmp_path, values_only=True)
    np.testing.assert_equal(values.compute()["radiance_mean"].to_numpy(), [1, np.nan])


@pytest.mark.slow
def test_a_raster_reaches_a_cluster(tmp_path, scheduler):
    store = ingest_lights(stack(["2021-02-16"]), to=tmp_path, scheduler=scheduler)
    np.testing.assert_equal(store.radiance.values, [POSITIONS])


def test_a_raster_without_a_date_or_a_place_is_refused(tmp_path):
    raster = stack(["2021-02-16"])
    for broken, cause in (
        (raster.squeeze(drop=True), "has no dates"),
        (raster.rename(lon="x", lat="y"), "not placed on the Earth"),
        (raster.isel(lon=[0, 1, 3]), "no regular grid"),
        (raster.expand_dims(band=2), "further dimension 'band'"),
    ):
        with pytest.raises(InputError, match=cause):
            ingest_lights(broken, to=tmp_path)
