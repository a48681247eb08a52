import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from windthrow.engine.outages import Series, Spans, customers_out_at
from windthrow.engine.outages.causes import has_cause, is_planned
from windthrow.engine.outages.events import find_events
from windthrow.engine.outages.measures import measure
from windthrow.engine.outages.quality import log_timeline, snapshot_timeline
from windthrow.engine.outages.series import HOUR, from_seconds, sum_overlaps, to_seconds

AREAS = pd.Index(["a", "b", "c"])
NOTHING = Spans.of(3, [], [], [], [])


def windows(*pairs):
    starts, ends = zip(*pairs, strict=True)
    return pd.DataFrame({"start": from_seconds(starts), "end": from_seconds(ends)})


@given(st.integers(0, 10**6))
def test_a_log_measures_as_a_count_second_by_second(seed):
    rng = np.random.default_rng(seed)
    area, start, size = rng.integers(3, size=30), rng.integers(200, size=30), rng.random(30) * 50
    end = start + rng.integers(1, 40, 30)
    dense = np.zeros((3, 300))
    for row in range(30):
        dense[area[row], start[row] : end[row]] += size[row]
    timeline = log_timeline(start, end, span=(0, 299), complete=False)
    first, stop = np.searchsorted(timeline.times, [start, end])
    out = sum_overlaps(3, area, first, stop - 1, size)
    series = Series(areas=AREAS, timeline=timeline, out=out, unknown=NOTHING)
    a, b = np.sort(rng.integers(250, size=2))
    found = measure(series, windows((a, b)), min_coverage=0)
    assert found["customers_out"].to_numpy() == pytest.approx(dense[:, a : b + 1].max(axis=1))
    assert found["customer_hours"].to_numpy() * HOUR == pytest.approx(dense[:, a:b].sum(axis=1))
    asked = customers_out_at(series, AREAS.repeat(300), from_seconds(np.tile(np.arange(300), 3)))
    assert asked == pytest.approx(dense.ravel())


@given(st.integers(0, 10**6))
def test_snapshots_measure_as_a_dense_table(seed):
    rng = np.random.default_rng(seed)
    times = np.cumsum(rng.choice([2, 3, 3, 3, 4, 30], 40))
    values = rng.integers(1, 99, (3, 40)) * (rng.random((3, 40)) < 0.6) * 1.0
    values[1, 10 : rng.integers(11, 25)] = np.nan
    timeline = snapshot_timeline(times)
    area, step = np.nonzero(values > 0)
    lost = np.flatnonzero(np.isnan(values[1]))
    series = Series(
        areas=AREAS,
        timeline=timeline,
        out=Spans.of(3, area, step, step, values[area, step]),
        unknown=Spans.of(3, [1], lost[:1], lost[-1:], [0]),
    )
    dense = np.full((3, times[-1] + 40), np.nan)
    for n, (begin, until) in enumerate(zip(times, timeline.until, strict=True)):
        dense[:, begin:until] = values[:, n, None]
    a, b = np.sort(rng.integers(times[-1] + 5, size=2))
    inside = values[:, (times >= a) & (times <= b)]
    seen = np.flatnonzero((~np.isnan(inside)).any(axis=1))
    found = measure(series, windows((a, b)), min_coverage=0)
    assert found["area"].tolist() == seen.tolist()
    assert found["customers_out"].tolist() == [np.nanmax(inside[n]) for n in seen]
    hours, known = np.nansum(dense[seen, a:b], axis=1) / HOUR, ~np.isnan(dense[seen, a : b + 1])
    assert found["customer_hours"].to_numpy() == pytest.approx(hours)
    assert found["coverage"].to_numpy() == pytest.approx(known.mean(axis=1))
    every = from_seconds(np.tile(np.arange(dense.shape[1]), 3))
    asked = customers_out_at(series, AREAS.repeat(dense.shape[1]), every)
    np.testing.assert_array_equal(asked, dense.ravel())


@pytest.mark.parametrize(
    ("hours", "active", "options", "expected"),
    [
        (range(9), [0, 3, 7], {}, [(0, 3), (7, 7)]),
        (range(9), [0, 3, 7], {"merge_hours": 4}, [(0, 7)]),
        ([0, 1, 2, 23, 24], [1, 2, 23], {}, [(1, 23)]),
        ([0, 1, 2, 23, 24], [1, 2, 23], {"bridge_hours": 0}, [(1, 2), (23, 23)]),
        ([0, 1, 2, 99, 100], [1, 2, 99], {}, [(1, 2), (99, 99)]),
        ([0, 24, 48, 72, 96], [0, 24, 72], {}, [(0, 24), (72, 72)]),
        (range(3), [], {}, []),
    ],
)
def test_events_merge_across_calms_and_gaps(hours, active, options, expected):
    timeline = snapshot_timeline(np.array(hours) * HOUR)
    options = {"merge_hours": 3, "bridge_hours": 48} | options
    found = find_events(timeline, np.isin(hours, active), **options)
    assert (
        list(zip(*(to_seconds(found[n]) / HOUR for n in ("start", "end")), strict=True)) == expected
    )


def test_causes_are_matched_by_word():
    causes = pd.Series(["Tree blown", "Tree cut", "Service drop", "ICE", "WIND", None])
    assert has_cause(causes, ["weather"]).tolist() == [True, False, False, True, True, False]
    kinds = pd.Series(["Plan", "PLANNED_WORK", "Unplanned", "non-planned", "Power plant", None])
    assert is_planned(kinds).tolist() == [True, True, False, False, False, False]
