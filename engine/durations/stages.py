"""One variant's two stages: whether an outage starts, and its class if it does."""

from dataclasses import dataclass
from typing import TYPE_CHECKING, Self

import numpy as np
from scipy.optimize import minimize
from scipy.special import expit, logsumexp, softmax

from windthrow.engine.durations.boosted import Labelled, Trees
from windthrow.engine.durations.classes import CLASSES, UNKNOWN
from windthrow.engine.durations.design import Variant
from windthrow.engine.durations.examples import Cases, Examples
from windthrow.engine.durations.features import Seen
from windthrow.engine.durations.scores import Chances
from windthrow.engine.models.rows import Array

if TYPE_CHECKING:
    from windthrow.engine.durations.neural import Neural


@dataclass(frozen=True, kw_only=True)
class Stages:
    """`groups` lists each stage's features. `scaling` is the slope and offset of the first's logit.

    A flat model has one estimator for both, whose first class is 'no outage'.
    """

    groups: list[list[str]]
    occurrence: "Trees | Neural"
    duration: "Trees | Neural"
    scaling: Array

    @classmethod
    def fit(cls, variant: Variant, training: Examples, validation: Examples) -> Self:
        windows, outages = (
            [training.windows, validation.windows],
            [training.outages, validation.outages],
        )
        if variant.shuffle:
            windows, outages = (
                [cases.shuffled(variant.shuffle) for cases in two] for two in (windows, outages)
            )
        first = variant.groups(training.windows.seen.table)
        # The area's own rate would name it, and so do the network's work in an ablation.
        second = [group for group in variant.groups(training.outages.seen.table) if group != "area"]
        if variant.learner == "flat":
            known = [cases[cases.label != UNKNOWN] for cases in windows]
            data = [(cases.seen.only(first), cases.label) for cases in known]
            occurrence = duration = _fitted("dense", data, CLASSES + 1)
            second = first
        else:
            kind = {"hmn": "bilstm"}.get(variant.learner, variant.learner)
            data = [(cases.seen.only(first), (cases.label != 0).astype(int)) for cases in windows]
            occurrence = _fitted(kind if kind == "xgboost" else "dense", data, 2)
            duration = _fitted(kind, [(c.seen.only(second), c.label) for c in outages], CLASSES)
        odds = [_odds(occurrence.logits(cases.seen.only(first))) for cases in windows]
        scaling = _calibration(odds, windows)
        return cls(
            groups=[first, second], occurrence=occurrence, duration=duration, scaling=scaling
        )

    def outage(self, seen: Seen) -> Array:
        odds = _odds(self.occurrence.logits(seen.only(self.groups[0])))
        return expit(self.scaling[0] * odds + self.scaling[1])

    def classes(self, seen: Seen) -> Array:
        return softmax(self.duration.logits(seen.only(self.groups[1]))[:, -CLASSES:], axis=1)

    def chances(self, examples: Examples) -> Chances:
        return Chances(self.outage(examples.windows.seen), self.classes(examples.outages.seen))


def _fitted(kind: str, data: list[Labelled], classes: int) -> "Trees | Neural":
    if kind == "xgboost":
        return Trees.fit(data[0], data[1], classes)
    from windthrow.engine.durations.neural import Neural

    return Neural.fit(kind, data[0], data[1], classes)


def _odds(logits: Array) -> Array:
    return logits[:, 0] if logits.shape[1] == 1 else logsumexp(logits[:, 1:], axis=1) - logits[:, 0]


def _calibration(odds: list[Array], windows: list[Cases]) -> Array:
    """Platt scaling, which undoes SMOTE and the sampling of quiet windows, and keeps the ranks.

    The slope comes from validation, since the fit is too sure of its own rows. The level comes
    from both periods, since one alone may have been unusually calm.
    """
    out, weight = [c.label != 0 for c in windows], [c.weight for c in windows]
    slope = _line(odds[1], out[1], weight[1], (0.01, 3))[0]
    return _line(np.concatenate(odds), np.concatenate(out), np.concatenate(weight), (slope, slope))


def _line(odds: Array, out: Array, weight: Array, slopes: tuple[float, float]) -> Array:
    centre, weight = odds.mean(), weight / weight[out].sum()
    design = np.column_stack([odds - centre, np.ones(len(odds))])

    def loss(line: Array) -> tuple[float, Array]:
        logit = design @ line
        gradient = weight * (expit(logit) - out) @ design
        return weight @ (np.logaddexp(0, logit) - out * logit), gradient

    start = [np.clip(1, *slopes), -np.log(weight.sum())]
    slope, offset = minimize(loss, start, jac=True, bounds=[slopes, (None, None)]).x
    return np.array([slope, offset - slope * centre])
