"""`predict`: apply a model to a table, one part at a time."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import pandas as pd

from windthrow.engine.errors import InputError
from windthrow.pipelines.modelling.loading import naming, parts_for
from windthrow.pipelines.modelling.publishing import ALGORITHM
from windthrow.pipelines.modelling.threads import one_thread
from windthrow.pipelines.runtime import summary
from windthrow.pipelines.runtime.compute import Scheduler, connect
from windthrow.storage.location import Location, Source
from windthrow.storage.models import Model
from windthrow.storage.predictions import PredictionFile
from windthrow.storage.publishing import key_of
from windthrow.storage.training_table.parts import Part, Reader, Table, TableLike, open_table
from windthrow.storage.training_table.roles import reader_for

_STAGE = "predict"
_FEATURE_RULES = ("windows", "near_km")


def predict(
    model: Model | Source,
    table: TableLike,
    *,
    to: Source | None = None,
    totals: Source | None = None,
    collect: bool = True,
    workers: int | None = None,
    scheduler: Scheduler = None,
) -> Any:
    """A DataFrame of the table's keys and predictions, also saved in the file `to`.

    `totals` is a file for each event's total, with its P10, P50 and P90. With `collect=False`
    nothing is returned, and a Parquet file of any length is written in bounded memory. A Dask
    frame with no file to write gives a lazy Dask frame.
    """
    loaded = model if isinstance(model, Model) else Model.open(model)
    columns = loaded.columns
    ids = [columns.keys.get(name, name) for name in ("area", "event")]
    opened = open_table(table, text=[*ids, *columns.levels], hints=columns.numbers)
    reader = reader_for(opened, columns, keys=True, label=False)
    _compare_settings(loaded, opened)
    if to is None and totals is None and hasattr(table, "map_partitions"):
        meta = _frame(table._meta, reader, loaded.fitted)
        return table.map_partitions(_frame, reader, loaded.fitted, meta=meta).clear_divisions()
    key = prediction_key(loaded, opened)
    file, total_file = (None if path is None else PredictionFile(path) for path in (to, totals))
    _refuse_overwriting(table, to, totals)
    if file is not None and totals is None and file.holds(key):
        summary.count(_STAGE, "files up to date", 1)
        return file.read() if collect else None
    run = _Run(collect, _total_event(loaded, reader) if total_file else None)
    with connect(workers, scheduler) as compute:
        numbered = list(enumerate(parts_for(opened, compute)))
        shared = (reader, loaded.fitted, run.event)
        frames = run.frames(compute.map(_predict_part, numbered, label=_STAGE, shared=shared))
        if file is None:
            run.kept = list(frames)
        else:
            file.write(frames, key)
    if total_file is not None:
        total_file.write([run.totals()], key_of(key, "totals"))
    for written in filter(None, (file, total_file)):
        summary.remark(_STAGE, f"in {written.place}")
    return pd.concat(run.kept, ignore_index=True) if collect else None


def prediction_key(model: Model, table: Table) -> str:
    return key_of(ALGORITHM, dict(model.files), table.digest)


def _compare_settings(model: Model, table: Table) -> None:
    """The same column means something else under another window or neighbourhood."""
    trained, given = model.table_settings, table.settings
    if other := [
        name
        for name in _FEATURE_RULES
        if name in trained and given.get(name, trained[name]) != trained[name]
    ]:
        text = f"the table's {' and '.join(other)} settings are not those of the training table"
        summary.remark(_STAGE, text)


def _refuse_overwriting(table: TableLike, *targets: Source | None) -> None:
    paths = [Location.of(path).path for path in targets if path is not None]
    if not hasattr(table, "columns"):
        paths.append(Location.of(table).path)
    if len(set(paths)) < len(paths):
        raise InputError("The table, the predictions and the totals need a file each. Rename one.")


def _total_event(model: Model, reader: Reader) -> str:
    if getattr(model.fitted, "spread", None) is None:
        raise InputError(f"The {model.card['model']} model gives no totals. Use the default model.")
    if model.columns.event not in reader.names:
        raise InputError(f"{reader.source} has no event column to total by. Add one.")
    return model.columns.event


@dataclass
class _Run:
    """What is kept of the parts as they pass. `event` names the column to total by."""

    collect: bool
    event: str | None
    kept: list[pd.DataFrame] = field(default_factory=list)
    sums: pd.DataFrame = field(default_factory=pd.DataFrame)

    def frames(self, results: Iterator[tuple[pd.DataFrame, Any]]) -> Iterator[pd.DataFrame]:
        for frame, sums in results:
            value = "expected" if "expected" in frame else "predicted_class"
            blank = frame.filter(regex=f"^(probability|{value})$").isna().all(axis=1)
            summary.count(_STAGE, "rows predicted", (~blank).sum())
            summary.count(_STAGE, "rows left empty, with no weather", blank.sum())
            if frame[value].notna().any():
                unsized = (frame[value].isna() & ~blank).sum()
                summary.count(_STAGE, "rows with no count, having no exposure", unsized)
            outside = (frame["outside_range"] & ~blank).sum()
            summary.count(_STAGE, "rows outside the training range", outside)
            if sums is not None:
                self.sums = sums.add(self.sums, fill_value=0) if len(self.sums) else sums
            if self.collect:
                self.kept.append(frame)
            yield frame

    def totals(self) -> pd.DataFrame:
        from windthrow.engine.models.outlook import total_quantiles

        named = ["rows", "rows_unknown", "expected"]
        draws = self.sums.drop(columns=named).to_numpy()
        frame = self.sums[named].assign(**total_quantiles(draws))
        frame.loc[frame["rows"] == 0, "expected":] = np.nan
        return frame.astype(dict.fromkeys(named[:2], int)).rename_axis("event").reset_index()


@one_thread()
def _predict_part(
    item: tuple[int, Part], reader: Reader, fitted: Any, event: str | None
) -> tuple[pd.DataFrame, pd.DataFrame | None]:
    """The part's predictions and, by `event`, its sums and drawn totals."""
    number, part = item
    frame = reader(part)
    with naming(reader.source):
        rows = fitted.columns.rows(frame)
    keys = frame.drop(columns=fitted.columns.inputs)
    if event is None:
        return pd.concat([keys, fitted.predict(rows)], axis=1), None
    outlook = fitted.outlook(rows)
    codes, events = pd.factorize(frame[event].fillna(""))
    unknown = np.isnan(outlook.expected)
    values = {
        "rows": ~unknown,
        "rows_unknown": unknown,
        "expected": np.nan_to_num(outlook.expected),
    }
    sums = pd.DataFrame({n: np.bincount(codes, v) for n, v in values.items()}, index=events)
    draws = pd.DataFrame(outlook.total_draws(codes, len(events), number), index=events)
    return pd.concat([keys, outlook.frame()], axis=1), sums.join(draws.rename(columns=str))


def _frame(part: pd.DataFrame, reader: Reader, fitted: Any) -> pd.DataFrame:
    return _predict_part((0, part), reader, fitted, None)[0]
