"""A SIMULATED territory's files, on grids and shapes that no other benchmark uses."""

import geopandas as gpd
import numpy as np
import pandas as pd
import rasterio
import shapely
import xarray as xr

from benchmarks.simulated_weather import frames
from windthrow.engine.grid import Grid

WEATHER = Grid(lat0=46, lon0=-96, dlat=0.1, dlon=0.1, rows=133, columns=207)
BOX = (-93.0, 37.0, -85.0, 43.0)
UNITS = {"gust": "m/s", "pressure": "hPa", "precipitation": "mm", "temperature": "degC"}
# A month full of storms, and a calm one.
GUST_SHIFTS = {"2021-01": 0.0, "2021-02": -9.0}
NIGHTS = pd.date_range("2021-01-01", "2021-02-28")
STUDY = """output = "results"
title = "SIMULATED"
areas = { file = "areas.gpkg", id = "area" }
weather = { files = "weather/*.nc" }
outages = { files = "incidents.csv", timezone = "America/Chicago" }
events = { file = "events.csv" }
model = { folds = 2 }
"""


def write_inputs(folder, count, light_cells):
    """`count` areas, with night lights and rasters of `light_cells` a side."""
    random = np.random.default_rng(count)
    (folder / "weather").mkdir(parents=True)
    for month, shift in GUST_SHIFTS.items():
        times = pd.date_range(month, periods=24 * pd.Period(month).days_in_month, freq="h")
        _weather(times, shift).to_netcdf(
            folder / "weather" / f"{month}.nc",
            encoding={name: {"zlib": True, "complevel": 1} for name in UNITS},
        )
    _weather(pd.date_range("2021-03-01", periods=72, freq="h"), 0).to_netcdf(folder / "tomorrow.nc")
    areas = _areas(count, random)
    areas.to_file(folder / "areas.gpkg")
    starts = pd.date_range("2021-01-03", periods=8, freq="6D", tz="UTC")
    events = pd.DataFrame({"start": starts, "end": starts + pd.Timedelta("47h")})
    events.assign(event=[f"storm {n}" for n in range(8)]).to_csv(folder / "events.csv", index=False)
    _incidents(areas, random).to_csv(folder / "incidents.csv", index=False)
    _stations(random).to_csv(folder / "stations.csv", index=False)
    _rasters(folder, light_cells, random)
    (folder / "study.toml").write_text(STUDY)


def _weather(times, shift):
    hours = np.arange(len(times)) + 24 * times[0].dayofyear
    size = {"gust": 25, "pressure": 60}
    fields = {
        name: (
            ("time", "lat", "lon"),
            frames(name, WEATHER, hours, size=size.get(name), gust_shift=shift),
            {"units": units},
        )
        for name, units in UNITS.items()
    }
    return xr.Dataset(fields, {"time": times, "lat": WEATHER.lats, "lon": WEATHER.lons})


def _areas(count, random):
    """Irregular shapes of about 20 points each, in a projection."""
    seeds = shapely.multipoints(random.uniform(BOX[:2], BOX[2:], (count, 2)))
    cells = shapely.clip_by_rect(shapely.get_parts(shapely.voronoi_polygons(seeds)), *BOX)
    cells = shapely.segmentize(cells, shapely.length(cells).mean() / 16)
    columns = {
        "area": [f"A{n:06}" for n in range(count)],
        "customers": random.integers(100, 5000, count),
        "canopy": random.uniform(0, 60, count),
    }
    return gpd.GeoDataFrame(columns, geometry=cells, crs=4326).to_crs(5070)


def _incidents(areas, random):
    count = max(5 * len(areas), 2000)
    start = NIGHTS[0] + pd.to_timedelta(random.integers(len(NIGHTS) * 1440, size=count), "min")
    end = start + pd.to_timedelta(random.lognormal(4.5, 1, count).round(), "min")
    return pd.DataFrame(
        {
            "area": random.choice(areas["area"], count, p=areas["canopy"] / areas["canopy"].sum()),
            "start": start,
            "end": end,
            "customers": random.geometric(0.05, count),
            "cause": "Weather",
        }
    )


def _stations(random):
    sites = pd.DataFrame(random.uniform(BOX[:2], BOX[2:], (200, 2)), columns=["lon", "lat"])
    times = pd.DataFrame({"time": pd.date_range("2021-01-01", periods=24 * 7, freq="h", tz="UTC")})
    rows = sites.assign(station=[f"s{n}" for n in sites.index]).merge(times, "cross")
    return rows.assign(gust_mph=random.gamma(4, 5, len(rows)).round())


def _rasters(folder, side, random):
    def write(name, values):
        place = rasterio.transform.from_bounds(*BOX, side, side)
        shape = {"width": side, "height": side, "count": 1, "dtype": "float32", "nodata": np.nan}
        with rasterio.open(folder / name, "w", crs=4326, transform=place, **shape) as raster:
            raster.write(values.astype("f4"), 1)

    usual = random.gamma(2, 10, (side, side))
    write("people.tif", usual * 10)
    write("canopy.tif", random.uniform(0, 100, usual.shape))
    (folder / "nights").mkdir()
    for night in NIGHTS:
        radiance = usual * random.lognormal(0, 0.1, usual.shape)
        radiance[np.kron(random.random((10, 10)) < 0.3, np.ones((side // 10,) * 2, bool))] = np.nan
        if pd.Timestamp("2021-02-14") < night < pd.Timestamp("2021-02-19"):
            radiance[: side // 2] *= 0.2
        write(f"nights/{night:%Y%m%d}.tif", radiance)
