"""Customers out by area and time, and when that is known. Times are seconds since 1970, UTC."""

from dataclasses import dataclass, field
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike, NDArray

Seconds = NDArray[np.int64]
HOUR = 3600
DAY = 24 * HOUR
# The value of NaT as an integer.
NO_TIME = np.iinfo(np.int64).min


def to_seconds(times: Any) -> Seconds:
    """Times without a zone are UTC."""
    return pd.DatetimeIndex(times).to_numpy("M8[s]").view(np.int64)


def from_seconds(seconds: ArrayLike) -> pd.DatetimeIndex:
    return pd.DatetimeIndex(np.asarray(seconds, np.int64).view("M8[s]"), tz="UTC").as_unit("us")


@dataclass(frozen=True, kw_only=True)
class Timeline:
    """The steps at which a feed can be trusted. Step `n` holds from `times[n]` to `until[n]`.

    Steps are the snapshots of a feed, or for a `log` of incidents every start and end.
    """

    times: Seconds
    until: Seconds
    log: bool = False

    def __len__(self) -> int:
        return len(self.times)

    @property
    def before_gap(self) -> NDArray[np.bool_]:
        """For each step but the last, whether the feed fell silent before the next."""
        return self.until[:-1] < self.times[1:]


@dataclass(frozen=True, kw_only=True)
class Spans:
    """Runs of steps, `first` to `last` inclusive, that do not overlap within an area.

    Area `a` owns rows `offsets[a]` to `offsets[a + 1]`, in order of time.
    """

    offsets: NDArray[np.int64]
    first: NDArray[np.int32]
    last: NDArray[np.int32]
    value: NDArray[np.float64]

    @classmethod
    def of(
        cls, areas: int, area: ArrayLike, first: ArrayLike, last: ArrayLike, value: ArrayLike
    ) -> Spans:
        """From rows in any order."""
        area, first = np.asarray(area, np.int64), np.asarray(first, np.int32)
        order = np.argsort(area << 32 | first, kind="stable")
        return cls(
            offsets=np.searchsorted(area[order], np.arange(areas + 1)),
            first=first[order],
            last=np.asarray(last, np.int32)[order],
            value=np.asarray(value, np.float64)[order],
        )

    @property
    def area(self) -> NDArray[np.int32]:
        return np.repeat(np.arange(len(self.offsets) - 1, dtype=np.int32), np.diff(self.offsets))

    @property
    def arrays(self) -> tuple[NDArray[Any], ...]:
        """The form that compiled kernels take."""
        return self.offsets, self.first, self.last, self.value

    def at(self, area: NDArray[np.int64], step: NDArray[np.int64]) -> NDArray[np.int64]:
        """The row that holds each area and step, or -1."""
        if not len(self.first):
            return np.full(len(area), -1)
        keys = self.area.astype(np.int64) << 32 | self.first
        row = np.searchsorted(keys, area << 32 | step, side="right") - 1
        return np.where((row >= self.offsets[area]) & (self.last[row] >= step), row, -1)


@dataclass(frozen=True, kw_only=True)
class Series:
    """At a step of the timeline an area has its row in `out`, is `unknown`, or else has zero.

    The values of `unknown` index `FAULTS`. `under_way` has a log's incidents, of which some may
    have no count of customers.
    """

    areas: pd.Index
    timeline: Timeline
    out: Spans
    unknown: Spans = field(repr=False)
    under_way: Spans | None = field(default=None, repr=False)


FAULTS = ("not covered", "dropout", "stuck")
NOT_COVERED, DROPOUT, STUCK = range(len(FAULTS))


def customers_out_at(series: Series, areas: ArrayLike, times: Any) -> NDArray[np.float64]:
    """Customers out for each pair of area id and time: the latest reading that still holds.

    NaN where the feed was not reporting, does not cover the area, or could not be trusted,
    and where only incidents without a count were under way.
    """
    area = series.areas.get_indexer(pd.Index(areas).astype("str")).astype(np.int64)
    seconds, timeline = to_seconds(times), series.timeline
    step = np.searchsorted(timeline.times, seconds, side="right") - 1
    known = (area >= 0) & (step >= 0) & (seconds < timeline.until[step])
    area, step = area[known], step[known]
    row = series.out.at(area, step)
    value = np.zeros(len(row))
    if series.under_way is not None:
        value[series.under_way.at(area, step) >= 0] = np.nan
    value[row >= 0] = series.out.value[row[row >= 0]]
    value[series.unknown.at(area, step) >= 0] = np.nan
    result = np.full(len(known), np.nan)
    result[known] = value
    return result


def expand_runs(first: NDArray[Any], counts: NDArray[Any]) -> NDArray[np.int64]:
    """The runs `first[n], first[n] + 1, ...` of `counts[n]` numbers each, end to end."""
    return np.repeat(first - (np.cumsum(counts) - counts), counts) + np.arange(counts.sum())


def sum_overlaps(
    areas: int, area: NDArray[Any], first: NDArray[Any], last: NDArray[Any], value: NDArray[Any]
) -> Spans:
    """Add up runs that may overlap. Time and memory follow the runs, not their lengths."""
    owner = area.astype(np.int64) << 32
    edges, edge = np.unique(np.r_[owner | first, owner | (last + 1)], return_inverse=True)
    # Rounding removes what the running sum of fractions leaves behind.
    level = np.bincount(edge, np.r_[value, -value], len(edges)).cumsum().round(8)
    running = np.bincount(edge, np.repeat([1, -1], len(value)), len(edges)).cumsum()
    held = np.flatnonzero((running > 0) & (level > 0))
    step = edges & 0xFFFFFFFF
    return Spans.of(areas, edges[held] >> 32, step[held], step[held + 1] - 1, level[held])
