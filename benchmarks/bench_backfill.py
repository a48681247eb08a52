"""Ingest at the scale of an archive: planning 85 years, and memory on the global grid."""

import shutil
import subprocess
import sys
import time
from dataclasses import asdict

import netCDF4
import numpy as np
import psutil
import zarr

from benchmarks.bench_ingest import write_months
from benchmarks.measure import seconds
from benchmarks.simulated_weather import EUROPE, FIELDS, GLOBE, HOURLY
from windthrow.engine.weather.fields import FIELDS as KNOWN
from windthrow.engine.weather.fields import meaning
from windthrow.pipelines.study.section import Context
from windthrow.pipelines.weather.section import STORE, WeatherSection
from windthrow.storage.cube import FINAL, Field, Layout
from windthrow.storage.cube.blocks import block_name, shard_path
from windthrow.storage.location import Location
from windthrow.storage.publishing import Folder, Piece, records
from windthrow.storage.weather.store import WEATHER

YEARS = {"start": "1940", "end": "2024"}
HOURS = int(HOURLY.floor(np.datetime64("2025")))


def write_hollow_arco(path):
    """ARCO-ERA5's axes and attributes, without a single chunk of a field."""
    attrs = {"valid_time_start": "1940-01-01", "valid_time_stop": "2025-06-30"}
    group = zarr.create_group(path, zarr_format=2, attributes=attrs)
    axes = {"time": np.arange(1_323_648), "latitude": GLOBE.lats, "longitude": GLOBE.lons + 180}
    for name, values in axes.items():
        units = {"units": "hours since 1900-01-01"} if name == "time" else {}
        attrs = {"_ARRAY_DIMENSIONS": [name]} | units
        group.create_array(name, data=values, attributes=attrs, fill_value=None)
    shape = [len(values) for values in axes.values()]
    for known in map(KNOWN.get, FIELDS):
        attrs = {"_ARRAY_DIMENSIONS": list(axes), "units": known.units}
        chunks = (1, *GLOBE.shape)
        group.create_array(known.era5, shape=shape, chunks=chunks, dtype="f4", attributes=attrs)
    zarr.consolidate_metadata(path)


def fabricate_records(store, grid):
    """The records of a finished store of all the years, without its chunks."""
    layout, fields = Layout.choose(grid, HOURLY), {}
    for name in FIELDS:
        found = meaning(KNOWN[name].era5, KNOWN[name].units)
        attrs = {"units": found.units, "statistic": found.statistic, "interval_s": found.interval_s}
        fields[name] = asdict(Field(attrs=attrs))
    state = records.State(
        {"layout": layout.to_json(), "fields": fields, "attrs": {}}, finished=True
    )
    meta = {"status": dict.fromkeys(FIELDS, str(FINAL)), "grades": dict.fromkeys(FIELDS, "0")}
    for n in range(-(-HOURS // layout.block_steps)):
        files = {shard_path(name, n): ("f" * 16, 12_345_678) for name in FIELDS}
        state.pieces[block_name(n)] = Piece(block_name(n), "f" * 32, files, meta)
    records.Journal(Folder(store, WEATHER), 1).snapshot(state)


def write_tiny_months(folder):
    folder.mkdir()
    first = folder / "0000.nc"
    with netCDF4.Dataset(first, "w") as file:
        axes = {"time": np.arange(730), "lat": np.arange(2.0), "lon": np.arange(2.0)}
        for name, values in axes.items():
            file.createDimension(name, len(values))
            file.createVariable(name, values.dtype, name)[:] = values
        file["time"].units = "hours since 1940-01-01"
        file.createVariable("fg10", "f4", tuple(axes))[:] = 10
        file["fg10"].units = "m s**-1"
    for month in range(1, 85 * 12):
        with netCDF4.Dataset(shutil.copy(first, folder / f"{month:04d}.nc"), "a") as file:
            file["time"][:] = month * 730 + np.arange(730)


def peak_gib(*arguments):
    command = [sys.executable, "-m", "windthrow.pipelines", *map(str, arguments)]
    process, peak = psutil.Popen(command, stdout=subprocess.DEVNULL), 0
    while process.poll() is None:
        peak = max(peak, process.memory_info().rss)
        time.sleep(0.01)
    if process.returncode:
        raise subprocess.CalledProcessError(process.returncode, command)
    return peak / 2**30


def run(report, scratch):
    def plan(label, section, context):
        taken = seconds(lambda: section.plan(context))
        report.figure(f"planning 85 years: {label}", taken, "s", at_most=5)

    write_hollow_arco(scratch / "arco.zarr")
    europe = EUROPE.lons[0], EUROPE.lats[-1], EUROPE.lons[-1], EUROPE.lats[0]
    for name, grid, bbox in (("Europe", EUROPE, europe), ("globe", GLOBE, None)):
        context = Context(output=Location.of(scratch / name), **YEARS)
        origins = {"ARCO": {"files": str(scratch / "arco.zarr")}, "CDS": {"source": "cds"}}
        for state in ("empty", "finished"):
            for origin, settings in origins.items():
                section = WeatherSection(**settings, bbox=bbox, fields=list(FIELDS))
                plan(f"12 fields, {origin}, {name}, {state}", section, context)
            fabricate_records(context.output / STORE, grid)

    write_tiny_months(scratch / "months")
    section = WeatherSection(files=str(scratch / "months"))
    context = Context(output=Location.of(scratch / "files"), **YEARS)
    plan("1,020 files, empty", section, context)
    report.figure(
        "ingesting those files, of 2 x 2 cells", seconds(lambda: section.run(context)), "s"
    )
    plan("1,020 files, finished", section, context)
    report.figure("a rerun with nothing to do", seconds(lambda: section.run(context)), "s")

    write_months(scratch / "global", GLOBE, months=1, hours=48)
    command = ("ingest", "weather", scratch / "global", "--to", scratch / "global.zarr")
    report.figure(
        "peak memory, globe, one worker", peak_gib(*command, "--workers", 1), "GiB", at_most=2
    )
