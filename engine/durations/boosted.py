"""Gradient-boosted trees for either stage, on the same features as the networks."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any, Self

import numpy as np
import xgboost as xgb

from windthrow.engine.durations.classes import frequencies
from windthrow.engine.durations.features import Seen
from windthrow.engine.models.rows import Array

Labelled = tuple[Seen, Array]
_SETTINGS = {
    "max_depth": 3,
    "eta": 0.05,
    "subsample": 0.8,
    "colsample_bytree": 0.5,
    "min_child_weight": 5,
    "lambda": 10,
    "max_bin": 64,
    "nthread": 1,
}
_ROUNDS, _PATIENCE = 400, 40


@dataclass(frozen=True)
class Trees:
    """An XGBoost model as JSON. It corrects `prior`, the logits of the classes' frequencies."""

    model: bytes
    prior: Array

    @classmethod
    def fit(cls, training: Labelled, validation: Labelled, classes: int) -> Self:
        prior = np.log(frequencies(training[1], classes))
        task: dict[str, Any] = {"objective": "multi:softprob", "num_class": classes}
        if classes == 2:
            prior = np.diff(prior) - np.log(np.exp(_area_odds(training[0])).mean())
            task = {"objective": "binary:logistic", "eval_metric": "auc"}
        booster = xgb.train(
            _SETTINGS | task,
            _matrix(training[0], prior, training[1]),
            _ROUNDS,
            evals=[(_matrix(validation[0], prior, validation[1]), "validation")],
            early_stopping_rounds=_PATIENCE,
            verbose_eval=False,
        )
        return cls(bytes(booster[: booster.best_iteration + 1].save_raw("json")), prior)

    @cached_property
    def _booster(self) -> xgb.Booster:
        return xgb.Booster({"nthread": 1}, model_file=bytearray(self.model))

    def logits(self, seen: Seen) -> Array:
        """By row and class; for two classes, the second's alone."""
        found = self._booster.predict(_matrix(seen, self.prior), output_margin=True)
        return found.reshape(-1, len(self.prior)).astype(np.float64)


def _matrix(seen: Seen, prior: Array, labels: Array | None = None) -> xgb.DMatrix:
    x = seen.matrix()
    margin = np.tile(prior, (len(x), 1)) + _area_odds(seen)
    return xgb.DMatrix(x, labels, base_margin=margin, nthread=1)


def _area_odds(seen: Seen) -> Array:
    """Trees that start from each area's usual odds fall back to those when they stop early."""
    return seen.table["area"][:, :1] if "area" in seen.table else np.zeros((1, 1))
