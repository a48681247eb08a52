"""What each area went through in each event."""

from typing import Any

import numba
import numpy as np
import pandas as pd
from numpy.typing import NDArray

from windthrow.engine.outages.events import steps_within
from windthrow.engine.outages.series import (
    HOUR,
    NO_TIME,
    Series,
    expand_runs,
    from_seconds,
    to_seconds,
)

# Large areas always have a few customers out, so the onset is not the first of them.
ONSET_SHARE = 0.1
# Feeds flicker, so a fall counts as restoration only if it lasts this long.
RESTORED_S = 3 * HOUR
_COVERAGE, _PEAK, _CUSTOMER_SECONDS, _ONSET, _TO_50, _TO_90 = range(6)


def measure(series: Series, events: pd.DataFrame, *, min_coverage: float) -> pd.DataFrame:
    """A row for each area and event that the feed covered for `min_coverage` of the window.

    `customers_out` is the peak (the tract paper's equation 2). Restoration is timed from the
    peak and followed past the window, up to the next event. `area` and `event` are positions.
    """
    timeline = series.timeline
    start, end = to_seconds(events["start"]), to_seconds(events["end"])
    later = np.r_[np.sort(start), np.iinfo(np.int64).max]
    horizon = later[np.searchsorted(later, end, side="right")]
    clock = (
        timeline.times,
        timeline.until,
        np.r_[0, (timeline.until - timeline.times).cumsum()],
        np.r_[0, timeline.before_gap.cumsum()],
    )
    windows = (start, end, *steps_within(timeline, events), horizon)
    table = _measure(series.out.arrays, series.unknown.arrays, clock, windows, timeline.log)
    area, event = np.nonzero(table[_COVERAGE] >= min_coverage)
    table = table[:, area, event]
    onset = np.where(np.isnan(table[_ONSET]), NO_TIME, np.nan_to_num(table[_ONSET]).astype("i8"))
    return pd.DataFrame(
        {
            "area": area,
            "event": event,
            "customers_out": table[_PEAK],
            "customer_hours": table[_CUSTOMER_SECONDS] / HOUR,
            "onset": from_seconds(onset),
            "hours_to_50_restored": table[_TO_50] / HOUR,
            "hours_to_90_restored": table[_TO_90] / HOUR,
            "coverage": table[_COVERAGE],
        }
    )


def count_outages(series: Series, events: pd.DataFrame, visits: pd.DataFrame) -> NDArray[np.int64]:
    """The number of outages under way, by area and event.

    `visits` has a row for each outage and `area`, with the times of its first and last step.
    """
    counts = np.zeros((len(series.areas), len(events)), np.int64)
    area = series.areas.get_indexer(visits["area"]).astype(np.int64) << 32
    firsts, lasts = (
        np.sort(area | np.searchsorted(series.timeline.times, to_seconds(visits[name])))
        for name in ("first_seen", "last_seen")
    )
    owners = np.arange(len(series.areas), dtype=np.int64) << 32
    for event, (first, stop) in enumerate(zip(*steps_within(series.timeline, events), strict=True)):
        begun, over = np.searchsorted(firsts, owners | stop), np.searchsorted(lasts, owners | first)
        counts[:, event] = begun - over
    return counts


def spread(offsets: NDArray[Any], owners: NDArray[Any]) -> tuple[NDArray[Any], NDArray[Any]]:
    """Pair each of `owners` with each of its rows in a compressed sparse matrix."""
    counts = np.diff(offsets)[owners]
    return np.repeat(np.arange(len(owners)), counts), expand_runs(offsets[owners], counts)


@numba.njit(cache=True, nogil=True)
def _measure(out: Any, unknown: Any, clock: Any, windows: Any, log: bool) -> Any:
    areas, events = len(out[0]) - 1, len(windows[0])
    table = np.full((6, areas, events), np.nan)
    for area in range(areas):
        rows = slice(out[0][area], out[0][area + 1])
        spans = out[1][rows], out[2][rows], out[3][rows]
        rows = slice(unknown[0][area], unknown[0][area + 1])
        faults = unknown[1][rows], unknown[2][rows]
        for event in range(events):
            start, end, first, stop, horizon = (
                windows[0][event],
                windows[1][event],
                windows[2][event],
                windows[3][event],
                windows[4][event],
            )
            cell = table[:, area, event]
            cell[_COVERAGE] = _coverage(faults, clock, start, end, first, stop, log)
            if np.isnan(cell[_COVERAGE]):
                continue
            peak = _peak(spans, clock, start, end, first, stop, cell)
            if peak >= 0:
                since = max(clock[0][spans[0][peak]], start)
                cell[_TO_50] = _restored(spans, faults, clock, peak, 0.5, horizon) - since
                cell[_TO_90] = _restored(spans, faults, clock, peak, 0.1, horizon) - since
    return table


@numba.njit(cache=True, nogil=True)
def _below(ordered: Any, value: int) -> int:
    """How many are below the value. Numba's `searchsorted` takes seconds to compile."""
    low, high = 0, len(ordered)
    while low < high:
        middle = (low + high) // 2
        if ordered[middle] < value:
            low = middle + 1
        else:
            high = middle
    return low


@numba.njit(cache=True, nogil=True)
def _held(clock: Any, first: Any, last: Any, start: int, end: int) -> int:
    """The seconds between `start` and `end` for which a run of steps held."""
    times, until, elapsed, _ = clock
    begin = max(first, _below(until, start + 1))
    stop = min(last + 1, _below(times, end))
    if begin >= stop:
        return 0
    cut = max(start - times[begin], 0) + max(until[stop - 1] - end, 0)
    return elapsed[stop] - elapsed[begin] - cut


@numba.njit(cache=True, nogil=True)
def _coverage(
    faults: Any, clock: Any, start: int, end: int, first: int, stop: int, log: bool
) -> float:
    """The share of the window in which the area is known; NaN if no step within it is."""
    steps, known = stop - first, _held(clock, 0, len(clock[0]) - 1, start, end + 1)
    for row in range(_below(faults[1], first - 1), len(faults[0])):
        begin, last = faults[0][row], faults[1][row]
        if begin >= stop:
            break
        steps -= max(min(last + 1, stop) - max(begin, first), 0)
        known -= _held(clock, begin, last, start, end + 1)
    if steps <= 0:
        return np.nan
    # A log shows nothing of the calm before its first incident and after its last.
    return 1.0 if log else known / (end + 1 - start)


@numba.njit(cache=True, nogil=True)
def _peak(spans: Any, clock: Any, start: int, end: int, first: int, stop: int, cell: Any) -> int:
    """Fill in the peak, customer-seconds and onset. Gives the row of the peak, or -1."""
    firsts, lasts, values = spans
    times, until, _, _ = clock
    begin, peak, level, seconds = _below(lasts, first - 1), -1, 0.0, 0.0
    for row in range(begin, _below(firsts, stop)):
        one, other = firsts[row], lasts[row]
        if one == other:  # Nearly every row, and a call would take most of the time.
            seconds += values[row] * max(min(until[one], end) - max(times[one], start), 0)
        else:
            seconds += values[row] * _held(clock, one, other, start, end)
        if lasts[row] >= first and values[row] > level:
            peak, level = row, values[row]
    cell[_PEAK], cell[_CUSTOMER_SECONDS] = level, seconds
    for row in range(begin, peak + 1):
        if lasts[row] >= first and values[row] >= ONSET_SHARE * level:
            cell[_ONSET] = max(times[firsts[row]], start)
            break
    return peak


@numba.njit(cache=True, nogil=True)
def _restored(spans: Any, faults: Any, clock: Any, row: int, share: float, horizon: int) -> float:
    """When the area fell to a share of the peak in `row` and stayed; NaN if nobody saw it."""
    firsts, lasts, values = spans
    times, _, _, gaps_before = clock
    level, step = share * values[row], lasts[row] + 1
    for later in range(row + 1, len(firsts)):
        since = times[firsts[later]]
        if since >= horizon or (firsts[later] > step and since >= times[step] + RESTORED_S):
            break
        if values[later] > level:
            step = lasts[later] + 1
    if step == len(times) or times[step] >= horizon or gaps_before[step] > gaps_before[step - 1]:
        return np.nan
    fault = _below(faults[1], step)
    return np.nan if fault < len(faults[0]) and faults[0][fault] <= step else times[step]
