"""Models of a count: any occurrence stage with any severity stage, or one stage alone."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from scipy.optimize import minimize
from scipy.special import expit, logit

from windthrow.engine.models.baselines import Constant, PeakWind
from windthrow.engine.models.columns import Columns
from windthrow.engine.models.glm import Regression
from windthrow.engine.models.monotone import Monotone
from windthrow.engine.models.names import GATE, Recipe, recipe
from windthrow.engine.models.network import Network
from windthrow.engine.models.outlook import Outlook
from windthrow.engine.models.rows import Array, Profile, Rows, Task, event_folds
from windthrow.engine.models.spread import Spread
from windthrow.engine.models.training import Stage, Training, in_memory
from windthrow.engine.models.trees import Boosted, Forest

_LEARNERS: dict[str, Callable[[Training, Task], Stage]] = {
    "monotone": Monotone.fit,
    "logistic": Regression.fit,
    "negbin": Regression.fit,
    "xgboost": Boosted.fit,
    "forest": Forest.fit,
    "cnn": Network.fit,
    "mean": Constant.mean,
    "zero": Constant.zero,
    "wind": PeakWind.fit,
}
INNER_FOLDS = 5
# A calibration curve is trusted by half once it rests on this many events.
_CALIBRATION_EVENTS = 5


@dataclass(frozen=True, kw_only=True)
class Hurdle:
    """Expected = P(outage) x size given an outage; if `gated`, the size where P >= 0.5, else 0.

    Without an occurrence stage, `severity` predicts the count itself. No count exceeds
    `ceiling` times the exposure.
    """

    columns: Columns
    profile: Profile
    occurrence: Any
    severity: Any
    gated: bool
    ceiling: float
    spread: Spread | None

    def outlook(self, rows: Rows) -> Outlook:
        known = np.where(self.columns.has_weather(rows), 1.0, np.nan)
        rows, outside = self.profile.check(rows)
        probability, size = (
            known * (np.nan if stage is None or not len(rows) else stage.predict(rows))
            for stage in (self.occurrence, self.severity)
        )
        return self.combine(rows, probability, size, outside)

    def predict(self, rows: Rows) -> pd.DataFrame:
        return self.outlook(rows).frame()

    def combine(self, rows: Rows, probability: Array, size: Array, outside: Array) -> Outlook:
        exposure = rows.exposure.astype(np.float64)
        if np.isfinite(self.ceiling):
            size = np.where(size > self.ceiling * exposure, self.ceiling * exposure, size)
        if self.spread is not None:
            size = np.where(np.isnan(exposure), np.nan, size)
        probability = probability * (exposure != 0)
        if self.occurrence is None:
            expected, size = size, size * np.nan
        else:
            expected = size * (probability >= GATE if self.gated else probability)
        return Outlook(
            probability=probability,
            size=size,
            expected=expected,
            exposure=exposure,
            outside_range=outside,
            spread=self.spread,
        )


class Fitter:
    """Fits models by name on one training set. A stage that several share is fitted once."""

    def __init__(self, data: Training) -> None:
        self.data = data
        self._stages: dict[tuple[str, Task], Stage] = {}
        self._held_out: dict[tuple[str, Task], Array] = {}

    def fit(self, name: str) -> Hurdle:
        plan, data = recipe(name), self.data
        capped = data.columns.exposure is not None and plan.severity not in ("zero", "mean")
        ceiling = max(data.profile.top_rate, 1.0) if capped else np.inf
        spread = None
        if plan.has_spread:
            spread = Spread.fit(data.sample, *self.held_out(plan), ceiling)
        size_task: Task = "severity" if plan.occurrence else "direct"
        return Hurdle(
            columns=data.columns,
            profile=data.profile,
            occurrence=plan.occurrence and self._stage(plan.occurrence, "occurrence"),
            severity=plan.severity and self._stage(plan.severity, size_task),
            gated=plan.gated,
            ceiling=ceiling,
            spread=spread,
        )

    def held_out(self, plan: Recipe) -> tuple[Array, Array]:
        """Probability and size for the sample's rows, each from a fit that lacked its event."""
        assert plan.occurrence
        assert plan.severity
        probability = self._cross_predict(plan.occurrence, "occurrence")
        if isinstance(stage := self._stage(plan.occurrence, "occurrence"), Monotone):
            probability = expit(stage.intercept + stage.slope * _log_odds(probability))
        return probability, self._cross_predict(plan.severity, "severity")

    def _stage(self, learner: str, task: Task) -> Stage:
        if (learner, task) not in self._stages:
            stage = _fit_stage(self.data, learner, task)
            if isinstance(stage, Monotone) and task == "occurrence":
                curve = calibration(self.data.sample, self._cross_predict(learner, task))
                stage = stage.calibrated(*curve)
            self._stages[learner, task] = stage
        return self._stages[learner, task]

    def _cross_predict(self, learner: str, task: Task) -> Array:
        if learner == "mean":  # The baseline is the training rates as they are.
            return self._stage(learner, task).predict(self.data.sample)
        if (learner, task) not in self._held_out:
            rows, columns = self.data.sample, self.data.columns
            predicted = np.empty(len(rows))
            folds = event_folds(rows.event, INNER_FOLDS)
            masks = [folds == fold for fold in np.unique(folds)]
            found = self.data.map(_inner_fold, masks, shared=(columns, rows, learner, task))
            for held, values in zip(masks, found, strict=True):
                predicted[held] = values
            self._held_out[learner, task] = predicted
        return self._held_out[learner, task]


def _inner_fold(held: Array, columns: Columns, rows: Rows, learner: str, task: Task) -> Array:
    inner = in_memory(columns, rows if held.all() else rows[~held])
    return _fit_stage(inner, learner, task).predict(inner.profile.check(rows[held])[0])


def _fit_stage(data: Training, learner: str, task: Task) -> Stage:
    profile = data.profile
    varied = 0 < profile.outages < profile.rows if task == "occurrence" else profile.rated > 0
    return _LEARNERS[learner if varied or learner == "zero" else "mean"](data, task)


def _log_odds(probability: Array) -> Array:
    return logit(np.clip(probability, 1e-6, 1 - 1e-6))


def calibration(rows: Rows, probability: Array) -> tuple[float, float]:
    """The intercept and slope that correct held-out log odds (Platt, 1999).

    Rows of a storm err together, so the evidence is the number of storms with an outage: with
    few, the curve stays near the identity. Its slope is positive, which keeps the order of rows.
    """
    margin, outage = _log_odds(probability), rows.y > 0
    share = rows.weight / rows.weight.sum(dtype=np.float64)
    share /= share @ outage

    def loss(curve: Array) -> tuple[float, Array]:
        fitted = curve[0] + curve[1] * margin
        error = share * (expit(fitted) - outage)
        value = share @ (np.logaddexp(0, fitted) - outage * fitted)
        return value, np.array([error.sum(), error @ margin])

    bounds = [(None, None), (0.05, 2)]
    intercept, slope = minimize(loss, [0, 1], jac=True, method="L-BFGS-B", bounds=bounds).x
    others = len(np.unique(rows.event[outage])) - 1
    trust = others / (others + _CALIBRATION_EVENTS)
    return float(trust * intercept), float(1 + trust * (slope - 1))
