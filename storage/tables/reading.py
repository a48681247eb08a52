"""One reader for CSV, Parquet, Excel and DataFrames."""

import re
from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from contextlib import contextmanager
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa

from windthrow.engine.errors import InputError
from windthrow.storage.location import Location, Source, expand
from windthrow.storage.publishing import key_of
from windthrow.storage.tables import delimited, values
from windthrow.storage.tables.headers import Column, Wanted, absent_column, spellings
from windthrow.storage.tables.workbook import WORKBOOK_SUFFIXES, read_sheet

type TableSource = Source | pd.DataFrame
PARQUET_SUFFIXES = (".parquet", ".pq", ".geoparquet")
SUFFIXES = (
    *(
        text + packed
        for text in (".csv", ".tsv")
        for packed in ("", *delimited.COMPRESSION, ".zip")
    ),
    *PARQUET_SUFFIXES,
    *WORKBOOK_SUFFIXES,
)
MAX_TEXT_BYTES = 4 << 30
_BLOCK_BYTES = 64 << 20
_TOTAL = re.compile(r"(?:grand |sub)?(?:totals?|sum)\s*:?", re.IGNORECASE)


def describe(source: TableSource) -> str:
    """The table's name in a message, without credentials."""
    return "The table" if isinstance(source, pd.DataFrame) else str(Location.of(source))


def read_table(
    source: TableSource,
    *,
    text: Sequence[Column] = (),
    required: Sequence[Column] = (),
    optional: Sequence[Column] = (),
    only: bool = False,
    check_rows: Callable[[int], None] | None = None,
) -> pd.DataFrame:
    """A whole table. The index of a file's rows is their line, for messages.

    Columns that are named come back under that name, whatever their case and spacing in the
    file; a tuple gives a name and its alternatives. Only the `required` ones must exist, and
    `only` leaves out those not named. `text` columns are never read as numbers. Others are
    numbers where every cell is one and text otherwise, so pass them through `to_numbers` or
    `to_times`.

    `check_rows` may refuse a table before it fills the memory: it is given the number of rows of
    Parquet, and a running count of the lines of a large text file.
    """
    wanted = Wanted(required, [*text, *optional])
    frames = list(
        _frames(source, wanted, only=only, max_bytes=MAX_TEXT_BYTES, check_rows=check_rows)
    )
    frame = frames[0] if len(frames) == 1 else pd.concat(frames)
    return typed(frame, text, guess="decimal" in frame.attrs)


def read_batches(
    source: TableSource,
    *,
    text: Sequence[Column] = (),
    required: Sequence[Column] = (),
    optional: Sequence[Column] = (),
    categorical: Collection[str] = (),
    batch_bytes: int = _BLOCK_BYTES,
) -> Iterator[pd.DataFrame]:
    """The named columns of a table of any length, in batches, as `read_table` finds them.

    No type is guessed. Columns with few distinct values are much faster as `categorical`,
    because `to_numbers`, `to_times` and `match_ids` then look at each value once.
    """
    wanted = Wanted(required, [*text, *optional])
    for frame in _frames(source, wanted, only=True, categorical=categorical, size=batch_bytes):
        frame = typed(frame, text, guess=False)
        yield frame.astype({name: "category" for name in categorical if name in frame})


def read_header(source: TableSource, *, expected: Sequence[Column] = ()) -> list[str]:
    """The columns' names as the table spells them. `expected` ones help to find the header."""
    if isinstance(source, pd.DataFrame):
        return [str(name) for name in _with_named_index(source).columns]
    file, wanted = Location.of(source).require(), Wanted((), expected)
    if _is_parquet(file):
        with _parquet(file) as dataset:
            return dataset.schema.names
    if file.name.lower().endswith(WORKBOOK_SUFFIXES):
        return Wanted().rename(read_sheet(file, wanted)[0], file)
    return Wanted().rename(delimited.find_layout(file, wanted).header, file)


def _frames(
    source: TableSource,
    wanted: Wanted,
    *,
    only: bool,
    categorical: Collection[str] = (),
    size: int = _BLOCK_BYTES,
    max_bytes: int | None = None,
    check_rows: Callable[[int], None] | None = None,
) -> Iterator[pd.DataFrame]:
    keep = wanted.names if only else None
    if isinstance(source, pd.DataFrame):
        frame = _with_named_index(source)
        frame = _select(frame, wanted.rename(list(frame.columns), describe(source)), keep)
        frame.attrs = {}
        yield frame
        return
    file = Location.of(source).require()
    if _is_parquet(file):
        yield from _parquet_frames(
            file, wanted, keep, size if max_bytes is None else None, check_rows
        )
        return
    if file.name.lower().endswith(WORKBOOK_SUFFIXES):
        header, frame = read_sheet(file, wanted)
        blocks = iter([_select(frame, wanted.rename(header, file), keep)])
        mark: str | None = "."
    else:
        layout = delimited.find_layout(file, wanted)
        names = wanted.rename(layout.header, file)
        mark = layout.decimal
        if keep and not set(keep) & set(names):
            raise absent_column(file, keep[0], names)
        blocks = delimited.read_blocks(
            file,
            layout,
            names,
            keep=keep or [name for name in names if name],
            categorical=categorical,
            block_bytes=size,
            max_bytes=max_bytes,
            check_rows=check_rows,
        )
    for number, frame in enumerate(blocks):
        frame = data_rows(frame)
        if number == 0:
            mark = values.decimal_mark((frame[name] for name in frame), mark)
        frame.attrs = {"decimal": mark}
        yield frame


def _with_named_index(frame: pd.DataFrame) -> pd.DataFrame:
    named = [n for n in frame.index.names if n not in (None, "line") and n not in frame.columns]
    return frame.reset_index(named) if named else frame


def _select(frame: pd.DataFrame, names: list[str], keep: Collection[str] | None) -> pd.DataFrame:
    kept = [bool(name) and (keep is None or name in keep) for name in names]
    return frame.set_axis(names, axis=1).loc[:, kept]


def _is_parquet(file: Location) -> bool:
    if file.name.lower().endswith(PARQUET_SUFFIXES):
        return True
    return not file.path.startswith(("http://", "https://")) and file.fs.isdir(file.path)


@contextmanager
def _parquet(file: Location) -> Iterator["pa.dataset.Dataset"]:
    import pyarrow.dataset as ds

    try:
        system = None if file.is_local else file.fs
        yield ds.dataset(file.path, filesystem=system, format="parquet", partitioning="hive")
    except (pa.ArrowException, OSError) as error:
        raise InputError(
            f"{file} cannot be read as Parquet: {str(error).rpartition(': ')[2].rstrip('.')}. "
            "Name a whole Parquet file, or a folder of them."
        ) from None


def _parquet_frames(
    file: Location,
    wanted: Wanted,
    keep: Collection[str] | None,
    size: int | None,
    check_rows: Callable[[int], None] | None,
) -> Iterator[pd.DataFrame]:
    with _parquet(file) as dataset:
        stored = [name for name in dataset.schema.names if not name.startswith("__index_level_")]
        names = dict(zip(stored, wanted.rename(stored, file), strict=True))
        names = {old: new for old, new in names.items() if new and (keep is None or new in keep)}
        if check_rows is not None:
            check_rows(dataset.count_rows())
        if size is None or not dataset.count_rows():
            parts: Iterable[Any] = [dataset.to_table(list(names))]
        else:
            parts = _parquet_batches(dataset, list(names), size)
        row = 1
        for part in parts:
            frame = part.to_pandas(ignore_metadata=True).rename(columns=names)
            frame.index = pd.RangeIndex(row, row := row + len(frame))
            yield frame


def _parquet_batches(dataset: Any, columns: list[str], size: int) -> Iterator[pa.RecordBatch]:
    """A dataset's scanner decodes whole row groups ahead, so each file is read by itself."""
    import pyarrow.dataset as ds
    import pyarrow.parquet as pq

    schema = pa.schema([dataset.schema.field(name) for name in columns])
    for part in dataset.get_fragments():
        keys = ds.get_partition_keys(part.partition_expression)
        stored = [name for name in columns if name in part.physical_schema.names]
        with pq.ParquetFile(part.open(), buffer_size=4 << 20, pre_buffer=False) as file:
            for batch in file.iter_batches(size // 64 + 1, columns=stored):
                cells = [
                    batch[name] if name in stored else pa.repeat(keys.get(name), len(batch))
                    for name in columns
                ]
                yield pa.record_batch(cells, names=columns).cast(schema)


def data_rows(frame: pd.DataFrame) -> pd.DataFrame:
    """The rows that are not empty, less a last row of totals."""
    empty = np.ones(len(frame), bool)
    for name in frame:
        if not (empty := empty & frame[name].isna().to_numpy()).any():
            break
    if empty.any():
        frame = frame[~empty]
    if len(frame) and _ends_in_totals(frame):
        frame = frame.iloc[:-1]
        for name in frame.select_dtypes("category"):
            frame[name] = frame[name].cat.remove_unused_categories()
    return frame


def _ends_in_totals(frame: pd.DataFrame) -> bool:
    """Whether the last row holds only numbers and a "Total" that is no label of other rows."""
    cells = {name: str(cell).strip() for name, cell in frame.iloc[-1].dropna().items()}
    words = {name: cell for name, cell in cells.items() if re.search(r"[A-Za-z]|\d[-/:]\d", cell)}
    return bool(words) and all(
        _TOTAL.fullmatch(word) and (frame[name] == word).sum() <= 1 for name, word in words.items()
    )


def typed(frame: pd.DataFrame, text: Sequence[Column], *, guess: bool) -> pd.DataFrame:
    """The `text` columns as tidy text and, on a `guess`, the others as numbers where they are."""
    as_text = {spellings(column)[0] for column in text}
    columns = {
        name: values.to_text(cells) if name in as_text else values.infer(cells) if guess else cells
        for name, cells in frame.items()
    }
    result = pd.DataFrame(columns, index=frame.index, copy=False)
    result.attrs = frame.attrs
    return result


def fingerprint(source: TableSource) -> list[str]:
    """Changes when the table does, for the key of a piece. Reads no file's content."""
    if isinstance(source, pd.DataFrame):
        rows = pd.util.hash_pandas_object(source).to_numpy()
        return [key_of(rows, list(map(str, source.columns)))]
    return Location.of(source).require().stamp()


def listed(
    sources: TableSource | Sequence[TableSource], *, suffixes: Collection[str] = SUFFIXES
) -> list[TableSource]:
    """The DataFrames, and the files that the paths, wildcards and folders stand for."""
    given: Sequence[Any] = sources if isinstance(sources, list | tuple) else [sources]
    frames = [source for source in given if isinstance(source, pd.DataFrame)]
    paths = [source for source in given if not isinstance(source, pd.DataFrame)]
    return [*(expand(paths, suffixes=suffixes) if paths else []), *frames]
