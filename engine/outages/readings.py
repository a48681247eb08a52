"""Readings of customers out by area and time, put in order without a general sort."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numba
import numpy as np
from numpy.typing import NDArray

from windthrow.engine.outages.series import Seconds, Spans


@dataclass(frozen=True, kw_only=True)
class Readings:
    """Row `n` says that area `ids[area[n]]` had `customers[n]` out at `times[step[n]]`.

    `storms` are the times that carry a storm flag, or None where the feed has no flag.
    """

    ids: list[str]
    times: Seconds
    area: NDArray[np.integer]
    step: NDArray[np.integer]
    customers: NDArray[Any]
    storms: Seconds | None = None


def by_area(
    batches: Sequence[Readings], positions: Sequence[NDArray[np.int64]], areas: int, times: Seconds
) -> Spans:
    """All readings by area and step of `times`. Of two for one area and time, the larger stays.

    `positions` gives, for each batch, the area of each of its ids, or -1 to leave it out.
    """
    offsets = np.zeros(areas + 1, np.int64)
    for batch, position in zip(batches, positions, strict=True):
        _count(batch.area, position, offsets[1:])
    offsets = offsets.cumsum()
    # Touching fresh memory is most of the cost, so values stay as narrow as they came.
    narrow = all(batch.customers.dtype == np.float32 for batch in batches)
    step, value = np.empty(offsets[-1], np.int32), np.empty(offsets[-1], "f4" if narrow else "f8")
    free = offsets[:-1].copy()
    for batch, position in zip(batches, positions, strict=True):
        steps = np.searchsorted(times, batch.times)
        _scatter(batch.area, batch.step, batch.customers, position, steps, free, step, value)
    for area in _unordered(offsets, step):
        rows = slice(offsets[area], offsets[area + 1])
        order = np.argsort(step[rows], kind="stable")
        step[rows], value[rows] = step[rows][order], value[rows][order]
    _merge_repeats(offsets, step, value)
    step = step[: offsets[-1]]
    return Spans(offsets=offsets, first=step, last=step, value=value[: offsets[-1]])


@numba.njit(cache=True, nogil=True)
def totals(step: Any, value: Any, steps: int) -> tuple[Any, Any]:
    """Customers out, and the number of readings, at each step."""
    total, rows = np.zeros(steps), np.zeros(steps, np.int64)
    for row in range(len(step)):
        if not np.isnan(value[row]):
            total[step[row]] += value[row]
            rows[step[row]] += 1
    return total, rows


@numba.njit(cache=True, nogil=True)
def _count(area: Any, position: Any, counts: Any) -> None:
    for code in area:
        if position[code] >= 0:
            counts[position[code]] += 1


@numba.njit(cache=True, nogil=True)
def _scatter(
    area: Any, step: Any, value: Any, position: Any, steps: Any, free: Any, to_step: Any, to: Any
) -> None:
    for row in range(len(area)):
        owner = position[area[row]]
        if owner >= 0:
            to_step[free[owner]], to[free[owner]] = steps[step[row]], value[row]
            free[owner] += 1


@numba.njit(cache=True, nogil=True)
def _unordered(offsets: Any, step: Any) -> Any:
    unordered = np.zeros(len(offsets) - 1, np.bool_)
    for area in range(len(unordered)):
        for row in range(offsets[area] + 1, offsets[area + 1]):
            if step[row] < step[row - 1]:
                unordered[area] = True
                break
    return np.flatnonzero(unordered)


@numba.njit(cache=True, nogil=True)
def _merge_repeats(offsets: Any, step: Any, value: Any) -> None:
    kept = begin = 0
    for area in range(len(offsets) - 1):
        for row in range(begin, offsets[area + 1]):
            if row > begin and step[row] == step[kept - 1]:
                value[kept - 1] = np.fmax(value[kept - 1], value[row])
            else:
                step[kept], value[kept] = step[row], value[row]
                kept += 1
        begin, offsets[area + 1] = offsets[area + 1], kept
