"""Daily snapshots of the multiplex network, and each area's embedding in them.

Skip-gram fixes its vectors only up to a rotation, so two days' fits cannot be compared. Here the
context vectors are learnt once, on training days, and each day moves only the areas' own vectors.
Days then share their axes, and none depends on another.
"""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, Self

import numpy as np

from windthrow.engine.durations.design import Design
from windthrow.engine.durations.inputs import DAY_S, Inputs, moments
from windthrow.engine.durations.layers import Layer, shared, similar
from windthrow.engine.durations.walks import skip_gram, walk
from windthrow.engine.models.rows import Array

Day = dict[str, Array]
# Gives `function(item, shared)` for each item, in order, wherever it likes to run them.
Mapper = Callable[[Callable[[Any, Any], Any], Sequence[Any], Any], Iterable[Any]]
_PASSES, _RATE = 48, 0.025
_DAYS_A_TASK = 16


def spread_of(values: Array) -> Array:
    """The mean and deviation of each column, as two rows that are safe to standardise by."""
    mean, deviation = moments(values, axis=0)
    return np.stack([np.nan_to_num(mean), np.where(deviation > 1e-6, deviation, 1)])


def standardised(values: Array, spread: Array) -> Array:
    return (values - spread[0]) / spread[1]


@dataclass(frozen=True, kw_only=True)
class Network:
    """`fixed` layers are the same every day, and `daily` names the others.

    Walks on a `merged` network cannot tell its layers apart.
    """

    design: Design
    merged: bool
    positions: Array
    fixed: dict[str, Layer]
    daily: list[str]
    spreads: dict[str, Array]
    vectors: Array
    context: Array

    @classmethod
    def fit(
        cls,
        days: Sequence[Day],
        fixed: dict[str, Layer],
        positions: Array,
        design: Design,
        *,
        merged: bool = False,
    ) -> Self:
        alike = [name for name, values in days[0].items() if values.ndim == 2]
        shape = (2, len(positions), design.dimensions)
        vectors, context = np.random.default_rng(0).normal(0, 0.05, shape).astype(np.float32)
        network = cls(
            design=design,
            merged=merged,
            positions=positions,
            fixed=fixed,
            daily=sorted(days[0]),
            spreads={name: spread_of(np.vstack([day[name] for day in days])) for name in alike},
            vectors=vectors,
            context=context,
        )
        snapshots = [network._balanced(day) for day in days]
        for n in range(_PASSES):
            rate = _RATE * (1 - n / _PASSES)
            walks = network._walks(snapshots[n * 7 % len(days)], seed=n + 1)
            skip_gram(walks, vectors, context, rate, rate, n + 1)
        return network

    def snapshot(self, day: Day) -> dict[str, Layer]:
        layers, neighbours = dict(self.fixed), self.design.neighbours
        for name in self.daily:
            if name in self.spreads:
                layers[name] = similar(standardised(day[name], self.spreads[name]), neighbours)
            else:
                layers[name] = shared(day[name], self.positions, neighbours)
        return dict(sorted(layers.items()))

    def embed(self, day: Day) -> Array:
        """Each area's vector, then the logarithm of its total weight in each layer."""
        layers, vectors = self._balanced(day), self.vectors.copy()
        skip_gram(self._walks(layers, seed=0), vectors, self.context, _RATE, 0.0, 0)
        totals = np.array([np.bincount(n.source, n.weight, len(vectors)) for n in layers])
        totals = totals.sum(axis=0, keepdims=True) if self.merged else totals
        return np.hstack([vectors, np.log1p(totals.T)]).astype(np.float16)

    def _balanced(self, day: Day) -> list[Layer]:
        """Lines, strikes and distances share no unit, so each layer gets a mean weight of 1."""
        return [
            layer._replace(weight=layer.weight / layer.weight.mean())
            if len(layer.weight)
            else layer
            for layer in self.snapshot(day).values()
        ]

    def _walks(self, layers: list[Layer], seed: int) -> Array:
        design = replace(self.design, alpha=1.0, beta=1.0) if self.merged else self.design
        return walk(layers, len(self.vectors), alpha=design.alpha, beta=design.beta, seed=seed)[0]


def _embed_days(days: list[Day], network: Network) -> list[Array]:
    return [network.embed(day) for day in days]


@dataclass(frozen=True)
class Embeddings:
    """Embeds each day once, when it is first asked for."""

    network: Network
    inputs: Inputs
    mapper: Mapper
    _days: dict[int, Array] = field(default_factory=dict)

    def at(self, area: Array, cutoff: Array) -> Array:
        """From the snapshot of the last day that had ended by each cut-off."""
        days, which = np.unique(cutoff // DAY_S - 1, return_inverse=True)
        due = [day for day in days.tolist() if day not in self._days]
        for first in range(0, len(due), 16 * _DAYS_A_TASK):
            some = due[first : first + 16 * _DAYS_A_TASK]
            parts = [self.inputs.day(day) for day in some]
            tasks = [parts[n : n + _DAYS_A_TASK] for n in range(0, len(parts), _DAYS_A_TASK)]
            done = (day for task in self.mapper(_embed_days, tasks, self.network) for day in task)
            self._days.update(zip(some, done, strict=True))
        return np.stack([self._days[day] for day in days.tolist()])[which, area].astype(np.float32)
