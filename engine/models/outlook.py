"""The predicted distribution of each row's count, and of sums of them."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from scipy.special import ndtr, ndtri

from windthrow.engine.errors import InputError
from windthrow.engine.models.rows import Array
from windthrow.engine.models.spread import Spread

QUANTILES = {"p10": 0.1, "p50": 0.5, "p90": 0.9}
TOTAL_DRAWS = 400
_VALUES_AT_ONCE = 1 << 20


@dataclass(frozen=True, kw_only=True)
class Outlook:
    """One entry a row. `size` is the count expected given an outage. Unknown values are NaN."""

    probability: Array
    size: Array
    expected: Array
    exposure: Array
    outside_range: Array
    spread: Spread | None

    def quantile(self, level: float) -> Array:
        if self.spread is None:
            return np.full(len(self.expected), np.nan)
        above = level - (1 - self.probability)
        within = np.divide(above, self.probability, out=np.zeros(len(above)), where=above > 0)
        counts = self.spread.rate(*self._place(self.spread), within) * self.exposure
        return np.where(np.isnan(self.expected), np.nan, np.where(above > 0, counts, 0))

    def frame(self) -> pd.DataFrame:
        quantiles = {name: self.quantile(level) for name, level in QUANTILES.items()}
        point = {"probability": self.probability, "expected": self.expected}
        return pd.DataFrame(point | quantiles | {"outside_range": self.outside_range})

    def draws(self, events: ArrayLike, count: int, rng: np.random.Generator) -> Array:
        """Outcomes, `count` by rows. Within a draw, rows of one event share part of their error."""
        codes, names = pd.factorize(pd.Series(events))
        shared = rng.standard_normal((len(names), count), np.float32)
        drawn = np.zeros((count, len(codes)), np.float32)
        for row, draw, value in self._outages(codes, shared, rng):
            drawn[draw, row] = value
        drawn[:, np.isnan(self.expected)] = np.nan
        return drawn

    def total_draws(self, codes: Array, events: int, seed: int = 0) -> Array:
        """Each event's total, by `TOTAL_DRAWS`, over the rows that have a prediction.

        The shared errors are the same even quantiles whatever the `seed`, so the draws of
        several partitions add up to draws for the whole table.
        """
        even = ndtri((np.arange(TOTAL_DRAWS) + 0.5) / TOTAL_DRAWS).astype(np.float32)
        shared = np.broadcast_to(even, (events, TOTAL_DRAWS))
        totals = np.zeros(events * TOTAL_DRAWS)
        for row, draw, value in self._outages(codes, shared, np.random.default_rng(seed)):
            np.add.at(totals, codes[row] * TOTAL_DRAWS + draw, value)
        return totals.reshape(events, TOTAL_DRAWS)

    def _place(self, spread: Spread) -> tuple[Array, Array]:
        rate = np.zeros(len(self.size))
        return spread.place(np.divide(self.size, self.exposure, out=rate, where=self.exposure > 0))

    def _outages(
        self, codes: Array, shared: Array, rng: np.random.Generator
    ) -> Iterator[tuple[Array, Array, Array]]:
        """The row, draw and count of every drawn outage, some rows at a time."""
        if (spread := self.spread) is None:
            raise InputError("This model predicts no spread of outcomes. Train the default model.")
        knot, beyond = self._place(spread)
        threshold = np.where(np.isnan(self.expected), np.inf, -ndtri(self.probability))
        step = max(_VALUES_AT_ONCE // shared.shape[1], 1)
        for start in range(0, len(codes), step):
            score = shared[codes[start : start + step]] * np.float32(np.sqrt(spread.shared))
            score += rng.standard_normal(score.shape, np.float32) * np.float32(
                np.sqrt(1 - spread.shared)
            )
            row, draw = np.nonzero(score > threshold[start : start + step, None])
            tail = ndtr(-score[row, draw])
            row += start
            rate = spread.rate(knot[row], beyond[row], 1 - tail / self.probability[row])
            yield row, draw, rate * self.exposure[row]


def total_quantiles(draws: Array) -> dict[str, Array]:
    """P10, P50 and P90 of each row of `Outlook.total_draws`."""
    return dict(zip(QUANTILES, np.quantile(draws, list(QUANTILES.values()), axis=1), strict=True))
