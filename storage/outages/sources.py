"""From the files that a user names to the records in them, in parts that can be read apart."""

import gzip
import os
import shutil
import tempfile
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import IO, Any

import pandas as pd

from windthrow.engine.areas import match_ids
from windthrow.engine.errors import InputError
from windthrow.engine.outages.readings import Readings
from windthrow.storage.location import Location
from windthrow.storage.outages import eaglei
from windthrow.storage.outages.archives import ARCHIVES, UNREADABLE, members
from windthrow.storage.outages.columns import Reading
from windthrow.storage.outages.layouts import SIDE_TABLES, table_kind, table_records
from windthrow.storage.outages.maps import SNAPSHOTS, MapReader
from windthrow.storage.outages.records import Records
from windthrow.storage.tables import SUFFIXES, TableSource, describe, listed, read_header

_SNAPSHOTS_A_PART = 500
_TABLES = tuple(suffix for suffix in SUFFIXES if not suffix.endswith(ARCHIVES))


@dataclass(frozen=True)
class Part:
    """Snapshot files, or one archive or table. An EAGLE-I file has a part for each `span`."""

    files: tuple[Location | pd.DataFrame, ...]
    header: list[str] | None = None
    span: tuple[int, int] | None = None


def find_files(
    sources: TableSource | Sequence[TableSource], *, besides: Iterable[Any] = ()
) -> list[Location | pd.DataFrame]:
    """A folder of downloads may also hold the paths `besides`, which are not records."""
    others = tuple(
        f"{Location.of(one).path}/"
        for one in besides
        if isinstance(one, str | os.PathLike | Location)
    )
    found: list[Any] = listed(sources, suffixes=SNAPSHOTS + ARCHIVES + _TABLES)
    files = [f for f in found if not (isinstance(f, Location) and f"{f.path}/".startswith(others))]
    return files or found


def check_header(files: Sequence[Location | pd.DataFrame], reading: Reading) -> None:
    """Refuse the first table of outages if it lacks a column, without reading its rows."""
    for file in files:
        if isinstance(file, pd.DataFrame) or not _ends(file, SNAPSHOTS + ARCHIVES):
            headers = read_header(file, expected=reading.expected)
            if table_kind(headers, reading, describe(file)) not in SIDE_TABLES:
                return


def read_all(
    files: Sequence[Location | pd.DataFrame], reading: Reading, run: Callable[..., Iterable[Any]]
) -> Records:
    """`run(function, items, label=, shared=, processes=)` maps a function, in order."""
    parts = _split(files, reading)
    # Parsing JSON holds the GIL. Only local files are sure to be seen by another process.
    local = all(isinstance(file, Location) and file.is_local for file in files)
    slow = local and sum(_ends(part.files[0], SNAPSHOTS + ARCHIVES) for part in parts) > 2
    results = list(run(_read_part, parts, label="outages", shared=[reading], processes=slow))
    pairs = list(zip(parts, results, strict=True))
    odd = {part.files[0].path: part.files[0] for part, records in pairs if records is None}
    found = [records for part, records in pairs if not (part.header and part.files[0].path in odd)]
    return Records.join([*found, *(table_records(file, reading) for file in odd.values())])


def _split(files: Sequence[Location | pd.DataFrame], reading: Reading) -> list[Part]:
    parts, snapshots = [], []
    for file in files:
        if isinstance(file, pd.DataFrame):
            parts.append(Part((file,)))
        elif _ends(file, SNAPSHOTS):
            snapshots.append(file)
        elif not reading.columns and (header := eaglei.native_header(file)):
            parts += [Part((file,), header, span) for span in eaglei.byte_ranges(file)]
        else:
            parts.append(Part((file,)))
    starts = range(0, len(snapshots), _SNAPSHOTS_A_PART)
    return parts + [Part(tuple(snapshots[n : n + _SNAPSHOTS_A_PART])) for n in starts]


def _read_part(part: Part, reading: Reading) -> Records | None:
    """None where an EAGLE-I file needs the general reader, which takes it whole."""
    first = part.files[0]
    if isinstance(first, pd.DataFrame):
        return table_records(first, reading)
    try:
        if part.header:
            readings = eaglei.read_native(first, part.header, part.span)
            return (
                None
                if readings is None
                else Records(readings=[_of_areas(batch, reading) for batch in readings])
            )
        if _ends(first, ARCHIVES):
            return _read_archive(first, reading)
    except UNREADABLE as error:
        cause = str(error).splitlines()[0].rstrip(":.")
        raise InputError(f"{first} cannot be read: {cause}. Fetch the whole file again.") from None
    if not _ends(first, SNAPSHOTS):
        return table_records(first, reading)
    maps = MapReader(reading)
    for file in part.files:
        with file.fs.open(file.path) as content:
            maps.add(str(file), _unzipped(file.name, content))
    return maps.records()


def _of_areas(batch: Readings, reading: Reading) -> Readings:
    """Drop other areas' rows at once, so that a state's decade needs no memory for the nation's."""
    if reading.areas is None or (found := match_ids(batch.ids, reading.areas).found).all():
        return batch
    rows = found[batch.area]
    return replace(
        batch, area=batch.area[rows], step=batch.step[rows], customers=batch.customers[rows]
    )


def _read_archive(archive: Location, reading: Reading) -> Records:
    maps, found = MapReader(reading), []
    for name, content in members(archive, SNAPSHOTS + _TABLES):
        if name.lower().endswith(SNAPSHOTS):
            maps.add(f"{archive}/{name}", _unzipped(name, content))
            if maps.full:
                found.append(maps.records())
                maps = MapReader(reading)
        else:
            found.append(_read_member(f"{archive}/{name}", content, reading))
    return Records.join([*found, maps.records()])


def _read_member(name: str, content: IO[bytes], reading: Reading) -> Records:
    suffix = next(suffix for suffix in _TABLES if name.lower().endswith(suffix))
    with tempfile.TemporaryDirectory(prefix="windthrow-") as folder:
        copy = Location.of(Path(folder, f"member{suffix}"))
        with open(copy.path, "wb") as file:
            shutil.copyfileobj(content, file)
        try:
            records = read_all([copy], reading, _in_turn)
        except InputError as error:
            raise InputError(str(error).replace(str(copy), name)) from None
    for rows in (*records.incidents, *records.totals):
        rows.attrs["source"] = name
    records.remarks = [remark.replace(str(copy), name) for remark in records.remarks]
    return records


def _in_turn(function: Any, items: Sequence[Any], *, shared: Sequence[Any], **_: Any) -> list[Any]:
    return [function(item, *shared) for item in items]


def _unzipped(name: str, content: IO[bytes]) -> IO[bytes] | gzip.GzipFile:
    return gzip.open(content) if name.lower().endswith(".gz") else content


def _ends(file: Location, suffixes: tuple[str, ...]) -> bool:
    return file.name.lower().endswith(suffixes)
