"""ECMWF's ensemble for the St Jude storm, and Taipower's typhoons."""

import geopandas as gpd
import numpy as np
import pandas as pd
import pytest
import shapely
import xarray as xr

from windthrow import pipelines
from windthrow.engine.forecasts.steps import Steps, Timeline

FIGURES = ["probability", "expected", "p10", "p50", "p90"]


def test_51_real_members_go_through_a_gust_only_model(real_data):
    random = np.random.default_rng(0)
    gust = random.uniform(10, 35, 600)
    out = random.poisson((gust - 20).clip(0) ** 2)
    simulated = {"event": np.arange(600) // 20, "gust_max": gust, "customers_out": out}
    model = pipelines.train(pd.DataFrame(simulated).assign(area=np.arange(600) % 20))
    shapes = shapely.box([-1, -5], [50, 57], [1, -3], [51, 58])
    areas = gpd.GeoDataFrame({"area": ["Channel", "Highlands"]}, geometry=shapes, crs=4326)
    found = pipelines.forecast(model, real_data / "weather" / "ens_storm.grib", areas=areas)
    assert (found.card["members"], found.card["issued"]) == (51, "2013-10-25T00:00Z")
    channel, highlands = found.areas.itertuples()
    assert channel.gust_ms > 25 > highlands.gust_ms
    assert channel.expected > 10 * highlands.expected
    assert channel.p10 < channel.p50 < channel.p90
    assert f"{channel.worst_time:%Y-%m-%d}" == "2013-10-28"


@pytest.mark.parametrize(("hours", "bias"), [(3, 0.1), (6, 0.2)])
def test_longer_steps_keep_the_typhoons_hours_of_strong_wind(real_data, hours, bias):
    """Holding each step's maximum gives 21 and 44 % too many."""
    true = found = 0
    for file in (real_data / "taiwan").glob("weather_*.nc"):
        gust = xr.load_dataset(file)["gust"][:, ::3, ::3]
        gust = gust[: len(gust) // hours * hours]
        maxima = gust.to_numpy().reshape(-1, hours, *gust.shape[1:]).max(axis=1)
        times = gust["time"].to_numpy()[hours - 1 :: hours].astype("M8[s]")
        intervals_s = np.full(len(times), hours * 3600)
        steps = Steps(units="m/s", statistic="maximum", times=times, intervals_s=intervals_s)
        true += int((gust >= 20).sum())
        found += int((Timeline.of(steps, 3600).spread(maxima) >= 20).sum())
    assert found == pytest.approx(true, rel=bias)


@pytest.mark.slow
def test_a_held_out_typhoon_gets_the_numbers_that_evaluate_gave_it(real_data, tmp_path):
    folder = real_data / "taiwan"
    study = {
        "output": tmp_path / "all",
        "skip": ["map", "report", "model"],
        "areas": {"file": folder / "villages.geojson"},
        "weather": {"files": folder / "weather_*.nc"},
        "events": {"file": folder / "events.csv"},
        "outages": {"files": folder / "outages.csv"},
    }
    pipelines.run(study)
    held_out = pipelines.evaluate(tmp_path / "all" / "table", models=["default"]).predictions
    held_out = held_out.query("event == 'Soudelor' and model == 'default'").set_index("area")

    pd.read_csv(folder / "events.csv").query("event != 'Soudelor'").to_csv(tmp_path / "others.csv")
    others = {"events": {"file": tmp_path / "others.csv"}, "model": {"evaluate": False}}
    study |= others | {"skip": ["map", "report"]}
    pipelines.run(study)
    areas = pipelines.forecast(study, folder / "weather_Soudelor.nc").areas.set_index("area")
    np.testing.assert_allclose(areas[FIGURES], held_out.loc[areas.index, FIGURES], rtol=1e-6)
