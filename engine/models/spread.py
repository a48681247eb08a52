"""How outcomes scatter about a hurdle's prediction, alone and together within a storm.

Row i has no outage with probability 1 - p, and otherwise a rate from a distribution that depends
on its predicted rate. Rows are tied by a Gaussian copula: the outcome of i is its quantile at
Φ(√ρ e + √(1 - ρ) e_i), where the standard normal e is common to the storm.
"""  # noqa: RUF002

from dataclasses import dataclass
from typing import Self

import numpy as np
from scipy.special import log_ndtr, ndtri

from windthrow.engine.models.rows import Array, Rows

LEVELS = 200
_WINDOWS, _LEAST_WINDOW = 8, 300
# The shared part that is assumed before any storm is seen. It weighs as much as one storm.
_PRIOR_SHARED = 0.2


@dataclass(frozen=True)
class Spread:
    """`rates[k]` holds equally likely rates, in order, given an outage predicted at `knots[k]`.

    `shared` is the share of a row's error variance that is common to its storm.
    """

    knots: Array
    rates: Array
    shared: float

    @classmethod
    def fit(cls, rows: Rows, probability: Array, size: Array, ceiling: float) -> Self:
        """From predictions for rows of events that the predicting model had not seen."""
        rated = rows.has_rate & (size > 0)
        if not rated.any():
            return cls(np.array([0.0, 1e30]), np.outer([0, 1e30], np.ones(LEVELS)), _PRIOR_SHARED)
        exposure = rows.exposure[rated]
        predicted = np.minimum(size[rated] / exposure, ceiling).round(12).clip(1e-12)
        observed = (rows.y[rated] / exposure).astype(np.float64)
        knots, rates = _rate_table(predicted, observed, ceiling)
        quiet = np.clip(1 - probability, 1e-6, 1 - 1e-6)
        level = quiet.copy()
        level[rated] += (1 - quiet[rated]) * cls(knots, rates, 0)._level(predicted, observed)
        used = (rated | (rows.y == 0)) & (rows.exposure != 0)
        return cls(knots, rates, _shared_part(rows[used], ndtri(level[used])))

    def place(self, predicted: Array) -> tuple[Array, Array]:
        """The knot below each predicted rate, and how far it is towards the next."""
        position = np.interp(np.nan_to_num(predicted), self.knots, np.arange(len(self.knots)))
        knot = np.minimum(position.astype(np.intp), len(self.knots) - 2)
        return knot, position - knot

    def rate(self, knot: Array, beyond: Array, level: Array) -> Array:
        """The rate that a share `level` of such outages stay below."""
        flat = knot * LEVELS + np.clip(level * LEVELS, 0, LEVELS - 1).astype(np.intp)
        below = self.rates.take(flat)
        return below + beyond * (self.rates.take(flat + LEVELS) - below)

    def _level(self, predicted: Array, observed: Array) -> Array:
        """The inverse of `rate`. Equal rates share the middle of their levels."""
        knot, beyond = self.place(predicted)
        rates = self.rates[knot] + beyond[:, None] * np.diff(self.rates, axis=0)[knot]
        rank = (rates < observed[:, None]).sum(axis=1) + (rates <= observed[:, None]).sum(axis=1)
        return (rank / 2 + 0.5) / (LEVELS + 1)


def _rate_table(predicted: Array, observed: Array, ceiling: float) -> tuple[Array, Array]:
    """At each knot, the outcomes of the nearest predictions, scaled to average the knot.

    So draws average the expected count. Each level rises from knot to knot, so that a larger
    prediction never has a smaller quantile.
    """
    order = np.argsort(predicted, kind="stable")
    predicted, ratio = predicted[order], (observed / predicted)[order]
    inner = np.quantile(predicted, (np.arange(_WINDOWS) + 0.5) / _WINDOWS)
    knots = np.unique(np.minimum(np.r_[inner, inner[-1] * 2.0 ** np.arange(1, 25)], ceiling))
    width = min(len(ratio), max(_LEAST_WINDOW, 2 * len(ratio) // _WINDOWS))
    starts = np.clip(np.searchsorted(predicted, knots) - width // 2, 0, len(ratio) - width)
    firsts = np.searchsorted(predicted, predicted[starts])
    lasts = np.searchsorted(predicted, predicted[starts + width - 1], side="right")
    shapes = np.stack([_equally_likely(ratio[a:b]) for a, b in zip(firsts, lasts, strict=True)])
    rates = shapes * knots[:, None]
    for _ in range(50):  # What the ceiling cuts off goes to the lower levels.
        rates = np.minimum(rates * (knots / rates.mean(axis=1))[:, None], ceiling)
    rates[knots == ceiling] = ceiling
    return np.r_[0, knots], np.sort(np.vstack([np.zeros(LEVELS), rates]), axis=0)


def _equally_likely(values: Array) -> Array:
    """The mean of each of `LEVELS` equal slices of the distribution."""
    running = np.r_[0, np.cumsum(np.sort(values))]
    edges = np.interp(np.linspace(0, len(values), LEVELS + 1), np.arange(len(running)), running)
    return np.maximum.accumulate(np.diff(edges)) * LEVELS / len(values)


def _shared_part(rows: Rows, score: Array) -> float:
    """Fit a normal shift for each event, and the shifts' variance, by expectation-maximisation.

    An outage gives its row's normal score; a quiet row only says that the score is below `score`.
    """
    event = np.unique(rows.event, return_inverse=True)[1]
    weight, quiet = rows.weight.astype(np.float64), rows.y == 0
    shift, shared = np.zeros(event.max() + 1), _PRIOR_SHARED
    if len(shift) < 2:
        return shared
    for _ in range(15):
        own = np.sqrt(1 - shared)
        gap = (score - shift[event]) / own
        pull, stiffness = gap.copy(), np.ones(len(gap))
        limit = gap[quiet]
        hazard = np.exp(-(limit**2) / 2 - log_ndtr(limit)) / np.sqrt(2 * np.pi)
        pull[quiet], stiffness[quiet] = -hazard, hazard * (hazard + limit)
        information = np.bincount(event, weight * stiffness)
        # A sampled row stands for many, but is only one row's worth of evidence.
        effective = information / np.maximum(np.bincount(event, weight**2 * stiffness), 1e-300)
        precision = effective * information / own**2 + 1 / shared
        shift += (effective * np.bincount(event, weight * pull) / own - shift / shared) / precision
        moment = (np.sum(shift**2 + 1 / precision) + _PRIOR_SHARED) / (len(shift) + 1)
        shared = min(float(moment), 0.9)
    return shared
