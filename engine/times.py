"""Instants in UTC, and the fixed time axis of an archive."""

from dataclasses import dataclass
from datetime import UTC, date, datetime
from typing import Any, Literal

import numpy as np
from numpy.typing import ArrayLike, NDArray

from windthrow.engine.errors import InputError

Instant = str | date | datetime | np.datetime64
FIRST_YEAR, LAST_YEAR = 1940, 2050
SECOND, DAY, MONTH = np.timedelta64(1, "s"), np.timedelta64(1, "D"), np.timedelta64(1, "M")
_ORIGIN = np.datetime64(str(FIRST_YEAR))
_END = np.datetime64(str(LAST_YEAR + 1))


@dataclass(frozen=True)
class Period:
    """A span of UTC time that includes both ends. `None` leaves an end open."""

    start: np.datetime64 | None = None
    end: np.datetime64 | None = None

    @classmethod
    def of(cls, start: Instant | None = None, end: Instant | None = None) -> Period:
        """Read ISO 8601 ends. An end given as a year, month or day includes all of it."""
        first = None if start is None else _instant(start, "start").astype("M8[s]")
        last = None
        if end is not None:
            last = following(_instant(end, "end")).astype("M8[s]") - SECOND
        if first is not None and last is not None and last < first:
            raise InputError(f"The start, {start}, is after the end, {end}. Swap them.")
        return cls(first, last)

    def holds(self, times: NDArray[np.datetime64]) -> NDArray[np.bool_]:
        inside = np.ones(len(times), dtype=bool)
        if self.start is not None:
            inside &= times >= self.start
        if self.end is not None:
            inside &= times <= self.end
        return inside


def following(time: np.datetime64) -> np.datetime64:
    """The next year, month, day or second, whichever the time is given in."""
    unit: Any = np.datetime_data(time.dtype)
    return time + np.timedelta64(1, unit)


def _instant(value: Instant, name: str) -> np.datetime64:
    """The instant in UTC, at the precision of a year, month, day or second."""
    text = str(value).strip()
    try:
        if len(text) in (4, 7) and text[:4].isdigit():
            return np.datetime64(text)
        if len(text) <= len("2020-01-01"):
            return np.datetime64(date.fromisoformat(text))
        moment = datetime.fromisoformat(text)
    except ValueError:
        raise InputError(
            f"The {name}, '{value}', is not a time. Write it like 2020-01-31 or 2020-01-31T18:00."
        ) from None
    if moment.tzinfo is not None:
        moment = moment.astimezone(UTC).replace(tzinfo=None)
    return np.datetime64(moment, "s")


@dataclass(frozen=True, kw_only=True)
class TimeAxis:
    """Regular steps from 1940 to 2050, so that a frame's place follows from its time.

    `step` and `offset` count `unit`: seconds, calendar months or calendar years.
    """

    step: int
    offset: int = 0
    unit: Literal["s", "M", "Y"] = "s"

    def __len__(self) -> int:
        span = int((_END.astype(f"M8[{self.unit}]") - self._first).astype(np.int64))
        return -(-span // self.step)

    @property
    def _first(self) -> np.datetime64:
        return _ORIGIN.astype(f"M8[{self.unit}]") + np.timedelta64(self.offset, self.unit)

    def times(self, positions: ArrayLike) -> NDArray[np.datetime64]:
        step = np.timedelta64(self.step, self.unit)
        return (self._first + np.asarray(positions, dtype=np.int64) * step).astype("M8[s]")

    def floor(self, times: ArrayLike) -> NDArray[np.int64]:
        """The position of the last step at or before each time."""
        elapsed = np.asarray(times).astype(f"M8[{self.unit}]") - self._first
        return elapsed.astype(np.int64) // self.step

    def steps_in(self, period: Period) -> range:
        """The positions of the steps that lie in the period."""
        first = 0 if period.start is None else int(self.floor(period.start - SECOND)) + 1
        return range(first, len(self) if period.end is None else int(self.floor(period.end)) + 1)

    def holds(self, times: ArrayLike) -> NDArray[np.bool_]:
        """Whether each time is exactly a step of this axis."""
        positions = self.floor(times)
        return (self.times(positions) == times) & (positions >= 0) & (positions < len(self))
