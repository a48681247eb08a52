"""Simulated lows crossing a small grid, in files such as the CDS sends."""

import numpy as np
import xarray as xr

from tests.weather_files import write_new_cds

LATS, LONS = 60 - 0.5 * np.arange(12), -8 + 0.5 * np.arange(20)
DAYS_BETWEEN_LOWS = 9


def lows(times, *, lats=LATS, lons=LONS):
    """A low passes from west to east every nine days, with its strongest gusts to its south."""
    days = times.astype("M8[h]").astype(int)[:, None, None] / 24
    number, day = np.divmod(days, DAYS_BETWEEN_LOWS)
    strength = 0.75 + 0.25 * np.sin(number)
    east, north = lons - (8 * day - 24), lats[:, None] - (58 + np.cos(3 * number))
    pressure = 1015 - 45 * strength * np.exp(-(east**2 + 3 * north**2) / 20)
    gust = 6 + 26 * strength * np.exp(-(east**2 + 3 * (north + 1.5) ** 2) / 12)
    dims = ("valid_time", "latitude", "longitude")
    variables = {
        "fg10": (dims, gust.astype("f4"), {"units": "m s**-1"}),
        "msl": (dims, (100 * pressure).astype("f4"), {"units": "Pa"}),
    }
    coords = {"valid_time": times.astype("M8[ns]"), "latitude": lats, "longitude": lons}
    return xr.Dataset(variables, coords | {"number": 0})


def write_years(folder, years, *, months=12):
    """One file a year, holding its first `months`."""
    folder.mkdir(exist_ok=True)
    for year in years:
        january = np.datetime64(f"{year}-01")
        times = np.arange(january, january + np.timedelta64(months, "M"), dtype="M8[h]")
        write_new_cds(folder / f"{year}.nc", lows(times))
