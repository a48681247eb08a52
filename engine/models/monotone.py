"""The two stages of the default hurdle."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np
import xgboost
from scipy.special import expit

from windthrow.engine.models.linear import Scaler, fit_linear
from windthrow.engine.models.rows import SAMPLE_ROWS, Array, Rows, Task
from windthrow.engine.models.training import Boosting, Training


def boosting(data: Training, task: Task) -> Boosting:
    """Shallow trees, held to rise with wind and rain."""
    profile = data.profile
    if task == "occurrence":
        objective = {"objective": "binary:logistic"}
        evidence = profile.outages * (1 - profile.outages / profile.rows)
        row_weight, unit_rate = 1.0, None
    else:
        objective = {"objective": "reg:tweedie"}
        evidence = profile.rated
        row_weight, unit_rate = profile.rated_exposure / profile.rated, profile.mean_rate
    parameters = objective | {
        "max_depth": 4,
        "eta": 0.1,
        # A long record is mostly calm, and needs fine bins to tell its few storms apart.
        "max_bin": 64 if profile.rows <= SAMPLE_ROWS else 256,
        "colsample_bynode": 0.5,
        "min_child_weight": row_weight * float(np.clip(evidence / 50, 1, 20)),
        "lambda": row_weight,
        "monotone_constraints": tuple(map(int, data.columns.among(data.columns.rising))),
    }
    return Boosting(task, parameters, unit_rate=unit_rate)


@dataclass(frozen=True)
class Monotone:
    """Two parts boosted trees to one part linear model, on the link scale.

    Trees find thresholds and local weaknesses, but are flat beyond the strongest storm that they
    saw. The linear part is a power law in wind and rain, and keeps rising. Its other features
    are held within `low` and `high`. A size is a rate times the exposure.
    """

    booster: xgboost.Booster
    scaler: Scaler
    low: Array
    high: Array
    terms: Array
    unit_rate: float | None
    intercept: float = 0.0
    slope: float = 1.0

    @classmethod
    def fit(cls, data: Training, task: Task) -> Self:
        columns, job = data.columns, boosting(data, task)
        rising = columns.among(columns.rising)
        sample = data.sample
        scaler = Scaler.fit(sample.x, sample.weight, rising | columns.among([columns.exposure]))
        x, target, *exposure = job.inputs(sample)
        weight = sample.examples(task)[0].weight * (exposure[0] if exposure else 1)
        terms = fit_linear(scaler(x), target, weight, "log" if exposure else "logit", rising)
        high = np.where(rising, np.float32(np.inf), data.profile.high)
        return cls(data.boost(job), scaler, data.profile.low, high, terms, job.unit_rate)

    def calibrated(self, intercept: float, slope: float) -> Self:
        return replace(self, intercept=intercept, slope=slope)

    def predict(self, rows: Rows) -> Array:
        trees = self.booster.inplace_predict(rows.x, predict_type="margin")
        linear = self._standardised(rows) @ self.terms[1:] + self.terms[0]
        margin = self.intercept + self.slope * _blend(trees, linear)
        if self.unit_rate is None:
            return expit(margin)
        return np.exp(margin) * self.unit_rate * rows.exposure

    def contributions(self, rows: Rows) -> Array:
        """Exact SHAP values, in log odds or in the log of the rate."""
        trees = self.booster.predict(xgboost.DMatrix(rows.x, nthread=1), pred_contribs=True)[:, :-1]
        return self.slope * _blend(trees, self._standardised(rows) * self.terms[1:])

    def _standardised(self, rows: Rows) -> Array:
        return self.scaler(np.clip(rows.x, self.low, self.high))


def _blend(trees: Array, linear: Array) -> Array:
    return (2 * trees + linear) / 3
