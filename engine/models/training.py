"""What a model learns from. The table may be in this process or spread over a cluster."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any, Protocol

import numpy as np
import xgboost

from windthrow.engine.models.columns import Columns
from windthrow.engine.models.rows import Array, Profile, Rows, Task, sample

# Below this, threads cost a booster more than they save.
_THREADED_ROWS = 100_000


@dataclass(frozen=True)
class Boosting:
    """One booster to fit. With a `unit_rate`, it learns count / exposure in that unit."""

    task: Task
    parameters: dict[str, Any]
    rounds: int = 100
    unit_rate: float | None = None

    def inputs(self, rows: Rows) -> tuple[Array, ...]:
        """Features, targets and, for a rate, weights."""
        rows, target = rows.examples(self.task)
        if self.unit_rate is None:
            return rows.x, target
        return rows.x, target / (rows.exposure * np.float32(self.unit_rate)), rows.exposure


def _in_turn(
    function: Callable[..., Any], items: Sequence[Any], shared: Sequence[Any]
) -> list[Any]:
    return [function(item, *shared) for item in items]


@dataclass(frozen=True, kw_only=True)
class Training:
    """`boost` fits a booster on every row, wherever they are. `gather` brings them all here.

    `map(function, items, shared=)` runs `function(item, *shared)` as tasks.
    """

    columns: Columns
    profile: Profile
    sample: Rows
    boost: Callable[[Boosting], xgboost.Booster]
    gather: Callable[[], Rows]
    threads: int = 1
    map: Callable[..., Iterable[Any]] = _in_turn


class Stage(Protocol):
    """A fitted half of a hurdle. Its `fit(data, task)` takes a `Training`."""

    def predict(self, rows: Rows) -> Array:
        """The probability of an outage, or a count."""


def in_memory(
    columns: Columns, rows: Rows, *, profile: Profile | None = None, threads: int = 1
) -> Training:
    profile = profile or Profile.of(rows)
    return Training(
        columns=columns,
        profile=profile,
        sample=sample(rows, profile) if (rows.weight == 1).all() else rows,
        boost=partial(_boost_here, rows, threads if len(rows) > _THREADED_ROWS else 1),
        gather=lambda: rows,
        threads=threads,
    )


def _boost_here(rows: Rows, threads: int, job: Boosting) -> xgboost.Booster:
    x, target, *weights = job.inputs(rows)
    if (rows.weight != 1).any():
        # Penalties count evidence, and a sampled outage is one outage's worth.
        sampled = rows.examples(job.task)[0].weight / rows.weight[rows.y.argmax()]
        weights = [weights[0] * sampled if weights else sampled]
    with xgboost.config_context(nthread=threads):
        matrix = xgboost.QuantileDMatrix(
            x,
            target,
            weight=weights[0] if weights else None,
            max_bin=job.parameters["max_bin"],
            nthread=threads,
        )
        return xgboost.train(job.parameters | {"nthread": threads}, matrix, job.rounds)
