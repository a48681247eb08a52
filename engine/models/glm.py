"""Logistic and negative binomial regression on standardised features, as in the tract paper."""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np
import pandas as pd
from scipy import optimize, special, stats

from windthrow.engine.models.linear import Scaler, fit_linear
from windthrow.engine.models.quiet import quietly
from windthrow.engine.models.rows import Array, Rows, Task
from windthrow.engine.models.training import Training

# With fewer events, errors clustered by event are themselves too uncertain to use.
CLUSTERED_EVENTS = 20
# No feature multiplies the odds by e^15 per standard deviation: the fit ran away.
_RUNAWAY = 15


@dataclass(frozen=True)
class Regression:
    """`terms` are the intercept and a slope per standard deviation of each feature.

    `errors` are their sandwich standard errors, NaN where a term cannot be estimated, and
    `freedom` the degrees of freedom of their t distribution.
    """

    scaler: Scaler
    terms: Array
    errors: Array
    freedom: int
    clustered: bool
    binary: bool

    @classmethod
    def fit(cls, data: Training, task: Task) -> Self:
        table = data.gather()
        scaler = Scaler.fit(table.x, table.weight, data.columns.among([data.columns.exposure]))
        rows, target = table.examples(task)
        z, binary = scaler(rows.x), task == "occurrence"
        events = np.unique(rows.event, return_inverse=True)[1]
        clustered = bool(events.max() + 1 >= CLUSTERED_EVENTS)
        design = np.column_stack([np.ones(len(z)), z])
        kept = _independent(design)
        terms, errors = np.zeros(design.shape[1]), np.full(design.shape[1], np.nan)
        fitted = _estimate(design[:, kept], rows, target, binary, events if clustered else None)
        if fitted is None:
            terms = _penalised(z, rows, target, binary)
        else:
            terms[kept], errors[kept] = fitted
        freedom = events.max() if clustered else max(len(z) - len(kept), 1)
        return cls(scaler, terms, errors, int(freedom), clustered, binary)

    def predict(self, rows: Rows) -> Array:
        margin = self.scaler(rows.x) @ self.terms[1:] + self.terms[0]
        if self.binary:
            return special.expit(margin)
        return np.exp(np.minimum(margin, 50)) * rows.exposure

    def contributions(self, rows: Rows) -> Array:
        """Exact SHAP values, in log odds or in the log of the rate."""
        return self.scaler(rows.x) * self.terms[1:]

    def ratios(self, features: list[str]) -> pd.DataFrame:
        """Odds or rate ratios per standard deviation, with 95 % intervals and p-values."""
        errors = self.errors[1:]
        slopes = np.where(np.isnan(errors), np.nan, self.terms[1:])
        reach = stats.t.ppf(0.975, self.freedom) * errors
        deviation = self.scaler.deviation
        with np.errstate(over="ignore", divide="ignore", invalid="ignore"):
            return pd.DataFrame(
                {
                    "kind": "odds" if self.binary else "rate",
                    "feature": features,
                    "ratio": np.exp(slopes),
                    "low": np.exp(slopes - reach),
                    "high": np.exp(slopes + reach),
                    "p_value": 2 * stats.t.sf(abs(slopes / errors), self.freedom),
                    "deviation": np.where(np.isinf(deviation), 0, deviation),
                    "logarithmic": self.scaler.knee > 0,
                    "clustered": self.clustered,
                }
            )


def _independent(design: Array) -> list[int]:
    """The columns that are no combination of earlier ones."""
    gram = design.T @ design / len(design)
    kept: list[int] = []
    for column in range(len(gram)):
        trial = [*kept, column]
        if np.linalg.eigvalsh(gram[np.ix_(trial, trial)])[0] > 1e-9:
            kept = trial
    return kept


def _estimate(
    design: Array, rows: Rows, target: Array, binary: bool, groups: Array | None
) -> tuple[Array, Array] | None:
    """Maximum-likelihood terms and their errors; None where the likelihood has no maximum."""
    from statsmodels.genmod import families
    from statsmodels.genmod.generalized_linear_model import GLM

    if len(design) <= design.shape[1] + 1:
        return None
    target = target.astype(np.float64)
    offset = None if binary else np.log(rows.exposure, dtype=np.float64)
    errors: dict[str, Any] = {"cov_type": "HC1"}
    if groups is not None:
        errors = {"cov_type": "cluster", "cov_kwds": {"groups": groups}}

    def fit(family: Any, **options: Any) -> Any:
        model = GLM(target, design, family, offset=offset, var_weights=rows.weight)
        return model.fit(maxiter=50, **options)

    with quietly():  # Separation and overflow show in the result.
        try:
            result = fit(families.Binomial(), **errors) if binary else fit(families.Poisson())
            for _ in range(0 if binary else 2):
                family = families.NegativeBinomial(alpha=_dispersion(target, result.mu))
                result = fit(family, start_params=result.params, method="newton", **errors)
        except ValueError, np.linalg.LinAlgError:
            return None
        terms, deviations = result.params, result.bse
    sound = np.isfinite(deviations).all() and (abs(terms[1:]) < _RUNAWAY).all()
    return (terms, deviations) if sound else None


def _dispersion(count: Array, mean: Array) -> float:
    """The alpha of variance = mean + alpha mean² that makes the counts most likely."""

    def loss(log_alpha: float) -> float:
        size = np.exp(-log_alpha)
        shape = special.gammaln(count + size) - special.gammaln(size)
        return -(shape - size * np.log1p(mean / size) - count * np.log1p(size / mean)).sum()

    return float(np.exp(optimize.minimize_scalar(loss, bounds=(-12, 5), method="bounded").x))


def _penalised(z: Array, rows: Rows, target: Array, binary: bool) -> Array:
    free = np.zeros(z.shape[1], bool)
    if binary:
        return fit_linear(z, target, rows.weight, "logit", free)
    return fit_linear(z, target / rows.exposure, rows.weight * rows.exposure, "log", free)
