"""The area x event table against reading the weather that it uses."""

from functools import partial

import geopandas as gpd
import numpy as np
import pandas as pd

from benchmarks import simulated_weather
from benchmarks.bench_zonal import boxes, read_all
from benchmarks.measure import seconds
from windthrow.engine.times import Period
from windthrow.pipelines.features.section import TableSection
from windthrow.pipelines.features.series import GridSeries, Weather
from windthrow.pipelines.features.table import Table
from windthrow.pipelines.regions.weights import weights_on
from windthrow.pipelines.runtime.compute import Compute
from windthrow.pipelines.weather.source import weather_cube
from windthrow.storage.areas import read_areas

GRID, FIELDS = simulated_weather.EUROPE, ("gust", "precipitation", "temperature")


def build(cube, count, events, to, workers):
    """Each event's window is one whole block of 120 hours."""
    side = 0.9 * (3000 / count) ** 0.5
    frame = gpd.GeoDataFrame(geometry=boxes(GRID, count, side, side), crs="EPSG:4326")
    areas = read_areas(frame.assign(area=np.arange(count)))
    ends = np.array([block.times[[0, -1]] for block in cube.blocks()[:events]])
    start, end = (pd.to_datetime(times, utc=True) for times in ends.T)
    table = Table(
        areas=areas,
        windows=pd.DataFrame({"event": start.astype(str), "start": start, "end": end}),
        rule={},
        section=TableSection(),
        weather=Weather([GridSeries(cube, weights_on(cube, areas, stage="table"), Period())]),
    )
    table.publish(to, Compute(workers))


def run(report, scratch):
    store, events = scratch / "weather.zarr", 146
    simulated_weather.write_store(store, GRID, 120 * events, fields=FIELDS, distinct_blocks=4)
    with weather_cube(store) as cube:
        build(cube, 100, 1, scratch / "warm", 1)
        reading = seconds(partial(read_all, cube))
        report.figure("reading two years of 3 fields of Europe, one core", reading, "s")
        taken = seconds(partial(build, cube, 3000, events, scratch / "one", 1))
        report.figure("their table for 3,000 areas, weights included, one core", taken, "s")
        report.figure("  as a multiple of reading", taken / reading, "x", at_most=3)
        both = seconds(partial(build, cube, 3000, events, scratch / "two", 2))
        report.figure("two workers against one", taken / both, "x")
        taken = seconds(partial(build, cube, 7000, 51, scratch / "members", 2))
        report.figure("51 windows x 120 hours x 7,000 areas, two workers", taken, "s")
