"""`ingest weather` against xarray, on simulated months of Europe in the CDS's NetCDF layout."""

import shutil
import subprocess
import sys

import netCDF4
import numpy as np
import xarray as xr
from zarr.codecs import BloscCodec

from benchmarks.ingest_recipe import recipe
from benchmarks.measure import seconds
from benchmarks.simulated_weather import EUROPE, frames
from windthrow.pipelines import ingest_weather

MONTHS, HOURS = 4, 744
# ERA5's name: ours, ERA5's units, and the factor and offset that lead to them.
VARIABLES = {
    "fg10": ("gust", "m s**-1", 1, 0),
    "msl": ("pressure", "Pa", 128, -28_000),
    "tp": ("precipitation", "m", 2**-10, 0),
    "t2m": ("temperature", "K", 1, 273),
}
RECIPE_COMMAND = "import sys; from benchmarks.ingest_recipe import recipe; recipe(*sys.argv[1:])"


def write_months(folder, grid=EUROPE, months=MONTHS, hours=HOURS, names=tuple(VARIABLES)):
    """Deflated float32 in the NetCDF library's own chunks. Each month repeats the first."""
    folder.mkdir()
    first = folder / "00.nc"
    with netCDF4.Dataset(first, "w") as file:
        axes = {"valid_time": np.arange(hours), "latitude": grid.lats, "longitude": grid.lons}
        for name, values in axes.items():
            file.createDimension(name, len(values))
            file.createVariable(name, values.dtype, name)[:] = values
        file["valid_time"].units = "hours since 2010-01-01"
        for name in names:
            field, units, factor, offset = VARIABLES[name]
            options = {"zlib": True, "complevel": 1, "fill_value": np.nan}
            variable = file.createVariable(name, "f4", tuple(axes), **options)
            variable.units = units
            variable[:] = frames(field, grid, range(hours)) * np.float32(factor) + offset
    for month in range(1, months):
        with netCDF4.Dataset(shutil.copy(first, folder / f"{month:02d}.nc"), "a") as file:
            file["valid_time"][:] = month * hours + np.arange(hours)


def run(report, scratch):
    files, store = scratch / "files", scratch / "out.zarr"
    write_months(files)

    def fresh(work):
        shutil.rmtree(store, ignore_errors=True)
        return seconds(work)

    def python(*arguments):
        subprocess.run([sys.executable, *map(str, arguments)], check=True, capture_output=True)

    command = ("-m", "windthrow.pipelines", "ingest", "weather", files, "--to", store)
    plain = fresh(lambda: recipe(files, store))
    tuned = fresh(lambda: recipe(files, store, BloscCodec(cname="lz4", shuffle="shuffle")))
    plain_command = fresh(lambda: python("-c", RECIPE_COMMAND, files, store))
    ours_command = fresh(lambda: python(*command))
    ours = fresh(lambda: ingest_weather(files, to=store))
    rerun = seconds(lambda: ingest_weather(files, to=store))

    with xr.open_dataset(files / f"{MONTHS - 1:02d}.nc") as last:
        stored = ingest_weather(files, to=store)["gust"][-HOURS:]
        np.testing.assert_array_equal(stored, last["fg10"])
    gigabytes = MONTHS * HOURS * len(VARIABLES) * EUROPE.rows * EUROPE.columns * 4 / 1e9
    report.figure("open_mfdataset().to_zarr()", gigabytes / plain, "GB/s")
    report.figure("ingest_weather", gigabytes / ours, "GB/s")
    report.figure("ingest_weather over the recipe", plain / ours, "x", at_least=2)
    report.figure("the same, as commands", plain_command / ours_command, "x", at_least=2)
    report.figure("ingest_weather over the recipe with our compressor", tuned / ours, "x")
    report.figure("a rerun with nothing to do", rerun, "s")
