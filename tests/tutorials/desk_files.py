"""A storm desk's files, simulated: a GIS export, a spreadsheet's incident log, and weather."""

import geopandas as gpd
import numpy as np
import pandas as pd
import shapely
import xarray as xr

ZONE = "Europe/Helsinki"
LATS, LONS = np.arange(63, 60.9, -0.25), np.arange(24, 28.1, 0.25)
TIMES = pd.date_range("2023-10-01", "2023-12-31 23:00", freq="h")
# The log starts after the first storm and ends before the last.
PEAKS = dict(zip(TIMES[84::216], [27, 22, 29, 19, 25, 31, 21, 27, 24, 28], strict=False))
LOGGED = pd.Timestamp("2023-10-08"), pd.Timestamp("2023-12-20")


def districts():
    lon, lat = (edge.ravel() for edge in np.meshgrid(np.arange(6) / 2, np.arange(5) / 4))
    random, number = np.random.default_rng(1), np.arange(30)
    shapes = gpd.GeoSeries(shapely.box(lon + 24.5, lat + 61.5, lon + 25, lat + 61.75), crs=4326)
    shapes = shapes.to_crs(3067)
    columns = {
        "OBJECTID": number + 1,
        "DISTRICT": number + 101,
        "NAME": [f"Mäki {n + 1}" for n in number],
        "REGION": np.where(lon < 1.5, "West", "East"),
        "CUST_COUNT": random.integers(2000, 9000, 30),
        "TREE_PCT": random.integers(10, 90, 30),
        "Shape_Length": shapes.length,
        "Shape_Area": shapes.area,
    }
    return gpd.GeoDataFrame(columns, geometry=shapes)


def weather(times, peaks):
    """Each storm peaks at its time, and is strongest in the west."""
    hours = (times.to_numpy()[:, None] - np.array(list(peaks), "M8[s]")) / np.timedelta64(1, "h")
    storm = (np.exp(-((hours / 7) ** 2)) * (np.array(list(peaks.values())) - 6)).sum(axis=1)
    storm = storm[:, None, None] * (1 - 0.08 * (LONS - 24) - 0.05 * (LATS[:, None] - 61))
    fields = {"gust": (6 + storm, "m/s"), "precipitation": (storm / 10, "mm")}
    dims = "time", "lat", "lon"
    variables = {n: (dims, v.astype("f4"), {"units": units}) for n, (v, units) in fields.items()}
    return xr.Dataset(variables, {"time": times, "lat": LATS, "lon": LONS})


def incidents(areas, gust):
    """A few faults on any day, and many where wind meets trees."""
    random, centres = np.random.default_rng(2), areas.centroid.to_crs(4326)
    places = {"lon": xr.DataArray(centres.x), "lat": xr.DataArray(centres.y)}
    gust = gust.sel(time=slice(*LOGGED)).sel(places, method="nearest")
    rate = 0.002 + np.maximum(gust.to_numpy() - 16, 0) ** 2 * areas["TREE_PCT"].to_numpy() / 4000
    hour, area = np.nonzero(random.random(rate.shape) < rate)
    start = pd.DatetimeIndex(gust["time"][hour], tz="UTC")
    end = start + pd.to_timedelta(random.integers(60, 600, len(hour)), "min")
    log = {
        "Incident": np.arange(len(hour)) + 5000,
        "District": areas["DISTRICT"].to_numpy()[area],
        "Time off": start.tz_convert(ZONE).strftime("%d.%m.%Y %H:%M"),
        "Time on": end.tz_convert(ZONE).strftime("%d.%m.%Y %H:%M"),
        "Customers affected": random.integers(20, 300, len(hour)),
        "Cause": np.where(rate[hour, area] > 0.01, "Tree on line", "Equipment"),
    }
    return pd.DataFrame(log)


def write(folder):
    areas, past = districts(), weather(TIMES, PEAKS)
    areas.to_file(folder / "districts.gpkg")
    (folder / "weather").mkdir()
    past.to_netcdf(folder / "weather" / "2023.nc", engine="scipy")
    log = incidents(areas, past["gust"])
    log.to_csv(folder / "incidents.csv", sep=";", index=False, encoding="utf-8-sig")
    times = pd.date_range("2024-01-15", periods=61, freq="h")
    members = [weather(times, {times[34]: peak}) for peak in (24, 27, 30)]
    xr.concat(members, "member").to_netcdf(folder / "tomorrow.nc", engine="scipy")
