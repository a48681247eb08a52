"""Input just past each limit in docs/formats.md, given to the real command under a cap.

The size of a study as a cluster job is left out, because `submit` first opens the study's bucket.
"""

import shutil
import subprocess
import sys
import time
from contextlib import suppress

import pandas as pd
import psutil

from benchmarks import limits_inputs as past
from benchmarks.limits_inputs import GIB, MIB, SNAPSHOT
from tests import duration_scenes, studies
from windthrow import pipelines

CAP_BYTES, CAP_S = 2 * GIB, 60
# Memory is sampled: a child's own `ru_maxrss` would start from this process's.
_POLL_S = 0.02

# In a command, {} is the input.
TABLE = "attributes --areas areas.geojson --id area --table {} --to to"
AREAS = "grid --cell-km 50 --over {} --to to.gpkg"
WEATHER = "ingest weather {} --to to"
OUTAGES = "outages {} --to to"
MAPS = f"{OUTAGES} --areas areas.geojson"
STATIONS = "stations {} --areas areas.geojson --id area --to to"
DURATION = "duration log --areas counties.parquet --to to --weather"
PREDICT = "predict-duration lasting --weather hourly.parquet --to to.csv"
FORECAST = "forecast study.toml {} --to to"

TIME = pd.Timestamp("2021-01-11", tz="UTC")
POLES = "area,poles\n", "000,12\n"
COLLECTION = '{"type":"FeatureCollection","features":['
SQUARE = '{"type":"Polygon","coordinates":[[[10,50],[11,50],[11,51],[10,51],[10,50]]]}'
FEATURE = f'{{"type":"Feature","properties":{{"area":"a"}},"geometry":{SQUARE}}}'
DEEP = "[" * 100_000 + "]" * 100_000
DEEP_MAP = COLLECTION + FEATURE.replace('"a"', DEEP) + "]}"
REPORTS = "area,time,gust (m/s),temperature (degC)\n", "000,2021-01-11T00:00Z,9,1\n"
POSTS = "area,time,platform,text\n"
POST = "00001,2021-01-11T00:00Z,{},dark\n"
# Two rows 110 years apart, in 24 areas.
CENTURY = "area,time" + "".join(f",f{n}_mean" for n in range(87))
CENTURY += "".join(f"\n00001,{year}-06-01T00:00Z{',1' * 87}" for year in (1940, 2050))

# What is past its limit, the words that the refusal must have, the command, and its input.
# fmt: off
CASES = [
    ("Study file", "4 MiB", "plan {}", "s.toml", past.sparse(4 * MIB + 1)),
    ("Weather before 1940", "1940", WEATHER, "w.zarr", past.weather("1939-12-31")),
    ("Weather steps", "five minutes", WEATHER, "w.zarr", past.weather(step="1min")),
    ("Weather grid", "30,000,000", WEATHER, "w.zarr", past.weather(side=5478)),
    ("Gust thresholds", "1 to 15",
     "storms out/weather.zarr --to to" + "".join(f" --gust {n}" for n in range(10, 26))),
    ("Night-light grid", "60,000,000", "ingest lights {} --to to", "20210216.tif",
     past.raster(7746)),
    ("Grid cells", "2,000,000", "grid --cell-km 0.29 --bbox 10 50 16 54 --to to.gpkg"),
    ("Areas, GeoJSON", "2,000,000", AREAS, "a.geojson.gz",
     past.repeated(COLLECTION, f"{FEATURE},", count=2_000_000, tail=FEATURE + "]}")),
    ("Areas, GeoPackage", "2,000,000", AREAS, "a.gpkg", past.geopackage(2_000_001)),
    ("Areas, GeoParquet", "2,000,000", AREAS, "a.parquet", past.parquet(2_000_001, area="a")),
    ("File of areas", "4 GiB", AREAS, "a.gpkg", past.sparse(4 * GIB + 1)),
    ("File of areas, gzip", "4 GiB", AREAS, "a.geojson.gz",
     past.repeated(COLLECTION, f"{FEATURE},", size=4 * GIB)),
    ("Raster cells", "100,000 tiles", TABLE.replace("--table", "--canopy"), "r.tif",
     past.raster(330_000)),
    ("Text table", "4 GiB", TABLE, "t.csv", past.sparse(4 * GIB + 1, POLES[0] + POLES[1] * 50_000)),
    ("Text table, gzip", "4 GiB", TABLE, "t.csv.gz", past.repeated(*POLES, size=4 * GIB)),
    ("Line of text", "4 MiB", TABLE, "t.csv.gz", past.repeated("".join(POLES), "9", size=8 * MIB)),
    ("Columns", "20,000", TABLE, "t.csv", past.columns(20_000)),
    ("Workbook bytes, unpacked", "2 GiB", TABLE, "t.xlsx", past.zip_of(1, 2 * GIB + 1)),
    ("Workbook cells", "100,000,000", TABLE, "t.xlsx", past.workbook(1_000_001, 100)),
    ("JSON reply", "512 MiB", STATIONS, "r.json.gz", past.repeated("[", "1.5,", size=512 * MIB)),
    ("Archive files, zip", "1,000,000", MAPS, "o.zip", past.zip_of(1_000_001, 0)),
    ("Archive member", "4 GiB", MAPS, "o.zip", past.zip_of(1, 4 * GIB + 1)),
    ("Archive bytes, zip", "256 GiB", MAPS, "o.zip", past.zip_of(1025, 256 * MIB)),
    ("Archive bytes, tar", "256 GiB", MAPS, "o.tar", past.tar_of(1025, 256 * MIB)),
    ("Outage snapshot", "256 MiB", MAPS, f"{SNAPSHOT}.gz",
     past.repeated(COLLECTION, f"{FEATURE},", size=256 * MIB)),
    ("Events", "100,000", "outages outages.csv --events {} --to to", "e.csv", past.events(100_001)),
    ("Pairs of area and event", "50,000,000", "outages readings.csv --events {} --to to", "e.csv",
     past.events(50_001)),
    ("Station values, gzip", "100,000,000", STATIONS, "s.csv.gz",
     past.repeated(*REPORTS, count=50_000_000)),
    ("Station values, Parquet", "100,000,000", STATIONS, "s.parquet",
     past.parquet(25_000_001, area="000", time=TIME, gust_mph=9, temp_f=50, u10=1, v10=1)),
    ("Station values, 26 files", "100,000,000", STATIONS, "s", past.reports(26)),
    ("Features", "2,000", "train {} --to to", "t.csv",
     past.columns(2001, "area,event,customers_out", "a,b,1")),
    ("Hourly weather", "2,000,000,000", f"{DURATION} {{}}", "h.csv", past.text(CENTURY)),
    ("Posts", "10,000,000", f"{DURATION} hourly.parquet --posts {{}}", "p.csv.gz",
     past.repeated(POSTS, POST.format("reddit"), count=10_000_000)),
    ("Platforms", "4 platforms", f"{DURATION} hourly.parquet --posts {{}}", "p.csv",
     past.text(POSTS + "".join(map(POST.format, "abcde")))),
    ("Prediction of durations", "20,000,000", f"{PREDICT} --start 1950-01-01 --end 2046-01-01"),
    ("Forecast days", "62 days", FORECAST, "f.zarr", past.weather(times=62 * 24 + 2)),
    ("Forecast members", "1,000 members", FORECAST, "f.zarr", past.weather(members=1001)),
    # Were it not refused, the study's address for Open-Meteo is one that no request can go to.
    ("Open-Meteo points", "2,500", "forecast study.toml open-meteo --areas wide.parquet --to to"),
    ("What-ifs", "at most 20",
     "risk study.toml" + "".join(f" --what-if poles*{n}" for n in range(21))),
    ("Nesting, study", "nested too deeply", "plan {}", "s.toml", past.text(f"a = {DEEP}")),
    ("Nesting, JSON reply", "nested too deeply", STATIONS, "r.json", past.text(DEEP)),
    ("Nesting, areas", "cannot be read as areas", AREAS, "a.geojson", past.text(DEEP_MAP)),
    ("Nesting, snapshot", "depth", MAPS, SNAPSHOT, past.text(DEEP_MAP)),
]
# fmt: on


def run(report, scratch):
    _prepare(scratch)
    for label, words, command, *given in CASES:
        (folder := scratch / "case").mkdir()
        if given:
            name, write = given
            write(folder / name)
            command = command.format(f"case/{name}")
        code, said, cpu_s, peak = _capped(command.replace("--to to", "--to case/to"), scratch)
        shutil.rmtree(folder)
        report.figure(f"{label}: CPU time", cpu_s, "s")
        report.figure(f"{label}: peak memory", peak / GIB, "GiB", at_most=CAP_BYTES / GIB)
        if (
            code <= 0
            or words not in " ".join(said.split())
            or "Traceback" in said
            or len(said) > 600
        ):
            print(f"  MISSED: no short refusal with '{words}'. Exit status {code}: {said[-600:]}")
            report.missed.append(f"{label}: refusal")


def _prepare(scratch):
    """The ordinary inputs and fitted models that the commands need besides."""
    scene = studies.Scene(scratch)
    scene.settings |= {"model": {"evaluate": False}, "skip": ["map", "report"]}
    scene.settings["forecast"] = {"open_meteo_url": "http://"}
    pipelines.run(scene.file(), workers=1)
    wide = studies.districts()
    wide.set_geometry(wide.scale(4, 4, origin=(10, 50))).to_parquet(scratch / "wide.parquet")
    times = pd.date_range("2021-01-10", periods=40, freq="D", tz="UTC")
    rows = pd.MultiIndex.from_product([range(1000), times], names=["area", "time"])
    rows.to_frame().assign(customers_out=5).to_csv(scratch / "readings.csv", index=False)
    small = duration_scenes.Scene(days=60, count=400)
    small.areas.to_parquet(scratch / "counties.parquet")
    (hourly := small.weather()).to_parquet(scratch / "hourly.parquet")
    pipelines.outages(small.outages.assign(customers=1), areas=small.areas, to=scratch / "log")
    pipelines.duration(
        small.outages, weather=hourly, areas=small.areas, window_hours=1, to=scratch / "lasting"
    )


def _capped(command, folder):
    """The exit status, errors, CPU seconds and peak resident bytes, with any workers' added."""
    line = [sys.executable, "-m", "windthrow.pipelines", *command.split()]
    log, deadline, cpu_s, peak = folder / "errors.txt", time.monotonic() + CAP_S, 0.0, 0
    with log.open("w") as errors:
        child = psutil.Popen(line, cwd=folder, stdout=subprocess.DEVNULL, stderr=errors)
        while child.poll() is None:
            with suppress(psutil.NoSuchProcess):
                family = [child, *child.children(recursive=True)]
                peak = max(peak, sum(process.memory_info().rss for process in family))
                cpu_s = max(cpu_s, sum(sum(process.cpu_times()[:4]) for process in family))
                if peak > CAP_BYTES or time.monotonic() > deadline:
                    for process in family:
                        process.kill()
            time.sleep(_POLL_S)
    return child.returncode, log.read_text(), cpu_s, peak
