"""A study of weather and storms alone, as it grows, changes and decays."""

import os

import numpy as np
import pytest

from tests.simulated_cds import lows
from tests.weather_files import hours, write_new_cds
from windthrow import pipelines
from windthrow.engine.errors import DamagedError, InputError
from windthrow.pipelines.runtime.summary import collect
from windthrow.pipelines.weather import planning
from windthrow.storage.cube import health

# Four whole blocks, in which two lows pass.
TIMES = hours("2020-01-01", 480)
WEATHER = lows(TIMES)


@pytest.fixture
def study(tmp_path):
    (tmp_path / "era5").mkdir()
    for n in range(0, len(TIMES), 120):
        write_new_cds(tmp_path / f"era5/{n:03d}.nc", WEATHER.isel(valid_time=slice(n, n + 120)))
    files = {"files": str(tmp_path / "era5")}
    return {"output": str(tmp_path / "out"), "weather": files, "skip": ["report"]}


def planned(study):
    return pipelines.plan(study)[["tasks", "done"]].to_numpy().tolist()


def remarks(weather, folder, **options):
    with collect() as summary:
        found = pipelines.storms(weather, to=folder, **options)
    return found, "\n".join(summary.remarks["storms"])


def test_a_plan_counts_what_a_new_period_or_threshold_leaves_done(study, monkeypatch):
    monkeypatch.setattr(planning, "_SAMPLE_FILES", 2)
    pipelines.run(study | {"end": "2020-01-15"})
    assert planned(study) == [[4, 3], [4, 3]]
    assert planned(study | {"storms": {"gust": 20}}) == [[4, 3], [4, 0]]
    assert list(pipelines.plan(study | {"end": "2020-01-10"})["state"]) == ["done", "to do"]


@pytest.mark.parametrize(
    ("storms", "message"),
    [
        ({"gust": "p0.98"}, "from p50 up"),
        ({"divide_lows_hpa": 200}, "up to 50 hPa"),
        ({"reference": [1991, 2020]}, "such as p98, or leave it out"),
        ({"static": {"forest": "absent.tif"}}, "absent.tif does not exist"),
    ],
)
def test_bad_storm_settings_are_refused_before_the_ingest(study, storms, message):
    with pytest.raises(InputError, match=message):
        pipelines.run(study | {"storms": storms})
    assert not os.path.exists(study["output"])


@pytest.mark.parametrize("pattern", ["weather.zarr/gust/c.*", "storms/_lineage/*objects*"])
def test_running_again_repairs_the_damage_that_stopped_a_run(study, tmp_path, monkeypatch, pattern):
    expected = pipelines.run(study).storms.storms
    # As in a large store whose disk has decayed: no size or time shows the damage.
    monkeypatch.setattr(health, "_SMALL_STORE_BYTES", 0)
    monkeypatch.setattr(health, "_CHANGE_TIMES", ())
    file = min((tmp_path / "out").glob(pattern))
    file.write_bytes(bytes(file.stat().st_size))
    study |= {"storms": {"gust": 20}} if "weather" in pattern else {}
    with pytest.raises(DamagedError, match=rf"{file.name} .* run its study again"):
        pipelines.run(study)
    assert "damaged" in set(pipelines.status(study)["state"])
    found = pipelines.run(study).storms.storms
    assert found["pressure_min"].equals(expected["pressure_min"])
    assert "damaged" not in set(pipelines.status(study)["state"])


def test_a_low_under_unseen_gusts_is_not_a_calm_one(tmp_path):
    gust = WEATHER["fg10"].isel(valid_time=[*range(200, 250), *range(253, 480)])
    pipelines.ingest_weather([WEATHER["msl"], gust], to=tmp_path / "w")
    unseen, interrupted = pipelines.storms(tmp_path / "w", to=tmp_path / "s").storms.iloc[:2].iloc
    assert unseen[["gust_max", "area_swept_km2", "severity_index"]].isna().all()
    assert unseen["gap_steps"] == unseen["objects"]
    assert (interrupted["gap_steps"], interrupted["severity_index"] > 0) == (3, True)


def test_a_field_that_only_some_blocks_hold_is_missing_in_the_others(tmp_path):
    later = WEATHER.isel(valid_time=slice(120, None))
    warmth = (later["fg10"] * 0 + 283.15).rename("t2m").assign_attrs(units="K")
    pipelines.ingest_weather([WEATHER, warmth], to=tmp_path / "w")
    objects = pipelines.storms(tmp_path / "w", to=tmp_path / "s").objects
    expected = np.where(objects["time"] < "2020-01-06", np.nan, 10)
    np.testing.assert_allclose(objects["temperature_mean"], expected, rtol=1e-4)


def test_a_store_without_a_value_gives_no_catalogue_and_binds_no_grid(tmp_path):
    with pytest.raises(InputError, match="only missing values"):
        pipelines.ingest_weather(WEATHER.where(False), to=tmp_path / "w")
    with pytest.raises(InputError, match="It is empty"):
        pipelines.storms(tmp_path / "w", to=tmp_path / "s", gust="p98")
    assert not (tmp_path / "s").exists()
    pipelines.ingest_weather(WEATHER["fg10"], to=tmp_path / "w", bbox=(-8, 58, 0, 60))
    assert pipelines.load_weather(tmp_path / "w")["gust"].shape == (480, 5, 17)


@pytest.mark.parametrize(
    ("weather", "options", "remark"),
    [
        (WEATHER, {"end": "2020"}, "less than the period asked for"),
        (WEATHER["msl"], {}, "has no gust, so there are no wind objects"),
        (WEATHER, {"gust": 54}, "No gust reaches the threshold 54"),
        (WEATHER.isel(valid_time=slice(0, None, 5)), {}, "Most frames of gust lie between gaps"),
        (WEATHER.drop_isel(valid_time=[2, 5, 6]), {}, "T05:00 to 20"),
        (WEATHER, {"gust": "p98", "reference": (1991, 2020)}, "p98 is from 480 steps, 2020-01-01"),
    ],
)
def test_the_summary_says_where_a_catalogue_falls_short(tmp_path, weather, options, remark):
    assert remark in remarks(weather, tmp_path, **options)[1]


def test_a_complete_catalogue_has_nothing_to_add(tmp_path):
    found, text = remarks(WEATHER, tmp_path, gust=np.float32(15), start="2020", end="2020-01-20")
    assert text.endswith("covers 2020-01-01T00:00:00 to 2020-01-20T23:00:00.")
    lazy = pipelines.load_storms(tmp_path).to_dask("footprints")
    assert (lazy.npartitions, len(lazy)) == (1, len(found.footprints))


def test_a_percentile_needs_enough_steps(tmp_path):
    with pytest.raises(InputError, match="p98 needs 50 or more steps"):
        pipelines.storms(WEATHER.isel(valid_time=slice(49)), to=tmp_path, gust="p98")


def test_an_interrupt_says_how_to_go_on(cli, monkeypatch):
    def interrupt(*_, **__):
        raise KeyboardInterrupt

    monkeypatch.setattr(pipelines, "run", interrupt)
    code, printed = cli("run", "study.toml")
    assert (code, "run it again" in printed) == (130, True)
