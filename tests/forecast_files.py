"""Forecast runs as ECMWF, NOAA and Open-Meteo lay them out, on the grid of tests/studies.py."""

import numpy as np
import pandas as pd
import xarray as xr

from tests.studies import LATS, LONS

ISSUED = pd.Timestamp("2022-01-10")
GUST, GUST_3H, INSTANT_GUST, TOTAL_M, TOTAL_MM, TEMPERATURE = 49, 228028, 260065, 228, 228228, 167


def message(parameter, start, end, value, *, member=0, issued=ISSUED):
    """GRIB 2 of one value or one a cell, over lead hours `start` to `end`; an instant without."""
    import eccodes

    keys = {
        "productDefinitionTemplateNumber": 1 if start is None else 11,
        "paramId": parameter,
        "number": member,
        "dataDate": int(f"{issued:%Y%m%d}"),
        "dataTime": issued.hour * 100,
        "Ni": len(LONS),
        "Nj": len(LATS),
        "latitudeOfFirstGridPointInDegrees": LATS[0],
        "latitudeOfLastGridPointInDegrees": LATS[-1],
        "longitudeOfFirstGridPointInDegrees": LONS[0],
        "longitudeOfLastGridPointInDegrees": LONS[-1],
        "iDirectionIncrementInDegrees": 1,
        "jDirectionIncrementInDegrees": 1,
        "bitsPerValue": 24,
        "stepRange": str(end) if start is None else f"{start}-{end}",
    }
    handle = eccodes.codes_grib_new_from_samples("regular_ll_sfc_grib2")
    for key, setting in keys.items():
        eccodes.codes_set(handle, key, setting)
    values = np.broadcast_to(np.asarray(value, float), (len(LATS), len(LONS)))
    eccodes.codes_set_values(handle, values.ravel())
    encoded = eccodes.codes_get_message(handle)
    eccodes.codes_release(handle)
    return encoded


def ecmwf(peaks, *, issued=ISSUED):
    """Steps of 3 h, then 6 h. The gust changes its name, and rain is a total since the start.

    Each member has its peak + the column in the step that ends at 24 h. It rains 0.5 mm an hour.
    """
    leads, messages = [0, *range(3, 25, 3), *range(30, 49, 6)], []
    for member, peak in enumerate(peaks):
        run = {"member": member, "issued": issued}
        for before, lead in zip([0, *leads], leads, strict=False):
            gust = peak + np.arange(6) if lead == 24 else 5 * (lead > 0)
            name, since = (GUST_3H, before) if 12 < lead <= 24 else (GUST, max(lead - 1, 0))
            messages += [
                message(name, before if lead > 24 else since, lead, gust, **run),
                message(TOTAL_M, 0, lead, lead * 0.0005, **run),
                message(TEMPERATURE, None, lead, 280, **run),
            ]
    return b"".join(messages)


def gefs():
    """An instant gust, and rain of `lead` mm a step as totals that restart every 6 h."""
    messages = [message(INSTANT_GUST, None, lead, 10 + lead) for lead in range(0, 13, 3)]
    totals = [(0, 3, 3), (0, 6, 3 + 6), (6, 9, 9), (6, 12, 9 + 12)]
    return b"".join(messages + [message(TOTAL_MM, *total) for total in totals])


def ensemble(peaks, *, start=ISSUED, hours=24, windy=slice(6, 12)):
    """Hourly members like the storms of tests/studies.py."""
    gust = np.full((len(peaks), hours, 4, 6), 5, "f4")
    gust[:, windy] = np.reshape(peaks, (-1, 1, 1, 1)) + np.arange(6)
    fields = {
        "gust": (gust, "m/s"),
        "precipitation": (np.full_like(gust, 0.5), "mm"),
        "temperature": (np.full_like(gust, 6), "degC"),
    }
    dims = "member", "time", "lat", "lon"
    times = pd.date_range(start, periods=hours, freq="h")
    variables = {name: (dims, values, {"units": units}) for name, (values, units) in fields.items()}
    return xr.Dataset(variables, {"time": times, "lat": LATS, "lon": LONS})


def open_meteo(query):
    """The gust is the longitude, plus 10 in the second member of an ensemble."""
    units = {"wind_gusts_10m": "m/s", "precipitation": "mm", "temperature_2m": "°C"}
    times = [f"{time:%Y-%m-%dT%H:%M}" for time in pd.date_range(ISSUED, periods=24, freq="h")]
    members = {"": 0} | ({"_member01": 10} if "models" in query else {})
    places = []
    for lat, lon in zip(query["latitude"].split(","), query["longitude"].split(","), strict=True):
        hourly, named = {"time": times}, {"time": "iso8601"}
        for name in query["hourly"].split(","):
            for suffix, shift in members.items():
                hourly[name + suffix] = [float(lon) + shift if "gust" in name else 0.5] * 24
                named[name + suffix] = units[name]
        where = {"latitude": float(lat), "longitude": float(lon), "utc_offset_seconds": 0}
        places.append(where | {"hourly_units": named, "hourly": hourly})
    return 200, places
