"""The random forest and XGBoost of Zhu and Quiring (2025), with their libraries' defaults."""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np
import xgboost

from windthrow.engine.models.rows import Array, Rows, Task
from windthrow.engine.models.training import Boosting, Training

# Rows drawn for each tree at most, which bounds a forest's time and size.
ROWS_PER_TREE = 50_000


@dataclass(frozen=True)
class Boosted:
    booster: xgboost.Booster

    @classmethod
    def fit(cls, data: Training, task: Task) -> Self:
        objective = "binary:logistic" if task == "occurrence" else "reg:squarederror"
        return cls(data.boost(Boosting(task, {"objective": objective, "max_bin": 256})))

    def predict(self, rows: Rows) -> Array:
        return np.maximum(self.booster.inplace_predict(rows.x), 0).astype(np.float64)

    def contributions(self, rows: Rows) -> Array:
        """Exact SHAP values, in log odds or in counts."""
        return self.booster.predict(xgboost.DMatrix(rows.x, nthread=1), pred_contribs=True)[:, :-1]


@dataclass(frozen=True)
class Forest:
    """Leaf sizes and features per split are those of R's randomForest, which the paper used."""

    estimator: Any

    @classmethod
    def fit(cls, data: Training, task: Task) -> Self:
        from sklearn.ensemble import RandomForestRegressor

        rows, target = data.gather().examples(task)
        # On a 0 or 1 target, variance is half the Gini impurity: the same trees as a classifier's.
        binary = task == "occurrence"
        forest = RandomForestRegressor(
            100,
            max_features="sqrt" if binary else 1 / 3,
            min_samples_leaf=1 if binary else 5,
            max_samples=min(len(rows), ROWS_PER_TREE),
            n_jobs=data.threads,
            random_state=0,
        )
        # Threads would add the trees up in an order that varies.
        return cls(forest.fit(rows.x, target).set_params(n_jobs=1))

    def predict(self, rows: Rows) -> Array:
        return self.estimator.predict(rows.x)
