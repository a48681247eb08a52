"""Steps at which gust or pressure is absent or wholly NaN. No track crosses one."""

import numpy as np
import pyarrow as pa

from windthrow.engine.storms.ids import Serials
from windthrow.engine.times import TimeAxis
from windthrow.storage.parquet import TIME
from windthrow.storage.publishing import Piece


def unobserved(pieces: list[Piece], spans: list[range], block_steps: int, field: str) -> Serials:
    """The missing steps of a field between the first block's first step and the last's last."""
    missing = np.ones(spans[-1].stop - spans[0].start, dtype=bool)
    for piece, span in zip(pieces, spans, strict=True):
        missing[span.start - spans[0].start : span.stop - spans[0].start] = False
        origin = span.start // block_steps * block_steps - spans[0].start
        missing[origin + np.array(piece.meta["unobserved"][field], dtype=np.int64)] = True
    return spans[0].start + np.flatnonzero(missing)


def gap_table(missing: dict[str, Serials], axis: TimeAxis) -> pa.Table:
    tables = []
    for field, steps in missing.items():
        starts, ends = np.setdiff1d(steps, steps + 1), np.setdiff1d(steps, steps - 1)
        columns = {
            "field": pa.array([field] * len(starts), pa.string()),
            "start": pa.array(axis.times(starts).astype("M8[us]"), TIME),
            "end": pa.array(axis.times(ends).astype("M8[us]"), TIME),
            "steps": ends - starts + 1,
        }
        tables.append(pa.table(columns))
    return pa.concat_tables(tables)
