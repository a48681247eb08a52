"""Finding a table's header, and the columns that a caller asks for in it."""

import re
import unicodedata
from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass

from windthrow.engine.errors import InputError

# A column's name, or its name followed by other names that it goes by.
Column = str | tuple[str, ...]
HEADER_ROWS = 100
MAX_COLUMNS = 20_000
_NAMES_SHOWN = 12
_VALUE = re.compile(r"[-+]?[\d.,:/ TZ+-]*\d[\d.,:/ TZ+-]*$")


def header_key(name: object) -> str:
    """What two spellings of a column's name have in common: its letters and digits."""
    folded = unicodedata.normalize("NFKC", str(name)).casefold()
    return "".join(filter(str.isalnum, folded)) or folded.strip()


def spellings(column: Column) -> tuple[str, ...]:
    return (column,) if isinstance(column, str) else column


def find_column(names: Iterable[str], column: Column) -> str | None:
    """The name that stands for the column, whatever its case and spacing."""
    names = list(names)
    for spelling in spellings(column):
        if spelling in names:
            return spelling
        key = header_key(spelling)
        if found := [name for name in names if header_key(name) == key]:
            return found[0]
    return None


@dataclass(frozen=True)
class Wanted:
    """The columns that a caller names. They come back under the caller's first spelling."""

    required: Sequence[Column] = ()
    optional: Sequence[Column] = ()

    @property
    def columns(self) -> list[Column]:
        return [*self.required, *self.optional]

    @property
    def names(self) -> list[str]:
        return list(dict.fromkeys(spellings(column)[0] for column in self.columns))

    def matches(self, row: Sequence[str]) -> int:
        keys = {header_key(cell) for cell in row}
        return sum(
            any(header_key(name) in keys for name in spellings(column)) for column in self.columns
        )

    def rename(self, header: Sequence[object], source: object) -> list[str]:
        """A name for each column of the header; an empty one where it has none."""
        names = [" ".join(str(cell).split()) for cell in header]
        if len(names) > MAX_COLUMNS:
            raise InputError(
                f"{source} has {len(names):,} columns, over the limit of {MAX_COLUMNS:,}. "
                "Keep only the columns that you need."
            )
        renamed, done = list(names), set()
        for position, column in enumerate(self.columns):
            name = spellings(column)[0]
            if name in done:
                continue
            found = find_column(names, column)
            if found is None and position < len(self.required):
                raise absent_column(source, column, names)
            if found is None or (found != name and found in done):
                continue
            alike = [other for other in names if header_key(other) == header_key(found)]
            if len(alike) > 1 and found not in spellings(column):
                raise InputError(
                    f"{source} has both '{alike[0]}' and '{alike[1]}' for '{name}'. Rename one."
                )
            renamed = [name if a == found else b for a, b in zip(names, renamed, strict=True)]
            done.add(name)
        if repeated := [name for name, n in Counter(renamed).items() if name and n > 1]:
            raise InputError(f"{source} has two columns named '{repeated[0]}'. Rename one.")
        return renamed


def absent_column(source: object, column: Column, names: Sequence[str]) -> InputError:
    named = [name[:40] for name in names if name]
    listed = ", ".join(named[:_NAMES_SHOWN]) + (", ..." if named[_NAMES_SHOWN:] else "")
    asked = " or ".join(f"'{name}'" for name in spellings(column))
    return InputError(
        f"{source} has no column {asked}. Its columns are: {listed or 'none'}. "
        "Add the column, or name the one that holds it."
    )


def find_header(rows: Sequence[Sequence[str]], wanted: Wanted) -> tuple[int, tuple[int, int]]:
    """The header's position among the first rows, and a score to compare readings of a file.

    It is the row that names most of the wanted columns. Failing that, it is the fullest row of
    words at or above the first full row, so that titles and export details are passed over.
    """
    rows = rows[:HEADER_ROWS]
    filled = [sum(bool(cell.strip()) for cell in row) for row in rows]
    if not any(filled):
        return 0, (-1, 0)
    width = max(filled)
    scores = [(wanted.matches(row), n) for row, n in zip(rows, filled, strict=True)]
    best = max(scores)
    # One word in a title or in export details may be a column's name by chance.
    if best[0] > 1 or (best[0] == 1 and (best[1] > width / 2 or wanted.required)):
        return scores.index(best), best
    full = filled.index(width)
    worded = [
        position
        for position, row in enumerate(rows[: full + 1])
        if filled[position] > width / 2 and not any(_VALUE.match(cell.strip()) for cell in row)
    ]
    # A header may leave its first cell empty, above row labels.
    position = max(worded, key=lambda n: filled[n] + (not rows[n][0].strip()), default=full)
    return position, (0, filled[position])
