"""Standardised features, and the penalised linear fits that several models share."""

from dataclasses import dataclass
from typing import Literal, Self

import numpy as np
from scipy.optimize import minimize
from scipy.special import expit

from windthrow.engine.models.rows import Array

# The ridge penalty as a share of the loss's curvature. Features of a storm are nearly collinear,
# and its rows are far from independent, so the penalty must not vanish as rows are added.
_RIDGE = 0.005


@dataclass(frozen=True)
class Scaler:
    """Gives each feature a mean of 0 and a standard deviation of 1. A gap takes the mean.

    A feature with a `knee` above 0 is first made logarithmic beyond that value.
    """

    knee: Array
    mean: Array
    deviation: Array

    @classmethod
    def fit(cls, x: Array, weight: Array | None = None, logarithmic: Array | None = None) -> Self:
        known = ~np.isnan(x) * (1.0 if weight is None else weight[:, None].astype(float))
        count = np.maximum(known.sum(axis=0), 1e-30)

        def average(values: Array) -> Array:
            return np.nansum(values * known, axis=0) / count

        knee = np.zeros(x.shape[1]) if logarithmic is None else logarithmic * average(abs(x)) / 10
        bent = _bend(x, knee)
        mean = average(bent)
        deviation = np.sqrt(average((bent - mean) ** 2))
        constant = deviation <= 1e-7 * abs(mean)
        return cls(knee, mean, np.where(constant, np.inf, deviation))

    def __call__(self, x: Array) -> Array:
        z = _bend(x, self.knee)
        z -= self.mean
        z /= self.deviation
        z[np.isnan(z)] = 0
        return z


def _bend(x: Array, knee: Array) -> Array:
    bent = np.array(x, dtype=np.float64, order="F")
    for position in np.flatnonzero(knee):
        bent[:, position] = np.arcsinh(bent[:, position] / knee[position])
    return bent


def fit_linear(
    z: Array, target: Array, weight: Array, link: Literal["logit", "log"], rising: Array
) -> Array:
    """An intercept and slopes, of a logistic or Poisson ridge fit. `rising` slopes are >= 0."""
    share = weight / weight.sum(dtype=np.float64)
    mean = float(np.clip(share @ target, 1e-9, 1 - 1e-9 if link == "logit" else np.inf))
    curvature = mean * (1 - mean) if link == "logit" else mean
    ridge = _RIDGE + 1 / (len(z) * curvature)
    share = share / curvature

    def loss(terms: Array) -> tuple[float, Array]:
        slopes = terms[1:]
        margin = z @ slopes + terms[0]
        fitted = expit(margin) if link == "logit" else np.exp(np.minimum(margin, 50))
        partition = np.logaddexp(0, margin) if link == "logit" else fitted
        error = share * (fitted - target)
        value = share @ (partition - target * margin) + ridge * slopes @ slopes / 2
        return value, np.r_[error.sum(), error @ z + ridge * slopes]

    start = np.r_[np.log(mean / (1 - mean) if link == "logit" else mean), np.zeros(z.shape[1])]
    bounds = [(None, None)] + [(0 if rises else None, None) for rises in rising]
    return minimize(loss, start, jac=True, method="L-BFGS-B", bounds=bounds).x
