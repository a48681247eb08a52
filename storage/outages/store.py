"""The output of `windthrow outages`. See docs/outages.md."""

from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa

from windthrow.engine.errors import InputError
from windthrow.engine.outages.series import (
    FAULTS,
    Series,
    Spans,
    Timeline,
    from_seconds,
    sum_overlaps,
    to_seconds,
)
from windthrow.storage import parquet
from windthrow.storage.location import Source
from windthrow.storage.publishing import Format, Output

OUTAGES = Format(
    name="outages",
    version=1,
    owns=("series", "events", "peaks", "incidents", "feed", "gaps", "visits", "served"),
    command="outages",
)
_ROWS_A_FILE = 2_000_000


def encode_frame(frame: pd.DataFrame, settings: dict[str, Any]) -> memoryview:
    table = pa.Table.from_pandas(frame, preserve_index=False).replace_schema_metadata()
    return parquet.encode(table, OUTAGES, settings)


def series_parts(series: Series) -> range:
    return range(max(-(-len(series.out.first) // _ROWS_A_FILE), 1))


def encode_series(series: Series, part: int, settings: dict[str, Any]) -> memoryview:
    out, timeline = series.out, series.timeline
    rows = slice(part * _ROWS_A_FILE, (part + 1) * _ROWS_A_FILE)
    sizes = np.diff(out.offsets.clip(rows.start, rows.stop))
    area = np.repeat(np.arange(len(sizes), dtype=np.int32), sizes)

    def times(seconds: Any, steps: Any) -> pa.Array:
        return pa.array((seconds * 1_000_000)[steps[rows]]).view(parquet.TIME)

    columns = {
        "area": pa.array(series.areas.to_numpy(object), pa.string()).take(area),
        "time": times(timeline.times, out.first),
        "customers_out": out.value[rows].astype(np.float64, copy=False),
    }
    if timeline.log:
        columns["until"] = times(timeline.until, out.last)
    return parquet.encode(
        pa.table(columns),
        OUTAGES,
        settings,
        use_dictionary=["area"],
        column_encoding={"time": "DELTA_BINARY_PACKED"},
    )


def feed_table(timeline: Timeline, **totals: Any) -> pd.DataFrame:
    steps = {"time": from_seconds(timeline.times), "until": from_seconds(timeline.until)}
    return pd.DataFrame(steps | totals)


def gaps_table(series: Series, rejected: pd.Series) -> pd.DataFrame:
    """When the whole feed (no `area`) or one area was unknown, from `start` to before `end`.

    `rejected` gives the reason for each snapshot that was left out, by its time.
    """
    timeline, unknown = series.timeline, series.unknown
    silent = np.flatnonzero(timeline.before_gap)
    kinds = (
        (None, timeline.until[silent], timeline.times[silent + 1], "silent"),
        (None, rejected.index, rejected.index, rejected.to_numpy()),
        (
            series.areas[unknown.area],
            timeline.times[unknown.first],
            timeline.until[unknown.last],
            np.array(FAULTS)[unknown.value.astype(int)],
        ),
    )
    frames = [
        pd.DataFrame({"area": area, "start": from_seconds(start), "end": from_seconds(end)})
        .assign(reason=reason)
        .astype({"area": "str", "reason": "str"})
        for area, start, end, reason in kinds
    ]
    return pd.concat(frames).sort_values("start", kind="stable")


def read_series(source: Source | Output) -> Series:
    """The stored series with its gaps, for `engine.outages.customers_out_at`."""
    output = source if isinstance(source, Output) else Output.open(source, OUTAGES)
    if not output.files("series/"):
        raise InputError(
            f"{output.folder.root} was made from event totals, which have no times. "
            "Make it from snapshots or incidents."
        )
    feed, rows, gaps = (parquet.read(output, name) for name in ("feed", "series", "gaps"))
    times, until = to_seconds(feed["time"]), to_seconds(feed["until"])
    areas, gaps = pd.Index(parquet.read(output, "served")["area"]), gaps.dropna(subset="area")

    def spans(frame: pd.DataFrame, start: str, end: str, value: Any) -> Spans:
        first = np.searchsorted(times, to_seconds(frame[start]))
        last = np.searchsorted(until, to_seconds(frame[end])) if end in frame else first
        code, ids = pd.factorize(frame["area"])
        return Spans.of(len(areas), areas.get_indexer(ids)[code], first, last, value)

    under_way = None
    if "until" in rows:
        visits = parquet.read(output, "visits")
        first, last = (
            np.searchsorted(times, to_seconds(visits[n])) for n in ("first_seen", "last_seen")
        )
        area = areas.get_indexer(visits["area"])
        under_way = sum_overlaps(len(areas), area, first, last, np.ones(len(area)))
    return Series(
        areas=areas,
        timeline=Timeline(times=times, until=until, log="until" in rows),
        out=spans(rows, "time", "until", rows["customers_out"]),
        unknown=spans(gaps, "start", "end", pd.Index(FAULTS).get_indexer(gaps["reason"])),
        under_way=under_way,
    )
