"""Tables with one row for each area: any table by id, and the CDC's vulnerability index."""

import re
import unicodedata
from collections.abc import Sequence
from dataclasses import dataclass, field

import pandas as pd

from windthrow.engine.errors import InputError
from windthrow.engine.features.attributes import is_code
from windthrow.storage import tables

ID_NAMES = ("area", "GEOID", "FIPS", "GEO_ID", "tract_fips", "county_fips", "fips_code", "id")
# The marks for "no value" of the CDC, of GIS exports and of the Census Bureau.
SENTINELS = (-999, -9999, -99999, *(-111111111 * digit for digit in (2, 3, 5, 6, 8, 9)))


@dataclass(kw_only=True)
class Keyed:
    """Attributes of a file, in the order of its `ids`. `asked` lists the chosen columns it had."""

    source: str
    ids: pd.Series
    columns: dict[str, pd.Series] = field(default_factory=dict)
    asked: list[str] = field(default_factory=list)
    left_out: list[str] = field(default_factory=list)
    sentinels: int = 0

    def numbers(self, cells: pd.Series, missing: Sequence[str] = ()) -> pd.Series:
        values = tables.to_numbers(cells, source=self.source, missing=missing)
        marked = values.isin(SENTINELS)
        self.sentinels += int(marked.sum())
        return values.mask(marked)

    def add(self, cells: pd.Series) -> None:
        """Take a column under its plain name, as numbers unless it holds labels."""
        name = attribute_name(str(cells.name))
        if name in self.columns:
            raise InputError(f"{self.source} has two columns that read '{name}'. Rename one.")
        numeric = tables.mostly_numbers(cells)
        self.columns[name] = self.numbers(cells) if numeric else tables.to_text(cells).astype("str")


def attribute_name(header: str) -> str:
    """Lower-case words joined by underscores."""
    text = unicodedata.normalize("NFKC", header).casefold().replace("%", " pct ")
    name = re.sub(r"\W+", "_", text).strip("_")
    return f"{name}_attribute" if name in ("area", "event", "time", "") else name


def read_keyed(source: tables.TableSource, *, id: Sequence[str], columns: Sequence[str]) -> Keyed:
    """The chosen columns, or else every column of numbers that is not a code."""
    key = tuple(id)
    frame = tables.read_table(source, text=[key], required=[key], optional=columns)
    keyed = Keyed(source=tables.describe(source), ids=frame.pop(key[0]))
    keyed.asked = [name for name in columns if name in frame]
    for name, cells in frame.items():
        if name in keyed.asked:
            keyed.add(cells)
        elif not keyed.asked:
            if not is_code(name) and cells.notna().any() and tables.mostly_numbers(cells):
                keyed.add(cells)
            else:
                keyed.left_out.append(name)
    if not keyed.columns:
        raise InputError(f"{keyed.source} has no column of numbers. Name the columns to use.")
    return keyed


def read_svi(source: tables.TableSource, *, columns: Sequence[str]) -> Keyed:
    """`svi` is the overall rank, from 0 to 1. The 2010 release spells its column R_PL_THEMES."""
    key = ("FIPS", "GEOID", "GEO_ID")
    required = (key, "RPL_THEMES")
    frame = tables.read_table(source, text=[key], required=required, optional=columns, only=True)
    keyed = Keyed(source=tables.describe(source), ids=frame["FIPS"])
    rank = keyed.columns["svi"] = keyed.numbers(frame["RPL_THEMES"])
    problem = "is not a rank from 0 to 1. Use the file as the CDC publishes it."
    tables.refuse(rank, (rank < 0) | (rank > 1), source=keyed.source, problem=problem)
    keyed.asked = [name for name in columns if name in frame]
    for name in keyed.asked:
        keyed.add(frame[name])
    return keyed
