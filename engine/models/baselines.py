"""Stages with next to no skill, which every model is shown beside."""

from dataclasses import dataclass
from typing import Self

import numpy as np
from scipy.special import expit

from windthrow.engine.models.linear import Scaler, fit_linear
from windthrow.engine.models.rows import Array, Rows, Task
from windthrow.engine.models.training import Training


@dataclass(frozen=True)
class Constant:
    """One value for every row, or for each unit of its exposure."""

    value: float
    per_exposure: bool = False

    @classmethod
    def mean(cls, data: Training, task: Task) -> Self:
        profile = data.profile
        if task == "occurrence":
            return cls(profile.outages / profile.rows)
        if task == "severity":
            return cls(profile.mean_rate if profile.rated else 0.0, per_exposure=True)
        return cls(float(data.gather().y.mean(dtype=np.float64)))

    @classmethod
    def zero(cls, data: Training, task: Task) -> Self:
        return cls(0.0)

    def predict(self, rows: Rows) -> Array:
        return np.full(len(rows), self.value) * (rows.exposure if self.per_exposure else 1)


@dataclass(frozen=True)
class PeakWind:
    """A logistic curve in one feature: the peak gust, or the nearest that the table has."""

    position: int
    scaler: Scaler
    terms: Array

    @classmethod
    def fit(cls, data: Training, task: Task) -> Self:
        def likeness(name: str) -> tuple[bool, ...]:
            lower = name.lower()
            return lower == "gust_max", "gust" in lower, "max" in lower or "peak" in lower

        position = data.columns.features.index(max(data.columns.weather, key=likeness))
        rows, target = data.sample.examples(task)
        x = rows.x[:, [position]]
        scaler = Scaler.fit(x, rows.weight)
        terms = fit_linear(scaler(x), target, rows.weight, "logit", np.array([False]))
        return cls(position, scaler, terms)

    def predict(self, rows: Rows) -> Array:
        return expit(self.scaler(rows.x[:, [self.position]])[:, 0] * self.terms[1] + self.terms[0])
