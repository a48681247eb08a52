"""A running reduction of one field over time, for every area at once."""

from collections.abc import Iterable
from typing import Literal

import numpy as np
from numpy.typing import ArrayLike, NDArray

Reduction = Literal["max", "min", "sum", "mean", "hours_over"]


class Tally:
    """Takes frames in any order and grouping, and holds only a few numbers for each area."""

    def __init__(self, areas: int, reductions: Iterable[tuple[Reduction, float]]) -> None:
        """`reductions` are pairs of a reduction and its threshold, which only `hours_over` uses."""
        self.hours = np.zeros(areas)
        self._state = {key: np.full(areas, _start(key[0])) for key in reductions}

    def add(self, values: NDArray[np.float32], hours: ArrayLike) -> None:
        """Take values of (frame, area). `hours` is how long each frame lasts, or all of them."""
        if not len(values):
            return
        lasting = np.broadcast_to(np.asarray(hours, np.float32), len(values))
        missing = np.isnan(values)
        gaps = missing.any()
        self.hours += np.einsum("t,ta->a", lasting, ~missing) if gaps else lasting.sum()
        known = np.where(missing, np.float32(0), values) if gaps else values
        for (reduction, threshold), state in self._state.items():
            if reduction == "max":
                np.fmax(state, np.fmax.reduce(values), out=state)
            elif reduction == "min":
                np.fmin(state, np.fmin.reduce(values), out=state)
            elif reduction == "sum":
                state += known.sum(axis=0, dtype=np.float64)
            elif reduction == "mean":
                state += np.einsum("t,ta->a", lasting, known, dtype=np.float64)
            else:
                state += np.einsum("t,ta->a", lasting, values >= threshold)

    def merge(self, other: Tally) -> None:
        """Take in a tally of other frames."""
        self.hours += other.hours
        for key, state in self._state.items():
            join = {"max": np.fmax, "min": np.fmin}.get(key[0], np.add)
            join(state, other._state[key], out=state)

    def value(
        self, reduction: Reduction, threshold: float, *, hours: float, min_coverage: float
    ) -> NDArray[np.float32]:
        """The result over a span of `hours`, or NaN where too little of the span was seen.

        Totals and durations are scaled up to the span, so an absent hour is never dry or calm.
        """
        enough = (self.hours > 0) & (self.hours >= min_coverage * hours * (1 - 1e-6))
        seen = np.where(enough, self.hours, np.nan)
        scale = {"sum": hours / seen, "hours_over": hours / seen, "mean": 1 / seen}
        return (self._state[reduction, threshold] * scale.get(reduction, seen / seen)).astype("f4")


def _start(reduction: Reduction) -> float:
    return np.nan if reduction in ("max", "min") else 0.0
