"""Scores of both stages, with intervals from drawing whole weeks again."""

from typing import NamedTuple

import numpy as np

from windthrow.engine.durations.classes import CLASSES
from windthrow.engine.durations.examples import Cases
from windthrow.engine.durations.inputs import DAY_S
from windthrow.engine.evaluation.bootstrap import pooled_auc, with_intervals
from windthrow.engine.evaluation.classes import confusion_scores
from windthrow.engine.models.rows import Array

_THRESHOLDS = 2048


class Chances(NamedTuple):
    """Of an outage in each window, and of each class for each outage."""

    outage: Array
    classes: Array


def occurrence_scores(windows: Cases, chance: Array, reference: Array) -> dict[str, float]:
    """A `_gain` is over `reference`, on the same weeks."""
    week, out, weight = _weeks(windows), windows.label != 0, windows.weight

    def scores(drawn: Array) -> dict[str, Array]:
        found: dict[str, Array] = {}
        for name, score in (("auc", pooled_auc), ("average_precision", _average_precision)):
            own, other = (score(values, out, weight, week, drawn) for values in (chance, reference))
            found |= {name: own, f"{name}_gain": own - other}
        squares = np.bincount(week, weight * (chance - out) ** 2)
        return found | {"brier": drawn @ squares / (drawn @ np.bincount(week, weight))}

    return with_intervals(scores, week.max() + 1)


def duration_scores(outages: Cases, chances: Array, reference: Array) -> dict[str, float]:
    """The predicted class is the likeliest. `rps_gain` is how much lower than `reference` it is."""
    week = _weeks(outages)
    counts = confusion(outages.label, chances, week)
    own, other = (np.bincount(week, ranked(p, outages.label)) for p in (chances, reference))

    def scores(drawn: Array) -> dict[str, Array]:
        pooled = np.tensordot(drawn, counts, 1)
        observed, predicted = pooled.sum(axis=2), pooled.sum(axis=1)
        hits, classes = (
            np.diagonal(pooled, axis1=1, axis2=2),
            (observed + predicted > 0).sum(axis=1),
        )
        return {
            "macro_f1": confusion_scores(pooled)["macro_f1"],
            "macro_precision": (hits / np.maximum(predicted, 1)).sum(axis=1) / classes,
            "macro_recall": (hits / np.maximum(observed, 1)).sum(axis=1) / classes,
            "rps": drawn @ own / observed.sum(axis=1),
            "rps_gain": drawn @ (other - own) / observed.sum(axis=1),
        }

    return with_intervals(scores, len(counts))


def ranked(chances: Array, labels: Array) -> Array:
    """The ranked probability score (Epstein, 1969) of each row: 0 is perfect, and 1 the worst."""
    reached = np.arange(CLASSES - 1) >= labels[:, None]
    return np.square(chances.cumsum(axis=1)[:, :-1] - reached).mean(axis=1)


def confusion(labels: Array, chances: Array, group: Array | int = 0) -> Array:
    """Counts by group, observed class and likeliest class."""
    counts = np.zeros((np.max(group) + 1, CLASSES, CLASSES), np.int64)
    np.add.at(counts, (np.asarray(group), labels, chances.argmax(axis=1)), 1)
    return counts


def _weeks(cases: Cases) -> Array:
    return np.unique(cases.time // (7 * DAY_S), return_inverse=True)[1]


def _average_precision(score: Array, out: Array, weight: Array, week: Array, drawn: Array) -> Array:
    """Exact up to 2,048 outages. Beyond that, neighbouring thresholds are taken together."""
    levels = np.sort(-score[out])
    levels = np.unique(levels[np.linspace(0, len(levels) - 1, _THRESHOLDS).round().astype(int)])
    shape = (drawn.shape[1], len(levels) + 1)
    cell = week * shape[1] + np.searchsorted(levels, -score)
    hits, alarms = (
        drawn @ np.bincount(cell, part, shape[0] * shape[1]).reshape(shape)
        for part in (weight * out, weight)
    )
    precision = hits.cumsum(axis=1) / np.maximum(alarms.cumsum(axis=1), 1e-12)
    return (hits * precision).sum(axis=1) / hits.sum(axis=1)
