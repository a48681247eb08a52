"""The American Community Survey: replies of the Census API, and exports of data.census.gov."""

import os
from collections.abc import Iterable, Iterator, Sequence
from functools import partial
from typing import Any

import pandas as pd

from windthrow.engine.errors import InputError
from windthrow.storage import replies, tables
from windthrow.storage.attributes.keyed import Keyed, attribute_name
from windthrow.storage.location import Location, redact

KEY_VARIABLE = "CENSUS_API_KEY"
API_URL = "https://api.census.gov/data"
# The first five-year release whose table B25034 has today's bins.
FIRST_YEAR = 2015
# Each attribute is a variable, or the sum of some as a percentage of another. Detailed tables
# come first, then the subject tables and profiles that hold the same figure.
NAMED: dict[str, list[tuple[tuple[str, ...], str | None]]] = {
    "households": [(("B11001_001E",), None), (("S1101_C01_001E",), None), (("DP02_0001E",), None)],
    "poverty_rate": [(("B17001_002E",), "B17001_001E"), (("S1701_C02_001E",), "S1701_C01_001E")],
    "pct_pre1950": [(("B25034_010E", "B25034_011E"), "B25034_001E")],
    "median_income": [(("B19013_001E",), None), (("S1901_C01_012E",), None)],
    "housing_units": [(("B25001_001E",), None)],
    "population": [(("B01003_001E",), None)],
}
_FETCHED = ("households", "poverty_rate", "pct_pre1950", "median_income")
_GEOGRAPHY = {"state": 2, "county": 3, "tract": 6, "block group": 1}
_LONG_ID = ("GEO_ID", "GEOID")
_ANNOTATIONS = ("N", "(X)", "**", "***", "*****")


def _variables(ways: Iterable[tuple[tuple[str, ...], str | None]]) -> list[str]:
    return [name for parts, whole in ways for name in (*parts, whole) if name]


def read_acs(source: tables.TableSource, *, columns: Sequence[str]) -> Keyed:
    """The attributes that the file's variables give by name, and the chosen variables."""
    name = tables.describe(source)
    if not isinstance(source, pd.DataFrame) and ".json" in Location.of(source).name.lower():
        source = _reply_table(replies.read_json(Location.of(source)), name)
    return _attributes(source, name, columns)


def _reply_table(rows: Any, name: str) -> pd.DataFrame:
    shaped = isinstance(rows, list) and rows and all(isinstance(row, list) for row in rows)
    if not shaped or len({len(row) for row in rows}) != 1:
        raise InputError(f"{name} is not a Census API reply: a list of rows, the header first.")
    frame = pd.DataFrame(rows[1:], columns=rows[0], index=range(2, len(rows) + 1), dtype="str")
    return frame.loc[:, ~frame.columns.duplicated()]


def _attributes(source: tables.TableSource, name: str, columns: Sequence[str]) -> Keyed:
    known = _variables(way for ways in NAMED.values() for way in ways)
    frame = tables.read_table(source, text=[_LONG_ID, *_GEOGRAPHY, *known, *columns], only=True)
    if "GEO_ID" in frame:  # An export has a second header, of labels.
        frame = frame[~frame["GEO_ID"].str.lower().isin(["geography", "id"])]
    keyed = Keyed(source=name, ids=_ids(frame, name))
    keyed.asked = [column for column in columns if column in frame]
    values = {}
    for column in {*known, *columns} & set(frame):
        # "250,000+" and "2,500-" are medians in the open top and bottom bins.
        capped = frame[column].str.contains(r"\d[-+]$")
        cells = frame[column].mask(capped, frame[column].str[:-1].str.replace(",", ""))
        cells.attrs = frame.attrs
        values[column] = keyed.numbers(cells, _ANNOTATIONS)
    for attribute, ways in NAMED.items():
        for parts, whole in ways:
            if attribute not in keyed.columns and set(_variables([(parts, whole)])) <= set(values):
                total = pd.concat([values[part] for part in parts], axis=1).sum(
                    axis=1, skipna=False
                )
                if whole is not None:
                    total = 100 * total / values[whole].where(values[whole] > 0)
                keyed.columns[attribute] = total
    keyed.columns |= {attribute_name(column): values[column] for column in keyed.asked}
    if not keyed.columns:
        raise InputError(
            f"{name} has none of the ACS variables known by name, such as B11001_001E or "
            "B17001_001E with B17001_002E. Name the columns to use."
        )
    return keyed


def _ids(frame: pd.DataFrame, name: str) -> pd.Series:
    if "GEO_ID" in frame:
        return frame["GEO_ID"]
    levels = [level for level in _GEOGRAPHY if level in frame]
    if not levels or levels != list(_GEOGRAPHY)[: len(levels)]:
        raise InputError(f"{name} has no column GEO_ID, nor state, county and tract. Add them.")
    codes = [frame[level].str.zfill(_GEOGRAPHY[level]) for level in levels]
    return sum(codes[1:], codes[0]).rename("GEO_ID")


def fetch_acs(
    year: int, areas: Iterable[str], *, columns: Sequence[str], cache: Location, url: str | None
) -> Iterator[Keyed]:
    """The five-year estimates that end in `year`, for each state that holds some of the areas."""
    if year < FIRST_YEAR:
        raise InputError(f"The ACS year is {year}. Give {FIRST_YEAR} or later, or give files.")
    level, states = _places(areas)
    extra = [name.upper() for name in columns if name[:1] in "BCbc" and name[1:6].isdigit()]
    variables = dict.fromkeys([*_variables(NAMED[name][0] for name in _FETCHED), *extra])
    address = f"{(url or API_URL).rstrip('/')}/{year}/acs/acs5"
    for state in states:
        name = f"{redact(address)} for state {state}"
        params = {"get": ",".join(variables), "for": f"{level}:*", "in": f"state:{state}"}
        kept, parse = replies.reply_file(cache, address, params), partial(_reply_table, name=name)
        if kept.exists():
            table = parse(replies.read_json(kept))
        elif key := os.environ.get(KEY_VARIABLE, "").strip():
            advice = f"Check that {KEY_VARIABLE} holds an activated key."
            secrets = {"key": key}
            table = replies.ask(
                address, params, secrets=secrets, parse=parse, keep=kept, advice=advice
            )
        else:
            raise InputError(f"The Census API needs a key. Put yours in {KEY_VARIABLE}.")
        yield _attributes(table, name, columns)


def _places(areas: Iterable[str]) -> tuple[str, list[str]]:
    codes = [area.rpartition("US")[2] for area in areas]
    for level, digits in (("tract", 11), ("county", 5)):
        if all(code.isdigit() and digits - 1 <= len(code) <= digits for code in codes):
            return level, sorted({code.zfill(digits)[:2] for code in codes})
    raise InputError(
        f"The Census API serves tracts and counties, and ids such as '{codes[0]}' are neither. "
        "Name the areas by their GEOID."
    )
