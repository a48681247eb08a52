"""Fitting and predicting each fold as a task, and scoring the held-out rows together."""

from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd

from windthrow.engine.evaluation import classes, counts
from windthrow.engine.evaluation.splits import NEVER_HELD
from windthrow.engine.models.classifier import CLASSES, Classifier, Settings
from windthrow.engine.models.columns import CLASS_LABEL, Columns
from windthrow.engine.models.hurdle import Fitter
from windthrow.engine.models.outlook import TOTAL_DRAWS, total_quantiles
from windthrow.engine.models.rows import Array, Rows
from windthrow.engine.models.training import in_memory
from windthrow.pipelines.modelling.search import Fit, best_settings
from windthrow.pipelines.modelling.threads import one_thread
from windthrow.pipelines.runtime.compute import Compute

Tables = dict[str, pd.DataFrame]
PERMUTED_ROWS = 3000


@dataclass(frozen=True)
class Folds:
    """`fold` is the fold that holds each row out."""

    columns: Columns
    rows: Rows
    keys: pd.DataFrame
    fold: Array

    @cached_property
    def held(self) -> Array:
        return self.fold != NEVER_HELD

    @cached_property
    def numbers(self) -> list[int]:
        return np.unique(self.fold[self.held]).tolist()

    @property
    def shared(self) -> tuple[Columns, Rows, Array]:
        return self.columns, self.rows, self.fold

    def in_order(self, frames: Sequence[pd.DataFrame]) -> pd.DataFrame:
        """The folds' results, in the order of the table."""
        positions = np.argsort(self.fold[self.held], kind="stable")
        return pd.concat(frames).set_axis(positions).sort_index()

    def keyed(self, frame: pd.DataFrame) -> pd.DataFrame:
        return pd.concat([self.keys[self.held].reset_index(drop=True), frame], axis=1)

    def description(self) -> Tables:
        """What describes the table and no model."""
        if not self.columns.classes:
            return {}
        observed = Classifier.fit("majority", self.columns, self.rows, {}).observed(self.rows)
        return {"screening": classes.screening(self.rows.x, observed, self.columns.features)}


def count_results(
    folds: Folds, names: list[str], compute: Compute, *, totals: Collection[str]
) -> Iterator[Tables]:
    """The tables of each model. Those in `totals` get intervals for their event totals."""
    shared = (*folds.shared, names, totals)
    found = list(compute.map(_count_fold, folds.numbers, label="evaluate", shared=shared))
    rows = folds.rows[folds.held]
    hashes, first, event = np.unique(rows.event, return_index=True, return_inverse=True)
    ids = folds.keys.loc[folds.held, folds.columns.event].to_numpy()[first]
    for position in range(len(names)):
        frames, draws = zip(*(fold[position] for _, fold in found), strict=True)
        predicted = folds.in_order(frames)
        drawn = np.full((len(hashes), TOTAL_DRAWS), np.nan if draws[0] is None else 0.0)
        for (present, _), part in zip(found, draws, strict=True):
            drawn[np.searchsorted(hashes, present)] += 0 if part is None else part
        events = counts.event_scores(predicted, rows, event).assign(**total_quantiles(drawn))
        events.insert(0, "event", ids)
        inside = events["observed"].between(events["p10"], events["p90"]).where(events["p90"] > 0)
        scores = counts.count_scores(predicted, rows) | {
            "total_coverage": inside.astype(float).mean()
        }
        labelled = predicted.drop(columns="size").assign(
            **{folds.columns.label: rows.y.astype(float)}
        )
        yield {
            "predictions": folds.keyed(labelled),
            "scores": pd.DataFrame([scores]),
            "events": events.sort_values("event"),
            "calibration": counts.calibration_table(predicted["probability"], rows.y > 0),
        }


@one_thread()
def _count_fold(
    number: int,
    columns: Columns,
    rows: Rows,
    fold: Array,
    names: list[str],
    totals: Collection[str],
) -> tuple[Array, list[tuple[pd.DataFrame, Array | None]]]:
    """The held-out events, and each model's predictions and draws of those events' totals."""
    fitter, held = Fitter(in_memory(columns, rows[fold != number])), rows[fold == number]
    events, codes = np.unique(held.event, return_inverse=True)
    results = []
    for name in names:
        outlook = fitter.fit(name).outlook(held)
        wanted = name in totals and outlook.spread is not None
        draws = outlook.total_draws(codes, len(events), number) if wanted else None
        results.append((outlook.frame().assign(size=outlook.size), draws))
    return events, results


def class_results(
    folds: Folds, names: list[str], compute: Compute, *, trials: int, permutations: int
) -> Iterator[Tables]:
    fits = [(name, number) for name in names for number in folds.numbers]
    work = list(zip(fits, best_settings(fits, trials, compute, *folds.shared), strict=True))
    shared = (*folds.shared, permutations)
    found = list(compute.map(_class_fold, work, label="evaluate", shared=shared))
    for start in range(0, len(found), len(folds.numbers)):
        frames, permuted = zip(*found[start : start + len(folds.numbers)], strict=True)
        predicted = folds.in_order(frames)
        observed = predicted[CLASS_LABEL].to_numpy()
        matrix = classes.confusion(observed, predicted["predicted_class"].to_numpy(np.intp))
        cells = dict(
            zip(("observed", "predicted"), np.divmod(range(CLASSES**2), CLASSES), strict=True)
        )
        scores = classes.class_scores(predicted, observed, folds.rows.event[folds.held])
        tables = {
            "predictions": folds.keyed(predicted),
            "scores": pd.DataFrame([scores]),
            "confusion": pd.DataFrame(cells | {"rows": matrix.ravel()}),
            "calibration": counts.calibration_table(1 - predicted["probability_0"], observed > 0),
        }
        if drawn := [each for each in permuted if each is not None]:
            features = folds.columns.features
            tables["permutation"] = classes.permutation_importance(np.sum(drawn, 0), features)
        yield tables


@one_thread()
def _class_fold(
    item: tuple[Fit, Settings], columns: Columns, rows: Rows, fold: Array, permutations: int
) -> tuple[pd.DataFrame, Array | None]:
    (name, number), settings = item
    model, held = (
        Classifier.fit(name, columns, rows[fold != number], settings),
        rows[fold == number],
    )
    predicted = model.predict(held).assign(**{CLASS_LABEL: model.observed(held)})
    if not permutations or name == "majority":
        return predicted, None
    share = min(PERMUTED_ROWS / np.count_nonzero(fold != NEVER_HELD), 1)
    some = np.random.default_rng(number).permutation(len(held))[: int(np.ceil(share * len(held)))]
    return predicted, classes.permuted_confusions(model, held[some], rows.x, permutations)
