"""`storms`, Zarr to GeoParquet with all features, on simulated weather of 12 fields."""

import os
import shutil
import subprocess
import sys
from contextlib import contextmanager
from importlib.util import find_spec

import xarray as xr
from zarr.codecs import BloscCodec

from benchmarks import storm_recipes as recipes
from benchmarks.measure import seconds
from benchmarks.simulated_weather import EUROPE, GLOBE, write_store
from windthrow.pipelines import storms


@contextmanager
def one_core():
    """Every thread of this process shares one core."""
    cores = os.sched_getaffinity(0)

    def pin(allowed):
        for thread in os.listdir("/proc/self/task"):
            os.sched_setaffinity(int(thread), allowed)

    pin({min(cores)})
    try:
        yield
    finally:
        pin(cores)


def compare(report, scratch, name, grid, hours, sample_hours, tobac_hours):
    store, out, sample = scratch / "w.zarr", scratch / "storms", scratch / "sample.zarr"
    cube = write_store(store, grid, hours, distinct_blocks=12 if grid is EUROPE else 2)
    # The recipes get a plain store with the same codec, since zarr-python reads shards slower.
    head = cube.to_xarray().isel(time=slice(sample_hours)).load()
    layout = {
        "chunks": (24 if grid is EUROPE else 1, *grid.shape),
        "compressors": BloscCodec(cname="lz4", shuffle="shuffle", typesize=4),
    }
    head.to_zarr(sample, encoding=dict.fromkeys(head.data_vars, layout), consolidated=False)

    def rate(work, repeats=2):
        times = []
        for _ in range(repeats):
            shutil.rmtree(out, ignore_errors=True)
            os.sync()
            times.append(seconds(work))
        return hours / min(times)

    def read():
        for block in cube.blocks():
            for field in cube.fields:
                for _ in block.stream(field):
                    pass

    storms(store, to=out, end=cube.span()[0] + 3600)  # Compiles, on a first run.
    with one_core():
        ours = rate(lambda: storms(store, to=out, workers=1))
        objects = storms(store, to=out).output.meta["counts"]["objects"] / hours
        reading = hours / seconds(read, repeats=2)
        report.figure(
            f"{name}: {hours} frames, {objects:.0f} objects each, one core", ours, "frames/s"
        )
        report.figure("  share of read-only speed", 100 * ours / reading, "%")
        for label, describe, target in (
            ("plain recipe", recipes.plain, 8),
            ("ndimage + contourpy recipe", recipes.vectorised, 2),
        ):
            time = seconds(
                lambda d=describe: recipes.catalogue(sample, scratch / "r", d), repeats=2
            )
            report.figure(
                f"  against the {label}", ours * time / sample_hours, "x", at_least=target
            )
        if find_spec("tobac"):
            part = xr.open_zarr(sample, consolidated=False).isel(time=slice(tobac_hours)).load()
            recipes.with_tobac(part.isel(time=slice(2), lat=slice(161), lon=slice(281)))
            time = seconds(lambda: recipes.with_tobac(part))
            report.figure("  against tobac", ours * time / tobac_hours, "x", at_least=50)
        else:
            print("  tobac is not installed: see docs/performance.md")
    both = rate(lambda: storms(store, to=out, workers=2))
    report.figure("  two workers against one", both / ours, "x", at_least=1.6)
    command = [sys.executable, "-m", "windthrow.pipelines", "storms", store, "--to", out]
    line = rate(
        lambda: subprocess.run([*command, "--workers", "2"], check=True, capture_output=True), 1
    )
    report.figure("  command line, two workers, start-up included", line, "frames/s")
    for folder in (store, out, sample):
        shutil.rmtree(folder)


def run(report, scratch):
    compare(report, scratch, "Europe", EUROPE, 8760, 240, 24)
    compare(report, scratch, "Globe", GLOBE, 192, 12, 2)
