"""The incidents that count, and the times at which the record was kept."""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from windthrow.engine.durations.inputs import Record
from windthrow.engine.errors import InputError
from windthrow.engine.outages.causes import has_cause, is_planned
from windthrow.engine.outages.series import to_seconds
from windthrow.storage import parquet
from windthrow.storage.durations.sources import Reader, stored
from windthrow.storage.outages.store import OUTAGES
from windthrow.storage.publishing import Output
from windthrow.storage.tables import TableSource, describe, read_table, refuse

ALL_CAUSES = "all"


def read_record(source: TableSource, reader: Reader, causes: Sequence[str]) -> Record:
    """From the outages stage's folder, or a DataFrame like its `incidents`."""
    name = describe(source)
    if isinstance(source, pd.DataFrame):
        rows, span, gaps = _from_frame(source, reader)
    elif output := stored(source, OUTAGES):
        rows, span, gaps = _from_output(output, reader)
    else:
        raise InputError(
            f"{name} is not the output of `windthrow outages`. Run that on it, and give its folder."
        )
    area = reader.positions(rows["area"])
    if len(rows) and (area < 0).all():
        raise InputError(f"{name} has no outage in any area. Check the ids in both.")
    reader.dropped["outages in other areas"] += int((area < 0).sum())
    kept = (area >= 0) & ~is_planned(rows["cause"])
    reader.dropped["planned outages"] += int(((area >= 0) & ~kept).sum())
    if ALL_CAUSES not in map(str.lower, causes):
        wanted = has_cause(rows["cause"], causes)
        reader.dropped["outages of other causes"] += int((kept & ~wanted).sum())
        kept &= wanted
    start, end = to_seconds(rows["start"]), to_seconds(rows["end"])
    order = np.flatnonzero(kept)[np.lexsort((end[kept], area[kept], start[kept]))]
    return Record(
        area=area[order],
        start=start[order],
        end=end[order],
        still_out=rows["open"].to_numpy(bool)[order],
        begin=span[0],
        finish=span[1],
        gaps=gaps,
    )


def _from_output(output: Output, reader: Reader) -> tuple[pd.DataFrame, list[int], np.ndarray]:
    if not output.files("incidents/"):
        raise InputError(
            f"{output.folder.root} has no incidents, so no outage has a duration. "
            "Make it from a log of outages, or from maps whose outages have an id."
        )
    feed, gaps = parquet.read(output, "feed", ["time", "until"]), parquet.read(output, "gaps")
    span = [int(to_seconds(feed["time"]).min()), int(to_seconds(feed["until"]).max())]
    area, everywhere = reader.positions(gaps["area"]), gaps["area"].isna().to_numpy()
    found = np.column_stack([area, to_seconds(gaps["start"]), to_seconds(gaps["end"])])
    served = reader.positions(parquet.read(output, "served")["area"])
    unserved = np.setdiff1d(np.arange(len(reader.ids)), served).tolist()
    spans = np.vstack([found[everywhere | (area >= 0)], *([n, *span] for n in unserved)])
    return parquet.read(output, "incidents"), span, spans


def _from_frame(frame: pd.DataFrame, reader: Reader) -> tuple[pd.DataFrame, list[int], np.ndarray]:
    name, required = "The table of outages", (reader.area, "start", "end")
    rows = read_table(frame, text=[reader.area, "cause"], required=required, optional=["open"])
    if rows.empty:
        raise InputError(f"{name} has no rows. Give the incidents.")
    start, end = reader.times(rows["start"], name), reader.times(rows["end"], name)
    refuse(rows["start"], start.isna(), source=name, problem="is no time. Give every row one.")
    refuse(rows["end"], end < start, source=name, problem="is before the start. Correct it.")
    finish = pd.concat([start, end]).max()
    rows = rows.assign(
        start=start,
        end=end.fillna(finish),
        open=end.isna() | rows.get("open", False),
        cause=rows.get("cause"),
    )
    return rows, to_seconds([start.min(), finish]).tolist(), np.zeros((0, 3), np.int64)
