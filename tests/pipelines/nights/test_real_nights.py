"""Real night lights. Data: NASA Black Marble; NOAA and the Earth Observation Group."""

import numpy as np
import pandas as pd
import pytest
import rasterio
from exactextract import exact_extract

from tests import dallas
from tests.granules import geotiff
from windthrow.pipelines import collect, ingest_lights, lights
from windthrow.storage.areas import grid_areas
from windthrow.storage.cube import Cube
from windthrow.storage.lights.store import LIGHTS


@pytest.fixture(scope="module")
def store(real_data, tmp_path_factory):
    target = tmp_path_factory.mktemp("dallas") / "s"
    with collect() as summary:
        ingest_lights(sorted((real_data / "lights/dallas").iterdir(), reverse=True), to=target)
    assert summary["ingest lights", "files on a shifted grid, averaged by area"] == 35
    return target


def test_dallas_matches_exactextract(real_data, store, tmp_path):
    cells = dallas.cells()
    values = lights(store, areas=cells, to=tmp_path, values_only=True).compute()
    assert values["time"].nunique() == 105
    kinds = {"mean": "mean", "std": "stdev", "min": "min", "max": "max"}
    wanted = [f"{name}={kind}(coverage_weight=area_spherical_km2)" for name, kind in kinds.items()]
    compared = clouded = 0
    north = round(Cube.open(store, LIGHTS).layout.grid.bounds[3], 10)
    for time, night in values.groupby("time"):
        with rasterio.open(real_data / f"lights/dallas/Dallas_{time:%Y%m%d}.tif") as raster:
            kept = night["radiance_mean"].notna().to_numpy()
            if np.isnan(raster.read(1)).all():
                clouded += 1
                assert not kept.any()
            elif kept.any() and (off := abs(round(raster.transform.f, 10) - north)) < 1e-6:
                expected = exact_extract(raster, cells.frame[kept], wanted, output="pandas")
                found = night.loc[kept, [f"radiance_{name}" for name in kinds]]
                # Two files lie 2 mm south of the store's grid, and are stored as they are.
                np.testing.assert_allclose(found, expected[list(kinds)], 2e-5 if off else 1e-5)
                compared += kept.sum()
    assert clouded > 10
    assert compared > 5000


def test_dallas_has_few_false_alarms_and_painted_losses_are_found(store):
    counts = dallas.skill(store)
    assert counts["judged"] >= 0.5 * counts["clear"]
    assert counts["dark"] <= 0.02 * counts["judged"]
    for place in ("block", "scene"):
        found, painted = counts[place, 0.5]
        assert found >= 0.9 * painted > 0


@pytest.mark.slow
def test_the_command_finds_a_loss_painted_into_a_file(real_data, store, tmp_path):
    lights(store, areas=dallas.cells(), to=tmp_path / "plain")
    plain = pd.read_parquet(tmp_path / "plain/estimates")
    before = plain[dallas.before_a_storm(plain["time"].dt.tz_localize(None))]
    counts = dallas.skill(store)
    assert (before["state"] != "unobserved").sum() == counts["judged"]
    assert (before["state"] == "dark").sum() == counts["dark"]
    with rasterio.open(real_data / "lights/dallas/Dallas_20200813.tif") as raster:
        cell, _, west, _, _, north = raster.transform[:6]
        painted = geotiff(tmp_path / "p_20200813.tif", raster.read(1) / 2, west, north, cell)
    ingest_lights(real_data / "lights/dallas", to=tmp_path / "s")
    ingest_lights(painted, to=tmp_path / "s", replace=True)
    lights(tmp_path / "s", areas=dallas.cells(), to=tmp_path / "o")
    curve = pd.read_parquet(tmp_path / "o/recovery").set_index("time").loc["2020-08-13"]
    assert curve["areas_dark"] > 4 * curve["areas_lit"]
    assert curve["event"] == "blackout-2020-08-13"


def test_snow_is_never_lit_and_does_not_darken_the_nights_after(real_data, tmp_path):
    ingest_lights(real_data / "lights/dallas-snow", to=tmp_path / "s")
    lights(tmp_path / "s", areas=dallas.cells(), to=tmp_path / "o")
    rows = pd.read_parquet(tmp_path / "o/estimates").dropna(subset="radiance").set_index("time")
    assert set(rows.loc["2021-02-16", "state"]) == {"unobserved"}
    assert not (rows["state"] == "dark").any()
    assert pd.read_parquet(tmp_path / "o/events").empty


def test_puerto_rico_goes_dark_after_maria_and_recovers(real_data, tmp_path):
    ingest_lights(real_data / "lights/puerto-rico-monthly", to=tmp_path / "s")
    areas = grid_areas(5, bbox=(-66.43, 17.95, -65.62, 18.48))
    lights(tmp_path / "s", areas=areas, to=tmp_path / "o")
    assert pd.read_parquet(tmp_path / "o/events")["event"].tolist() == ["blackout-2017-09-01"]
    curve = pd.read_parquet(tmp_path / "o/recovery").set_index("time")
    dark = curve["areas_dark"] / (curve["areas_dark"] + curve["areas_lit"])
    assert dark[:"2017-08"].max() < 0.02
    assert dark["2017-10-01"] > 0.9 > 0.25 > dark["2018-04-01"]
    assert curve["light_share"]["2017-10-01"] < 0.35
    assert curve["light_share"]["2017-10":"2018-03"].is_monotonic_increasing


def test_a_dmsp_annual_clip(real_data, tmp_path):
    radiance = ingest_lights(real_data / "lights/STP_OLS_1992.tif", to=tmp_path / "s").radiance
    assert radiance.attrs["units"] == "DN"
    assert 0 <= radiance.min() < radiance.max() <= 63
    assert radiance.isnull().any()
