"""Six typhoons of 2014-16: Taipower's outage counts and the Central Weather Bureau's stations."""

import numpy as np
import pandas as pd
import pytest
import xarray as xr

from windthrow import pipelines
from windthrow.storage.catalogue import Catalogue

pytestmark = pytest.mark.slow


def run(real_data, output, **compute):
    folder = real_data / "taiwan"
    study = {
        "output": output,
        "areas": {"file": folder / "villages.geojson"},
        "weather": {"files": folder / "weather_*.nc"},
        "events": {"file": folder / "events.csv"},
        "outages": {"files": folder / "outages.csv"},
    }
    return pipelines.run(study, **compute)


def scores(results):
    return results.evaluation.scores.set_index("model").loc["default"]


@pytest.fixture(scope="module")
def results(real_data, tmp_path_factory):
    return run(real_data, tmp_path_factory.mktemp("taiwan"), workers=2)


def test_one_run_goes_from_files_to_held_out_scores_and_a_map(results):
    held_out = scores(results)
    assert held_out["r2"] >= 0.20
    assert held_out["auc"] >= 0.90
    assert held_out["within_event_auc"] >= 0.76
    assert len(results.table) == len(results.evaluation.predictions) == 7360 * 6
    assert (results.folder / "map.png").read().startswith(b"\x89PNG")


def test_a_villages_peak_gust_is_close_to_its_nearest_cells(results, real_data):
    rows = results.table.query("event == 'Soudelor'")
    with xr.open_dataset(real_data / "taiwan" / "weather_Soudelor.nc") as weather:
        places = {"longitude": xr.DataArray(rows["lon"]), "latitude": xr.DataArray(rows["lat"])}
        nearest = weather["gust"].max("time").sel(places, method="nearest")
    assert np.median(np.abs(nearest - rows["gust_max"])) < 0.01


@pytest.mark.parametrize("place", ["one worker", "scheduler"])
def test_the_result_does_not_depend_on_where_it_ran(results, real_data, tmp_path, request, place):
    compute = (
        {"scheduler": request.getfixturevalue(place)} if place == "scheduler" else {"workers": 1}
    )
    other = run(real_data, tmp_path, **compute)
    pd.testing.assert_frame_equal(other.table, results.table, check_exact=True)
    ours, theirs = (Catalogue(r.folder / "storms").output.digest for r in (results, other))
    assert ours == theirs
    assert scores(other)["auc"] == pytest.approx(scores(results)["auc"], abs=0.005)
    assert scores(other)["r2"] == pytest.approx(scores(results)["r2"], abs=0.03)
