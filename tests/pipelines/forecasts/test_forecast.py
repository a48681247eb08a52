import shutil

import geopandas as gpd
import numpy as np
import pandas as pd
import pytest

from tests import forecast_files as files
from tests import studies
from tests.json_service import json_service
from windthrow import pipelines
from windthrow.engine.errors import InputError
from windthrow.pipelines import collect, forecast

FIGURES = ["probability", "expected", "p10", "p50", "p90"]


def trained(scene, *, ignore=(), **added):
    table = pipelines.run(scene.file(), workers=1).table.assign(**added)
    return pipelines.train(
        table.drop(columns=["weather_coverage", *ignore]), model="logistic+negbin"
    )


def test_a_storm_of_the_table_gets_the_numbers_that_predict_gave_it(scene, study, tmp_path):
    window = {"start": "2021-02-11", "end": "2021-02-11"}
    found = forecast(study, scene.folder / "Bo.nc", to=tmp_path, **window)
    predicted = pd.read_parquet(scene.output / "predictions.parquet").query("event == 'Bo'")
    np.testing.assert_allclose(found.areas[FIGURES], predicted[FIGURES], rtol=1e-6)
    assert (found.areas["worst_time"] == "2021-02-11T06:00Z").all()
    assert found.table("analogues")["event"].tolist() == ["Ada"]  # The others had not happened.


def test_the_command_needs_only_the_study_and_the_files_and_writes_a_briefing(scene, cli, tmp_path):
    (tmp_path / "ens.grib2").write_bytes(files.ecmwf([10, 19, 22]))
    study = scene.file(forecast={"region": "poles"})
    code, text = cli("forecast", study, tmp_path / "ens.grib2", "--level", "crews=2000")
    assert code == 0, text
    assert "3 members" in text
    assert "chance of over 2,000 (crews)" in text
    assert "Steps are up to 6 h long" in text
    assert "sum of each area's own peak" in text
    folder = scene.output / "forecast"
    areas, totals = (
        gpd.read_parquet(folder / "areas.parquet"),
        pd.read_parquet(folder / "totals.parquet"),
    )
    np.testing.assert_allclose(areas["gust_ms"], 19 + areas["area"].str[2].astype(int))
    assert totals["expected"].tolist() == pytest.approx(
        [areas["expected"].sum(), *areas.groupby("region")["expected"].sum()]
    )
    assert (folder / "briefing.html").stat().st_size


def test_longer_steps_and_running_totals_give_the_features_of_hourly_weather(study, tmp_path):
    (tmp_path / "ens.grib2").write_bytes(files.ecmwf([21]))
    hourly = files.ensemble([21], start="2022-01-10T03", hours=46, windy=slice(19, 22))
    gust = hourly["gust"].values
    gust[:, [19, 21]] = (gust[:, [20]] + 5) / 2  # A step's maximum is reached in one of its hours.
    hourly["temperature"][:] = 280 - 273.15
    ours, theirs = (forecast(study, s, to=tmp_path / "f") for s in (tmp_path / "ens.grib2", hourly))
    np.testing.assert_allclose(ours.areas[FIGURES], theirs.areas[FIGURES], rtol=1e-4)


def test_members_are_mixed_and_levels_and_analogues_follow(scene, study, tmp_path):
    alone = [forecast(study, files.ensemble([peak]), to=tmp_path) for peak in (12, 23)]
    expected = [each.totals["expected"][0] for each in alone]
    (scene.folder / "study.toml").write_text(
        f"{study.read_text()}\n[forecast]\nlevels = {{ some = {expected[1] / 4}, all = 1e9 }}"
    )
    both = forecast(study, files.ensemble([12, 23]), to=tmp_path)
    assert both.totals["expected"][0] == pytest.approx(np.mean(expected))
    assert both.table("levels")["probability"].tolist() == pytest.approx([0.5, 0], abs=0.1)
    analogues = alone[1].table("analogues")
    assert analogues["event"].tolist() == ["Bo", "Cy", "Ada"]
    assert analogues["difference_ms"].tolist() == pytest.approx([1, 4, 7])
    observed = studies.totals().groupby("event")["customers_out"].sum()
    assert analogues["customers_out"].tolist() == observed[["Bo", "Cy", "Ada"]].tolist()


def test_a_long_forecast_is_cut_into_each_members_own_storms(study, tmp_path):
    run = files.ensemble([20, 8], hours=200, windy=[4, 100, 101])
    found = forecast(study, run, to=tmp_path)
    storms = found.table("members")
    hours = ((storms[e] - files.ISSUED.tz_localize("UTC")) / studies.HOUR for e in ("start", "end"))
    assert list(zip(storms["member"], *hours, strict=True)) == [
        (0, 0, 16),
        (0, 88, 113),
        (1, 0, 16),
    ]
    assert found.totals["expected"][0] == pytest.approx(storms["expected"].sum() / 2)
    assert any("1 of 2 members have more than one storm" in note for note in found.card["notes"])


def test_the_change_is_since_the_previous_run_also_after_a_rerun(study, bucket):
    first = forecast(study, files.ensemble([18]), to=bucket, levels=[500])
    later = files.ensemble([23], start="2022-01-10T06")
    forecast(study, later, to=bucket, levels=[500])
    with collect() as summary:
        second = forecast(study, later, to=bucket, levels=[500])
    assert summary["forecast", "forecasts up to date"] == 1
    assert second.card["previous_issued"] == "2022-01-10T00:00Z"
    change = second.areas["expected"] - first.areas["expected"]
    np.testing.assert_allclose(second.areas["change"], change)
    assert second.totals["change"][0] == pytest.approx(change.sum())
    assert (
        second.table("levels")["previous_probability"][0] == first.table("levels")["probability"][0]
    )
    unrelated = files.ensemble([23], start="2022-02-01")
    assert "change" not in forecast(study, unrelated, to=bucket).areas
    assert "change" in forecast(study, unrelated, to=bucket, previous=first).areas


def test_an_overlap_corrects_weak_gusts_to_the_training_source(scene, tmp_path):
    def weak(dataset):
        return dataset.assign(gust=dataset["gust"].copy(data=dataset["gust"].values * 0.8))

    weak(studies.storm(*studies.STORMS["Bo"])).to_netcdf(tmp_path / "past.nc")
    study = scene.file(forecast={"overlap": str(tmp_path / "past.nc")})
    corrected = forecast(study, weak(files.ensemble([21.5])), to=tmp_path / "f")
    true = forecast(scene.file(), files.ensemble([21.5]), to=tmp_path / "f")
    np.testing.assert_allclose(corrected.areas["gust_ms"], true.areas["gust_ms"], rtol=1e-5)
    assert corrected.totals["expected"][0] == pytest.approx(true.totals["expected"][0], rel=1e-3)
    with pytest.raises(InputError, match="shares 0 steps"):
        forecast(study, files.ensemble([21]), overlap=files.ensemble([21]), to=tmp_path / "f")


def test_a_finer_grid_and_a_stored_run_give_the_same_with_a_saved_model(scene, tmp_path):
    run, given = files.ensemble([19, 22]), {"areas": scene.folder / "areas.geojson"}
    pipelines.ingest_weather(run, to=tmp_path, forecast=True)
    fine = run.isel(lat=np.arange(8) // 2, lon=np.arange(12) // 2)
    fine = fine.assign_coords(lat=53.75 - np.arange(8) / 2, lon=10.25 + np.arange(12) / 2)
    direct, *others = (forecast(scene.output / "model", s, **given) for s in (run, tmp_path, fine))
    for other in others:
        np.testing.assert_allclose(other.areas["expected"], direct.areas["expected"], rtol=1e-3)
    found = forecast(scene.output / "model", run, history=scene.output / "table", **given)
    assert found.tables.count("analogues") == 1 > direct.tables.count("analogues")


def test_areas_off_the_grid_are_unknown_and_not_calm(study, tmp_path):
    found = forecast(study, files.ensemble([20, 22]).isel(lon=slice(4)), to=tmp_path)
    assert found.areas[FIGURES].isna().all(axis=1).tolist() == ([False] * 4 + [True] * 2) * 4
    assert found.totals[["areas", "areas_unknown"]].iloc[0].tolist() == [16, 8]


def test_a_total_that_lacks_areas_is_a_lower_bound_with_no_change(study, tmp_path):
    areas = studies.districts().assign(side=[*"WWMMME"] * 4)
    options = {"areas": areas, "region": "side", "levels": [500], "to": tmp_path}
    forecast(study, files.ensemble([22]), **options)
    with collect() as summary:
        west = files.ensemble([22], start="2022-01-10T06").isel(lon=slice(4))
        found = forecast(study, west, **options)
    totals, levels = found.totals, found.table("levels")
    assert totals["region"][1:].tolist() == ["E", "M", "W"]
    for marked in (totals["lower_bound"], levels["lower_bound"], totals["change"].isna()):
        assert marked.tolist() == [True, True, True, False]
    for said in ("M (8 of 12 areas), at least", "over 500: at least", "WARNING: Only 16 of 24"):
        assert said in str(summary)
    whole = forecast(study, files.ensemble([22], start="2022-01-10T12"), **options)
    assert whole.table("levels")["previous_lower_bound"].tolist() == [True, True, True, False]


def test_a_record_storm_is_warned_of_and_a_calm_day_is_not(study, tmp_path):
    calm = forecast(study, files.ensemble([5], hours=48), to=tmp_path).card
    assert not calm["warnings"]
    assert not any("beyond" in note for note in calm["notes"])
    (warning,) = forecast(study, files.ensemble([20, 40]), to=tmp_path).card["warnings"]
    assert "too low: gust_max passes training's highest (27.0 m/s)" in warning
    assert "in 1 of 2 members, and reaches 45.0" in warning


def test_a_study_edited_since_its_run_is_warned_of_but_not_one_that_moved(scene, tmp_path):
    run = files.ensemble([20])
    forecast(scene.file(), run, to=tmp_path / "f")
    edited = scene.file(outages={"files": "other.csv"})
    (warning,) = forecast(edited, run, to=tmp_path / "f").card["warnings"]
    assert "[outages] files changed" in warning
    given = forecast(edited, run, model=scene.output / "model", to=tmp_path / "f")
    assert not given.card["warnings"]
    scene.file(title="Renamed", forecast={"region": "poles"})
    moved = shutil.copytree(scene.folder, tmp_path / "moved")
    assert not forecast(moved / "study.toml", run).card["warnings"]


def test_runs_of_two_models_are_not_compared(scene, study, tmp_path):
    forecast(study, files.ensemble([20]), to=tmp_path)
    later = files.ensemble([20], start="2022-01-10T06")
    found = forecast(study, later, model=trained(scene), to=tmp_path)
    assert "change" not in found.totals
    assert any("used another model" in note for note in found.card["notes"])


def without_hours(run):
    run["precipitation"][1, 5:15] = np.nan
    return run


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        (lambda run: run.drop_vars("precipitation"), "no precipitation(.|\n)*--ignore precip_sum "),
        (without_hours, "lacks precipitation .* in member 1"),
        (lambda run: run.drop_isel(time=range(5, 15)), "lacks gust"),
        (lambda run: run.assign_coords(lon=run["lon"] + 90), "no cell of its grid"),
    ],
)
def test_weather_that_the_model_needs_and_lacks_is_an_error(study, tmp_path, change, cause):
    with pytest.raises(InputError, match=cause):
        forecast(study, change(files.ensemble([20, 22])), to=tmp_path)
    assert not (tmp_path / "areas.parquet").exists()


@pytest.mark.parametrize("feature", ["lights_loss_max", "precip_before_7d", "crews"])
def test_a_model_that_cannot_forecast_says_how_to_train_one(scene, tmp_path, feature):
    model = trained(scene, **{feature: np.arange(72) % 5})
    with pytest.raises(InputError, match=f"windthrow train .*table --to .* --ignore {feature}$"):
        forecast(scene.file(), files.ensemble([20]), model=model, to=tmp_path)


@pytest.mark.parametrize(("source", "members"), [("open-meteo", 1), ("open-meteo:ifs", 2)])
def test_open_meteo_is_sampled_over_the_areas(scene, tmp_path, monkeypatch, source, members):
    monkeypatch.setenv("OPEN_METEO_API_KEY", "secret-key")
    areas = studies.districts().iloc[:2]
    with json_service(files.open_meteo) as (url, asked):
        study = scene.file(forecast={"open_meteo_url": url})
        found = forecast(study, source, areas=areas, to=tmp_path)
    assert found.card["members"] == members
    assert found.areas["gust_ms"].tolist() == pytest.approx(np.r_[10.5, 11.5] + 5 * (members - 1))
    assert asked[0]["apikey"] == "secret-key"
    assert not any(b"secret-key" in bytes(content) for content in found.files.values())


@pytest.mark.slow
def test_a_cluster_gives_the_same_forecast(study, tmp_path, scheduler):
    (tmp_path / "ens.grib2").write_bytes(files.ecmwf([10, 19, 22]))
    here, there = (
        forecast(study, tmp_path / "ens.grib2", to=tmp_path / name, **{name: value})
        for name, value in (("workers", 1), ("scheduler", scheduler))
    )
    assert {n: bytes(c) for n, c in here.files.items()} == {
        n: bytes(c) for n, c in there.files.items()
    }
