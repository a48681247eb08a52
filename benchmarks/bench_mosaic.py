"""Memory and scaling of `lights`: 100,000 areas on four simulated tiles, for a year."""

import os
import shutil
import subprocess
import sys
from dataclasses import replace
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd

from benchmarks.measure import Report, seconds
from tests.granules import CLEAR, CLOUDY, cell_areas, tile
from windthrow.pipelines import ingest_lights
from windthrow.storage.cube import CubeWriter
from windthrow.storage.cube.blocks import block_name, shard_path
from windthrow.storage.lights.store import LIGHTS
from windthrow.storage.publishing.pieces import staged_name

NIGHTS, FEW, SOME = 365, 4, 44
MEASURED = """
import re, sys, time
from windthrow.pipelines import lights
start = time.perf_counter()
lights(sys.argv[1], areas=sys.argv[2], to=sys.argv[3], end=sys.argv[4], workers=2)
peak = re.search(r"VmHWM:\\s*(\\d+)", open("/proc/self/status").read())[1]
print(time.perf_counter() - start, time.process_time(), peak)
"""


def run(report: Report, scratch: Path) -> None:
    rng = np.random.default_rng(0)
    usual = np.where(rng.random((2400, 2400)) < 0.3, rng.gamma(1, 20, (2400, 2400)), 0)
    days = pd.date_range("2022-01-01", periods=2)
    for day in days:
        for at in ("h08v05", "h09v05", "h08v06", "h09v06"):
            cloud = np.kron(rng.choice([CLEAR, CLEAR, CLOUDY], (8, 8)), np.ones((300, 300), int))
            tile(scratch / "tiles", day, usual * rng.uniform(0.9, 1.1), at=at, cloud_mask=cloud)
    store, areas = scratch / "tiles.zarr", scratch / "areas.parquet"
    taken = seconds(partial(ingest_lights, scratch / "tiles", to=store))
    report.figure("ingest one night of four Black Marble tiles", taken / len(days), "s")
    _repeat_to_a_year(store)
    cell_areas(250, 400, (0.0799, 0.0499), west=-99.99, north=39.99).to_parquet(areas)
    times = []
    for nights in (FEW, SOME, NIGHTS):
        shutil.rmtree(scratch / "out", ignore_errors=True)
        end = f"{days[0] + pd.Timedelta(days=nights - 1):%Y-%m-%d}"
        command = [sys.executable, "-c", MEASURED, store, areas, scratch / "out", end]
        taken, processor, peak_kib = map(float, subprocess.check_output(command).split())
        times.append(processor)
        report.figure(f"100,000 areas, four tiles, {nights} nights", taken, "s")
    report.figure(
        "  peak memory of the year, two workers together", peak_kib / 2**20, "GiB", at_most=2
    )
    growth = ((times[2] - times[1]) / (NIGHTS - SOME)) / ((times[1] - times[0]) / (SOME - FEW))
    report.figure(
        f"  processor time a night after {SOME} nights, over before", growth, "x", at_most=1.3
    )


def _repeat_to_a_year(store: Path) -> None:
    """Link the stored nights into the rest of the year, which spares writing some 10 GB."""
    with CubeWriter(store, LIGHTS) as writer:
        blocks = writer.stored.blocks()
        for night in range(len(blocks), NIGHTS):
            model, index, files = blocks[night % len(blocks)], blocks[0].index + night, {}
            for field in model.fields:
                source, path = shard_path(field, model.index), shard_path(field, index)
                files[path] = model.piece.files[source]
                os.link(
                    store / source, (writer.folder.staging / staged_name(path, files[path][0])).path
                )
            writer.record(replace(model.piece, name=block_name(index), files=files))
        writer.finish()
