"""Forecasts with models of damage classes and of durations."""

import numpy as np
import pandas as pd
import pytest
import xarray as xr

from tests import duration_scenes, studies
from tests import forecast_files as files
from windthrow import pipelines
from windthrow.engine.errors import InputError


@pytest.mark.slow
def test_wind_objects_get_the_class_that_predict_gives_them(scene, tmp_path):
    starts = [f"2021-02-11T{hour:02}:30Z" for hour in range(5, 11) for _ in range(5)]
    starts += [f"2021-03-11T{hour:02}:30Z" for hour in range(5, 11)]
    incidents = pd.DataFrame(
        {"id": range(36), "start": starts, "lon": 14.5, "lat": 52.0, "customers": 1}
    )
    options = {"areas": studies.districts(), "class_limit": 3, "start": "2021"}
    labelled = pipelines.label(scene.output / "storms", incidents, to=tmp_path / "t", **options)
    model = pipelines.train(tmp_path / "t", to=tmp_path / "damage", model="bayes")
    study = scene.file(forecast={"damage_model": str(tmp_path / "damage")})
    objects = pipelines.forecast(study, scene.folder / "Bo.nc", to=tmp_path / "f").table("objects")
    predicted = pipelines.predict(model, tmp_path / "t")[labelled["time"].dt.month == 2]
    assert objects["predicted_class"].tolist() == predicted["predicted_class"].tolist() == [2] * 6
    np.testing.assert_allclose(objects["probability_2"], predicted["probability_2"], rtol=1e-5)

    (tmp_path / "ens.grib2").write_bytes(files.ecmwf([5, 22]))
    objects = pipelines.forecast(study, tmp_path / "ens.grib2", to=tmp_path / "f").table("objects")
    assert objects[["member", "gust_max"]].to_numpy().tolist() == [[1, 27]]
    with pytest.raises(InputError, match="predicts counts"):
        pipelines.forecast(study, tmp_path / "ens.grib2", damage_model=scene.output / "model")


@pytest.mark.slow
def test_durations_are_those_of_the_median_members_worst_window(tmp_path):
    scene = duration_scenes.Scene(size=8, days=120, count=600)
    weather = scene.weather().drop(columns="lightning_mean")
    starts = {"validation_start": "2021-02-25", "test_start": "2021-03-29", "workers": 1}
    given = {"outages": scene.outages, "areas": scene.areas, "weather": weather}
    pipelines.duration(**given, **starts, to=tmp_path)
    table = pd.DataFrame({"gust_max": np.arange(200) / 8, "customers_out": np.arange(200) // 100})
    model = pipelines.train(table.assign(event=np.arange(200) % 4), model="logistic+negbin")
    run = files.ensemble([10, 17, 30]).assign_coords(
        lat=32 - np.arange(4), lon=-126 + 3 * np.arange(6)
    )
    run = run.copy(
        data={
            name: xr.broadcast(v.isel(lon=0), v)[0].transpose(*v.dims).values
            for name, v in run.items()
        }
    )
    found = pipelines.forecast(model, run, areas=scene.areas, duration=tmp_path)

    hourly = run.isel(member=1, lat=0, lon=0, drop=True).to_dataframe().add_suffix("_mean")
    hourly = hourly.assign(gust_std=0, precipitation_std=0, temperature_std=0).reset_index()
    direct = pipelines.predict_duration(
        tmp_path,
        weather=hourly.merge(scene.areas[["area"]], "cross"),
        timezone="UTC",
        start="2022-01-10",
        end="2022-01-10T23:00",
    )
    worst = direct.dropna().sort_values("probability", kind="stable").groupby("area").last()
    np.testing.assert_allclose(found.areas["duration_p_over_6h"], worst["p_over_6h"], rtol=1e-5)
    dry = pipelines.forecast(model, run[["gust"]], areas=scene.areas, duration=tmp_path)
    assert any("no durations" in note for note in dry.card["notes"])
