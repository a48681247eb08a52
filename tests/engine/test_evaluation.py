import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.stats import pearsonr
from sklearn import metrics

from tests.training_tables import outage_table
from windthrow.engine.errors import InputError
from windthrow.engine.evaluation.classes import class_scores
from windthrow.engine.evaluation.counts import count_scores
from windthrow.engine.evaluation.splits import NEVER_HELD, Split
from windthrow.engine.models.classifier import PROBABILITIES
from windthrow.engine.models.rows import Rows


@given(st.integers(0, 10_000))
def test_count_scores_match_scikit_learn(seed):
    rng = np.random.default_rng(seed)
    probability, size = rng.random(300).round(1), rng.gamma(2, 50, 300)
    y = rng.poisson(size) * (rng.random(300) < probability)
    expected, event, weight = probability * size, rng.integers(4, size=300), rng.integers(1, 4, 300)
    quantiles = {"p10": expected / 3, "p50": expected, "p90": expected * 2}
    frame = pd.DataFrame(
        {"probability": probability, "size": size, "expected": expected} | quantiles
    )
    found = count_scores(frame, Rows(y[:, None], y, np.ones(300), event, weight))
    frame = frame.assign(y=y, event=event).loc[frame.index.repeat(weight)]
    y, expected, probability = frame["y"], frame["expected"], frame["probability"]
    hit, events = frame[y > 0], [rows for _, rows in frame.groupby("event")]
    levels = {"p10": 0.1, "p50": 0.5, "p90": 0.9}
    wanted = {
        "r2": metrics.r2_score(y, expected),
        "pearson_r": pearsonr(y, expected)[0],
        "mae": metrics.mean_absolute_error(y, expected),
        "nmae": metrics.mean_absolute_error(y, expected) / y.mean(),
        "rmse": metrics.root_mean_squared_error(y, expected),
        "size_r2": metrics.r2_score(hit["y"], hit["size"]),
        "auc": metrics.roc_auc_score(y > 0, probability),
        "within_event_auc": np.mean(
            [metrics.roc_auc_score(e.y > 0, e.probability) for e in events]
        ),
        "brier": metrics.brier_score_loss(y > 0, probability),
        "accuracy": metrics.accuracy_score(y > 0, probability >= 0.5),
        "precision": metrics.precision_score(y > 0, probability >= 0.5),
        "recall": metrics.recall_score(y > 0, probability >= 0.5),
        "f1": metrics.f1_score(y > 0, probability >= 0.5),
        "pinball": np.mean(
            [metrics.mean_pinball_loss(y, frame[n], alpha=q) for n, q in levels.items()]
        ),
        "above_p90": (y > frame["p90"])[frame["p90"] > 0].mean(),
        "coverage": y.between(frame["p10"], frame["p90"])[frame["p90"] > 0].mean(),
        "total_error": sum(abs((e.expected - e.y).sum()) for e in events) / y.sum(),
    }
    assert {name: found[name] for name in wanted} == pytest.approx(wanted)
    assert found["auc_low"] <= found["auc"] <= found["auc_high"]


def test_intervals_are_over_events_and_not_rows():
    event, ones = np.repeat([0, 1], 5000), np.ones(10_000)
    frame = pd.DataFrame(np.nan, range(10_000), ["probability", "size", "p10", "p50", "p90"])
    found = count_scores(
        frame.assign(expected=1 + 10.0 * event), Rows(ones, ones, ones, event, ones)
    )
    assert (found["mae_low"], found["mae"], found["mae_high"]) == (0, 5, 10)
    assert np.isnan([found["auc"], found["f1"], found["pinball"]]).all()


def test_class_scores_match_scikit_learn():
    rng = np.random.default_rng(0)
    probability = rng.dirichlet([3, 2, 1], 400)
    observed, called = (rng.random((400, 1)) > probability.cumsum(1)).sum(1), probability.argmax(1)
    frame = pd.DataFrame(probability, columns=PROBABILITIES).assign(predicted_class=called)
    found = class_scores(frame, observed, rng.integers(9, size=400))
    weighted = metrics.precision_recall_fscore_support(observed, called, average="weighted")[:3]
    assert [found[name] for name in ("precision", "recall", "weighted_f1")] == pytest.approx(
        weighted
    )
    assert found["macro_f1"] == pytest.approx(metrics.f1_score(observed, called, average="macro"))
    assert found["brier"] == pytest.approx(metrics.brier_score_loss(observed, probability))


def folds_of(events=6, **options):
    table = outage_table(50, events).rename(columns={"start": "time"})
    return table.assign(
        fold=Split(**options).assign(table, pd.factorize(table.event)[0], classes=False)
    )


@pytest.mark.parametrize(
    ("events", "options", "folds"),
    [(6, {}, 6), (25, {}, 10), (25, {"kind": "event"}, 25), (6, {"folds": 3}, 3)],
)
def test_events_stay_whole(events, options, folds):
    table = folds_of(events, **options)
    assert table["fold"].nunique() == folds
    assert (table.groupby("event")["fold"].nunique() == 1).all()


def test_a_period_holds_out_the_events_that_start_in_it():
    table = folds_of(start="2020-03", end="2020-04")
    assert set(table.loc[table["fold"] != NEVER_HELD, "event"]) == {"E2", "E3", "E4"}


def test_blocks_keep_places_whole_and_follow_their_width():
    table = folds_of(block_km=30, folds=50)
    assert (table.groupby("area")["fold"].nunique() == 1).all()
    assert table["fold"].nunique() > 2 * folds_of(block_km=120, folds=50)["fold"].nunique()
    assert (folds_of(kind="random").groupby("event")["fold"].nunique() == 5).all()


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"kind": "period"}, "needs a test start"),
        ({"kind": "event", "folds": 3}, "takes no number"),
        ({"kind": "evnt"}, "No split"),
        ({"start": "2031"}, "holds no event"),
        ({"block_km": 1e5}, "one block"),
    ],
)
def test_a_split_that_cannot_be_made_says_why(options, cause):
    with pytest.raises(InputError, match=cause):
        folds_of(**options)
