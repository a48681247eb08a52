"""The tables of `lights`: writing them, and reading them back as arrays, a night at a time."""

from collections.abc import Collection, Iterator, Sequence
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
from numpy.typing import NDArray

from windthrow.storage import parquet
from windthrow.storage.lights.store import NIGHTS
from windthrow.storage.publishing import Folder, Piece, StoredFile

# A file, with the place on the time axis of each of its nights.
Part = tuple[StoredFile, Sequence[int]]


def encode_frame(frame: pd.DataFrame, settings: dict[str, Any]) -> memoryview:
    """A small table, whose times are in UTC."""
    table = pa.Table.from_pandas(frame, preserve_index=False).replace_schema_metadata()
    fields = [
        field.with_type(parquet.TIME) if pa.types.is_timestamp(field.type) else field
        for field in table.schema
    ]
    return parquet.encode(table.cast(pa.schema(fields)), NIGHTS, settings)


def value_parts(folder: Folder, pieces: Sequence[Piece]) -> list[Part]:
    return [(folder.file(piece, *piece.files), piece.meta["steps"]) for piece in pieces]


def estimate_parts(folder: Folder, piece: Piece) -> list[Part]:
    return [(folder.file(piece, path), steps) for path, steps in piece.meta["parts"].items()]


def read_nights(
    parts: Sequence[Part],
    columns: Sequence[str],
    *,
    steps: Collection[int] | None = None,
    codes: dict[str, Sequence[str]] | None = None,
) -> Iterator[tuple[int, list[NDArray[Any]]]]:
    """Yield each night's step and columns, by area. Text comes as its position in `codes`."""
    for file, held in parts:
        wanted = [n for n, step in enumerate(held) if steps is None or step in steps]
        if not wanted:
            continue
        table = parquet.decode(file, columns)
        arrays = [
            _numbers(table[name], (codes or {}).get(name)).reshape(len(held), -1)
            for name in columns
        ]
        for n in wanted:
            yield held[n], [values[n] for values in arrays]


def _numbers(column: pa.ChunkedArray, codes: Sequence[str] | None) -> NDArray[Any]:
    if codes is None:
        return column.to_numpy()
    coded = column.combine_chunks()
    positions = np.array([codes.index(word) for word in coded.dictionary.to_pylist()], np.int8)
    return positions[coded.indices.to_numpy()]
