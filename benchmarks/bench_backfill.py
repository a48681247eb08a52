"""A study at the scale of an archive: planning 85 years, and memory on the global grid."""

import shutil
from dataclasses import asdict

import netCDF4
import numpy as np
import zarr

from benchmarks.bench_ingest import write_months
from benchmarks.measure import seconds, watched
from benchmarks.simulated_weather import EUROPE, FIELDS, GLOBE, HOURLY
from windthrow.engine.errors import InputError
from windthrow.engine.weather.fields import FIELDS as KNOWN
from windthrow.engine.weather.fields import meaning
from windthrow.pipelines import plan
from windthrow.pipelines.catalogue.request import Request
from windthrow.pipelines.catalogue.section import StormsSection
from windthrow.pipelines.weather.ingest import selected
from windthrow.pipelines.weather.inputs import gather
from windthrow.pipelines.weather.section import STORE
from windthrow.pipelines.weather.survey import Survey
from windthrow.storage.catalogue import CATALOGUE
from windthrow.storage.cube import FINAL, Cube, Field, Layout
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


def fabricate_records(store, grid, files=None):
    """The records of a finished store of all the years, without its chunks.

    `files` is a folder whose files, in order, are to count as ingested.
    """
    layout, fields = Layout.choose(grid, HOURLY), {}
    for name in FIELDS:
        found = meaning(KNOWN[name].era5, KNOWN[name].units)
        attrs = {"units": found.units, "statistic": found.statistic, "interval_s": found.interval_s}
        fields[name] = asdict(Field(attrs=attrs))
    state = records.State(
        {"layout": layout.to_json(), "fields": fields, "attrs": {}}, finished=True
    )
    meta = {"status": dict.fromkeys(FIELDS, str(FINAL)), "grades": dict.fromkeys(FIELDS, "0")}
    inputs, survey = gather([files], store) if files else [], Survey(None, selected(**YEARS), [])
    state.meta["sources"] = {source.name: (survey.receipt(source), 1) for source in inputs}
    blocks = -(-HOURS // layout.block_steps)
    for n in range(blocks):
        shards = {shard_path(name, n): ("f" * 16, 12_345_678) for name in FIELDS}
        given = {source.name: "f" * 16 for source in inputs[n * len(inputs) // blocks :][:1]}
        state.pieces[block_name(n)] = Piece(
            block_name(n), "f" * 32, shards, meta | {"inputs": given}
        )
    records.Journal(Folder(store, WEATHER), 1).snapshot(state)


def fabricate_catalogue(output):
    """The records of the finished catalogue of a study's weather. Gives its jobs."""
    request = Request.of(Cube.open(output / STORE, WEATHER), None, **dict(StormsSection()), **YEARS)
    jobs, state = request.jobs(request.salt([])), records.State(request.settings, finished=True)
    found = {"objects": [100, 400], "unobserved": {"pressure": [], "gust": []}}
    for job in jobs:
        for name, count, meta in (
            (job.name, 4, found),
            (f"ids-{job.name}", 3, {"tracks": 9, "storms": 9}),
        ):
            files = {f"objects/{name}.{n}.parquet": ("f" * 16, 123_456) for n in range(count)}
            state.pieces[name] = Piece(name, job.key, files, meta)
    records.Journal(Folder(output / "storms", CATALOGUE), 1).snapshot(state)
    return jobs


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


def planned(study, state):
    try:
        table = plan(study)
    except InputError as error:
        # The plan is complete by the time that it finds this disk too small for the archive.
        if state != "to do" or "larger disk" not in str(error):
            raise
    else:
        assert table["state"][0] == state, table
        assert table["tasks"][1] > 6000, table
        assert state != "done" or table["state"][1] == state, table


def run(report, scratch):
    def measure(label, output, weather, state):
        study = {"output": str(output), "weather": weather} | YEARS
        taken = seconds(lambda: planned(study, state))
        report.figure(f"plan of 85 years of weather and storms: {label}", taken, "s", at_most=5)

    write_hollow_arco(scratch / "arco.zarr")
    write_tiny_months(months := scratch / "months")
    europe = EUROPE.lons[0], EUROPE.lats[-1], EUROPE.lons[-1], EUROPE.lats[0]
    origins = {"ARCO": {"files": str(scratch / "arco.zarr")}, "CDS": {"source": "cds"}}
    measure("1,020 files, empty", scratch / "none", {"files": str(months)}, "to do")
    for name, grid, bbox in (("Europe", EUROPE, europe), ("globe", GLOBE, None)):
        output, chosen = Location.of(scratch / name), {"bbox": bbox, "fields": list(FIELDS)}
        for origin, settings in origins.items():
            measure(f"{origin}, {name}, empty", output, settings | chosen, "to do")
        fabricate_records(output / STORE, grid, months)
        fabricate_catalogue(output)
        for origin, settings in origins.items():
            measure(f"{origin}, {name}, finished", output, settings | chosen, "done")
        measure(f"1,020 files, {name}, finished", output, {"files": str(months)}, "done")

    write_months(scratch / "global", GLOBE, months=1, hours=48)
    command = ("ingest", "weather", scratch / "global", "--to", scratch / "global.zarr")
    report.figure(
        "peak memory, globe, one worker", watched(*command, "--workers", 1)[1], "GiB", at_most=2
    )
