"""The last normal nights of every area, kept sorted by level.

Arrays are (rank, area) and padded, so that each loop runs across the areas without a branch.
"""

import numpy as np
from numba import njit
from numpy.typing import NDArray

BASELINE_NIGHTS = 12
_NEVER = np.iinfo(np.int32).max


class Baselines:
    """`count` is the number of nights that each area holds."""

    def __init__(self, areas: int) -> None:
        self._levels = np.full((BASELINE_NIGHTS, areas), np.inf, np.float32)
        self._steps = np.full((BASELINE_NIGHTS, areas), _NEVER, np.int32)
        self.count = np.zeros(areas, np.int32)

    def expire(self, oldest: int) -> None:
        """Drop the nights before this step."""
        while self._steps.min() < oldest:
            self._drop_oldest(self._steps.min(axis=0) < oldest)

    def admit(self, usual: NDArray[np.bool_], level: NDArray[np.float32], step: int) -> None:
        """Add a night where it is `usual`. A full baseline loses its oldest night."""
        self._drop_oldest(usual & (self.count == BASELINE_NIGHTS))
        _insert(self._levels, self._steps, np.where(usual, level, np.float32(np.inf)), step)
        self.count += usual

    def summary(self) -> tuple[NDArray[np.float32], ...]:
        """The median, the lower quartile, and the sum of squares about the mean."""
        return tuple(_summarise(self._levels, self.count))

    def _drop_oldest(self, which: NDArray[np.bool_]) -> None:
        _remove(self._levels, self._steps, np.where(which, self._steps.min(axis=0), np.int32(-1)))
        self.count -= which


@njit(cache=True, nogil=True)
def _remove(levels, steps, unwanted):  # type: ignore[no-untyped-def]
    passed = np.zeros(len(unwanted), np.int32)
    no_level, no_step = np.full_like(levels[0], np.inf), np.full_like(steps[0], _NEVER)
    for k in range(BASELINE_NIGHTS):
        level, step, last = levels[k], steps[k], k == BASELINE_NIGHTS - 1
        next_level, next_step = (no_level, no_step) if last else (levels[k + 1], steps[k + 1])
        for area in range(len(passed)):
            passed[area] |= step[area] == unwanted[area]
        for area in range(len(passed)):
            here, above = level[area], next_level[area]
            level[area] = above if passed[area] else here
        for area in range(len(passed)):
            now, then = step[area], next_step[area]
            step[area] = then if passed[area] else now


@njit(cache=True, nogil=True)
def _insert(levels, steps, carried, new_step):  # type: ignore[no-untyped-def]
    """Each rank keeps the lower of its own night and the one carried up from below."""
    carried_step = np.full(len(carried), new_step, np.int32)
    for k in range(BASELINE_NIGHTS):
        level, step = levels[k], steps[k]
        for area in range(len(carried)):
            here, other, now, then = level[area], carried[area], step[area], carried_step[area]
            swap = other < here
            level[area], carried[area] = (other if swap else here), (here if swap else other)
            step[area], carried_step[area] = (then if swap else now), (now if swap else then)


@njit(cache=True, nogil=True, error_model="numpy")
def _summarise(levels, count):  # type: ignore[no-untyped-def]
    total, square = np.zeros(len(count)), np.zeros(len(count))
    for k in range(BASELINE_NIGHTS):
        level = levels[k]
        for area in range(len(count)):
            value = np.float64(level[area])
            value = value if value < np.inf else 0.0
            total[area] += value
            square[area] += value * value
    found = np.empty((3, len(count)), np.float32)
    for area in range(len(count)):
        n, last = count[area], max(count[area] - 1, 0)
        found[0, area] = (levels[last >> 1, area] + levels[n >> 1, area]) / 2 if n else np.nan
        found[1, area] = levels[last >> 2, area] if n else np.nan
        found[2, area] = max(square[area] - total[area] ** 2 / max(n, 1), 0.0)
    return found
