"""The work of `train`: the model, its scores and its explanations, as files."""

from collections import Counter
from collections.abc import Callable, Iterable, Sequence
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from windthrow.engine.evaluation.classes import class_scores
from windthrow.engine.evaluation.counts import count_scores
from windthrow.engine.models.classifier import Classifier
from windthrow.engine.models.columns import Columns
from windthrow.engine.models.hurdle import Fitter, Hurdle
from windthrow.engine.models.names import recipe
from windthrow.engine.models.outlook import Outlook
from windthrow.engine.models.rows import Profile, Rows
from windthrow.engine.models.shapley import explanations
from windthrow.engine.models.training import Training, in_memory
from windthrow.pipelines.modelling import text
from windthrow.pipelines.modelling.cluster import on_cluster
from windthrow.pipelines.modelling.loading import columns_of, load_part, parts_for, require_outages
from windthrow.pipelines.modelling.publishing import Made
from windthrow.pipelines.modelling.search import best_settings
from windthrow.pipelines.modelling.threads import one_thread
from windthrow.pipelines.runtime.compute import Compute
from windthrow.storage.models import MODEL, encode_model, encode_tables
from windthrow.storage.training_table.parts import Table
from windthrow.storage.training_table.roles import Choice, reader_for

Scores = dict[str, dict[str, float]]
_FITTED, _HELD_OUT = "training rows", "held-out events"


def fit_model(table: Table, choice: Choice, name: str, trials: int, compute: Compute) -> Made:
    columns = columns_of(table, choice, "train")
    data = replace(_training(table, columns, compute), map=partial(_as_tasks, compute))
    fitted: Hurdle | Classifier
    with one_thread():
        if columns.classes:
            (fitted, scores), tables = _classifier(data, name, trials, compute), {}
        else:
            fitted, scores = _hurdle(data, name)
            tables = explanations(fitted, data.sample)
    card = {
        "model": name,
        "rows": data.profile.rows,
        "rows_with_outage": data.profile.outages,
        "ranges": _ranges(columns, data.profile),
        "scores": {rows: _finite(values) for rows, values in scores.items()},
        "table_settings": table.settings,
    }
    files = encode_model(fitted, card) | encode_tables(tables, MODEL, {"model": name})
    lines = [f"{name}, on {len(columns.features)} features", *_remarks(fitted, name)]
    lines.append(text.score_table(pd.DataFrame(scores.values()), list(scores)))
    if "ratios" in tables:
        lines.append(text.ratio_table(tables["ratios"]))
    return files, "\n".join(lines)


def _as_tasks(
    compute: Compute, function: Callable[..., Any], items: Sequence[Any], shared: Sequence[Any]
) -> Iterable[Any]:
    return compute.map(_alone, items, label="train", shared=(function, *shared))


@one_thread()
def _alone(item: Any, function: Callable[..., Any], *shared: Any) -> Any:
    return function(item, *shared)


def _training(table: Table, columns: Columns, compute: Compute) -> Training:
    reader, parts = reader_for(table, columns, keys=False, label=True), parts_for(table, compute)
    if compute.client is not None:
        return on_cluster(compute.client, parts, reader, columns)
    loaded = list(compute.map(load_part, parts, label="train", shared=(reader, columns)))
    rows, profiles, tallies = zip(*loaded, strict=True)
    profile = sum(profiles[1:], profiles[0])
    require_outages(profile, sum(tallies, Counter()), columns, table.name, "train")
    return in_memory(columns, Rows.join(rows), profile=profile, threads=compute.workers)


def _hurdle(data: Training, name: str) -> tuple[Hurdle, Scores]:
    fitter, rows = Fitter(data), data.sample
    model = fitter.fit(name)

    def scored(outlook: Outlook) -> dict[str, float]:
        return count_scores(outlook.frame().assign(size=outlook.size), rows)

    scores = {_FITTED: scored(model.outlook(rows))}
    if model.spread is not None and name != "rate" and len(np.unique(rows.event)) > 1:
        held_out = model.combine(rows, *fitter.held_out(recipe(name)), np.zeros(len(rows), bool))
        scores[_HELD_OUT] = scored(held_out)
    return model, scores


def _classifier(
    data: Training, name: str, trials: int, compute: Compute
) -> tuple[Classifier, Scores]:
    rows = data.gather()
    (settings,) = best_settings(
        [(name, 1)], trials, compute, data.columns, rows, np.zeros(len(rows))
    )
    model = Classifier.fit(name, data.columns, rows, settings)
    return model, {_FITTED: class_scores(model.predict(rows), model.observed(rows), rows.event)}


def _remarks(model: Hurdle | Classifier, name: str) -> list[str]:
    if isinstance(model, Classifier):
        found = [f"settings chosen by search: {model.settings}"] if model.settings else []
        return found + ([f"class 2 starts at {model.limit:g} outages"] if model.limit else [])
    columns, plan, lines = model.columns, recipe(name), []
    if "monotone" in (plan.occurrence, plan.severity):
        lines.append(f"never falls with: {', '.join(columns.rising) or 'no feature; see --rising'}")
    if model.ceiling == 1:
        lines.append(f"capped at {columns.exposure}")
    elif np.isfinite(model.ceiling):
        lines.append(f"not capped at {columns.exposure}, which some labels exceed")
    return lines


def _ranges(columns: Columns, profile: Profile) -> dict[str, list[float] | None]:
    spans = zip(columns.features, profile.low.tolist(), profile.high.tolist(), strict=True)
    return {name: [low, high] if low <= high else None for name, low, high in spans}


def _finite(scores: dict[str, float]) -> dict[str, Any]:
    return {name: value for name, value in scores.items() if np.isfinite(value)}
