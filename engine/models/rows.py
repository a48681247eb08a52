"""Rows as arrays, and the summaries of them that add up over partitions."""

from collections.abc import Sequence
from dataclasses import dataclass, fields, replace
from typing import Any, Literal, Self

import numpy as np
from numpy.typing import NDArray

Array = NDArray[Any]
# What a stage predicts: whether there is an outage, its size given one, or the count itself.
Task = Literal["occurrence", "severity", "direct"]
SAMPLE_ROWS = 60_000


@dataclass(frozen=True)
class Rows:
    """`exposure` is 1 where the table has none. `weight` is the rows that a sampled row stands for.

    `event` is a hash of the event's id, so that partitions agree without comparing notes.
    """

    x: Array
    y: Array
    exposure: Array
    event: Array
    weight: Array

    def __len__(self) -> int:
        return len(self.y)

    def __sizeof__(self) -> int:
        """Dask goes by this when it weighs moving rows between workers."""
        return sum(getattr(self, field.name).nbytes for field in fields(self))

    def __getitem__(self, chosen: Array | slice) -> Self:
        return type(self)(*(getattr(self, field.name)[chosen] for field in fields(self)))

    @classmethod
    def join(cls, parts: Sequence[Rows]) -> Rows:
        if len(parts) == 1:
            return parts[0]
        return cls(*(np.concatenate([getattr(p, f.name) for p in parts]) for f in fields(cls)))

    @property
    def has_rate(self) -> Array:
        """Rows with an outage and a known exposure to divide it by."""
        return (self.y > 0) & (self.exposure > 0)

    def examples(self, task: Task) -> tuple[Self, Array]:
        """The rows that a stage learns from, and their targets."""
        if task == "severity":
            rows = self[self.has_rate]
            return rows, rows.y
        return self, (self.y > 0).astype(np.float32) if task == "occurrence" else self.y


@dataclass(frozen=True)
class Profile:
    """Totals of some rows. `low`, `high`, `total` and `present` have one entry a feature."""

    rows: float
    outages: float
    rated: float
    rated_out: float
    rated_exposure: float
    top_rate: float
    low: Array
    high: Array
    total: Array
    present: Array

    @classmethod
    def of(cls, rows: Rows) -> Profile:
        rated = rows.has_rate
        out, exposure = rows.y[rated], rows.exposure[rated]
        known = ~np.isnan(rows.x)
        return cls(
            rows=len(rows),
            outages=int(np.count_nonzero(rows.y)),
            rated=len(out),
            rated_out=float(out.sum(dtype=np.float64)),
            rated_exposure=float(exposure.sum(dtype=np.float64)),
            top_rate=float((out / exposure).max(initial=0)),
            low=np.fmin.reduce(rows.x, axis=0, initial=np.inf),
            high=np.fmax.reduce(rows.x, axis=0, initial=-np.inf),
            total=rows.x.sum(axis=0, where=known, dtype=np.float64),
            present=known.sum(axis=0),
        )

    def __add__(self, other: Profile) -> Profile:
        rules: dict[str, Any] = {"top_rate": max, "low": np.minimum, "high": np.maximum}
        pairs = {f.name: (getattr(self, f.name), getattr(other, f.name)) for f in fields(self)}
        return Profile(
            **{
                name: rules[name](a, b) if name in rules else a + b
                for name, (a, b) in pairs.items()
            }
        )

    @property
    def mean_rate(self) -> float:
        """The share of the exposure that is out, given an outage."""
        return self.rated_out / self.rated_exposure

    def check(self, rows: Rows) -> tuple[Rows, Array]:
        """The rows fit to predict, and which of them are unlike any training row.

        A tree sends a gap that it never met down an arbitrary branch, often the calm one, so
        such a gap takes the training mean.
        """
        novel = np.isnan(rows.x) & (self.present == self.rows)
        outside = (novel | (rows.x < self.low) | (rows.x > self.high)).any(axis=1)
        if novel.any():
            mean = (self.total / np.maximum(self.present, 1)).astype(np.float32)
            rows = replace(rows, x=np.where(novel, mean, rows.x))
        return rows, outside


def sample(rows: Rows, whole: Profile, seed: int = 0) -> Rows:
    """A partition's share of a weighted sample of about `SAMPLE_ROWS` rows of the `whole`.

    Half of it goes to outages, so that rare ones are all kept. A small table is its own sample.
    """
    if whole.rows <= SAMPLE_ROWS:
        return rows
    quiet = whole.rows - whole.outages
    outages = min(whole.outages, max(SAMPLE_ROWS / 2, SAMPLE_ROWS - quiet))
    chances = [(SAMPLE_ROWS - outages) / max(quiet, 1), outages / max(whole.outages, 1)]
    chance = np.where(rows.y > 0, np.float32(chances[1]), np.float32(chances[0]))
    taken = np.flatnonzero(np.random.default_rng(seed).random(len(rows), np.float32) < chance)
    return replace(rows[taken], weight=1 / chance[taken])


def event_folds(event: Array, folds: int) -> Array:
    """A fold for each row that keeps events whole; with a single event, one that splits it."""
    events, position = np.unique(event, return_inverse=True)
    if len(events) == 1:
        return np.random.default_rng(0).permutation(len(event)) % folds
    return position % folds
