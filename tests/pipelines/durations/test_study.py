import numpy as np
import pandas as pd
import pytest
import xarray as xr

from tests.duration_scenes import START, Scene
from tests.reports import Parsed
from windthrow.engine.errors import InputError
from windthrow.pipelines import plan, run
from windthrow.storage.durations.store import Durations

STUDY = """
output = "out"
skip = ["table", "storms"]
[areas]
file = "areas.geojson"
[attributes]
tables = "cover.csv"
[weather]
files = "gust.nc"
[zonal]
[outages]
files = "log.csv"
[duration]
lines = "lines.geojson"
cover_columns = "forest"
test_start = 2021-04-01
"""


def write_study(folder):
    scene = Scene(size=9, days=130, count=500)
    scene.areas.to_file(folder / "areas.geojson")
    scene.lines.to_file(folder / "lines.geojson")
    scene.land_cover.to_csv(folder / "cover.csv", index=False)
    scene.outages.assign(customers=10).to_csv(folder / "log.csv", index=False)
    hours, cells = np.arange(scene.days * 24), np.arange(3)
    gust = scene.gust(hours[:, None], np.arange(9)).reshape(-1, 3, 3)
    time = START.tz_localize(None) + pd.to_timedelta(hours, "h")
    coordinates = {"time": time, "lat": 30.15 + 0.3 * cells, "lon": -123.8 + 0.4 * cells}
    field = xr.DataArray(gust, coordinates, attrs={"units": "m/s"})
    field.to_dataset(name="gust").to_netcdf(folder / "gust.nc")
    (folder / "study.toml").write_text(STUDY)
    return folder / "study.toml"


@pytest.mark.slow
def test_a_study_and_the_commands_agree(tmp_path, cli, monkeypatch):
    monkeypatch.chdir(tmp_path)
    study = write_study(tmp_path)
    assert plan(study).set_index("stage").loc["duration", "state"] == "after zonal"
    run(study)
    assert plan(study).set_index("stage").loc["duration", "state"] == "done"
    stored = Durations.open("out/duration")
    assert set(stored.network["layer"]) == {
        "land_cover",
        "lines",
        "outages",
        "weather",
        "multiplex",
    }
    page = Parsed((tmp_path / "out" / "report.html").read_text(encoding="utf-8"))
    assert all(note in page.text for note in stored.notes)
    shown = np.array(page.data[0]["views"][0]["values"]["probability"]) / 1000
    np.testing.assert_allclose(shown, stored.outlook["probability"], atol=0.001)

    command = "duration out/outages --weather out/zonal --areas areas.geojson --lines lines.geojson"
    command += " --land-cover cover.csv --cover-column forest --test-start 2021-04-01 --to own"
    code, printed = cli(*command.split())
    assert code == 0
    assert "The duration has no skill" in printed
    pd.testing.assert_frame_equal(Durations.open("own").scores, stored.scores)

    command = "predict-duration own --weather out/zonal/values --outages out/outages --to now.csv"
    assert cli(*command.split())[0] == 0
    np.testing.assert_allclose(pd.read_csv("now.csv")["probability"], stored.outlook["probability"])


def test_a_study_without_weather_by_area_is_told_what_to_add():
    study = {"output": "o", "areas": {"file": "a"}, "outages": {"files": "b"}, "duration": {}}
    with pytest.raises(InputError, match=r"Add \[zonal\] or \[stations\]"):
        plan(study)
