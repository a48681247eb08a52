"""Open-Meteo's hourly replies, as JSON and as CSV."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from windthrow.engine.errors import InputError
from windthrow.engine.weather.fields import Meaning
from windthrow.storage import tables
from windthrow.storage.location import Location
from windthrow.storage.stations.observed import LAT, LON, Observed, positions, seconds
from windthrow.storage.stations.plain import meaning_of, split_units

# By `header_key`, so that the older names, such as windgusts_10m, read the same.
_FIELDS = {
    "windgusts10m": "i10fg",  # The archive's gust is an instant, and a file does not say its API.
    "windspeed10m": "wind_speed",
    "temperature2m": "temperature",
    "dewpoint2m": "dewpoint",
    "pressuremsl": "pressure",
    "surfacepressure": "surface_pressure",
    "precipitation": "precipitation",
    "rain": "rain",
    "showers": "rain",
    "snowfall": "snowfall",
    "cloudcover": "cloud_cover",
    "cape": "cape",
    "boundarylayerheight": "boundary_layer_height",
    "soilmoisture0to7cm": "soil_moisture",
}
_UNITS = {"mp/h": "mph", "m³/m³": "m3/m3"}
# Open-Meteo turns water into depth of snow at this ratio.
_SNOW_PER_WATER = 7
_FREEZING_CODES = (56, 57, 66, 67)
_PLACE_COLUMNS = (LAT, LON, "utc_offset_seconds")


def from_json(reply: Any, source: str, *, at: pd.DataFrame | None = None) -> Observed:
    """One place's object, or a list of them. `at` replaces their positions, in order."""
    places = reply if isinstance(reply, list) else [reply]
    try:
        if places[0].get("error"):
            raise InputError(f"{source} is an error of Open-Meteo: {places[0]['reason']}")
        units = places[0]["hourly_units"]
        if any(place["hourly_units"] != units for place in places):
            raise InputError(f"{source} has places with different variables or units. Split it.")
        hours = [pd.DataFrame(place["hourly"]) for place in places]
        rows = pd.concat(hours, ignore_index=True)
        header = pd.DataFrame(
            [[p["latitude"], p["longitude"], p["utc_offset_seconds"]] for p in places],
            columns=["lat", "lon", "utc_offset_seconds"],
            index=range(1, len(places) + 1),
        )
        rows.index += 1
        stamps, variables = rows.pop("time"), {name: str(units[name]) for name in rows}
    except InputError:
        raise
    except (KeyError, IndexError, AttributeError, TypeError, ValueError) as error:
        raise InputError(
            f"{source} is not a whole hourly reply of Open-Meteo ({error!r}). "
            "Fetch it again with `hourly` variables."
        ) from None
    if at is not None:
        if len(at) != len(header):
            raise InputError(f"{source} gave {len(header)} places for {len(at)}. Try again later.")
        header[["lat", "lon"]] = at[["lat", "lon"]].to_numpy()
    place = np.repeat(np.arange(len(places)), [len(part) for part in hours])
    return _observed(source, header, place, stamps, rows, variables, None)


def from_csv(file: Location, *, date_order: tables.DateOrder | None) -> Observed:
    """The places come first, then a table for each kind of data, of which one is hourly."""
    source = str(file)
    places, *others = tables.read_sections(file, first=_PLACE_COLUMNS, later="time")
    hourly = [rows for rows in others if _is_hourly(rows)]
    if not hourly:
        raise InputError(f"{source} has no hourly table. Fetch it again with `hourly` variables.")
    rows = max(hourly, key=len)
    place = np.zeros(len(rows), np.intp)
    if key := tables.find_column(rows.columns, "location_id"):
        cells = rows.pop(key)
        listed = tables.find_column(places.columns, "location_id")
        known = places[listed].drop_duplicates() if listed else range(len(places))
        place = pd.Index(known).get_indexer(cells)
        tables.refuse(cells, place < 0, source=source, problem="is not among the file's places.")
    elif len(places) != 1:
        raise InputError(f"{source} lists {len(places)} places and no location_id. Fetch it again.")
    stamps = rows.pop("time")
    named = {column: split_units(column) for column in rows}
    rows = rows.rename(columns={column: name for column, (name, _) in named.items()})
    return _observed(source, places, place, stamps, rows, dict(named.values()), date_order)


def _is_hourly(rows: pd.DataFrame) -> bool:
    return any(tables.header_key(split_units(column)[0]) in _FIELDS for column in rows)


def _observed(
    source: str,
    places: pd.DataFrame,
    place: Any,
    stamps: pd.Series,
    rows: pd.DataFrame,
    units: Mapping[str, str | None],
    date_order: tables.DateOrder | None,
) -> Observed:
    where = positions(places, source=source)
    offsets = tables.to_numbers(places["utc_offset_seconds"], source=source)
    problem = "is no position or UTC offset. Fetch the file again."
    for cells, limit in ((where["lat"], 90), (where["lon"], 180), (offsets, 15 * 3600)):
        tables.refuse(cells, ~(cells.abs() <= limit), source=source, problem=problem)
    codes, names = pd.factorize(where["lat"].astype("str") + "," + where["lon"].astype("str"))
    # Clock times carry one offset for the whole reply. Times that read alike in any zone are UTC.
    times, shifted = (
        tables.to_times(stamps, source=source, timezone=zone, date_order=date_order)
        for zone in ("UTC", "+01:00")
    )
    offset = np.where(times != shifted, offsets.to_numpy(np.int64)[place], 0)
    observed = Observed(
        source=source,
        sites=where.groupby(codes).first().set_axis(names),
        site=codes[place].astype(np.int32),
        time=seconds(times, stamps, source=source) - offset,
    )
    _add_fields(observed, rows, units)
    if not observed.fields:
        raise InputError(f"{source} has no variable such as wind_gusts_10m or precipitation.")
    return observed


def _add_fields(observed: Observed, rows: pd.DataFrame, units: Mapping[str, str | None]) -> None:
    found: dict[str, tuple[Meaning, Any]] = {}
    freezing = None
    for column, cells in rows.items():
        key, unit = tables.header_key(column), units[column]
        if key == "weathercode":
            codes = tables.to_numbers(cells, source=observed.source)
            freezing = np.where(codes.isna(), np.nan, codes.isin(_FREEZING_CODES))
        elif key not in _FIELDS:
            observed.skipped.append(column)
        else:
            try:
                meaning = meaning_of(_FIELDS[key], _UNITS.get((unit or "").lower(), unit))
            except InputError:
                meaning = None
            if meaning is None:
                raise InputError(
                    f"{observed.source}: '{column}' has no known units. Fetch it again."
                )
            numbers = tables.to_numbers(cells, source=observed.source)
            numbers = numbers / _SNOW_PER_WATER if key == "snowfall" else numbers
            found[key] = meaning, observed.convert(meaning, numbers)
    if (showers := found.pop("showers", None)) and "rain" in found:
        found["rain"] = showers[0], found["rain"][1] + showers[1]
        if "snowfall" in found and "precipitation" not in found:
            total = found["rain"][1] + found["snowfall"][1]
            found["precipitation"] = replace(showers[0], field="precipitation"), total
    if freezing is not None and (water := found.get("precipitation")):
        found["freezing"] = replace(water[0], field="freezing_rain"), water[1] * freezing
    for meaning, values in found.values():
        observed.add(meaning, values.astype(np.float32))
