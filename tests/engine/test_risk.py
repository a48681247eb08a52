import numpy as np
import pytest

from tests import centuries
from windthrow.engine.errors import InputError
from windthrow.engine.risk.changes import Scenario
from windthrow.engine.risk.levels import Losses, annual_loss, return_levels
from windthrow.engine.risk.record import Record

DAYS = np.arange("2000", "2020", dtype="M8[D]").astype("M8[s]")
JANUARIES = np.arange("2000", "2020", dtype="M8[Y]").astype("M8[s]") + np.timedelta64(14, "D")


def record(seen=DAYS, set_aside=DAYS[:0]):
    return Record.of(seen, 86400, set_aside=set_aside)


@pytest.mark.parametrize(
    "kind",
    [{}, *(pytest.param({k: True}, marks=pytest.mark.slow) for k in ("clustered", "gaps"))],
    ids=str,
)
def test_intervals_cover_the_true_levels_over_500_centuries(kind):
    found = centuries.intervals(500, **kind)
    assert (centuries.coverage(found) >= 0.87).all()
    value, low, high = found
    assert np.median(high[:, 0] / low[:, 0]) < 3  # Not by being wide.
    assert np.median(value[:, 0]) == pytest.approx(centuries.true_levels()[0], rel=0.1)
    assert np.isinf(high[:, 1]).all()


def test_levels_are_ranks_of_the_record_and_are_not_extrapolated():
    sizes = np.random.default_rng(0).permutation(20).astype("f4") + 1
    losses = Losses(np.repeat([0, 2], 20), np.tile(np.arange(20), 2), np.r_[sizes, 2 * sizes], 1)
    known = np.array([1, 1, 1, np.nan])
    value, low, high = return_levels(record(), JANUARIES, losses, known, [2, 5, 20, 50])
    np.testing.assert_array_equal(value[:, :3], [[11, 17, 20], [0] * 3, [22, 34, 40], [np.nan] * 3])
    assert np.isnan(value[:, 3]).all()
    assert np.isinf(high[0]).tolist() == [False, False, True, True]
    assert low[0, 0] < 11 < high[0, 0]
    assert low[0, 3] >= 17


def test_a_missing_winter_is_filled_from_winters_and_a_missing_summer_changes_nothing():
    month, early = DAYS.astype("M8[M]").astype(int) % 12, np.datetime64("2010") > DAYS
    losses = np.full((20, 1), 100, "f4")
    no_julys = annual_loss(record(DAYS[~(early & (month == 6))]), JANUARIES, losses)
    no_januaries = annual_loss(record(DAYS[~(early & (month == 0))]), JANUARIES[10:], losses[10:])
    assert no_julys.value == no_januaries.value == pytest.approx(100)


def test_months_that_are_mostly_missing_or_set_aside_do_not_count():
    assert record(JANUARIES).years == 0
    weights = record(set_aside=JANUARIES[:4]).weights(JANUARIES)
    assert weights.tolist() == [0] * 4 + [1 / 16] * 16


def test_the_annual_interval_is_that_of_a_mean_and_unknown_storms_are_not_zeros():
    losses = np.random.default_rng(0).normal(1000, 100, (20, 1)).astype("f4").repeat(3, axis=1)
    losses[0, 1], losses[:5, 2] = np.nan, np.nan
    value, low, high = annual_loss(record(), JANUARIES, losses)
    np.testing.assert_allclose(value, [losses[:, 0].mean(), losses[1:, 1].mean(), np.nan], 1e-5)
    assert high[0] - low[0] == pytest.approx(2 * 1.645 * losses[:, 0].std() / 20**0.5, rel=0.15)


def test_what_ifs_change_attributes_in_order_and_never_below_zero():
    static = {"canopy": np.array([5.0, 40, np.nan]), "lon": np.array([-3.0, 0, 3])}
    changed = Scenario.parse("Canopy - 10, canopy*.5, lon+-1", static).apply(static)
    np.testing.assert_array_equal(changed["canopy"], [0, 15, np.nan])
    assert changed["lon"].tolist() == [-4, -1, 2]
    for text, cause in (("canopy*0,8", "is no change"), ("poles=1", "It uses: canopy, lon")):
        with pytest.raises(InputError, match=cause):
            Scenario.parse(text, static)
