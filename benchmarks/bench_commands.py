"""Every command and its function, on 50 and on 100,000 areas, beside only reading its input."""

import contextlib
import re
import shutil
import subprocess
import sys
from pathlib import Path

import geopandas as gpd
import pyarrow.csv
import pyarrow.parquet
import rasterio
import xarray as xr

from benchmarks.bench_forecast import read_block
from benchmarks.fresh_inputs import write_inputs
from benchmarks.measure import seconds
from windthrow import pipelines
from windthrow.engine.times import Period
from windthrow.pipelines.runtime.compute import Compute
from windthrow.storage.cube import Cube
from windthrow.storage.lights.store import LIGHTS
from windthrow.storage.publishing import Output
from windthrow.storage.weather.store import WEATHER

# Areas, and the cells on a side of the night lights.
SIZES = {50: 200, 100_000: 1600}
AREAS = {"areas": "areas.gpkg", "id": "area"}
LOG = AREAS | {"timezone": "America/Chicago"}
WEEK = {"start": "2021-01-01", "end": "2021-01-07"}
FUNCTIONS = {"stations": "station_weather", "totals": "event_totals"}
TABLE = "results/table"
# The command, its arguments, its options, and what else it reads. Later ones read earlier outputs.
STEPS = (
    ("ingest weather", ["weather"], {"to": "weather.zarr"}),
    ("storms", ["weather.zarr"], {"to": "stormy", "end": "2021-01"}),
    ("storms", ["weather.zarr"], {"to": "calm", "start": "2021-02"}),
    ("label", ["stormy", "incidents.csv"], LOG | {"to": "objects"}),
    ("zonal", ["weather.zarr"], AREAS | WEEK | {"to": "zonal"}),
    ("stations", ["stations.csv"], AREAS | {"to": "stations"}),
    ("outages", ["incidents.csv"], LOG | {"events": "events.csv", "to": "outages"}),
    ("grid", [], {"over": "areas.gpkg", "cell_km": 2, "to": "cells.gpkg"}),
    ("attributes", [], AREAS | {"canopy": "canopy.tif", "to": "attributes"}),
    ("ingest lights", ["nights"], {"to": "lights.zarr"}),
    ("lights", ["lights.zarr"], AREAS | {"population": "people.tif", "to": "lights"}),
    ("run", ["study.toml"], {}, "areas.gpkg", "weather", "incidents.csv"),
    ("plan", ["study.toml"], {}, "areas.gpkg"),
    ("status", ["study.toml"], {}),
    ("train", [TABLE], {"to": "model"}),
    ("evaluate", [TABLE], {"to": "scores", "folds": 2}),
    ("predict", ["model", TABLE], {"to": "predicted.parquet"}),
    ("totals", ["predicted.parquet"], {"to": "totals.csv"}),
    ("plot", ["model"], {"to": "plots"}),
    ("forecast", ["study.toml", "tomorrow.nc"], {"to": "forecast"}, "areas.gpkg"),
    ("risk", ["study.toml"], {"to": "risk"}, "areas.gpkg", "weather.zarr"),
    ("report", ["study.toml"], {"to": "report/report.html"}, "areas.gpkg", TABLE),
    ("export", ["study.toml"], {"to": "export.gpkg"}, "areas.gpkg", "predicted.parquet"),
)
# Durations are for counties, of which the `duration` benchmark has 3,000.
FEW_AREAS_ONLY = (
    ("zonal", ["weather.zarr"], AREAS | {"to": "hourly"}),
    ("duration", ["outages"], AREAS | {"weather": "hourly", "to": "duration"}),
    ("predict-duration", ["duration"], {"weather": "hourly", "outages": "outages", "to": "a.csv"}),
)


def run(report, scratch):
    for count, light_cells in SIZES.items():
        write_inputs(scratch / str(count), count, light_cells)
        print(f"{f'{count:,} areas':<28}{'command':>9}{'function':>10}{'reading':>9}  seconds")
        with contextlib.chdir(scratch / str(count)):
            for step in STEPS + FEW_AREAS_ONLY * (count == min(SIZES)):
                time_step(*step)


def time_step(command, arguments, options, *others):
    """The command runs first, so that it pays for compiling and the function does not."""
    function = getattr(pipelines, FUNCTIONS.get(command, re.sub("[ -]", "_", command)))
    line = [sys.executable, "-m", "windthrow.pipelines", *command.split(), *arguments]
    line += [f"--{name.replace('_', '-')}={value}" for name, value in options.items()]
    output = "results" if command == "run" else options.get("to", "")
    works = (
        lambda: subprocess.run(line, check=True, stdout=subprocess.DEVNULL),
        lambda: function(*arguments, **options),
    )
    taken = []
    for work in works:
        if output:
            remove(Path(Path(output).parts[0]))
        taken.append(seconds(work))
    given = [*arguments, *others, *(value for name, value in options.items() if name != "to")]
    inputs = [Path(path) for path in map(str, given) if Path(path).exists()]
    reading = seconds(lambda: [read(path, options) for path in inputs])
    label = f"{command}, {output}" if output in ("stormy", "calm", "hourly") else command
    print(f"  {label:<26}{taken[0]:>9.2f}{taken[1]:>10.2f}{reading:>9.2f}", flush=True)


def remove(path):
    shutil.rmtree(path) if path.is_dir() else path.unlink(missing_ok=True)


def read(path, options):
    """With the usual library for each format, and our own for our stores, which is faster."""
    if path.suffix == ".zarr":
        cube = Cube(Output.open(path, LIGHTS if "lights" in path.name else WEATHER))
        period = Period.of(options.get("start"), options.get("end"))
        list(Compute(2).map(read_block, cube.blocks(period), label="reading"))
    elif path.is_dir():
        for child in path.iterdir():
            read(child, options)
    elif path.suffix == ".tif":
        with rasterio.open(path) as raster:
            raster.read()
    else:
        readers = {
            ".nc": xr.load_dataset,
            ".gpkg": gpd.read_file,
            ".csv": pyarrow.csv.read_csv,
            ".parquet": pyarrow.parquet.read_table,
        }
        readers.get(path.suffix, Path.read_bytes)(path)
