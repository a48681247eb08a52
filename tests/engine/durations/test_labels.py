import numpy as np
import pytest
from sklearn import metrics

from windthrow.engine.durations.classes import UNKNOWN, classify
from windthrow.engine.durations.examples import Cases
from windthrow.engine.durations.inputs import Hourly, Posts
from windthrow.engine.durations.scores import duration_scores, occurrence_scores, ranked

HOUR = 3600


def test_each_limit_falls_on_its_documented_side():
    ends = np.array([0, 1799, 1800, 3599, 3600, 3 * HOUR - 1, 3 * HOUR, 6 * HOUR, 6 * HOUR + 1])
    found = classify(0 * ends, ends, np.zeros(9, bool), until=99 * HOUR)
    assert found.tolist() == [0, 0, 1, 1, 2, 2, 3, 3, 4]


def test_an_open_outage_is_never_short():
    start, end = np.array([[0, 1], [0, 7], [95, 96], [95, 99]]).T * HOUR
    found = classify(start, end, np.array([True, True, False, True]), until=99 * HOUR)
    assert found.tolist() == [UNKNOWN, 4, UNKNOWN, UNKNOWN]


def test_a_look_up_gives_the_latest_value_and_never_a_later_one():
    values = np.full((20, 1, 1), np.nan, np.float16)
    values[[0, 3, 19], 0, 0] = 1, 2, 3
    hours = np.array([99.5, 100, 102.5, 103, 108.5, 109, 119, 124, 125])
    found = Hourly(100, values, ["gust_mean"]).at(0, (hours * HOUR).astype(int))[:, 0]
    np.testing.assert_array_equal(found, [np.nan, 1, 1, 2, 2, np.nan, 3, 3, np.nan])


def test_posts_are_max_pooled_by_area_and_half_hour():
    vectors = np.array([[9, 9], [1, -5], [-2, 3], [8, 8], [7, 7]], np.float16)
    posts = Posts(np.array([0, 0, 0, 0, 1]), np.array([0, 1, 1800, 1801, 5]), vectors)
    assert posts.pooled(np.array([0, 1]), np.array([1800, 1800])).tolist() == [[1, 3], [7, 7]]


def test_scores_agree_with_scikit_learn():
    rng = np.random.default_rng(0)
    time, weight = rng.integers(10**7, size=600), rng.choice([1.0, 4.0], 600)
    chance, chances = rng.random(600).round(2), rng.dirichlet(np.ones(5), 600)
    out, label = rng.random(600) < chance**3, rng.integers(5, size=600)
    found = occurrence_scores(Cases(time, time, out * 1, weight, None), chance, 1 - chance)
    found |= duration_scores(Cases(time, time, label, weight, None), chances, chances)
    likeliest = chances.argmax(axis=1)
    wanted = {
        "auc": metrics.roc_auc_score(out, chance, sample_weight=weight),
        "average_precision": metrics.average_precision_score(out, chance, sample_weight=weight),
        "brier": metrics.brier_score_loss(out, chance, sample_weight=weight),
        "macro_f1": metrics.f1_score(label, likeliest, average="macro"),
        "macro_precision": metrics.precision_score(label, likeliest, average="macro"),
        "macro_recall": metrics.recall_score(label, likeliest, average="macro"),
    }
    assert {name: found[name] for name in wanted} == pytest.approx(wanted)
    assert all(found[f"{name}_low"] < found[name] < found[f"{name}_high"] for name in wanted)


def test_the_ranked_probability_score_counts_how_far_off_a_class_is():
    assert ranked(np.eye(5)[[0, 1, 4]], np.zeros(3, int)).tolist() == [0, 0.25, 1]
    assert ranked(np.full((1, 5), 0.2), np.array([2])) == pytest.approx(0.1)
