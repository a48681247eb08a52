"""Classifiers of a storm object's damage (Tervo et al. 2021): standardise, SMOTE, then learn."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
import pandas as pd
import xgboost

from windthrow.engine.models.columns import CLASS_LABEL, Columns
from windthrow.engine.models.kernels import GaussianProcess, TwoStageSvc
from windthrow.engine.models.linear import Scaler
from windthrow.engine.models.names import DEFAULT
from windthrow.engine.models.rows import Array, Profile, Rows
from windthrow.engine.models.trees import ROWS_PER_TREE
from windthrow.engine.storms.labels import class_limit, damage_classes

CLASSES = 3
PROBABILITIES = [f"probability_{number}" for number in range(CLASSES)]
_SMOTE_NEIGHBOURS = 5
Settings = dict[str, Any]


@dataclass(frozen=True)
class BoostedClasses:
    booster: xgboost.Booster

    @classmethod
    def fit(cls, z: Array, y: Array, *, rounds: int = 100, **settings: Any) -> Self:
        fixed = {"objective": "multi:softprob", "num_class": int(y.max()) + 1, "nthread": 1}
        parameters = {"max_depth": 5, "eta": 0.1, "colsample_bynode": 0.5} | settings | fixed
        matrix = xgboost.QuantileDMatrix(z, y, max_bin=64, nthread=1)
        return cls(xgboost.train(parameters | {"max_bin": 64}, matrix, rounds))

    def predict_proba(self, z: Array) -> Array:
        return self.booster.inplace_predict(z).astype(np.float64)


def _forest(z: Array, y: Array, **settings: Any) -> Any:
    from sklearn.ensemble import RandomForestClassifier

    usual = {"n_estimators": 250, "max_depth": 20, "min_samples_leaf": 10, "random_state": 0}
    rows = min(len(z), ROWS_PER_TREE)
    return RandomForestClassifier(max_samples=rows, **(usual | settings)).fit(z, y)


def _bayes(z: Array, y: Array, *, smoothing: float = 1e-9, quiet_odds: float = 1.0) -> Any:
    from sklearn.naive_bayes import GaussianNB

    priors = np.r_[quiet_odds, np.ones(y.max())]
    return GaussianNB(priors=priors / priors.sum(), var_smoothing=smoothing).fit(z, y)


def _mlp(z: Array, y: Array, **settings: Any) -> Any:
    from sklearn.neural_network import MLPClassifier

    usual = {"hidden_layer_sizes": (75, 145, 35), "random_state": 0}
    network = MLPClassifier(batch_size=min(128, len(z)), **(usual | settings))
    # About 1,000 steps for a small table, and 5 passes over a large one.
    for _ in range(np.clip(128_000 // len(z), 5, 50)):
        network.partial_fit(z.astype(np.float32), y, classes=np.arange(y.max() + 1))
    # Only further training needs these, and they are no plain data.
    del network._optimizer, network._random_state
    return network


_LEARNERS: dict[str, Callable[..., Any]] = {
    DEFAULT: BoostedClasses.fit,
    "xgboost": BoostedClasses.fit,
    "forest": _forest,
    "svc": TwoStageSvc.fit,
    "bayes": _bayes,
    "gp": GaussianProcess.fit,
    "mlp": _mlp,
}
_BOOSTED_SPACE: dict[str, list[Any]] = {
    "max_depth": [2, 3, 4, 6, 8],
    "eta": [0.03, 0.1, 0.3],
    "min_child_weight": [1, 5, 25],
    "rounds": [50, 100, 200],
}
# The Gaussian process tunes itself, by marginal likelihood.
_SPACES: dict[str, dict[str, list[Any]]] = {
    DEFAULT: _BOOSTED_SPACE,
    "xgboost": _BOOSTED_SPACE,
    "forest": {
        "n_estimators": [100, 250, 500],
        "max_depth": [5, 10, 20, None],
        "min_samples_leaf": [1, 3, 10, 30],
        "max_features": ["sqrt", 0.5, 1.0],
    },
    "svc": {"penalty": [0.03, 0.1, 0.3, 1, 3, 10], "width": [0.25, 0.5, 1, 2, 4, 8]},
    "bayes": {"smoothing": [1e-9, 1e-3, 1e-2, 0.1, 1], "quiet_odds": [1, 3, 10, 30, 100]},
    "mlp": {
        "hidden_layer_sizes": [(35,), (75, 35), (75, 145, 35), (75, 195, 300)],
        "alpha": [1e-4, 1e-2, 1],
        "learning_rate_init": [3e-4, 1e-3, 3e-3],
    },
}


def candidates(name: str, trials: int) -> list[Settings]:
    """The usual settings, and up to `trials` others drawn at random (Bergstra and Bengio, 2012)."""
    if not trials or name not in _SPACES:
        return [{}]
    from sklearn.model_selection import ParameterGrid, ParameterSampler

    count = min(trials, len(ParameterGrid(_SPACES[name])))
    return [{}, *ParameterSampler(_SPACES[name], count, random_state=0)]


@dataclass(frozen=True, kw_only=True)
class Classifier:
    """`learner` tells apart the `present` classes, as if they were equally common.

    It is None for a model that only knows their `shares`. `limit` is the count at which class 2
    starts, where the classes were derived from the training counts.
    """

    columns: Columns
    profile: Profile
    scaler: Scaler
    learner: Any
    settings: Settings
    present: Array
    shares: Array
    prior_ratio: Array
    limit: float | None

    @classmethod
    def fit(cls, name: str, columns: Columns, rows: Rows, settings: Settings) -> Self:
        limit = None if columns.label == CLASS_LABEL else class_limit(rows.y)
        present, y, counts = np.unique(
            _classes(rows.y, limit), return_inverse=True, return_counts=True
        )
        scaler, learner, balanced = Scaler.fit(rows.x), None, counts
        if name in _LEARNERS and len(present) > 1:
            z, y = _smote(np.ascontiguousarray(scaler(rows.x)), y)
            learner, balanced = _LEARNERS[name](z, y, **settings), np.bincount(y)
        return cls(
            columns=columns,
            profile=Profile.of(rows),
            scaler=scaler,
            learner=learner,
            settings=settings,
            present=present,
            shares=counts / counts.sum(),
            prior_ratio=counts / balanced,
            limit=limit,
        )

    def observed(self, rows: Rows) -> Array:
        return _classes(rows.y, self.limit)

    def scores(self, x: Array) -> Array:
        if self.learner is None or not len(x):
            return np.tile(self.shares, (len(x), 1))
        # Far from every training row a kernel is 0, so a record storm would look harmless.
        x = np.clip(x, self.profile.low, self.profile.high)
        return self.learner.predict_proba(np.ascontiguousarray(self.scaler(x)))

    def classify(self, x: Array) -> Array:
        return self.present[self.scores(x).argmax(axis=1)]

    def predict(self, rows: Rows) -> pd.DataFrame:
        """The class is the paper's: the likeliest among equally common classes.

        The probabilities undo SMOTE's balancing (Saerens et al. 2002), so they match real rates.
        """
        scores = self.scores(rows.x)
        probability = np.zeros((len(rows), CLASSES))
        probability[:, self.present] = scores * self.prior_ratio
        probability /= probability.sum(axis=1, keepdims=True)
        frame = pd.DataFrame(probability, columns=PROBABILITIES)
        frame["predicted_class"] = pd.array(self.present[scores.argmax(axis=1)], "Int8")
        frame = frame.where(pd.Series(self.columns.has_weather(rows)), axis=0)
        return frame.assign(outside_range=self.profile.check(rows)[1])


def _classes(y: Array, limit: float | None) -> Array:
    return y.astype(np.int8) if limit is None else damage_classes(y, limit)


def _smote(z: Array, y: Array) -> tuple[Array, Array]:
    """Equal classes, by interpolating between neighbours. A lone example has none, and stays so."""
    from imblearn.over_sampling import SMOTE

    counts = np.bincount(y)
    for number in np.flatnonzero((counts > 1) & (counts < counts.max())):
        sampler = SMOTE(
            sampling_strategy={number: counts.max()},
            k_neighbors=min(_SMOTE_NEIGHBOURS, counts[number] - 1),
            random_state=0,
        )
        z, y = sampler.fit_resample(z, y)
    return z, y
