"""When a feed cannot be trusted: gaps, partial and frozen snapshots, stuck and vanished areas."""

from typing import Any

import numba
import numpy as np
from numpy.typing import NDArray

from windthrow.engine.outages.series import (
    DAY,
    DROPOUT,
    HOUR,
    NOT_COVERED,
    STUCK,
    Seconds,
    Spans,
    Timeline,
)

# A wait of more than this many usual intervals is a gap.
GAP_STEPS = 4
# A lone snapshot has no interval to go by. Outage maps are renewed about this often.
LONE_SNAPSHOT_S = 900
# Only a busy feed is sure to change, so only there is a dip or a standstill a fault.
BUSY_CUSTOMERS, BUSY_ROWS = 1000, 20
PARTIAL_SHARE = 0.1
FROZEN_S = 3 * HOUR
# A few customers can really stay out for days.
STUCK_CUSTOMERS, STUCK_READINGS = 10, 4
DROPOUT_CUSTOMERS, DROPOUT_S = 100, DAY
SILENT_S = 30 * DAY
SILENT_LOG_SPACINGS = 20
# Of incidents that come at random, under one in a million follows this many typical waits.
HOLE_WAITS = 10
HOLE_MIN_S, HOLE_NEIGHBOURS, HOLE_MIN_NEIGHBOURS = DAY, 50, 10


def snapshot_timeline(times: Seconds, *, gap_hours: float | None = None) -> Timeline:
    """A snapshot holds until the next, or before a gap for the feed's usual interval."""
    waits = np.diff(times)
    usual = int(np.quantile(waits, 0.5, method="lower")) if len(waits) else LONE_SNAPSHOT_S
    longest = GAP_STEPS * usual if gap_hours is None else max(int(gap_hours * HOUR), 1)
    usual = min(usual, longest)
    return Timeline(
        times=times, until=times + np.r_[np.where(waits > longest, usual, waits), usual]
    )


def log_timeline(
    starts: Seconds, ends: Seconds, *, span: tuple[int, int], complete: bool
) -> Timeline:
    """A log covers its span. Unless it is known to be `complete`, a long hole is a gap."""
    times = np.unique(np.r_[starts, ends, span])
    waits = np.diff(times)
    silent = (waits > max(SILENT_S, SILENT_LOG_SPACINGS * waits.mean())) & (not complete)
    kept = np.ones(len(times), bool)
    for hole in [] if complete else _holes(np.unique(starts)):
        first, stop = np.searchsorted(times, hole)
        # Repairs that end in a hole say nothing of the incidents that it lacks.
        silent[first], kept[first + 1 : stop] = True, False
    until = times + np.r_[np.where(silent, 1, waits), 1]
    return Timeline(times=times[kept], until=until[kept], log=True)


def _holes(starts: Seconds) -> list[Seconds]:
    """The pairs of successive starts that are too far apart for the log's own rate.

    Most incidents come in storms, so the typical wait is the one in which the median moment lies.
    The waits on each side count too, since a quiet season or a storm's tail has its own rate.
    """
    waits = np.diff(starts)
    if len(waits) <= 2 * HOLE_MIN_NEIGHBOURS:
        return []
    ordered = np.sort(waits)
    typical = ordered[np.searchsorted(ordered.cumsum(), waits.sum() / 2)]
    holes = []
    for n in np.flatnonzero(waits > max(HOLE_MIN_S, HOLE_WAITS * typical)):
        sides = waits[:n][-HOLE_NEIGHBOURS:], waits[n + 1 :][:HOLE_NEIGHBOURS]
        if all(
            len(side) >= HOLE_MIN_NEIGHBOURS and waits[n] > HOLE_WAITS * np.quantile(side, 0.75)
            for side in sides
        ):
            holes.append(starts[n : n + 2])
    return holes


def short_gaps(timeline: Timeline, start: Seconds, end: Seconds) -> Seconds:
    """The seconds of each window (rows) in each gap of a log that is too short to end the log."""
    holes = np.flatnonzero(timeline.before_gap & (np.diff(timeline.times) <= SILENT_S))
    return _shared(start, end, timeline.until[holes], timeline.times[holes + 1])


def _shared(start: Seconds, end: Seconds, begin: Seconds, finish: Seconds) -> Seconds:
    return np.maximum(np.minimum(end[:, None], finish) - np.maximum(start[:, None], begin), 0)


def log_coverage(
    timeline: Timeline, reported: NDArray[np.float64], start: Seconds, end: Seconds
) -> NDArray[np.float64]:
    """The share of each window that a log vouches for, given its total out at each step.

    A log of single storms shows nothing of the calm around them, and covers what it reaches into.
    One that runs for over a month outside the window stops where its export did, perhaps just
    before a storm, and the repairs after its last new incident say nothing of later ones.
    """
    breaks = np.flatnonzero(timeline.before_gap & (np.diff(timeline.times) > SILENT_S))
    begin, finish = timeline.times[np.r_[0, breaks + 1]], timeline.until[np.r_[breaks, -1]]
    shared, length = _shared(start, end, begin, finish), np.maximum(end - start, 1)
    running = ((shared > 0) & (finish - begin - shared > SILENT_S)).any(axis=1)
    newest = timeline.times[np.diff(reported, prepend=0) > 0].max(initial=timeline.times[0])
    share = np.where(start > newest, 0, shared.sum(axis=1) / length)
    lost = short_gaps(timeline, start, end).sum(axis=1) / length
    return np.maximum(np.where(running, share, 1) - lost, 0)


def partial_snapshots(times: Seconds, total: NDArray[np.float64]) -> NDArray[np.bool_]:
    """Snapshots that show under a tenth of both their neighbours, within hours of them."""
    partial = np.zeros(len(total), bool)
    around = np.minimum(total[:-2], total[2:])
    near = times[2:] - times[:-2] <= 2 * FROZEN_S
    partial[1:-1] = near & (around >= BUSY_CUSTOMERS) & (total[1:-1] < PARTIAL_SHARE * around)
    return partial


def frozen_snapshots(
    times: Seconds, total: NDArray[np.float64], rows: NDArray[Any]
) -> NDArray[np.bool_]:
    """Repeats of a busy snapshot that went on for hours. The first of them is real."""
    repeat = np.r_[False, (np.diff(total) == 0) & (np.diff(rows) == 0)]
    firsts = np.flatnonzero(~repeat)
    lasts = np.r_[firsts[1:], len(times)] - 1
    long = (times[lasts] - times[firsts] >= FROZEN_S) & (lasts - firsts >= STUCK_READINGS - 1)
    busy = (total >= BUSY_CUSTOMERS) & (rows >= BUSY_ROWS)
    return repeat & busy & long[np.cumsum(~repeat) - 1]


def screen_readings(
    readings: Spans,
    steps: NDArray[np.int32],
    timeline: Timeline,
    *,
    stuck_hours: float,
    silence_is_zero: bool,
) -> tuple[Spans, Spans]:
    """The trusted readings, and where each area is unknown. Reuses the memory of `readings`.

    `steps` gives the step in `timeline` of each snapshot, or -1 for one that is left out.
    A reading of NaN is a dropout. Unless `silence_is_zero`, so is a hole between two large
    readings, and an area that goes unlisted for a month, or always, is not covered meanwhile.
    """
    offsets, step, value = readings.offsets, readings.first, readings.value
    _renumber(offsets, step, value, steps)
    faults = _screen(offsets, step, value, timeline.times, stuck_hours * HOUR, silence_is_zero)
    step = step[: offsets[-1]]
    trusted = Spans(offsets=offsets, first=step, last=step, value=value[: offsets[-1]])
    return trusted, Spans.of(len(offsets) - 1, *np.array(faults, np.int64).reshape(-1, 4).T)


@numba.njit(cache=True, nogil=True)
def _renumber(offsets: Any, step: Any, value: Any, steps: Any) -> None:
    kept = begin = 0
    for area in range(len(offsets) - 1):
        for row in range(begin, offsets[area + 1]):
            if steps[step[row]] >= 0:
                step[kept], value[kept] = steps[step[row]], value[row]
                kept += 1
        begin, offsets[area + 1] = offsets[area + 1], kept


@numba.njit(cache=True, nogil=True)
def _screen(
    offsets: Any, step: Any, value: Any, times: Any, stuck_s: float, silence_is_zero: bool
) -> Any:
    faults: list[Any] = [(0, 0, 0, 0) for _ in range(0)]
    kept = row = 0
    for area in range(len(offsets) - 1):
        stop = offsets[area + 1]
        seen, level = np.int64(-1), 0.0
        while True:
            first = np.int64(step[row]) if row < stop else len(times)
            if first > seen + 1 and not silence_is_zero:
                silence = times[first - 1] - times[seen + 1]
                if silence >= SILENT_S or first - seen > len(times):
                    faults.append((area, seen + 1, first - 1, NOT_COVERED))
                elif (
                    row < stop
                    and silence <= DROPOUT_S
                    and min(level, value[row]) >= DROPOUT_CUSTOMERS
                ):
                    faults.append((area, seen + 1, first - 1, DROPOUT))
            if row == stop:
                break
            level, end = value[row], row + 1
            while end < stop and value[end] == level and step[end] == step[end - 1] + 1:
                end += 1
            seen = np.int64(step[end - 1])
            if np.isnan(level):
                faults.append((area, first, seen, DROPOUT))
            elif (
                end - row >= STUCK_READINGS
                and level >= STUCK_CUSTOMERS
                and times[seen] - times[first] >= stuck_s
            ):
                faults.append((area, first, seen, STUCK))
            else:
                for source in range(row, end):
                    step[kept], value[kept] = step[source], level
                    kept += 1
            row = end
        offsets[area + 1] = kept
    return faults
