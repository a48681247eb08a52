"""Any table with a row for each site and time, and a column for each variable."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import partial

import numpy as np
import pandas as pd

from windthrow.engine.errors import InputError
from windthrow.engine.weather.fields import FIELDS, Meaning, meaning, plain_name
from windthrow.storage import tables
from windthrow.storage.stations.observed import (
    LAT,
    LON,
    Observed,
    check_values,
    positions,
    seconds,
    sites_of,
)

TIME = ("time", "datetime", "timestamp", "valid_time", "time_utc", "date")
AREA_IDS = ("area", "fips", "geoid")
STATION_IDS = ("station", "station_id", "site", "site_id", "location", "location_id", "id")
_BRACKETED = re.compile(r"(.+?)\s*[(\[](.+)[)\]]")
_RAIN = Meaning(field="rain", units="mm", statistic="sum")
# Spellings in tables that gridded files do not use.
_SPELLINGS = {
    "temp": "temperature",
    "airtemperature": "temperature",
    "dewpoint": "dewpoint",
    "windgusts": "gust",
    "windspeed": "wind_speed",
    "windgust": "gust",
    "rainfall": "rain",
}


def split_units(header: str) -> tuple[str, str | None]:
    """'gust (mph)' as 'gust' and 'mph'."""
    found = _BRACKETED.fullmatch(header.replace("\uff08", "(").replace("\uff09", ")"))
    return (found[1], found[2]) if found else (header, None)


def meaning_of(variable: str, units: str | None) -> Meaning | None:
    """As in gridded files, plus `rain`, which is the liquid part of precipitation."""
    variable = _SPELLINGS.get(tables.header_key(variable), variable)
    if plain_name(variable) != "rain":
        return meaning(variable, units)
    water = meaning("precipitation", units)
    return water and replace(_RAIN, conversion=water.conversion)


def _is_known(variable: str) -> bool:
    name = plain_name(_SPELLINGS.get(tables.header_key(variable), variable))
    return name in FIELDS or name == "rain"


def _meaning(header: str, given: str | None, source: str) -> Meaning | None:
    variable, units = split_units(header)
    if units is None and not _is_known(variable):
        words = re.split(r"[_ ]+", variable)
        for cut in range(len(words) - 1, 0, -1):  # Units as a suffix, as in tp_mm or gust_m_s.
            if _is_known(stem := "_".join(words[:cut])):
                try:
                    return meaning_of(stem, given or "/".join(words[cut:]))
                except InputError:
                    break
    if tables.header_key(variable) in ("u10", "v10", "10u", "10v", "fg10", "i10fg", "si10"):
        units = units or "m/s"
    try:
        return meaning_of(variable, given or units)
    except InputError:
        cause = f"the unknown units '{given or units}'" if given or units else "no units"
        raise InputError(
            f"{source}: the column '{header}' has {cause}. Give them in the `units` setting, "
            "or in the header, as in 'gust (mph)'."
        ) from None


def _is_weather(header: str, stated: Mapping[str, str]) -> bool:
    try:
        found = _meaning(header, stated.get(tables.header_key(header)), "")
    except InputError:  # Weather in units that are refused once the table has been read.
        return True
    return found is not None and found.units != "code"


def read_plain(
    source: tables.TableSource,
    *,
    area_ids: Sequence[str],
    site_id: str | None,
    units: Mapping[str, str],
    timezone: str | None,
    date_order: tables.DateOrder | None,
) -> Observed:
    """Sites are areas if their column has one of the names `area_ids`, and stations otherwise."""
    name = tables.describe(source)
    header = tables.read_header(source, expected=[TIME, (*area_ids, *STATION_IDS)])
    located = tables.find_column(header, LON) is not None
    names = (*STATION_IDS, *area_ids) if located else (*area_ids, *STATION_IDS)
    key = site_id or tables.find_column(header, names)
    keys = [] if key is None else [key]
    stated = {tables.header_key(column): unit for column, unit in units.items()}
    placing = {key, *(tables.find_column(header, column) for column in (TIME, LON, LAT))}
    fields = sum(_is_weather(column, stated) for column in header if column not in placing)
    frame = tables.read_table(
        source,
        text=keys,
        required=[TIME, *keys],
        optional=[LON, LAT],
        check_rows=partial(check_values, fields=fields, source=name),
    )
    if key is not None:
        ids = frame.pop(key)
    elif {"lon", "lat"} <= set(frame):
        place = positions(frame, source=name).astype("str")
        ids = place["lat"] + "," + place["lon"]
    else:
        raise InputError(
            f"{name} has no column area or station, nor lon and lat. Name its site id."
        )
    sites, site = sites_of(ids, frame, source=name)
    stamps = frame.pop("time")
    if tables.header_key(tables.find_column(header, TIME)) == "timeutc":
        timezone = "UTC"
    times = tables.to_times(
        stamps, source=name, timezone=timezone, date_order=date_order, within=ids
    )
    observed = Observed(
        source=name,
        sites=sites,
        site=site,
        time=seconds(times, stamps, source=name),
        by_area=key is not None and tables.find_column([key], tuple(area_ids)) is not None,
    )
    for column, cells in frame.drop(columns=["lon", "lat"], errors="ignore").items():
        found = _meaning(column, stated.get(tables.header_key(column)), name)
        numeric = found and (found.field in FIELDS or tables.mostly_numbers(cells))
        if found is None or found.units == "code" or not numeric:
            observed.skipped.append(column)
        elif found.field in ("snowfall", "snow_depth") and 1 < found.conversion.factor < 1000:
            raise InputError(
                f"{name}: '{column}' looks like a depth of snow, and {found.field} is its water. "
                "Give it in mm of water, or under another name, such as 'new_snow (cm)'."
            )
        else:
            numbers = tables.to_numbers(cells, source=name, missing=["M"])
            observed.add(found, observed.convert(found, numbers))
    if not observed.fields:
        raise InputError(f"{name} has no column of weather. Name one like 'gust (m/s)'.")
    _add_wind_speed(observed)
    return observed


def _add_wind_speed(observed: Observed) -> None:
    fields = observed.fields
    if {"wind_u", "wind_v"} <= set(fields) and "wind_speed" not in fields:
        speed = np.hypot(fields["wind_u"].reports.value, fields["wind_v"].reports.value)
        observed.add(Meaning(field="wind_speed", units="m/s"), speed)


def read_sites(source: tables.TableSource, *, ids: Sequence[str]) -> pd.DataFrame:
    """`lon` and `lat` by site id, from a table that lists the sites."""
    name, key = tables.describe(source), (*ids, "stid")
    frame = tables.read_table(source, text=[key], required=[key, LON, LAT], only=True)
    sites = positions(frame, source=name).assign(site=frame[key[0]]).drop_duplicates()
    problem = "is listed before, at another position. Keep one row for each site."
    tables.refuse(sites["site"], sites["site"].duplicated(), source=name, problem=problem)
    return sites.dropna().set_index("site")
