"""ASOS and other airport reports, as the Iowa Environmental Mesonet serves them."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial

import numpy as np
from numpy.typing import NDArray

from windthrow.engine.errors import InputError
from windthrow.engine.stations.hours import HOUR_S, routine_hours
from windthrow.engine.weather.fields import FIELDS, Meaning
from windthrow.engine.weather.units import SAME, conversion
from windthrow.storage import tables
from windthrow.storage.stations.observed import LAT, LON, Observed, check_values, seconds, sites_of

# Each field's columns, with their units. The first one that a file has is used.
_COLUMNS = {
    "temperature": {"tmpf": "degF", "tmpc": "degC"},
    "dewpoint": {"dwpf": "degF", "dwpc": "degC"},
    "pressure": {"mslp": "hPa"},
    "wind_speed": {"sknt": "kt", "sped": "mph"},
    "gust": {"gust": "kt", "gust_mph": "mph"},
    "precipitation": {"p01i": "in", "p01m": "mm"},
}
_PEAK_GUST = {"peak_wind_gust": "kt", "peak_wind_gust_mph": "mph"}
VARIABLES = [name for columns in (*_COLUMNS.values(), _PEAK_GUST) for name in columns]


def read_asos(
    source: tables.TableSource,
    header: Sequence[str],
    *,
    timezone: str | None,
    date_order: tables.DateOrder | None,
) -> Observed:
    """Times are in UTC, as the service gives them, unless `timezone` says otherwise."""
    name = tables.describe(source)
    fields = sum(tables.find_column(header, (*names,)) is not None for names in _COLUMNS.values())
    frame = tables.read_table(
        source,
        text=["station", "wxcodes", *VARIABLES],
        required=["station", "valid"],
        optional=[LON, LAT],
        only=True,
        check_rows=partial(check_values, fields=max(fields, 1), source=name),
    )
    ids, stamps = frame["station"].str.upper(), frame["valid"]
    sites, site = sites_of(ids, frame, source=name)
    times = tables.to_times(
        stamps, source=name, timezone=timezone or "UTC", date_order=date_order, within=ids
    )
    time = seconds(times, stamps, source=name)
    step = np.broadcast_to(np.int32(HOUR_S), len(time))
    observed = Observed(source=name, sites=sites, site=site, time=time, step=step)

    def read(field: str, columns: dict[str, str]) -> NDArray[np.float32] | None:
        column = next((column for column in columns if column in frame), None)
        if column is None:
            return None
        cells = frame[column].mask(frame[column].isin(["T", "t"]), "0")  # A trace.
        numbers = tables.to_numbers(cells, source=name, missing=["M"])
        units = conversion(columns[column], FIELDS[field].units) or SAME
        return observed.convert(replace(_meaning(field), conversion=units), numbers)

    values = {field: read(field, columns) for field, columns in _COLUMNS.items()}
    gusts = [gust for gust in (values["gust"], read("gust", _PEAK_GUST)) if gust is not None]
    if gusts:  # A gust is reported only when it stands out from the wind, which then stands in.
        wind = [] if values["wind_speed"] is None else [values["wind_speed"]]
        values["gust"] = np.fmax.reduce([*gusts, *wind])
    if (total := values.pop("precipitation")) is not None:
        measured, hours = ~np.isnan(total), time.copy()
        hours[measured] = routine_hours(site[measured], time[measured])
        totals = {"precipitation": total}
        if "wxcodes" in frame:
            freezing = frame["wxcodes"].str.contains("FZRA|FZDZ", case=False).to_numpy(bool)
            key = (site.astype(np.int64) << 34) + np.where(
                measured, hours, -(-time // HOUR_S) * HOUR_S
            )
            totals["freezing_rain"] = total * np.isin(key, key[freezing])
        for field, total in totals.items():
            observed.add(_meaning(field), total, time=hours, reduction="max", corrected=True)
    for field, given in values.items():
        if given is not None:
            observed.add(_meaning(field), given, corrected=True)
    if not observed.fields:
        raise InputError(f"{name} has no ASOS column such as gust, sknt, p01i or tmpf. Add some.")
    return observed


def _meaning(field: str) -> Meaning:
    return Meaning(field=field, units=FIELDS[field].units, statistic=FIELDS[field].statistic)
