"""Delimited text, read in blocks of whole rows with every cell as text."""

import bz2
import csv
import gzip
import lzma
import re
import zipfile
import zlib
from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from itertools import islice
from typing import IO, Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.csv as pacsv

from windthrow.engine.errors import InputError
from windthrow.storage.location import Location
from windthrow.storage.tables.headers import HEADER_ROWS, Wanted, find_header

TEXT_SUFFIXES = (".csv", ".tsv", ".txt", ".tab")
COMPRESSION: dict[str, Any] = {".gz": gzip.open, ".bz2": bz2.open, ".xz": lzma.open}
MAX_ROW_BYTES = 4 << 20
_SEPARATORS = ",;\t|"
_SAMPLE_BYTES = 256 << 10
_PART_BYTES = 1 << 20
# A file that is read whole is measured once this much is held, so a smaller one is read only once.
_UNMEASURED_BYTES = 128 << 20
_LINE = re.compile(rb"[^\r\n]*(?:\r\n|\r|\n)|[^\r\n]+")


@dataclass(frozen=True)
class Layout:
    """`offset` and `line` are the byte and the line at which the rows below the header start."""

    separator: str
    header: list[str]
    offset: int
    line: int

    @property
    def decimal(self) -> str | None:
        """The decimal mark to assume where the numbers themselves do not show it."""
        return None if self.separator == ";" else "."


@contextmanager
def open_bytes(file: Location) -> Iterator[IO[bytes]]:
    """The file's content, unpacked where its name ends in .gz, .bz2, .xz or .zip."""
    suffix = "." + file.name.lower().rpartition(".")[2]
    try:
        with ExitStack() as stack:
            if suffix == ".zip":
                archive = stack.enter_context(zipfile.ZipFile(stack.enter_context(file.local())))
                yield stack.enter_context(archive.open(_member(archive, file)))
            else:
                raw = stack.enter_context(file.fs.open(file.path))
                yield (
                    stack.enter_context(COMPRESSION[suffix](raw)) if suffix in COMPRESSION else raw
                )
    except (EOFError, OSError, zlib.error, lzma.LZMAError, zipfile.BadZipFile) as error:
        raise InputError(
            f"{file} cannot be read: {error}. Check that it is a whole file, or fetch it again."
        ) from None


def _member(archive: zipfile.ZipFile, file: Location) -> str:
    names = [name for name in archive.namelist() if not name.startswith("__MACOSX")]
    tables = [name for name in names if name.lower().endswith(TEXT_SUFFIXES)]
    # data.census.gov puts notes and column descriptions beside the data.
    tables = [name for name in tables if name.endswith("-Data.csv")] or tables
    if len(tables) != 1:
        raise InputError(f"{file} holds {len(tables)} CSV files. Unpack it and name one table.")
    return tables[0]


def find_layout(file: Location, wanted: Wanted) -> Layout:
    with open_bytes(file) as stream:
        sample = stream.read(_SAMPLE_BYTES)
        if sample.count(b"\n") < 3:
            sample += stream.read(MAX_ROW_BYTES)
    return layout_of(sample, file, wanted)


def layout_of(sample: bytes, file: Location, wanted: Wanted) -> Layout:
    """The separator and header that best fit the start of a file."""
    raw = [line[0] for line in islice(_LINE.finditer(sample), HEADER_ROWS)]
    if len(raw) > 1 and sum(map(len, raw)) >= _SAMPLE_BYTES:
        raw.pop()
    try:
        lines = [line.decode("utf-8-sig") for line in raw]
    except UnicodeDecodeError:
        raise _not_text(file) from None
    readings = []
    for separator in _SEPARATORS:
        reader = csv.reader(lines, delimiter=separator, skipinitialspace=True)
        try:
            rows = [(row, reader.line_num) for row in reader]
        except csv.Error:
            continue
        position, (matches, width) = find_header([row for row, _ in rows], wanted)
        if width:
            header, line = rows[position]
            header = _as_wide_as_rows(header, [row for row, _ in rows[position + 1 :] if row])
            fits = sum(len(row) == len(header) for row, _ in rows[position:]) * (width > 1)
            layout = Layout(separator, header, sum(map(len, raw[:line])), line + 1)
            readings.append(((matches, fits, -position, width), layout))
    if not readings:
        raise InputError(f"{file} holds no table. Give a file with a header and rows.")
    return max(readings, key=lambda reading: reading[0])[1]


def _as_wide_as_rows(header: list[str], rows: list[list[str]]) -> list[str]:
    """Some programs end every row with a separator, but not the header; others do the reverse."""
    if rows and all(row[len(header) :] == [""] for row in rows):
        return [*header, ""]
    if rows and not header[-1] and all(len(row) == len(header) - 1 for row in rows):
        return header[:-1]
    return header


def _not_text(file: Location) -> InputError:
    return InputError(f"{file} is not UTF-8 text. Save it as 'CSV UTF-8', Excel or Parquet.")


def read_blocks(
    file: Location,
    layout: Layout,
    names: Sequence[str],
    *,
    keep: Collection[str],
    categorical: Collection[str] = (),
    block_bytes: int,
    max_bytes: int | None = None,
    check_rows: Callable[[int], None] | None = None,
) -> Iterator[pd.DataFrame]:
    """Frames of text, indexed by line. A table without rows gives one empty frame."""
    line, blocks = layout.line, _blocks(file, layout.offset, block_bytes)
    if max_bytes is not None:
        blocks = _limited(blocks, file, max_bytes, check_rows, header_lines=line - 1)
    for block in blocks:
        frame = frame_of(block, file, layout, names, keep, categorical, line)
        line = frame.attrs.pop("next_line")
        yield frame


def frame_of(
    block: bytes,
    file: Location,
    layout: Layout,
    names: Sequence[str],
    keep: Collection[str],
    categorical: Collection[str],
    line: int,
) -> pd.DataFrame:
    """The rows of a block that starts at `line`. `attrs` gives the line that follows it."""
    places = {str(n): name for n, name in enumerate(names) if name in keep}
    coded = pa.dictionary(pa.int32(), pa.large_string())
    types = {n: coded if name in categorical else pa.large_string() for n, name in places.items()}
    convert = pacsv.ConvertOptions(
        column_types=types, include_columns=list(places), null_values=[""], strings_can_be_null=True
    )
    table, skipped = _parse(block, file, layout, convert, line)
    if b'"' in block and block.count(b'"') % 2:
        _refuse_open_quote(block, table.num_rows + len(skipped), file, line)
    frame = table.to_pandas(use_threads=False).set_axis(list(places.values()), axis=1)
    lines = pd.RangeIndex(line, line + len(frame) + len(skipped), name="line")
    frame.index = lines[~np.isin(lines, skipped)] if skipped else lines
    frame.attrs = {"next_line": lines.stop}
    return frame


def _refuse_open_quote(block: bytes, rows: int, file: Location, line: int) -> None:
    """The parser takes the rest of the file for one cell, if a last column's quote stays open."""
    if rows < block.count(b"\n", 0, -1) + 1:
        line += block.count(b"\n", 0, block.rindex(b'"'))
        raise InputError(f"{file}, line {line}: a quotation mark is never closed. Close it.")


def _blocks(file: Location, offset: int, block_bytes: int) -> Iterator[bytes]:
    """The content from `offset` on, cut at line ends that lie outside quotes."""
    with open_bytes(file) as stream:
        stream.read(offset)
        block = stream.read(block_bytes) or b"\n"
        while block:
            parts, added = [block], 0
            quotes = block.count(b'"') if b'"' in block else 0
            while (quotes % 2 or not parts[-1].endswith(b"\n")) and (
                rest := stream.readline(MAX_ROW_BYTES)
            ):
                parts.append(rest)
                quotes += rest.count(b'"')
                added += len(rest)
                # An inch mark inside a cell opens no quotation, so a quote may never close.
                if added >= MAX_ROW_BYTES and rest.endswith(b"\n"):
                    break
                if len(rest) == MAX_ROW_BYTES:
                    raise _long_line(file)
            yield b"".join(parts)
            block = stream.read(block_bytes)


def _parse(
    block: bytes, file: Location, layout: Layout, convert: pacsv.ConvertOptions, line: int
) -> tuple[pa.Table, list[int]]:
    """The block's rows, and the lines that hold only spaces, separators or a # comment."""
    width = len(layout.header)
    quoted = b'"' in block
    if quoted and layout.separator != "\t":  # A space before a quote hides it from the parser.
        mark = re.escape(layout.separator.encode())
        opening = rb'"(?:[^"]|"")*"|(%s) +(?=")' % mark
        if re.search(mark + rb' +"[^%s\r\n"]' % mark, block[:_SAMPLE_BYTES]):
            block = re.sub(opening, lambda match: match[1] or match[0], block)
    skipped: list[int] = []
    ragged: list[Any] = []

    def judge(row: Any) -> str:
        if row.text.strip(f" \t\xa0\x1a{layout.separator}") and not row.text.startswith("#"):
            ragged.append(row)
            return "error"
        skipped.append(line + row.number - 1)
        return "skip"

    def read(handler: Any) -> pa.Table:
        names = [str(n) for n in range(width)]
        reading = pacsv.ReadOptions(
            column_names=names, use_threads=handler is None, block_size=MAX_ROW_BYTES
        )
        parsing = pacsv.ParseOptions(
            delimiter=layout.separator,
            newlines_in_values=quoted,
            ignore_empty_lines=False,
            invalid_row_handler=handler,
        )
        return pacsv.read_csv(pa.BufferReader(block), reading, parsing, convert)

    try:
        try:
            return read(None), skipped
        except pa.ArrowInvalid:  # Only a reading on one thread knows a row's number.
            block.decode()
            return read(judge), skipped
    except UnicodeDecodeError:
        raise _not_text(file) from None
    except pa.ArrowInvalid as error:
        if "straddling" in str(error):
            raise _long_line(file) from None
        if not ragged:
            raise InputError(f"{file} cannot be read as a table: {error}. Check it.") from None
        row = ragged[0]
        raise InputError(
            f"{file}, line {line + row.number - 1}: {row.text[:60]!r} has {row.actual_columns} "
            f"cells, and the header has {width}. Complete, quote or remove that row."
        ) from None


def _long_line(file: Location) -> InputError:
    return InputError(
        f"{file} has a line over the limit of {MAX_ROW_BYTES >> 20} MiB. "
        "Check that it is a table with one row a line."
    )


def read_whole(file: Location, max_bytes: int) -> bytes:
    """The unpacked content of a file that is parsed in one piece."""
    return b"".join(_limited(_parts(file), file, max_bytes))


def _parts(file: Location) -> Iterator[bytes]:
    with open_bytes(file) as stream:
        while part := stream.read(_PART_BYTES):
            yield part


def _limited(
    parts: Iterable[bytes],
    file: Location,
    max_bytes: int,
    check_rows: Callable[[int], None] | None = None,
    *,
    header_lines: int = 0,
) -> Iterator[bytes]:
    """Parts of a file that will all be held. One past a limit is refused while few of them are."""
    if file.is_local:
        _check_size(file.fs.size(file.path), file, max_bytes)
    held = 0
    for part in parts:
        _check_size(held + len(part), file, max_bytes)
        if held <= _UNMEASURED_BYTES < held + len(part):
            _measure(file, max_bytes, check_rows, header_lines)
        held += len(part)
        yield part


def _measure(
    file: Location, max_bytes: int, check_rows: Callable[[int], None] | None, header_lines: int
) -> None:
    """Reads to the end and keeps nothing, as a packed file need not state its true size."""
    if check_rows is None and not file.name.lower().endswith((*COMPRESSION, ".zip")):
        _check_size(file.fs.size(file.path) or 0, file, max_bytes)
        return
    size, rows = 0, -header_lines
    for part in _parts(file):
        _check_size(size := size + len(part), file, max_bytes)
        if check_rows is not None:
            check_rows(rows := rows + (part.count(b"\n") or part.count(b"\r")))


def _check_size(size: int, file: Location, max_bytes: int) -> None:
    if size > max_bytes:
        limit = f"{max_bytes >> 30} GiB" if max_bytes >> 30 else f"{max_bytes >> 20} MiB"
        raise InputError(
            f"{file} holds more than the limit of {limit} of text. "
            "Split it. Tables and areas in Parquet have no such limit."
        )
