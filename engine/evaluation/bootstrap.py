"""Intervals for scores, by drawing whole events again: rows of one storm are not independent."""

from collections.abc import Callable

import numpy as np

from windthrow.engine.models.rows import Array

REPLICATES = 500
_AUC_BINS = 256


def with_intervals(scores: Callable[[Array], dict[str, Array]], events: int) -> dict[str, float]:
    """Each score with its 90 % interval, as `<score>_low` and `_high`.

    `scores` takes how often each event is drawn, one row a replicate.
    """
    drawn = np.random.default_rng(0).multinomial(events, np.ones(events) / events, REPLICATES)
    with np.errstate(all="ignore"):
        results = scores(np.vstack([np.ones(events), drawn]))
    found: dict[str, float] = {}
    for name, values in results.items():
        known = values[1:][np.isfinite(values[1:])]
        low, high = np.quantile(known, [0.05, 0.95]) if events > 1 and len(known) else [np.nan] * 2
        value = values[0] if np.isfinite(values[0]) else np.nan
        found |= {name: float(value), f"{name}_low": float(low), f"{name}_high": float(high)}
    return found


def ranked_pairs(score: Array, outage: Array, weight: Array, group: Array) -> tuple[Array, Array]:
    """For each group, the pairs of an outage and a quiet row in the right order, and all pairs."""
    order = np.lexsort((score, group))
    score, outage, weight, group = score[order], outage[order], weight[order], group[order]
    starts = np.flatnonzero(np.r_[True, (np.diff(score) != 0) | (np.diff(group) != 0)])
    out, quiet = (np.add.reduceat(weight * side, starts) for side in (outage, ~outage))
    group = group[starts]
    quiet_total = np.bincount(group, quiet)
    below = np.cumsum(quiet) - quiet / 2 - (np.cumsum(quiet_total) - quiet_total)[group]
    return np.bincount(group, out * below), np.bincount(group, out) * quiet_total


def pooled_auc(score: Array, outage: Array, weight: Array, event: Array, drawn: Array) -> Array:
    """Exact for the first replicate, which is the data; the others shift it by binned scores."""
    edges = np.unique(np.quantile(score, np.linspace(0, 1, _AUC_BINS)))
    cell = event * (len(edges) + 1) + np.searchsorted(edges, score)
    shape = (drawn.shape[1], len(edges) + 1)
    out, quiet = (
        drawn @ np.bincount(cell, weight * side, shape[0] * shape[1]).reshape(shape)
        for side in (outage, ~outage)
    )
    right = (out * (np.cumsum(quiet, axis=1) - quiet / 2)).sum(axis=1)
    binned = right / (out.sum(axis=1) * quiet.sum(axis=1))
    exact = np.divide(*ranked_pairs(score, outage, weight, np.zeros(len(score), np.intp)))
    return np.clip(binned - binned[0] + exact, 0, 1)
