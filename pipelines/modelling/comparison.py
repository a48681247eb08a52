"""The work of `evaluate`: read the table, cut the folds, and gather each model's tables."""

from collections import Counter
from typing import Any

import numpy as np
import pandas as pd

from windthrow.engine.evaluation.splits import OPTIMISTIC, Split
from windthrow.engine.models.columns import Columns
from windthrow.engine.models.names import CLASS_BASELINES, COUNT_BASELINES
from windthrow.engine.models.network import require_torch
from windthrow.engine.models.rows import Profile, Rows
from windthrow.pipelines.modelling import text
from windthrow.pipelines.modelling.folds import Folds, class_results, count_results
from windthrow.pipelines.modelling.loading import (
    Tally,
    columns_of,
    naming,
    parts_for,
    require_outages,
    usable_rows,
)
from windthrow.pipelines.modelling.publishing import Made
from windthrow.pipelines.modelling.threads import one_thread
from windthrow.pipelines.runtime import summary
from windthrow.pipelines.runtime.compute import Compute
from windthrow.storage.models import EVALUATION, encode_tables
from windthrow.storage.tables import to_numbers, to_times
from windthrow.storage.training_table.parts import Part, Reader, Table
from windthrow.storage.training_table.roles import Choice, reader_for

_PAPERS_WITH_RANDOM_SPLIT = ("night-lights", "storm-objects")
_PLACES: dict[str, dict[str, tuple[str, ...]]] = {
    "period": {"time": ("start", "time", "date")},
    "blocks": {"lon": ("lon", "longitude"), "lat": ("lat", "latitude")},
}


def compare(
    table: Table, choice: Choice, split: Split, settings: dict[str, Any], compute: Compute
) -> Made:
    models, paper = settings["models"], settings["paper"]
    if any("cnn" in name for name in models):
        require_torch()
    columns = columns_of(table, choice, "evaluate")
    rows, keys, places = _load(table, columns, _PLACES.get(split.kind_for(0), {}), compute)
    event = pd.factorize(keys[columns.event], sort=True)[0]
    splits = [split]
    if paper in _PAPERS_WITH_RANDOM_SPLIT and split.kind != "random":
        splits.append(Split(kind="random"))
    results = []
    for each in splits:
        with naming(table.name):
            folds = Folds(columns, rows, keys, each.assign(places, event, classes=columns.classes))
        summary.count("evaluate", "folds", len(folds.numbers))
        permutations = settings["permutations"] if each is split else 0
        found = _results(folds, models, settings["trials"], permutations, compute)
        kind = each.kind_for(event.max() + 1)
        found["scores"].insert(2, "split", kind)
        found["scores"].insert(3, "optimistic", kind in OPTIMISTIC)
        found["scores"].insert(4, "events", len(np.unique(event[folds.held])))
        results.append(found)
    tables = results[0] | {"scores": pd.concat([found["scores"] for found in results])}
    return encode_tables(tables, EVALUATION, settings), text.comparison(tables["scores"], paper)


@one_thread()
def _results(
    folds: Folds, models: list[str], trials: int, permutations: int, compute: Compute
) -> dict[str, pd.DataFrame]:
    baselines = CLASS_BASELINES if folds.columns.classes else COUNT_BASELINES
    names = list(dict.fromkeys([*models, *baselines]))
    if folds.columns.classes:
        found = class_results(folds, names, compute, trials=trials, permutations=permutations)
    else:
        found = count_results(folds, names, compute, totals=models)
    tables: dict[str, list[pd.DataFrame]] = {}
    for name, each in zip(names, found, strict=True):
        each["scores"].insert(0, "baseline", name in baselines)
        for title, frame in each.items():
            # Baselines in the predictions would spoil a score taken over the whole file.
            if title != "predictions" or name in models:
                frame.insert(len(frame.columns) if title == "predictions" else 0, "model", name)
                tables.setdefault(title, []).append(frame)
    joined = {title: pd.concat(frames, ignore_index=True) for title, frames in tables.items()}
    return joined | folds.description()


def _load(
    table: Table, columns: Columns, wanted: dict[str, tuple[str, ...]], compute: Compute
) -> tuple[Rows, pd.DataFrame, pd.DataFrame]:
    """The usable rows, their keys, and the `wanted` columns that the split goes by."""
    reader = reader_for(table, columns, keys=True, label=True)
    locator = table.reader({name: table.require(*spellings) for name, spellings in wanted.items()})
    shared = (reader, locator, columns)
    loaded = compute.map(_load_part, parts_for(table, compute), label="read", shared=shared)
    parts, keys, placed, tallies = zip(*loaded, strict=True)
    rows = Rows.join(parts)
    require_outages(Profile.of(rows), sum(tallies, Counter()), columns, table.name, "evaluate")
    places = pd.concat(placed, ignore_index=True)
    for name, cells in places.items():
        if name == "time":
            places[name] = to_times(cells, source=table.name, timezone="UTC")
        else:
            places[name] = to_numbers(cells, source=table.name)
    return rows, pd.concat(keys, ignore_index=True), places


def _load_part(
    part: Part, reader: Reader, locator: Reader, columns: Columns
) -> tuple[Rows, pd.DataFrame, pd.DataFrame, Tally]:
    frame = reader(part)
    rows, usable, tally = usable_rows(frame, columns, reader.source)
    keys = frame.loc[
        usable, [name for name in frame if name not in (*columns.inputs, columns.label)]
    ]
    return rows, keys, locator(part)[usable] if locator.names else pd.DataFrame(), tally
