"""Scores of predicted damage classes, and the storm paper's looks at its features."""

import numpy as np
import pandas as pd

from windthrow.engine.evaluation.bootstrap import pooled_auc, with_intervals
from windthrow.engine.models.classifier import CLASSES, PROBABILITIES, Classifier, Settings
from windthrow.engine.models.columns import Columns
from windthrow.engine.models.rows import Array, Rows, event_folds

SEARCH_FOLDS = 5


def confusion(observed: Array, predicted: Array, group: Array | int = 0) -> Array:
    """Counts by group, observed class and predicted class."""
    cell = (np.asarray(group, np.intp) * CLASSES + observed) * CLASSES + predicted
    cells = (np.max(group) + 1) * CLASSES**2
    return np.bincount(cell, minlength=cells).reshape(-1, CLASSES, CLASSES)


def confusion_scores(counts: Array) -> dict[str, Array]:
    """The last two axes are the observed and predicted class. Absent classes are not averaged."""
    hits = np.diagonal(counts, axis1=-2, axis2=-1)
    observed, predicted = counts.sum(axis=-1), counts.sum(axis=-2)
    share = observed / observed.sum(axis=-1, keepdims=True)
    seen = observed + predicted > 0
    f1 = 2 * hits / np.maximum(observed + predicted, 1)
    return {
        "macro_f1": f1.sum(axis=-1) / seen.sum(axis=-1),
        "weighted_f1": (share * f1).sum(axis=-1),
        "precision": (share * hits / np.maximum(predicted, 1)).sum(axis=-1),
        "recall": (share * hits / np.maximum(observed, 1)).sum(axis=-1),
        **{f"f1_{n}": np.where(seen[..., n], f1[..., n], np.nan) for n in range(CLASSES)},
    }


def class_scores(predicted: pd.DataFrame, observed: Array, events: Array) -> dict[str, float]:
    event = np.unique(events, return_inverse=True)[1]
    counts = confusion(observed, predicted["predicted_class"].to_numpy(np.intp), event)
    probability = predicted[PROBABILITIES].to_numpy()
    brier = np.bincount(event, ((probability - np.eye(CLASSES)[observed]) ** 2).sum(axis=1))

    def scores(drawn: Array) -> dict[str, Array]:
        pooled = np.tensordot(drawn, counts, 1)
        auc = pooled_auc(1 - probability[:, 0], observed > 0, np.ones(len(event)), event, drawn)
        return confusion_scores(pooled) | {"auc": auc, "brier": drawn @ brier / pooled.sum((1, 2))}

    return with_intervals(scores, len(counts))


def trial_score(name: str, columns: Columns, rows: Rows, settings: Settings) -> float:
    """The macro F1 of these settings, over five folds of whole storms of the training rows."""
    counts = np.zeros((CLASSES, CLASSES))
    folds = event_folds(rows.event, SEARCH_FOLDS)
    for fold in np.unique(folds):
        model, held = (
            Classifier.fit(name, columns, rows[folds != fold], settings),
            rows[folds == fold],
        )
        counts += confusion(model.observed(held), model.classify(held.x))[0]
    return float(confusion_scores(counts)["macro_f1"])


def permuted_confusions(model: Classifier, held: Rows, donors: Array, repeats: int) -> Array:
    """Confusions by repeat and feature, with that feature's values drawn at random from `donors`.

    The last 'feature' is none: the rows as they are. Donors are the whole table, since shuffling
    within one held-out storm would barely change its weather.
    """
    rng, width = np.random.default_rng(0), held.x.shape[1]
    observed = np.tile(model.observed(held), width + 1)
    group, features = np.repeat(np.arange(width + 1), len(held)), np.arange(width)
    counts = []
    for _ in range(repeats):
        x = np.repeat(held.x[None], width + 1, axis=0)
        x[features, :, features] = donors[rng.integers(len(donors), size=len(held))].T
        counts.append(confusion(observed, model.classify(x.reshape(-1, width)), group))
    return np.stack(counts)


def permutation_importance(counts: Array, features: list[str]) -> pd.DataFrame:
    """The fall in macro F1 (Breiman, 2001), from `permuted_confusions` summed over the folds."""
    f1 = confusion_scores(counts)["macro_f1"]
    fall = f1[:, -1:] - f1[:, :-1]
    frame = pd.DataFrame({"feature": features, "importance": fall.mean(0), "std": fall.std(0)})
    return frame.sort_values("importance", ascending=False, ignore_index=True)


def screening(x: Array, observed: Array, features: list[str]) -> pd.DataFrame:
    """The normal distribution of each feature, in all rows and in each class."""
    frame = pd.DataFrame(x, columns=features, dtype=np.float64)
    groups = {"all": frame} | {str(n): rows for n, rows in frame.groupby(observed)}
    fits = {name: rows.agg(["mean", "std"]).T for name, rows in groups.items()}
    return pd.concat(fits, names=["damage_class", "feature"]).reset_index()
