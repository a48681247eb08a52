import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from windthrow.engine.lights.blackouts import Nights, Tally, find_blackouts, impacts, in_time
from windthrow.engine.lights.blackouts import follow as follow_event
from windthrow.engine.lights.darkness import DARK, LIT, REASONS, UNOBSERVED, Places, Watch
from windthrow.engine.lights.features import usual_light

DAYS = np.arange("2021-01-01", "2021-01-09", dtype="M8[D]")
NIGHTS = Nights(DAYS, DAYS)


def tally(dark, judged, tested=None):
    return Tally(np.arange(len(dark)), *map(np.array, (dark, judged, tested or judged)))


def watch(areas=1, *, spacing=0.001, best=1.0, horizon=100):
    ones = np.ones(areas)
    lon = spacing * np.arange(areas)
    places = Places(lon=lon, lat=ones, size=9 * ones, best_coverage=np.float32(best * ones))
    return Watch(places, floor=0.5, horizon=horizon, dark_loss=0.25)


def follow(watch, nights, first=0):
    nights = np.float32(nights).reshape(len(nights), -1)
    return [
        watch.observe(step, night, np.float32(np.isfinite(night)))
        for step, night in enumerate(nights, first)
    ]


def reasons(verdicts):
    return [REASONS[night.reason[0]] for night in verdicts]


@given(st.lists(st.floats(38, 42), min_size=2, max_size=40))
def test_normal_is_the_median_of_the_twelve_nights_before(levels):
    expected = np.exp(np.median(np.log(np.add(levels[:-1][-12:], 0.5)))) - 0.5
    last = follow(watch(), levels)[-1]
    assert last.normal[0] == pytest.approx(expected, rel=1e-5)
    assert last.loss[0] == pytest.approx(1 - levels[-1] / expected, abs=1e-5)


def test_the_interval_holds_the_true_loss_95_times_in_100():
    rng = np.random.default_rng(0)
    nights = rng.uniform(10, 90, 4000) * rng.lognormal(0, 0.12, (13, 4000))
    nights[-1] *= 0.6
    last = follow(watch(4000), nights)[-1]
    assert 0.93 < np.mean((last.loss_low <= 0.4) & (last.loss_high >= 0.4)) < 0.98


def test_variation_is_pooled_within_but_not_across_classes_of_brightness():
    rng = np.random.default_rng(1)
    level, spread = np.repeat([[10, 80], [0.2, 0.03]], 200, axis=1)
    last = follow(watch(400), level * rng.lognormal(0, spread, (9, 400)))[-1]
    reach = np.log((1 - last.loss_low) / (1 - last.loss))
    assert np.quantile(reach[:200], 0.05) > 1.5 * reach[200:].max()


def test_a_long_blackout_never_becomes_normal():
    found = follow(watch(), [40] * 6 + [10] * 30 + [32] * 20 + [40])
    assert set(reasons(found[6:36])) == {"loss"}
    assert [night.normal[0] for night in found[6:]] == pytest.approx([40] * 51)
    assert found[-1].state[0] == LIT


def test_short_old_or_unlit_baselines_give_no_verdict():
    assert reasons(follow(watch(), [40, 40, 20])) == ["no_baseline", "uncertain", "uncertain"]
    assert reasons(follow(watch(), [40, 4]))[1] == "loss"
    assert reasons(follow(watch(), [0.2] * 5 + [0]))[-1] == "unlit"
    old = watch(horizon=10)
    follow(old, [40] * 5)
    assert reasons(follow(old, [4], first=30)) == ["no_baseline"]


def test_snow_is_flagged_and_leaves_the_next_nights_lit():
    snow = np.full((8, 9), 80)
    snow[:, 0] = 40  # Half of this area's lights are out.
    found = follow(watch(9), [*np.full((5, 9), 40), *snow, np.full(9, 40)])
    assert set(reasons(found[5:-1])) == {"bright"}
    assert (found[-1].state == LIT).all()


def test_melting_snow_in_a_baseline_proves_no_loss_short_of_two_thirds():
    melting = [80, 90, 48]
    assert reasons(follow(watch(), [*melting, 25]))[-1] == "uncertain"
    assert reasons(follow(watch(), [*melting, 15]))[-1] == "loss"


def test_a_dim_area_amid_cloud_is_unobserved_but_not_one_beside_the_sea():
    alone = [10, *[np.nan] * 4]
    assert reasons(follow(watch(5), [*np.full((5, 5), 40), alone]))[-1] == "cloud_nearby"
    coast = watch(5, best=np.isfinite(alone))
    assert reasons(follow(coast, [*[np.multiply(alone, 4)] * 5, alone]))[-1] == "loss"
    assert reasons(follow(watch(5, spacing=1), [*np.full((5, 5), 40), alone]))[-1] == "loss"


def test_cloud_does_not_end_a_blackout():
    dark = np.array([0, 1, 60, 0, 30, 1, 0, 20, 0])
    judged = np.array([100, 100, 100, 3, 100, 100, 100, 100, 100])
    assert find_blackouts(tally(dark, judged)) == [(2, 4), (7, 7)]
    assert find_blackouts(tally(dark // 20, judged * 0 + 100)) == [(2, 2)]
    assert find_blackouts(tally(dark * 0, judged)) == []


def test_a_few_dark_areas_among_uncertain_ones_are_a_small_share():
    assert tally([0, 4], [0, 4], tested=[200, 200]).share.tolist() == [0, 0.02]


def test_an_event_ends_once_nearly_all_areas_are_seen_lit():
    def last(dark, judged):
        return follow_event(tally(dark, judged), NIGHTS, DAYS[1], DAYS[2])[-1]

    assert last([0, 0, 1, 0, 0, 6, 0, 0], [100] * 8) == 3
    assert last([0, 0, 1, 4, 0, 6, 0, 0], [100] * 8) == 4
    assert last([0, 0, 0, 0, 50, 50, 50, 0], [100, 0, 0, 40, 100, 100, 100, 100]) == 7


def test_the_night_after_an_event_is_in_time_only_if_it_was_short():
    assert np.flatnonzero(in_time(NIGHTS, DAYS[1], DAYS[2])).tolist() == [1, 2, 3]
    assert np.flatnonzero(in_time(NIGHTS, DAYS[1], DAYS[5])).tolist() == [1, 2, 3, 4, 5]


def test_an_area_first_seen_long_after_an_event_has_no_peak_loss():
    days = np.arange("2021-01-01", "2021-01-05", dtype="M8[D]")
    states = np.int8([[DARK, LIT, UNOBSERVED], [LIT] * 3, [DARK, LIT, LIT], [LIT] * 3])
    loss = np.float32([[0.6, 0.1, np.nan], [0, 0, 0], [0.8, 0, 0], [0, 0, 0]])
    found = impacts(zip(days, [True, False, False, False], states, loss, strict=True), 3)
    assert found["nights_dark"].tolist() == [2, 0, 0]
    assert found["peak_loss"] == pytest.approx([0.8, 0, np.nan], nan_ok=True)
    assert (found["first_dark"][0], found["recovered"][0]) == (days[0], days[3])


@pytest.mark.filterwarnings("ignore:All-NaN")
@given(st.integers(1, 9), st.integers(0, 99))
def test_usual_light_matches_numpy(count, seed):
    rng = np.random.default_rng(seed)
    nights = np.float32(
        np.where(rng.random((count, 4, 5)) < 0.4, np.nan, rng.random((count, 4, 5)))
    )
    median = np.nanmedian(nights, axis=0)
    full, percent = usual_light(nights.copy(), floor=0.5)
    assert full == pytest.approx(np.where(median < 0.5, 0, median), nan_ok=True)
    detected = np.ma.masked_array(nights >= 0.5, np.isnan(nights)).mean(axis=0).filled(np.nan)
    assert percent == pytest.approx(100 * detected, nan_ok=True)
