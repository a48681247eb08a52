import numpy as np
import pandas as pd
import pytest
import xarray as xr

from tests import forecast_files as files
from windthrow.engine.errors import DamagedError, InputError
from windthrow.pipelines import collect, ingest_weather


def ingest(tmp_path, content, name="run", **options):
    (tmp_path / f"{name}.grib2").write_bytes(content)
    source, to = tmp_path / f"{name}.grib2", tmp_path / "run.zarr"
    return ingest_weather(source, to=to, forecast=True, workers=1, **options)


def test_ecmwf_gusts_keep_one_name_and_totals_become_amounts(tmp_path):
    ours = ingest(tmp_path, files.ecmwf([20, 25])).load()
    plain = xr.open_zarr(tmp_path / "run.zarr", chunks=None)
    xr.testing.assert_equal(plain.load(), ours)
    assert plain.attrs["forecast_reference_time"] == "2022-01-10T00:00:00Z"
    assert plain["gust"].dims == ("member", "time", "lat", "lon")
    assert plain["gust"].attrs["intervals_s"] == [None] + [3600] * 4 + [10800] * 4 + [21600] * 4
    assert plain["gust"].sel(time="2022-01-11T00")[:, 0, 0].values.tolist() == [20, 25]
    rain = plain["precipitation"][1, :, 0, 0]
    np.testing.assert_allclose(rain, [np.nan] + [1.5] * 8 + [3] * 4, atol=1e-4)


def test_gefs_totals_restart_every_six_hours(tmp_path):
    run = ingest(tmp_path, files.gefs())
    assert run["gust"].attrs["statistic"] == "instant"
    np.testing.assert_allclose(run["precipitation"][0, :, 0, 0], [np.nan, 3, 6, 9, 12])


def test_a_converted_forecasts_running_total_is_recognised(tmp_path):
    steps = pd.to_timedelta([6, 9, 12], unit="h")
    total = np.array([6, 9, 15], "f4")[:, None, None] * np.ones((4, 6), "f4") / 1000
    issued = ((), files.ISSUED, {"standard_name": "forecast_reference_time"})
    converted = xr.Dataset(
        {"tp": (("step", "lat", "lon"), total, {"units": "m"})},
        {"time": issued, "step": steps, "lat": files.LATS, "lon": files.LONS},
    )
    run = ingest_weather(converted, to=tmp_path, forecast=True)
    np.testing.assert_allclose(run["precipitation"][0, :, 0, 0], [3, 3, 6], rtol=1e-5)


def test_a_run_is_written_once_and_repaired_from_the_same_files(tmp_path, cli):
    first = ingest(tmp_path, files.ecmwf([20, 25]), fields="gust").load()
    store = tmp_path / "run.zarr"
    (store / "gust" / "c.1.0.0.0").unlink()
    with pytest.raises(DamagedError):
        ingest_weather(store, to=tmp_path / "copy", forecast=True)
    arguments = "ingest", "weather", tmp_path / "run.grib2", "--to", store, "--fields", "gust"
    with collect() as summary:
        assert cli(*arguments, "--forecast")[0] == 0
    assert summary["weather", "members written"] == summary["weather", "members up to date"] == 1
    with pytest.raises(InputError, match="written once"):
        ingest(tmp_path, files.gefs(), name="other")
    xr.testing.assert_equal(xr.open_zarr(store, chunks=None).load(), first)
    assert "--forecast" in cli(*arguments)[1]


def test_a_box_and_an_issue_time_apply_in_a_bucket(bucket):
    options = {"bbox": (11, 51, 13, 53), "issued": "2022-01-09T18:00", "forecast": True}
    run = ingest_weather(files.ensemble([20, 21, 22]), to=bucket, **options)
    assert run["gust"].shape == (3, 24, 2, 2)
    assert run["gust"].max().compute() == 24
    assert run.attrs["forecast_reference_time"] == "2022-01-09T18:00:00Z"


@pytest.mark.parametrize(
    ("later", "cause"), [(files.ISSUED, "two frames"), (pd.Timestamp("2022-01-10T12"), "2 runs")]
)
def test_files_of_two_runs_are_refused(tmp_path, later, cause):
    with pytest.raises(InputError, match=cause):
        ingest(tmp_path, files.ecmwf([20]) + files.ecmwf([25], issued=later))
