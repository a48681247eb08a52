import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from windthrow.engine.forecasts.analogues import likeness
from windthrow.engine.forecasts.bias import GustMap
from windthrow.engine.forecasts.ensemble import Outcome, worst_time
from windthrow.engine.forecasts.steps import Steps, Timeline, restarts, step_amounts
from windthrow.engine.models.outlook import Outlook
from windthrow.engine.models.spread import LEVELS, Spread

START = np.datetime64("2022-01-10", "s")


def steps(statistic, leads, intervals):
    times = START + np.array(leads) * 3600
    return Steps(units="", statistic=statistic, times=times, intervals_s=np.array(intervals) * 3600)


def hours(line):
    return ((line.times - START).astype(int) // 3600).tolist()


def test_a_frame_stands_for_its_step_but_not_for_a_lost_one():
    line = Timeline.of(steps("maximum", [3, 6, 12, 15, 21], [1, 1, 1, 3, 6]), 3600)
    assert hours(line) == [3, 4, 5, 6, *range(10, 22)]
    assert line.frame.tolist() == [0] + [1] * 3 + [2] * 3 + [3] * 3 + [4] * 6


def test_the_maxima_of_longer_steps_give_back_a_wind_that_rises_and_falls_evenly():
    hourly = 30 - np.abs(np.arange(30, dtype="f4") - 14)
    for length in (3, 6):
        maxima = hourly.reshape(-1, length).max(axis=1)
        leads = length * np.arange(1, len(maxima) + 1)
        line = Timeline.of(steps("maximum", leads, [length] * len(leads)), 3600)
        spread = line.spread(maxima[:, None]).ravel()
        np.testing.assert_allclose(spread[length:-length], hourly[length:-length])
        assert spread.reshape(-1, length).max(axis=1).tolist() == maxima.tolist()


@pytest.mark.parametrize(
    ("statistic", "leads", "interval", "gusts", "expected"),
    [
        ("instant", [3, 6, 9], 0, [5, 20, 5], [20, 20, 20]),
        ("maximum", [3, 6, 9], 1, [5, 20, 5], [20, 20, 20]),  # A sample of one hour in three.
        ("maximum", [3, 6, 9], 3, [5, 20, np.nan], [10, 15, 20]),
        ("maximum", [3, 6, 12, 15], 3, [5, 20, 5, 5], [10, 15, 20]),
    ],
)
def test_samples_are_held_and_a_gap_is_no_calm(statistic, leads, interval, gusts, expected):
    line = Timeline.of(steps(statistic, leads, [interval] * len(leads)), 3600)
    assert line.spread(np.array(gusts, "f4"))[line.frame == 1] == pytest.approx(expected)


def test_a_total_is_shared_among_only_the_hours_that_it_covers():
    line = Timeline.of(steps("sum", [3, 6, 12], [3, 1, 6]), 3600)
    assert hours(line) == [1, 2, 3, *range(6, 13)]
    assert line.spread(np.array([[6], [5], [6]], "f4")).ravel() == pytest.approx(
        [2] * 3 + [5] + [1] * 6
    )


@given(st.integers(0, 1000), st.sampled_from([None, 6, 24, 3]))
def test_totals_give_back_each_steps_rain_however_often_they_restart(seed, every):
    rain = np.random.default_rng(seed).exponential(2, (20, 3, 4)).astype("f4")
    leads = 3 * np.arange(1, 21)
    groups = (leads - 1) // (every or 1000)
    totals = np.concatenate([rain[groups == n].cumsum(axis=0) for n in np.unique(groups)])
    found = step_amounts(totals, restarts(totals, leads * 3600, usual=False))
    np.testing.assert_allclose(found, rain, atol=1e-4)


def test_quantile_mapping_undoes_a_bias_and_keeps_a_record_a_record():
    truth = np.random.default_rng(0).weibull(2, 5000).astype("f4") * 10
    corrected = GustMap.fit(0.8 * truth, truth)(np.array([4, 12, 60, np.nan], "f4"))
    np.testing.assert_allclose(corrected, [5, 15, 75, np.nan], rtol=1e-4)


def test_likeness_is_weighted_and_needs_most_of_the_territory():
    ours, weight = np.array([10.0, 20, 30]), np.array([1.0, 1, 8])
    difference, correlation = likeness(ours, np.array([12.0, 22, 30]), weight)
    assert difference == pytest.approx(np.sqrt(0.8))
    reference = np.cov([ours, [12, 22, 30]], aweights=weight)
    assert correlation == pytest.approx(reference[0, 1] / np.sqrt(np.prod(reference.diagonal())))
    assert np.isnan(likeness(ours, np.array([10, 20, np.nan]), weight)).all()


def outlook(probability, shared, areas=400):
    """An outage always takes all 100 customers."""
    spread = Spread(np.array([0.0, 1]), np.outer([0, 1], np.ones(LEVELS)), shared)
    ones = np.ones(areas)
    known = {"size": 100 * ones, "exposure": 100 * ones, "outside_range": ones == 0}
    chance = probability * ones
    return Outlook(probability=chance, expected=100 * chance, spread=spread, **known)


def test_totals_come_from_members_and_shared_error_and_not_from_summed_quantiles():
    def total(*members):
        drawn = [Outcome.of_storms([member], 1000, n) for n, member in enumerate(members)]
        mixed = Outcome.of_members(drawn)
        return mixed.total(np.arange(400))[0], mixed.frame()

    apart, areas = total(outlook(0.2, 0))
    assert areas["p90"].sum() == 40_000
    assert apart["p90"] == pytest.approx(100 * (80 + 1.28 * 8), rel=0.02)  # Binomial.
    assert total(outlook(0.2, 0.5))[0]["p90"] == pytest.approx(40_000 * 0.537, rel=0.1)  # Vasicek.
    mixed, areas = total(outlook(0.02, 0), outlook(0.9, 0))
    assert mixed["expected"] == pytest.approx(18_400)
    assert mixed["p10"] < 1000
    assert mixed["p90"] > 36_000
    assert areas[["probability", "p10", "p90"]].mean().tolist() == pytest.approx([0.46, 0, 100])


def test_two_storms_add_up():
    both = Outcome.of_storms([outlook(0.5, 0, 3)] * 2, 2000, 0).frame()
    assert both.iloc[0, :5].tolist() == [0.75, 100, 0, 100, 200]


def test_calm_members_do_not_set_the_worst_time():
    times = START + np.array([[1], [2], [3], [30], [31], [32]]) * 3600
    peaks = np.array([[5.0], [5], [5], [25], [20], [30]])
    assert worst_time(peaks, times) == START + np.timedelta64(31, "h")
