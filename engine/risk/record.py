"""How much of each year a record has seen, and so how much each of its storms counts."""

from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np
from numpy.typing import NDArray

from windthrow.engine.times import MONTH, following

Times = NDArray[np.datetime64]
# A month with less is set aside: its hours may have been kept because of their storms.
LEAST_COVERAGE = 0.5
RESAMPLES = 400


@dataclass(frozen=True)
class Record:
    """`coverage` is the share seen of each (year, month), from `first_year` on."""

    first_year: int
    coverage: NDArray[np.float64]

    @classmethod
    def of(cls, seen: Times, step_s: int, *, set_aside: Times) -> Self:
        """From the times seen, in order. The months of the times `set_aside` do not count."""
        first, last = seen[[0, -1]].astype("M8[Y]")
        edges = np.arange(first.astype("M8[M]"), following(last).astype("M8[M]") + MONTH, MONTH)
        seconds = edges.astype("M8[s]")
        coverage = np.diff(seen.searchsorted(seconds)) * step_s / np.diff(seconds).astype(np.int64)
        coverage[coverage < LEAST_COVERAGE] = 0
        coverage[np.isin(edges[:-1], set_aside.astype("M8[M]"))] = 0
        return cls(int(first.astype(np.int64)) + 1970, coverage.reshape(-1, 12))

    @property
    def seasons(self) -> NDArray[np.bool_]:
        """The calendar months that were seen in some year."""
        return self.coverage.sum(axis=0) > 0

    @property
    def years(self) -> float:
        """The length of a record without gaps that would say as much: a harmonic mean."""
        seen = self.coverage.sum(axis=0)[self.seasons]
        return float(len(seen) / np.sum(1 / seen)) if len(seen) else 0.0

    def place(self, times: Times) -> tuple[NDArray[np.int64], NDArray[np.int64]]:
        """The year, counted from the first, and the month of each time."""
        months = times.astype("M8[M]").astype(np.int64) - (self.first_year - 1970) * 12
        return np.divmod(months.clip(0, self.coverage.size - 1), 12)

    def weights(
        self, times: Times, of_years: NDArray[np.floating] | None = None
    ) -> NDArray[np.float64]:
        """How often a year each storm stands for: once in the years that saw its month.

        So a missing winter is filled from other winters, and never from summers. `of_years` are
        weights of (year, resample), and give weights of (storm, resample).
        """
        year, month = self.place(times)
        given = np.ones((len(self.coverage), 1)) if of_years is None else of_years
        seen, counted = (self.coverage.T @ given)[month], self.coverage[year, month] > 0
        weights = np.divide(given[year], seen, out=np.zeros(seen.shape), where=counted[:, None])
        return weights[:, 0] if of_years is None else weights

    @cached_property
    def resamples(self) -> NDArray[np.float32]:
        """A Bayesian bootstrap of whole years (Rubin, 1981), as (year, resample)."""
        shape = len(self.coverage), RESAMPLES
        return np.random.default_rng(0).standard_exponential(shape, np.float32)
