"""What the models read. Areas are positions, and times are seconds since 1970.

Everything is filed under the time at which it became known, so a look-up cannot see past its own.
"""

from dataclasses import dataclass, field
from functools import cached_property

import numpy as np

from windthrow.engine.models.rows import Array

STEP_S, HOUR_S, DAY_S = 1800, 3600, 86400
# Weather with steps of up to 6 hours stands until its next step.
_HOLD_HOURS = 5
_NEVER = 2**33


def _keys(area: Array, time: Array | int) -> Array:
    """One number that sorts by area and then by time."""
    return (np.asarray(area, np.int64) << 36) + (time + 2**34)


def _count(keys: Array, area: Array, after: Array | int, until: Array | int) -> Array:
    first, last = (np.searchsorted(keys, _keys(area, time), "right") for time in (after, until))
    return last - first


def moments(values: Array, axis: int) -> tuple[Array, Array]:
    """The mean and standard deviation of the values that are there; NaN where none is."""
    held = ~np.isnan(values)
    count = held.sum(axis, dtype=np.float32, keepdims=True)
    with np.errstate(invalid="ignore"):
        mean = np.where(held, values, 0).sum(axis, keepdims=True) / count
        variance = np.square(np.where(held, values - mean, 0)).sum(axis, keepdims=True) / count
    return mean.squeeze(axis), np.sqrt(variance).squeeze(axis)


@dataclass(frozen=True)
class Hourly:
    """`values` by hour, area and name, from the hour `first`. Names end in `_mean` or `_std`."""

    first: int
    values: Array
    names: list[str]

    def last_s(self, fields: Array) -> int:
        """The last time that all the marked fields reach; without any, that some field does."""
        present = [
            ~np.isnan(self.values[..., n]).all(axis=1) for n in np.flatnonzero(self.means)[fields]
        ]
        ends = [
            np.flatnonzero(hours)[-1] for hours in (self._held.any(axis=1), *present) if hours.any()
        ]
        return int(self.first + min(ends)) * HOUR_S

    @cached_property
    def means(self) -> Array:
        return np.array([name.endswith("_mean") for name in self.names])

    @cached_property
    def _held(self) -> Array:
        means = np.flatnonzero(self.means)
        held = np.zeros(self.values.shape[:2], bool)
        for channel in means:
            held |= ~np.isnan(self.values[..., channel])
        return held

    @cached_property
    def _latest(self) -> Array:
        """For each hour, the latest one with data, or -1. A last entry serves all other hours."""
        present = np.r_[self._held.any(axis=1), np.zeros(_HOLD_HOURS + 1, bool)]
        hours = np.arange(len(present))
        latest = np.maximum.accumulate(np.where(present, hours, -1))
        return np.where(hours - latest <= _HOLD_HOURS, latest, -1)

    def since(self, time: int) -> Hourly:
        """A copy of the hours from `time`, which lets the earlier ones be freed."""
        skipped = min(max(time // HOUR_S - self.first, 0), len(self.values) - 1)
        return Hourly(self.first + skipped, self.values[skipped:].copy(), self.names)

    def _rows(self, time: Array) -> Array:
        return self._latest[np.clip(time // HOUR_S - self.first, -1, len(self._latest) - 1)]

    def at(self, area: Array, time: Array) -> Array:
        """The latest values at each time, with the names as a further axis."""
        rows, area = np.broadcast_arrays(self._rows(time), area)
        flat = self.values.reshape(-1, len(self.names))
        found = flat.take(rows * self.values.shape[1] + area, axis=0).astype(np.float32)
        found[rows < 0] = np.nan
        return found

    def covers(self, area: Array, time: Array) -> Array:
        """Whether any of the three hours up to each time has a value."""
        rows = [self._rows(time - hours * HOUR_S) for hours in range(3)]
        return np.any([(row >= 0) & self._held[row, area] for row in rows], axis=0)

    def lacks(self, area: Array, time: Array) -> Array:
        """By row and field, whether none of those three hours has it."""
        recent = (self.at(area, time - n * HOUR_S)[..., self.means] for n in range(3))
        return np.all([np.isnan(values) for values in recent], axis=0)

    def day(self, day: int) -> Array:
        """The means by hour, area and field, for the hours that end in a day."""
        first = day * 24 + 1 - self.first
        hours = self.values[max(first, 0) : max(first + 24, 0)]
        return hours[..., self.means].astype(np.float32)


@dataclass(frozen=True, kw_only=True)
class Record:
    """The outages that count, in order of start, in a record that runs from `begin` to `finish`.

    `gaps` has a row of area (-1 for all), start and end for each span that the record misses.
    """

    area: Array
    start: Array
    end: Array
    still_out: Array
    begin: int
    finish: int
    gaps: Array

    @cached_property
    def _starts(self) -> Array:
        return np.sort(_keys(self.area, self.start))

    def started(self, area: Array, after: Array | int, until: Array | int) -> Array:
        return _count(self._starts, area, after, until)

    def started_anywhere(self, after: Array, until: Array) -> Array:
        first, last = (np.searchsorted(self.start, time, "right") for time in (after, until))
        return last - first

    def under_way(self, area: Array, time: Array) -> Array:
        lasting = self.still_out & (self.end >= self.finish)
        ends = np.sort(_keys(self.area, np.where(lasting, _NEVER, self.end)))
        return self.started(area, -_NEVER, time) > _count(ends, area, -_NEVER, time)


@dataclass(frozen=True)
class Posts:
    """One platform's posts, in order of area and time, with an embedding each."""

    area: Array
    time: Array
    vectors: Array

    @cached_property
    def _sorted(self) -> Array:
        return _keys(self.area, self.time)

    def count(self, area: Array, after: Array | int, until: Array | int) -> Array:
        return _count(self._sorted, area, after, until)

    def pooled(self, area: Array, step_end: Array) -> Array:
        """The largest value of each dimension over the posts of 30-minute steps that have some."""
        first = np.searchsorted(self._sorted, _keys(area, step_end - STEP_S), "right")
        sizes = self.count(area, step_end - STEP_S, step_end)
        pooled = self.vectors[first].astype(np.float32)
        for n in range(1, sizes.max(initial=0)):
            more = np.flatnonzero(sizes > n)
            pooled[more] = np.maximum(pooled[more], self.vectors[first[more] + n])
        return pooled


@dataclass(frozen=True, kw_only=True)
class Inputs:
    """`forecast` holds, under each hour, what was then expected for a fixed time later."""

    weather: Hourly
    lightning: Hourly | None = None
    forecast: Hourly | None = None
    record: Record | None = None
    posts: dict[str, Posts] = field(default_factory=dict)

    @property
    def areas(self) -> int:
        return self.weather.values.shape[1]

    @cached_property
    def _posts_in_outages(self) -> dict[str, Array]:
        if self.record is None:
            return {}
        return {
            platform: _keys(posts.area, posts.time)[self.record.under_way(posts.area, posts.time)]
            for platform, posts in self.posts.items()
        }

    def day(self, day: int) -> dict[str, Array]:
        """By layer, a vector or a count for each area. All is known when the UTC day ends."""
        every, span = np.arange(self.areas), (day * DAY_S, (day + 1) * DAY_S)
        found = {
            name: np.hstack(moments(series.day(day), axis=0))
            for name, series in (("weather", self.weather), ("forecast", self.forecast))
            if series is not None
        }
        if self.lightning is not None:
            found["lightning"] = np.nansum(self.lightning.day(day)[..., 0], axis=0)
        if self.record is not None:
            found["outages"] = self.record.started(every, span[0] - 1, span[1] - 1)
        return found | {n: _count(keys, every, *span) for n, keys in self._posts_in_outages.items()}
