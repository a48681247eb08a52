"""`zonal` against exactextract in memory, and from Zarr to Parquet against reading alone."""

from functools import partial

import geopandas as gpd
import numpy as np
import shapely
from exactextract import exact_extract
from exactextract.raster import NumPyRasterSource

from benchmarks import simulated_weather
from benchmarks.measure import seconds
from windthrow import pipelines
from windthrow.engine.grid import Grid
from windthrow.engine.zonal import area_weights, statistics
from windthrow.pipelines.weather.source import weather_cube

# The night-light paper's study: 6,681 cells of 3.66 x 2.44 km on a grid of 30 arc-seconds.
AREAS, LAYERS = 6681, 1095
GRID = Grid(lat0=37, lon0=-80, dlat=1 / 120, dlon=1 / 120, rows=240, columns=400)
OPERATIONS = ["mean", "stdev", "min", "max", "count"]
# Two samples of layers, so that what exactextract spends once is not multiplied up.
SAMPLES = (10, 110)


def boxes(grid, count, width, height):
    west, _, east, north = grid.bounds
    row, column = np.divmod(np.arange(count), int((east - west) / width) - 1)
    left, top = west + width * (column + 0.37), north - height * (row + 0.37)
    return shapely.box(left, top - height, left + width, top)


def extract(frames, areas, strategy):
    layers = [NumPyRasterSource(f, *GRID.bounds, name=f"l{n}") for n, f in enumerate(frames)]
    return exact_extract(layers, areas, OPERATIONS, strategy=strategy, output="pandas")


def in_memory(report):
    shapes = boxes(GRID, AREAS, 0.0405, 0.0220)
    areas = gpd.GeoDataFrame(geometry=shapes, crs="EPSG:4326")
    frames = simulated_weather.frames("gust", GRID, np.arange(LAYERS))
    frames[frames < np.quantile(frames[0], 0.1)] = np.nan
    ours = statistics(area_weights(shapes, GRID), frames[:2])
    theirs = extract(frames[:2], areas, "raster-sequential")
    np.testing.assert_allclose(ours.mean[0], theirs["l0_mean"], rtol=1e-4)
    report.figure("weights for 6,681 areas", seconds(lambda: area_weights(shapes, GRID)), "s")
    fast = seconds(lambda: statistics(area_weights(shapes, GRID), frames), repeats=3)
    report.figure("weights and five statistics of 1,095 layers, one core", fast, "s")
    scaled = []
    for strategy in ("raster-sequential", "feature-sequential"):
        few, more = (seconds(partial(extract, frames[:n], areas, strategy)) for n in SAMPLES)
        scaled.append(few + (more - few) / (SAMPLES[1] - SAMPLES[0]) * (LAYERS - SAMPLES[0]))
        report.figure(f"exactextract {strategy}, scaled from samples", scaled[-1], "s")
    slow = min(scaled)
    report.figure("speed against exactextract, weights included", slow / fast, "x", at_least=50)


def many_areas(report):
    grid = Grid(lat0=40, lon0=-100, dlat=1 / 240, dlon=1 / 240, rows=4800, columns=4800)
    shapes, found = boxes(grid, 100_000, 0.0628, 0.0628), []
    taken = seconds(lambda: found.append(area_weights(shapes, grid)))
    report.figure("weights for 100,000 areas on 4800 x 4800 cells", taken, "s")
    held = sum(getattr(value, "nbytes", 0) for value in vars(found[0]).values())
    report.figure("their size", held / 2**20, "MiB")


def read_all(cube):
    for block in cube.blocks():
        for field in cube.fields:
            for _ in block.stream(field):
                pass


def zarr_to_parquet(report, scratch):
    grid, store = simulated_weather.EUROPE, scratch / "weather.zarr"
    fields = ("gust", "pressure", "temperature")
    simulated_weather.write_store(store, grid, 2400, fields=fields, distinct_blocks=4)
    areas = gpd.GeoDataFrame(geometry=boxes(grid, 3000, 0.9, 0.9), crs="EPSG:4326")
    areas["area"] = [f"{n:05d}" for n in range(len(areas))]

    pipelines.zonal(store, areas=areas, to=scratch / "warm", end="2010-01-07")
    with weather_cube(store) as cube:
        reading = seconds(partial(read_all, cube), repeats=2)
    report.figure("reading 2,400 hours x 3 fields of Europe, one core", reading, "s")
    for workers in (1, 2):
        to = scratch / f"zonal-{workers}"
        taken = seconds(partial(pipelines.zonal, store, areas=areas, to=to, workers=workers))
        report.figure(
            f"Zarr to Parquet, 3,000 areas, 7.2 million rows, workers={workers}", taken, "s"
        )
        report.figure("  as a multiple of reading", taken / reading, "x")


def run(report, scratch):
    in_memory(report)
    many_areas(report)
    zarr_to_parquet(report, scratch)
