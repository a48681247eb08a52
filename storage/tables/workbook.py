"""Excel and OpenDocument workbooks, read with every cell as text."""

import io
import zipfile
from typing import Any

import pandas as pd

from windthrow.engine.errors import InputError
from windthrow.storage.location import Location
from windthrow.storage.tables.headers import HEADER_ROWS, Wanted, find_header, header_key

WORKBOOK_SUFFIXES = (".xlsx", ".xlsm", ".xlsb", ".xls", ".ods")
MAX_UNPACKED_BYTES = 2 << 30
MAX_CELLS = 100_000_000


def read_sheet(file: Location, wanted: Wanted) -> tuple[list[str], pd.DataFrame]:
    """The header and the rows, by line, of the sheet that holds the table."""
    found = []
    for name, rows in _sheets(file).items():
        top = [[_text(cell) or "" for cell in row] for row in rows[:HEADER_ROWS]]
        position, score = find_header(top, wanted)
        if score[1]:
            found.append((score, name, top[position], position, rows))
    if not found:
        raise InputError(f"{file} holds no table. Give a file with a header and rows.")
    _, name, header, position, rows = max(found, key=lambda sheet: sheet[0])
    keys = set(map(header_key, header))
    if alike := [s[1] for s in found if s[1] != name and set(map(header_key, s[2])) == keys]:
        raise InputError(
            f"{file} has the same columns on the sheets '{name}' and '{alike[0]}'. "
            "Put the rows on one sheet, or save each sheet as a file."
        )
    lines = pd.RangeIndex(position + 2, len(rows) + 1, name="line")
    cells = [[_text(cell) for cell in row] for row in rows[position + 1 :]]
    return header, pd.DataFrame(cells, index=lines, columns=range(len(header)), dtype="str")


def _sheets(file: Location) -> dict[str, list[list[Any]]]:
    from python_calamine import CalamineError, CalamineWorkbook

    too_large = InputError(
        f"{file} is over the limit of {MAX_UNPACKED_BYTES >> 30} GiB unpacked or "
        f"{MAX_CELLS:,} cells. Save the table as CSV."
    )
    if file.is_local and file.fs.size(file.path) > MAX_UNPACKED_BYTES:
        raise too_large
    content = io.BytesIO(file.read())
    try:
        if zipfile.is_zipfile(content):
            members = zipfile.ZipFile(content).infolist()
            if sum(member.file_size for member in members) > MAX_UNPACKED_BYTES:
                raise too_large
        content.seek(0)
        book = CalamineWorkbook.from_filelike(content)
        sheets = {
            name: book.get_sheet_by_name(name, load_merged_cells=False) for name in book.sheet_names
        }
        if sum((s.total_height + 1) * (s.total_width + 1) for s in sheets.values()) > MAX_CELLS:
            raise too_large
        return {name: sheet.to_python(skip_empty_area=False) for name, sheet in sheets.items()}
    except (CalamineError, zipfile.BadZipFile) as error:
        if "Cell limit" in str(error):
            raise too_large from None
        raise InputError(f"{file} is not a workbook: {error}. Save it again.") from None


def _text(cell: Any) -> str | None:
    if isinstance(cell, float) and cell.is_integer():
        return str(int(cell))
    return str(cell) or None
