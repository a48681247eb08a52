"""Outage records: allocation against an overlay per snapshot, and a national EAGLE-I year."""

from pathlib import Path

import geopandas as gpd
import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.csv as pacsv
import shapely

from benchmarks.measure import Report, real_data, seconds, watched
from windthrow.pipelines import outages
from windthrow.storage.areas import read_areas
from windthrow.storage.outages.polylines import decode_polygons

SAMPLED_SNAPSHOTS = 150
COUNTIES, STEPS, ROWS = 3100, 365 * 96, 25_000_000


def run(report: Report, scratch: Path) -> None:
    if data := real_data():
        allocation(report, scratch, data)
    national_year(report, scratch)


def allocation(report, scratch, data):
    files = [
        data / "outages" / f"dte_map_{name}" for name in ("features.parquet", "snapshots.csv.gz")
    ]
    areas = read_areas(data / "areas/tracts2020_dte_13_counties.geojson.gz", id="GEOID")
    features = pd.read_parquet(files[0])
    times = pd.read_csv(files[1], parse_dates=["snapshot_utc"]).query("status == 'ok'")[
        "snapshot_utc"
    ]
    tracts = areas.frame[["area", "geometry"]].to_crs("EPSG:6933")
    sample = [snapshot(features, time) for time in times.sample(SAMPLED_SNAPSHOTS, random_state=0)]
    overlay(sample[0], tracts)
    baseline = seconds(lambda: [overlay(one, tracts) for one in sample]) * len(times) / len(sample)
    folders = (scratch / f"map-{n}" for n in range(2))
    ours = seconds(
        lambda: outages(files, areas=areas, threshold_customers=10_000, to=next(folders)), repeats=2
    )
    report.figure(
        f"overlay per snapshot, {len(times):,} DTE snapshots (from a sample)", baseline, "s"
    )
    report.figure("outages, from the files to stored series and peaks", ours, "s")
    report.figure("outages against overlay per snapshot", baseline / ours, "x", at_least=50)


def snapshot(features, time):
    """Decoded and projected beforehand, so that the baseline pays only for the allocation."""
    shown = features[(features["first_seen"] <= time) & (features["last_seen"] >= time)]
    shapes = decode_polygons(pd.Index(shown["area_polyline"]), source="the sample")
    shapes = np.where(shapely.is_missing(shapes), shapely.points(shown[["lon", "lat"]]), shapes)
    return gpd.GeoDataFrame(shown[["customers"]], geometry=shapes, crs=4326).to_crs("EPSG:6933")


def overlay(shown, tracts):
    points = shown.geom_type == "Point"
    found = [gpd.sjoin(shown[points], tracts)]
    if not points.all():
        polygons = shown[~points].assign(whole=shown[~points].area)
        parts = gpd.overlay(polygons, tracts, keep_geom_type=False, make_valid=True)
        found.append(parts.assign(customers=parts["customers"] * parts.area / parts["whole"]))
    return pd.concat(found).groupby("area")["customers"].sum()


def national_year(report, scratch):
    file = scratch / "eaglei_outages_2023.csv"
    rows = write_year(file)
    options = {"threshold_customers": 500_000}
    folders = (scratch / f"year-{n}" for n in range(3))
    peaks = outages(file, to=next(folders), **options)
    baseline = seconds(lambda: pacsv.read_csv(file), repeats=2)
    ours = seconds(lambda: outages(file, to=next(folders), **options), repeats=2)
    pa.default_memory_pool().release_unused()
    wall, peak = watched("outages", file, "--threshold", 500_000, "--to", scratch / "command")
    report.figure(f"pyarrow reads a simulated EAGLE-I year of {rows:,} rows", baseline, "s")
    report.figure(f"outages makes its series and {len(peaks):,} event peaks", ours, "s")
    report.figure("the same as a command, with Python's start", wall, "s")
    report.figure("outages' time over pyarrow's", ours / baseline, "x", at_most=2)
    report.figure("peak memory of the command", peak, "GiB", at_most=3)


def write_year(file):
    """Simulated: large counties are listed more often, and 40 storms each hit 150 counties."""
    rng = np.random.default_rng(0)
    fips = 1001 + 2 * np.arange(COUNTIES) + 900 * (np.arange(COUNTIES) // 62)
    chance = rng.beta(0.6, 2, COUNTIES)
    chance *= 0.975 * ROWS / STEPS / chance.sum()
    storms = list(
        zip(rng.integers(STEPS, size=40), rng.integers(COUNTIES - 150, size=40), strict=True)
    )
    county = pa.array([f"County {n}" for n in range(COUNTIES)])
    state = pa.array([f"State {n // 62}" for n in range(COUNTIES)])
    rows = 0
    with open(file, "wb") as sink:
        sink.write(b"fips_code,county,state,customers_out,run_start_time\n")
        for steps in np.array_split(np.arange(STEPS), 73):
            listed = rng.random((len(steps), COUNTIES), np.float32) < chance
            out = np.zeros(listed.shape, np.int64)
            out[listed] = rng.geometric(0.03, listed.sum())
            for start, first in storms:
                fading = np.where(steps >= start, 8000 * np.exp(-abs(steps - start) / 20), 0)
                out[:, first : first + 150] += fading.astype(np.int64)[:, None]
            step, area = np.nonzero(out)
            stamps = np.datetime64("2023-01-01T00:00:00") + steps * np.timedelta64(15, "m")
            columns = [fips[area], county.take(area), state.take(area), out[step, area]]
            table = pa.table(
                [*columns, pa.array(stamps).cast(pa.string()).take(step)], list("abcde")
            )
            pacsv.write_csv(
                table, sink, pacsv.WriteOptions(include_header=False, quoting_style="none")
            )
            rows += len(table)
    return rows
