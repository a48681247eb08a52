"""How `storms` grows with the length of the record, the grid and the number of objects."""

import json
import shutil
import subprocess
import sys

import numpy as np

from benchmarks.measure import seconds
from benchmarks.simulated_weather import EUROPE, GLOBE, write_store
from windthrow.engine.grid import Grid
from windthrow.engine.storms import objects, tracking
from windthrow.engine.storms.settings import Layer, Method

YEAR = 8760
_MEASURED = """
import json, re, sys, time
from windthrow.pipelines import storms
start = time.perf_counter()
storms(sys.argv[1], to=sys.argv[2], workers=int(sys.argv[3]))
peak = re.search(r"VmHWM:\\s*(\\d+)", open("/proc/self/status").read())[1]
print(json.dumps([time.perf_counter() - start, int(peak) / 2**20]))
"""


def time_and_gib(scratch, grid, hours, workers):
    """In a process of its own. The weather repeats after a few blocks, to save disk."""
    store, out = scratch / "w.zarr", scratch / "storms"
    write_store(store, grid, hours, distinct_blocks=8 if grid is EUROPE else 1)
    command = [sys.executable, "-c", _MEASURED, store, out, str(workers)]
    measured = json.loads(subprocess.run(command, check=True, capture_output=True).stdout)
    shutil.rmtree(store)
    shutil.rmtree(out)
    return measured


def linking(side, name):
    """Seconds for each object, and objects in a frame, on white noise."""
    grid = Grid(lat0=40, lon0=0, dlat=0.05, dlon=0.05, rows=side, columns=side)
    gust = np.random.default_rng(0).normal(12, 4, (24, side, side)).astype("f4")
    method = Method(layers=(Layer("wind", 15),), tracking=name)
    setup = objects.Setup(grid=grid, method=method, fields=["gust"])
    found = objects.find(setup, lambda _: iter([(0, gust)]), None)
    time = seconds(lambda: tracking.track(found, method, grid, 1, 0), repeats=3)
    return time, len(found.outlines) / len(gust)


def run(report, scratch):
    time_and_gib(scratch, EUROPE, 120, 1)  # Compiles, on a first run.
    one, ten = (time_and_gib(scratch, EUROPE, years * YEAR, 2) for years in (1, 10))
    report.figure("Europe, ten years, two workers", ten[0], "s")
    report.figure("  time against one year", ten[0] / one[0], "x", at_most=11)
    report.figure("  peak memory against one year", ten[1] / one[1], "x", at_most=1.25)
    report.figure(
        "Globe, peak memory of one worker", time_and_gib(scratch, GLOBE, 96, 1)[1], "GiB", at_most=2
    )
    for name in ("overlap", "paper"):
        (few_s, few), (many_s, many) = linking(63, name), linking(200, name)
        label = f"{name} linking: time an object, {many:,.0f} a frame against {few:,.0f}"
        report.figure(label, (many_s / many) / (few_s / few), "x", at_most=2)
