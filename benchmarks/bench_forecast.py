"""`forecast` and `risk` at full size, and how often risk's intervals hold. All is SIMULATED."""

from functools import partial

import geopandas as gpd
import numpy as np
import pandas as pd
import xarray as xr

from benchmarks import simulated_weather
from benchmarks.bench_zonal import boxes
from benchmarks.measure import seconds
from tests import centuries
from windthrow import pipelines
from windthrow.engine.grid import Grid
from windthrow.pipelines.runtime.compute import Compute

EUROPE = simulated_weather.EUROPE
# About France and Germany together, on ERA5's cells.
COUNTRY = Grid(lat0=56, lon0=-5, dlat=0.25, dlon=0.25, rows=57, columns=81)
FIELDS = {"gust": "m/s", "pressure": "hPa", "precipitation": "mm", "temperature": "degC"}
WEATHER = ["gust_max", "gust_hours_15", "gust_hours_20", "gust_hours_25", "precip_sum", "temp_min"]
WEATHER += ["gust_max_near_mean", "gust_max_near_max", "precip_sum_near_mean"]
OBJECTS = ["storm_hours", "storm_gust_max", "storm_area_km2", "low_hours", "low_depth"]


def territory(count, side):
    random = np.random.default_rng(0)
    columns = {
        "customers": random.integers(100, 5000, count),
        "canopy": random.uniform(0, 60, count),
    }
    shapes = boxes(COUNTRY, count, side, side)
    return gpd.GeoDataFrame(columns | {"area": np.arange(count)}, geometry=shapes, crs=4326)


def model(features):
    """The default model, on rows in which about one area in five has an outage."""
    random, rows = np.random.default_rng(0), 5000
    table = pd.DataFrame(random.uniform(0, 30, (rows, len(features))), columns=features)
    table = table.assign(event=np.arange(rows) % 20, canopy=random.uniform(0, 60, rows))
    table["customers"] = random.integers(100, 5000, rows)
    harm = table["gust_max"] + table["canopy"] / 20 + random.normal(0, 3, rows) - 24
    out = (table["customers"] * (harm.clip(lower=0) / 20) ** 2).round()
    return pipelines.train(table.assign(customers_out=out))


def write_run(path, members):
    hours = np.arange(members * 120)
    dims, shape = ("member", "time", "lat", "lon"), (members, 120, *COUNTRY.shape)
    fields = {
        name: (
            dims,
            simulated_weather.frames(name, COUNTRY, hours).reshape(shape),
            {"units": units},
        )
        for name, units in FIELDS.items()
    }
    times = pd.date_range("2020", periods=120, freq="h")
    run = xr.Dataset(fields, {"time": times, "lat": COUNTRY.lats, "lon": COUNTRY.lons})
    pipelines.ingest_weather(run, to=path, forecast=True)


def read_block(block):
    for name in block.fields:
        for _ in block.stream(name):
            pass


def time_forecast(report, scratch, members):
    write_run(scratch / "run.zarr", members)
    for name, features in (("weather", WEATHER), ("default", WEATHER + OBJECTS)):
        work = partial(pipelines.forecast, model(features), scratch / "run.zarr", workers=2)
        work(areas=territory(10, 0.17), end="2020-01-01T03:00")
        taken = seconds(partial(work, areas=territory(7000, 0.17), to=scratch / name))
        label = f"{members} members x 120 hours x 7,000 areas, {name} features, with briefing"
        report.figure(label, taken, "s", at_most=30)


def time_risk(report, scratch, grid, years):
    fields, folder = ("gust", "precipitation", "temperature"), scratch / str(grid.rows)
    options = {"fields": fields, "distinct_blocks": 12, "gust_shift": -4.0}
    cube = simulated_weather.write_store(folder / "w", grid, years * 8766, **options)
    work = partial(pipelines.risk, model(WEATHER), weather=cube, workers=2)
    work(areas=territory(3000, 0.26), to=folder / "warm", end="2010-02")
    reading = seconds(lambda: list(Compute(2).map(read_block, cube.blocks(), label="reading")))
    found = []
    taken = seconds(lambda: found.append(work(areas=territory(3000, 0.26), to=folder / "risk")))
    size = f"{years} years of {grid.rows} x {grid.columns} cells"
    report.figure(f"reading 3 fields, {size}", reading, "s")
    report.figure(f"replaying their {found[0].card['storms']:,} storms on 3,000 areas", taken, "s")
    report.figure(f"  as a multiple of reading {size}", taken / reading, "x", at_most=3)


def run(report, scratch):
    for kind in ("independent", "clustered", "gaps"):
        found = centuries.intervals(500, **({} if kind == "independent" else {kind: True}))
        for period, share in zip(centuries.PERIODS, centuries.coverage(found), strict=True):
            label = f"90 % intervals that hold the {period}-year level, {kind}"
            report.figure(label, 100 * share, "%", at_least=87)
    time_forecast(report, scratch, 51)
    time_risk(report, scratch, EUROPE, 40)
    time_risk(report, scratch, COUNTRY, 6)
