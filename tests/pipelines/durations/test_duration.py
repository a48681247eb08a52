import numpy as np
import pandas as pd
import pytest

from tests.duration_scenes import Scene
from windthrow.engine.durations.classes import CLASS_COLUMNS
from windthrow.engine.errors import InputError
from windthrow.pipelines import collect, duration, predict_duration
from windthrow.pipelines.durations.request import Request
from windthrow.pipelines.durations.section import Rules
from windthrow.pipelines.durations.workbench import Workbench
from windthrow.pipelines.runtime.compute import Compute
from windthrow.storage.areas import read_areas

LIVE = ("weather", "outages", "forecast", "posts")
CHANCES = ["probability", *CLASS_COLUMNS]


def test_the_outlook_follows_the_latest_weather(small, fitted):
    outlook = fitted.outlook
    assert outlook["area"].tolist() == small["areas"]["area"].tolist()
    assert (outlook["time"] == small["weather"]["time"].max() + pd.Timedelta(hours=3)).all()
    np.testing.assert_allclose(outlook[CLASS_COLUMNS].sum(axis=1), 1)
    assert outlook[["occurrence_skill", "duration_skill"]].all(axis=None)
    assert len(fitted.network) == 8 + 1
    assert fitted.edges.groupby("layer").size().sum() == fitted.network["edges"].iloc[-1]
    assert fitted.confusion.query("variant == 'issued'")["outages"].sum() == len(fitted.predictions)


def test_the_saved_model_repeats_the_outlook_and_holds_no_pickle(small, fitted):
    again = predict_duration(fitted.output.folder.root, **{name: small[name] for name in LIVE})
    pd.testing.assert_frame_equal(again, fitted.outlook)
    assert {file.path.rpartition(".")[2] for file in fitted.output.files()} == {"json", "parquet"}


def test_chances_add_up_to_the_outages_that_follow(small, fitted):
    period = {"start": "2021-03-29", "end": "2021-04-29"}
    frame = predict_duration(fitted, **{name: small[name] for name in LIVE}, **period)
    outages = small["outages"][small["outages"]["start"].between("2021-03-29", "2021-04-30")]
    windows = outages.groupby(["area", outages["start"].dt.floor("6h")]).ngroups
    assert frame["probability"].sum() == pytest.approx(windows, rel=0.2)


def test_with_weather_alone_it_says_what_it_lacks_and_that_duration_has_no_skill(small, fitted):
    weather = small["weather"][small["weather"]["area"] != "00002"]
    frame = predict_duration(fitted, weather=weather).set_index("area")
    assert frame.loc["00002", CHANCES].isna().all()
    rest, notes = frame.drop("00002"), " ".join(frame.attrs["notes"])
    assert (rest["inputs"] == "weather").all()
    assert rest["occurrence_skill"].all()
    assert not rest["duration_skill"].any()
    np.testing.assert_allclose(rest[CLASS_COLUMNS], [fitted.model.shares] * 7)
    assert "forecast, outages, reddit posts, twitter posts" in notes
    assert "duration has no skill" in notes
    with pytest.raises(InputError, match="no column 'gust_mean', which the duration model reads"):
        predict_duration(fitted, weather=weather.drop(columns="gust_mean"))


def test_a_field_that_stops_is_not_taken_for_calm(small, fitted):
    weather, last = small["weather"].copy(), pd.Timestamp("2021-04-20", tz="UTC")
    weather.loc[weather["time"] > last, "gust_mean"] = np.nan
    assert (predict_duration(fitted, weather=weather)["time"] == last + pd.Timedelta(hours=3)).all()
    assert (
        predict_duration(fitted, weather=weather, start="2021-04-21")[CHANCES].isna().all(axis=None)
    )


def test_a_rerun_does_only_the_new_experiment_and_keeps_it(small, fitted):
    to = fitted.output.folder.root
    with collect() as summary:
        duration(**small, to=to, experiments="seasons")
        seasons = duration(**small, to=to).experiments["seasons"]
    assert (summary["duration", "results written"], summary["duration", "results up to date"]) == (
        1,
        2,
    )
    assert seasons["variant"].tolist() == ["too few outages"] * 4


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"causes": "flood"}, "no outage whose cause is flood.*--cause all"),
        ({"test_start": "2021-02-26"}, "validation period, 2021-02-25 to 2021-02-25, has"),
        ({"test_start": "2021-01-10"}, "test must start after the validation"),
        ({"horizon_hours": 0.2}, "horizon_hours is 0.2"),
        ({"horizon_hours": 48}, "no forecast in the period that was issued 54 hours ahead"),
        ({"fields": ["snow"]}, "no column 'snow_mean'"),
        ({"start": "2030"}, "no weather in the period"),
        ({"encoders": {"reddit": "x"}}, "have no text from it"),
        ({"land_cover": None, "cover_columns": ["forest"]}, "no land_cover is given"),
    ],
)
def test_bad_settings_are_refused_and_the_old_result_stays(small, fitted, change, message):
    with pytest.raises(InputError, match=message):
        duration(**small | change, to=fitted.output.folder.root)
    assert fitted.open(fitted.output.folder.root).scores.equals(fitted.scores)


def seen_with(inputs, **settings):
    given = {name: inputs[name] for name in ("outages", "land_cover")}
    areas, rules = read_areas(inputs["areas"]), Rules(**settings)
    request = Request(areas=areas, weather=[inputs["weather"]], rules=rules, **given)
    return Workbench(request, Compute(1)).trial.test


@pytest.fixture(scope="module")
def tiny():
    inputs = Scene(size=12, days=30, count=150).inputs()
    return inputs, seen_with(inputs)


@pytest.mark.parametrize(
    ("settings", "group"),
    [
        ({"alpha": 0.01}, "multiplex"),
        ({"beta": 0}, "multiplex"),
        ({"neighbours": 2}, "multiplex"),
        ({"dimensions": 4}, "multiplex"),
        ({"cover_columns": "forest"}, "multiplex"),
        ({"history_hours": 3}, "weather"),
        ({"horizon_hours": 1}, "weather"),
        ({"window_hours": 12}, "weather"),
        ({"fields": "gust"}, "weather"),
    ],
)
def test_a_setting_changes_the_features(tiny, settings, group):
    usual, other = tiny[1].windows.seen.table, seen_with(tiny[0], **settings).windows.seen.table
    assert not np.array_equal(usual[group], other[group], equal_nan=True)


def ablation(tmp_path, model="xgboost", **planted):
    """The variants that beat the one with neither input, by more than a trace."""
    scene = Scene(size=16, days=200, count=1200, **planted)
    result = duration(**scene.inputs(), model=model, to=tmp_path, experiments="ablations")
    table = result.experiments["ablations"]
    return set(table.loc[(table["rps_added_low"] > 0) & (table["rps_added"] > 0.005), "variant"])


@pytest.mark.slow
@pytest.mark.parametrize(
    ("planted", "found"),
    [
        ({"network": True}, {"network", "reddit+twitter+network"}),
        ({"text": True}, {"reddit", "reddit+twitter", "reddit+twitter+network"}),
        ({}, set()),
    ],
)
def test_the_ablation_finds_what_was_planted_and_nothing_else(tmp_path, planted, found):
    assert ablation(tmp_path, **planted) == found


@pytest.mark.slow
def test_the_papers_baselines_and_horizons(small, tmp_path):
    pytest.importorskip("torch")
    result = duration(
        **small, to=tmp_path, experiments=["baselines", "horizons"], text_dimensions=4
    )
    assert result.model.describer.bases["reddit"].shape == (1 + 4, 8)
    table = result.experiments["baselines"].set_index("variant")
    learnt = ["hmn", "xgboost", "lstm", "gru", "non-hierarchical", "single-layer"]
    assert list(table.index) == [*learnt, "shuffled", "frequencies"]
    assert (table.loc[learnt, "auc_gain_low"] > 0).all()
    assert table.loc["hmn", "rps"] < table.loc[["lstm", "gru"], "rps"].min()
    assert table.loc["shuffled", "rps_gain_low"] < 0
    gains = result.experiments["horizons"].query("variant == 'xgboost'").set_index("case")
    assert list(gains.index) == ["1 h", "3 h", "6 h", "9 h", "12 h"]
    # The posts that tell come 4 hours before an outage.
    assert gains["rps"][:2].max() < gains["rps"][2:].min()


@pytest.mark.slow
def test_a_cluster_gives_the_same_result(small, fitted, scheduler, bucket):
    result = duration(**small | {"workers": None}, to=bucket, scheduler=scheduler)
    pd.testing.assert_frame_equal(result.scores, fitted.scores)
