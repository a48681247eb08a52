"""Quantile mapping of a forecast's gusts onto the source that a model learnt from."""

from dataclasses import dataclass
from typing import Self

import numpy as np
from numpy.typing import NDArray

from windthrow.engine.errors import InputError

# Storms are the upper tail, so it gets more of the knots.
_LEVELS = np.r_[np.arange(0.05, 0.9, 0.05), 0.9, 0.925, 0.95, 0.975, 0.99]
FEWEST_FRAMES = 16


@dataclass(frozen=True)
class GustMap:
    """A `forecast` gust becomes the `reference` gust of the same rank."""

    forecast: NDArray[np.float64]
    reference: NDArray[np.float64]

    @classmethod
    def fit(cls, forecast: NDArray[np.float32], reference: NDArray[np.float32]) -> Self:
        """From gusts at the same places and times, in m/s."""
        knots = np.quantile(forecast, _LEVELS), np.quantile(reference, _LEVELS)
        ours, group = np.unique(knots[0], return_inverse=True)
        theirs = np.bincount(group, knots[1]) / np.bincount(group)
        if ours[-1] <= 0:
            raise InputError("The overlap's gusts are all 0. Give runs with some wind in them.")
        return cls(np.r_[0, ours[ours > 0]], np.r_[0, theirs[ours > 0]])

    @property
    def top_ratio(self) -> float:
        return float(self.reference[-1] / self.forecast[-1])

    def __call__(self, gust: NDArray[np.float32]) -> NDArray[np.float32]:
        """Gusts past the last knot keep its ratio, so a record storm stays a record."""
        within = np.interp(gust, self.forecast, self.reference)
        return np.where(gust > self.forecast[-1], gust * self.top_ratio, within).astype("f4")
