"""`lights` against exactextract, and its skill.

The rasters that are timed are simulated. The skill figures are on real nights (NASA Black Marble;
NOAA and the Earth Observation Group), and are development figures: the settings were chosen there.
"""

import os
import shutil
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from multiprocessing import get_context
from pathlib import Path

import numpy as np
import pandas as pd
import rasterio
from exactextract import exact_extract
from exactextract.raster import NumPyRasterSource

from benchmarks.measure import Report, real_data, seconds
from tests import dallas
from tests.granules import cell_areas, segment
from windthrow.pipelines import ingest_lights, lights
from windthrow.storage.areas import grid_areas

CORES = os.cpu_count() or 1
NIGHTS = 365
# The baseline runs on this many nights for each core, and is extended along their line to a year.
SAMPLES = {"raster-sequential": (2, 18), "feature-sequential": (1, 3)}


def run(report: Report, scratch: Path) -> None:
    speed(report, scratch)
    if folder := real_data():
        skill(report, scratch, folder / "lights")


def speed(report: Report, scratch: Path) -> None:
    rng = np.random.default_rng(0)
    areas = cell_areas(51, 131, (2.44 / 111.2, 3.66 / 96.3), west=-89.997, north=29.998)
    usual = rng.gamma(2, 10, (136, 600))
    segments = []
    for day in pd.date_range("2005-01-01", periods=NIGHTS):
        cloud = np.kron(rng.random((4, 10)) < 0.3, np.ones((34, 60)))
        vis = np.clip(usual * rng.lognormal(0, 0.1, usual.shape), 0, 63)
        layers = {"tir": rng.integers(180, 220, usual.shape), "li": rng.random(usual.shape)}
        segments.append(
            segment(scratch / "dmsp", f"F15{day:%Y%m%d}0200", vis, flag=cloud, **layers)
        )
    store = scratch / "dmsp.zarr"
    report.figure(
        "ingest 365 DMSP segments", seconds(partial(ingest_lights, scratch / "dmsp", to=store)), "s"
    )
    baseline = {}
    with ProcessPoolExecutor(CORES, mp_context=get_context("spawn")) as pool:
        warm = partial(_extract_nights, areas=areas[:99], strategy="raster-sequential")
        list(pool.map(warm, [segments[:1]] * 4 * CORES))
        for strategy, samples in SAMPLES.items():
            work = partial(_extract_nights, areas=areas, strategy=strategy)
            short, long = (
                seconds(lambda n=n, f=work: list(pool.map(f, [segments[:n]] * CORES)))
                for n in samples
            )
            slope = (long - short) / (samples[1] - samples[0])
            baseline[strategy] = short + slope * (NIGHTS / CORES - samples[0])
            report.figure(f"exactextract {strategy}, extended to a year", baseline[strategy], "s")

    def ours(**options: bool) -> float:
        shutil.rmtree(scratch / "out", ignore_errors=True)
        return seconds(partial(lights, store, areas=areas, to=scratch / "out", **options))

    best = min(baseline.values())
    taken = min(ours(values_only=True) for _ in range(3))
    report.figure("6,681 areas x 365 nights x 3 layers, Zarr to Parquet", taken, "s")
    report.figure("  against exactextract's best", best / taken, "x", at_least=20)
    taken = min(ours() for _ in range(3))
    report.figure("with the estimates and the map, which the baseline lacks", taken, "s")
    report.figure("  the whole command against exactextract's best", best / taken, "x", at_least=20)


def _extract_nights(segments: list[list[Path]], areas: pd.DataFrame, strategy: str) -> int:
    """All the masked layers in one call, so that each area's coverage is computed once."""
    rasters = []
    for *layers, flags in segments:
        with rasterio.open(flags) as file:
            cloudy = file.read(1) & 1 > 0
        for layer in layers:
            with rasterio.open(layer) as file:
                values = np.where(cloudy, np.float32(np.nan), file.read(1))
                rasters.append(NumPyRasterSource(values, *file.bounds, name=f"n{len(rasters)}"))
    kinds = ["mean", "stdev", "min", "max", "count"]
    return len(exact_extract(rasters, areas, kinds, strategy=strategy, output="pandas"))


def skill(report: Report, scratch: Path, folder: Path) -> None:
    for name in ("dallas", "dallas-snow", "puerto-rico-monthly"):
        ingest_lights(folder / name, to=scratch / name)
    counts = dallas.skill(scratch / "dallas")
    report.figure("Dallas: area-nights before storms, over 90 % clear", counts["clear"])
    report.figure("  with a verdict", 100 * counts["judged"] / counts["clear"], "%", at_least=50)
    report.figure(
        "  of those, called dark", 100 * counts["dark"] / counts["judged"], "%", at_most=2
    )
    for place in ("block", "scene"):
        for loss in dallas.LOSSES:
            found, painted = counts[place, loss]
            label, target = (
                f"  a {loss:.0%} loss painted into a {place}, found",
                90 if loss == 0.5 else None,
            )
            report.figure(label, 100 * found / painted, "%", at_least=target)
    lights(scratch / "dallas-snow", areas=dallas.cells(), to=scratch / "snow")
    rows = pd.read_parquet(scratch / "snow/estimates").dropna(subset="radiance").set_index("time")
    lit = (rows.loc["2021-02-16", "state"] == "lit").sum()
    report.figure("Dallas under snow, 2021-02-16: areas called lit", lit, at_most=0)
    for state, most in (("dark", 0), ("unobserved", None)):
        share = 100 * (rows.loc["2021-02-21":, "state"] == state).mean()
        report.figure(f"  clear area-nights from 2021-02-21 on: {state}", share, "%", at_most=most)
    cells = grid_areas(5, bbox=(-66.43, 17.95, -65.62, 18.48))
    lights(scratch / "puerto-rico-monthly", areas=cells, to=scratch / "maria")
    curve = pd.read_parquet(scratch / "maria/recovery").set_index("time")
    for month in ("2017-08-01", "2017-10-01", "2018-01-01", "2018-04-01"):
        row = curve.loc[month]
        report.figure(f"Puerto Rico, {month[:7]}: light", 100 * row["light_share"], "%")
        share = row["areas_dark"] / (row["areas_dark"] + row["areas_lit"])
        report.figure("  judged areas that are dark", 100 * share, "%")
