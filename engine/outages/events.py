"""Events found in a feed, and what the whole system did in each."""

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from windthrow.engine.outages.quality import short_gaps
from windthrow.engine.outages.series import (
    HOUR,
    NO_TIME,
    Seconds,
    Timeline,
    from_seconds,
    to_seconds,
)


def find_events(
    timeline: Timeline, active: NDArray[np.bool_], *, merge_hours: float, bridge_hours: float
) -> pd.DataFrame:
    """Windows `event`, `start`, `end` of the steps that are `active`, named by their start.

    Active steps up to `merge_hours` apart are one event (the tract paper's section III-A).
    Time without snapshots is not counted against that, so long as the steps are at most
    `bridge_hours` apart: a silent feed is no evidence that the storm was over.
    """
    steps = np.flatnonzero(active)
    starts = timeline.times[steps]
    ends = timeline.until[steps] if timeline.log else starts
    apart = starts[1:] - ends[:-1]
    joined = apart <= merge_hours * HOUR
    if not timeline.log:
        waits = np.diff(timeline.times)
        watched = np.diff(np.r_[0, np.where(timeline.before_gap, 0, waits).cumsum()][steps])
        joined |= (watched <= merge_hours * HOUR) & (apart <= bridge_hours * HOUR)
        joined |= (np.diff(steps) == 1) & ~timeline.before_gap[steps[:-1]] & (bridge_hours > 0)
    breaks = np.flatnonzero(~joined)
    start = from_seconds(np.r_[starts[:1], starts[breaks + 1]])
    names = start.strftime("%Y-%m-%dT%H%MZ")
    return pd.DataFrame(
        {
            "event": start.strftime("%Y-%m-%dT%H%M%SZ") if names.has_duplicates else names,
            "start": start,
            "end": from_seconds(np.r_[ends[breaks], ends[-1:]]),
        }
    )


def steps_within(timeline: Timeline, events: pd.DataFrame) -> tuple[Seconds, Seconds]:
    """Each event's first step and the step after its last.

    A snapshot belongs to an event if taken within it; a stretch of a log, if it reaches into it.
    """
    start, end = to_seconds(events["start"]), to_seconds(events["end"])
    if timeline.log:
        first = np.searchsorted(timeline.until, start, side="right")
    else:
        first = np.searchsorted(timeline.times, start)
    return first, np.searchsorted(timeline.times, end, side="right")


def describe_events(
    events: pd.DataFrame,
    timeline: Timeline,
    counted: NDArray[np.float64],
    reported: NDArray[np.float64],
) -> pd.DataFrame:
    """Add the peak of the customers `counted` and `reported` at each step, and the longest gap."""
    times, rows = timeline.times, []
    gaps = np.where(timeline.before_gap, np.diff(times), 0)
    windows = (to_seconds(events["start"]), to_seconds(events["end"]))
    for start, end, first, stop in zip(*windows, *steps_within(timeline, events), strict=True):
        if first >= stop:
            rows.append((np.nan, np.nan, NO_TIME, end - start))
            continue
        peak = first + counted[first:stop].argmax()
        lead = times[first] - max(start, timeline.until[first - 1] if first else start)
        tail = min(end, times[stop] if stop < len(times) else end) - timeline.until[stop - 1]
        silence = max(gaps[first : stop - 1].max(initial=0), 0 if timeline.log else max(lead, tail))
        rows.append((counted[peak], reported[first:stop].max(), max(times[peak], start), silence))
    peaks, system, when, silences = zip(*rows, strict=True) if rows else ([],) * 4
    longest = np.array(silences, float)
    if timeline.log:
        longest = np.maximum(longest, short_gaps(timeline, *windows).max(axis=1, initial=0))
    return events.assign(
        peak_customers_out=np.array(peaks, float),
        system_peak=np.array(system, float),
        peak_time=from_seconds(when),
        gap_hours=longest / HOUR,
    )
