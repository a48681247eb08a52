import numpy as np
import pandas as pd
import pytest

from windthrow.engine.durations.classes import CLASS_COLUMNS
from windthrow.pipelines import duration, predict_duration

TIME = pd.Timestamp("2021-03-29", tz="UTC")
HORIZON = pd.Timedelta(hours=3)
CHANCES = ["probability", *CLASS_COLUMNS]
LIVE = ("weather", "outages", "forecast", "posts")


def altered(inputs, cutoff):
    """Every table differs in all that was not known at the cut-off."""
    rng, found = np.random.default_rng(0), {name: inputs[name].copy() for name in LIVE}
    for name, known in (("weather", "time"), ("forecast", "issued")):
        table = found[name]
        later, numbers = table[known] > cutoff, table.select_dtypes("number").columns
        table.loc[later, numbers] = 30 * rng.random((later.sum(), len(numbers)), np.float32)
    # A day's strikes are counted when it ends, and then shared out among its hours.
    found["weather"].loc[found["weather"]["time"] > cutoff.floor("D"), "lightning_mean"] = 5
    outages, posts = found["outages"], found["posts"]
    outages.loc[outages["end"] > cutoff, "end"] += pd.Timedelta(hours=9)
    outages.loc[outages["start"] > cutoff, "area"] = "00001"
    posts["embedding"] = [-v if t > cutoff else v for t, v in posts[["time", "embedding"]].values]
    soon = cutoff + pd.Timedelta(seconds=1)
    found["outages"] = pd.concat([outages, outages[:40].assign(start=soon, end=soon + HORIZON)])
    found["posts"] = pd.concat([posts, posts[::40].assign(time=soon)])
    return inputs | found


def chances(model, inputs, time):
    # With no end, the later data is read, and only the features keep it out.
    frame = predict_duration(model, **{name: inputs[name] for name in LIVE}, start=time, workers=1)
    assert (frame["inputs"][frame["time"] == time] == "all").all()
    return frame.loc[frame["time"] == time, CHANCES].to_numpy()


@pytest.mark.parametrize("model", ["xgboost", pytest.param("hmn", marks=pytest.mark.slow)])
def test_refitting_on_altered_later_data_leaves_the_prediction(small, fitted, model, tmp_path):
    if model == "hmn":
        pytest.importorskip("torch")
        fitted = duration(**small, model=model, to=tmp_path / "first")
    assert fitted.model.full.validated == [True, True]
    other = altered(small, TIME - HORIZON)
    refitted = duration(**other, model=model, to=tmp_path / "second")
    assert not refitted.scores.equals(fitted.scores)
    np.testing.assert_array_equal(chances(refitted, other, TIME), chances(fitted, small, TIME))


@pytest.mark.parametrize("clock", ["03:00", "14:30"])
def test_only_data_up_to_the_cutoff_moves_a_prediction(small, fitted, clock):
    time = pd.Timestamp(f"2021-04-28 {clock}", tz="UTC")
    usual = chances(fitted, small, time)
    np.testing.assert_array_equal(chances(fitted, altered(small, time - HORIZON), time), usual)
    assert (chances(fitted, altered(small, time - 2 * HORIZON), time) != usual).any()
