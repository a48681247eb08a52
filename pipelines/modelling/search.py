"""Random search for the classifiers' settings, with every trial a task."""

from collections.abc import Sequence

from windthrow.engine.evaluation.classes import trial_score
from windthrow.engine.models.classifier import Settings, candidates
from windthrow.engine.models.columns import Columns
from windthrow.engine.models.rows import Array, Rows
from windthrow.pipelines.modelling.threads import one_thread
from windthrow.pipelines.runtime.compute import Compute

# A model's name, and the fold that it must not see.
Fit = tuple[str, int]


def best_settings(
    fits: Sequence[Fit], trials: int, compute: Compute, columns: Columns, rows: Rows, folds: Array
) -> list[Settings]:
    options = {name: candidates(name, trials) for name, _ in fits}
    work = [(fit, each) for fit in fits if len(options[fit[0]]) > 1 for each in options[fit[0]]]
    best: dict[Fit, tuple[float, Settings]] = dict.fromkeys(fits, (-1.0, {}))
    scores = compute.map(_trial, work, label="search", shared=(columns, rows, folds))
    for (fit, settings), score in zip(work, scores, strict=True):
        if score > best[fit][0]:
            best[fit] = score, settings
    return [best[fit][1] for fit in fits]


@one_thread()
def _trial(item: tuple[Fit, Settings], columns: Columns, rows: Rows, folds: Array) -> float:
    (name, fold), settings = item
    return trial_score(name, columns, rows[folds != fold], settings)
