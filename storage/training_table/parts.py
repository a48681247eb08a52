"""A table of any size, opened as parts that workers read for themselves."""

import json
import uuid
from collections.abc import Collection, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from typing import Any

import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq

from windthrow.engine.errors import InputError
from windthrow.storage import parquet
from windthrow.storage.location import Location, expand
from windthrow.storage.publishing import Output, StoredFile, key_of
from windthrow.storage.tables import describe, find_column, read_table, to_numbers, to_text
from windthrow.storage.tables.headers import absent_column
from windthrow.storage.tables.reading import PARQUET_SUFFIXES
from windthrow.storage.training_table.marking import TABLE

# A path or URL, or a pandas or Dask DataFrame.
TableLike = Any
# A DataFrame, a delayed one, or stored pieces.
Part = Any
PART_ROWS = 250_000
PART_BYTES = 8 << 20
_HEAD_ROWS = 1000


@dataclass(frozen=True)
class _Stored:
    """Our own files, or row groups of other people's."""

    pieces: list[Any]
    schema: pa.Schema

    def read(self, names: list[str]) -> pd.DataFrame:
        tables = [
            parquet.decode(piece, names)
            if isinstance(piece, StoredFile)
            else piece.to_table(schema=self.schema, columns=names, use_threads=False)
            for piece in self.pieces
        ]
        table = pa.concat_tables(tables, promote_options="permissive")
        return table.to_pandas(ignore_metadata=True, use_threads=False, split_blocks=True)


@dataclass(frozen=True)
class Reader:
    """Reads a part. `names` maps each wanted column to its spelling in the table."""

    source: str
    names: dict[str, str]
    numbers: Collection[str]
    text: Collection[str]

    def __call__(self, part: Part) -> pd.DataFrame:
        stored = list(dict.fromkeys(self.names.values()))
        if isinstance(part, _Stored):
            with _readable(self.source):
                part = part.read(stored)
        elif not isinstance(part, pd.DataFrame):
            part = part.compute(scheduler="sync")
        columns = {name: self._typed(name, part[found]) for name, found in self.names.items()}
        return pd.DataFrame(columns, copy=False).reset_index(drop=True)

    def _typed(self, name: str, cells: pd.Series) -> pd.Series:
        if name in self.text:
            return to_text(cells).astype("str")
        if name in self.numbers and cells.dtype.kind not in "iufb":
            return to_numbers(cells, source=self.source)
        return cells.to_wkb() if cells.dtype.name == "geometry" else cells


@dataclass(frozen=True, kw_only=True)
class Table:
    """`head` holds the first rows. `roles`, `units` and `settings` are empty unless it is ours."""

    name: str
    head: pd.DataFrame
    parts: list[Part]
    digest: str
    roles: dict[str, str] = field(default_factory=dict)
    units: dict[str, str] = field(default_factory=dict)
    settings: dict[str, Any] = field(default_factory=dict)

    def find(self, *spellings: str) -> str | None:
        return find_column(self.head.columns, spellings)

    def require(self, *spellings: str) -> str:
        if (found := self.find(*spellings)) is None:
            raise absent_column(self.name, spellings, list(self.head.columns))
        return found

    def reader(
        self, names: Mapping[str, str], *, numbers: Collection[str] = (), text: Collection[str] = ()
    ) -> Reader:
        return Reader(self.name, dict(names), set(numbers), set(text))


def open_table(source: TableLike, *, text: Sequence[str] = (), hints: Sequence[str] = ()) -> Table:
    """Parquet stays where it is; other files are read whole. `text` columns are never numbers.

    `hints` are further columns that the table may have, and help to find a file's header.
    """
    if hasattr(source, "to_delayed"):
        head = source.partitions[0].map_partitions(pd.DataFrame.head, _HEAD_ROWS).compute()
        # Nothing short of computing it says whether a Dask frame has changed.
        return Table(
            name="The table", head=head, parts=source.to_delayed(), digest=uuid.uuid4().hex
        )
    if not isinstance(source, pd.DataFrame):
        place = Location.of(source)
        if place.exists() and place.fs.isdir(place.path):
            return _ours(place) if Output.find(place, TABLE) else _parquet(place)
        if place.name.lower().endswith(PARQUET_SUFFIXES):
            return _parquet(place)
    frame = read_table(source, text=text, optional=hints)
    starts = range(0, max(len(frame), 1), PART_ROWS)
    hashes = pd.util.hash_pandas_object(frame, index=False).to_numpy()
    return Table(
        name=describe(source),
        head=frame.iloc[:_HEAD_ROWS],
        parts=[frame.iloc[start : start + PART_ROWS] for start in starts],
        digest=key_of(list(frame.columns), hashes),
    )


def _ours(place: Location) -> Table:
    output = Output.open(place, TABLE)
    files = [file for file in output.files() if file.path.endswith(".parquet")]
    if not files:
        raise InputError(f"{place} has no rows. Check the events and the period of the study.")
    first = pq.ParquetFile(pa.BufferReader(pa.py_buffer(files[0].read()))).schema_arrow
    sized = [(file, file.size / PART_BYTES) for file in files]
    return _stored(place, first, first.empty_table(), sized, output.digest)


def _parquet(place: Location) -> Table:
    import pyarrow.dataset as ds

    files = [
        file
        for file in expand(place, suffixes=PARQUET_SUFFIXES)
        if "/_" not in file.path.removeprefix(place.path) or not file.path.startswith(place.path)
    ]
    with _readable(str(place)):
        dataset = ds.dataset(
            [file.path for file in files],
            filesystem=None if place.is_local else place.fs,
            partitioning=None if files == [place] else "hive",
            partition_base_dir=place.path,
        )
        groups = [group for file in dataset.get_fragments() for group in file.split_by_row_group()]
        sized = [(group, group.row_groups[0].num_rows / PART_ROWS) for group in groups]
        head = dataset.head(_HEAD_ROWS, batch_size=_HEAD_ROWS, fragment_readahead=0)
    return _stored(place, dataset.schema, head, sized, key_of([file.stamp() for file in files]))


def _stored(
    place: Location, schema: pa.Schema, head: pa.Table, sized: list[tuple[Any, float]], digest: str
) -> Table:
    """`sized` pairs each piece with the share of a part that it fills."""
    groups: list[list[Any]] = []
    filled = 1.0
    for piece, share in sized:
        if filled >= 1:
            groups.append([])
            filled = 0
        groups[-1].append(piece)
        filled += share
    names = [name for name in schema.names if not name.startswith("__")]
    frame = head.select(names).to_pandas(ignore_metadata=True)
    marks = {name: schema.field(name).metadata or {} for name in names}
    stamp = json.loads((schema.metadata or {}).get(b"windthrow", "{}"))
    return Table(
        name=str(place),
        head=frame,
        parts=[_Stored(group, schema) for group in groups] or [frame],
        digest=digest,
        roles={name: mark[b"role"].decode() for name, mark in marks.items() if b"role" in mark},
        units={name: mark[b"units"].decode() for name, mark in marks.items() if mark.get(b"units")},
        settings=stamp.get("settings", {}),
    )


@contextmanager
def _readable(source: str) -> Iterator[None]:
    try:
        yield
    except pa.ArrowException as error:
        cause = str(error).splitlines()[0][-160:]
        raise InputError(f"{source} cannot be read as Parquet: {cause} Write it again.") from None
