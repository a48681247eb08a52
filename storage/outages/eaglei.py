"""EAGLE-I's yearly files, which are too large to take through a DataFrame."""

from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from pyarrow import csv

from windthrow.engine.outages.readings import Readings
from windthrow.storage.location import Location

# A batch of readings is parsed from this much text, which is little enough for the allocator to
# reuse its memory.
_BLOCK_BYTES = 24 * 2**20
_HEADER_BYTES = 4096


def native_header(file: Location) -> list[str] | None:
    """The columns, if the file is a CSV with EAGLE-I's own header."""
    if not file.name.lower().endswith((".csv", ".csv.gz")):
        return None
    with _open(file) as stream:
        line = stream.read(_HEADER_BYTES).partition(b"\n")[0]
    names = line.decode("utf-8-sig", "replace").strip().replace('"', "").split(",")
    counted = "customers_out" in names or "sum" in names
    return names if counted and {"fips_code", "run_start_time"} <= set(names) else None


def byte_ranges(file: Location) -> list[tuple[int, int] | None]:
    """Parts of the file that can be parsed apart. A compressed file is one part, None."""
    if file.name.lower().endswith(".gz") or file.path.startswith(("http://", "https://")):
        return [None]
    size = file.fs.size(file.path)
    return [(start, start + _BLOCK_BYTES) for start in range(0, size, _BLOCK_BYTES)]


def read_native(
    file: Location, header: list[str], span: tuple[int, int] | None
) -> list[Readings] | None:
    """The lines that begin in a span of bytes; None if they are not as ORNL writes them."""
    counts: list[str] = [name for name in ("customers_out", "sum") if name in header]
    types = {"fips_code": pa.int32(), "run_start_time": pa.timestamp("s")}
    types |= dict.fromkeys(counts, pa.float32())
    convert = csv.ConvertOptions(column_types=types, include_columns=list(types))
    options = csv.ReadOptions(
        column_names=header, skip_rows=int(span is None or span[0] == 0), use_threads=False
    )
    try:
        if span is None:
            options.block_size = _BLOCK_BYTES // 4
            with _open(file) as stream:
                batches = csv.open_csv(stream, options, convert_options=convert)
                found = [_readings(batch, counts) for batch in batches if len(batch)]
        elif text := _lines(file, *span):
            table = csv.read_csv(pa.BufferReader(text), options, convert_options=convert)
            found = [_readings(table, counts)] if len(table) else []
        else:
            found = []
    except pa.ArrowInvalid:
        return None
    readings = [batch for batch in found if batch is not None]
    return readings if len(readings) == len(found) else None


def _open(file: Location) -> Any:
    return file.fs.open(file.path, "rb", compression="gzip" if file.name[-3:] == ".gz" else None)


def _lines(file: Location, start: int, stop: int) -> pa.Buffer:
    with file.fs.open(file.path, "rb") as stream:
        if start:
            stream.seek(start - 1)
            stream.readline()
        start = stream.tell()
        if stop < file.fs.size(file.path):
            stream.seek(stop - 1)
            stream.readline()
            stop = stream.tell()
        if file.is_local:
            return pa.py_buffer(file.map()[start:stop])
        stream.seek(start)
        return pa.py_buffer(stream.read(max(stop - start, 0)))


def _readings(table: Any, counts: list[str]) -> Readings | None:
    if table["fips_code"].null_count or table["run_start_time"].null_count:
        return None
    customers = np.asarray(pc.coalesce(*(table[name] for name in counts)))
    if (customers < 0).any() or np.isinf(customers).any():
        return None
    codes, area = _encoded(table["fips_code"])
    times, step = _encoded(table["run_start_time"])
    ids = [f"{code:05d}" for code in codes.tolist()]
    return Readings(ids=ids, times=times.view(np.int64), area=area, step=step, customers=customers)


def _encoded(column: Any) -> tuple[Any, Any]:
    encoded = pc.dictionary_encode(column)
    if isinstance(encoded, pa.ChunkedArray):
        encoded = encoded.combine_chunks()
    kind = np.uint16 if len(encoded.dictionary) <= 2**16 else np.int32
    return encoded.dictionary.to_numpy(), encoded.indices.to_numpy().astype(kind)
