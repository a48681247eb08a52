"""Reading tables, tree cover at 30 m, and station weather, against plain recipes. Simulated."""

import time
from pathlib import Path

import geopandas as gpd
import numpy as np
import pandas as pd
import rasterio
import shapely
from exactextract import exact_extract

from benchmarks.measure import Report, seconds
from windthrow import pipelines
from windthrow.storage.areas import read_areas
from windthrow.storage.tables import read_table, to_times

TABLE_ROWS = 1_000_000
# 144 million cells of 30 m are about the land area of Michigan.
RASTER_SIDE = 12_000
TRACTS = 3_000
STATIONS, REPORT_HOURS = 100, 8760


def run(report: Report, scratch: Path) -> None:
    for part in (_tables, _canopy, _stations):
        part(report, scratch)


def _compare(report: Report, label: str, ours: float, baseline: str, theirs: float) -> None:
    report.figure(label, ours, "s")
    report.figure(f"  {baseline}", theirs, "s")
    report.figure("  speed-up", theirs / ours, "x")


def _tables(report: Report, scratch: Path) -> None:
    random, file = np.random.default_rng(0), scratch / "table.csv"
    stamps = pd.date_range("2024-04-01", periods=10_000, freq="15min").strftime("%m/%d/%Y %H:%M")
    pd.DataFrame(
        {
            "area": random.choice([f"{n:05}" for n in range(3000)], TABLE_ROWS),
            "time": random.choice(stamps.to_numpy(), TABLE_ROWS),
            "customers_out": random.integers(0, 5000, TABLE_ROWS),
            "gust": random.gamma(4, 3, TABLE_ROWS).round(2),
        }
    ).to_csv(file, index=False)

    def ours() -> None:
        to_times(read_table(file, text=["area"])["time"], source=file, timezone="America/Detroit")

    def theirs() -> None:
        times = pd.to_datetime(
            pd.read_csv(file, dtype={"area": str})["time"], format="%m/%d/%Y %H:%M"
        )
        times.dt.tz_localize("America/Detroit").dt.tz_convert("UTC")

    label = f"CSV of {TABLE_ROWS:,} rows with local times"
    _compare(report, label, seconds(ours, repeats=2), "pandas", seconds(theirs, repeats=2))


def _tracts(box: shapely.Polygon, crs: int) -> gpd.GeoDataFrame:
    west, south, east, north = box.bounds
    seeds = np.random.default_rng(0).uniform((west, south), (east, north), (TRACTS, 2))
    cells = shapely.get_parts(shapely.voronoi_polygons(shapely.multipoints(seeds))) & box
    return gpd.GeoDataFrame({"area": [f"t{n}" for n in range(TRACTS)]}, geometry=cells, crs=crs)


def _canopy(report: Report, scratch: Path) -> None:
    file, west, north = scratch / "canopy.tif", 700_000, 2_500_000
    band = np.random.default_rng(0).integers(0, 101, (500, RASTER_SIDE), np.uint8)
    shape = {"width": RASTER_SIDE, "height": RASTER_SIDE, "count": 1, "dtype": "uint8"}
    place = {"crs": 5070, "transform": rasterio.Affine(30, 0, west, 0, -30, north)}
    with rasterio.open(file, "w", tiled=True, **shape, **place) as raster:
        for row in range(0, RASTER_SIDE, len(band)):
            raster.write(band, 1, window=((row, row + len(band)), (0, RASTER_SIDE)))
    side = 30 * RASTER_SIDE
    tracts = _tracts(shapely.box(west, north - side, west + side, north), 5070)
    pipelines.attributes(tracts[:1], to=scratch / "compiled", canopy=file)
    start = time.perf_counter()
    found = pipelines.attributes(tracts, to=scratch / "attributes", canopy=file)
    middle = time.perf_counter()
    expected = exact_extract(str(file), tracts, ["mean"], output="pandas")["mean"]
    label = f"Tree cover, {RASTER_SIDE**2:,} cells onto {TRACTS:,} tracts"
    _compare(report, label, middle - start, "exactextract", time.perf_counter() - middle)
    report.figure("  largest difference", (found["canopy_pct"] - expected).abs().max(), "% cover")


def _stations(report: Report, scratch: Path) -> None:
    random = np.random.default_rng(0)
    tracts = _tracts(shapely.box(-86, 42, -83, 45), 4326)[:500]
    sites = pd.DataFrame(
        random.uniform((-86, 42), (-83, 45), (STATIONS, 2)), columns=["lon", "lat"]
    )
    sites["station"] = [f"s{n}" for n in range(STATIONS)]
    times = pd.date_range("2023-01-01 00:20", periods=REPORT_HOURS * 3, freq="20min", tz="UTC")
    rows = pd.MultiIndex.from_product([sites["station"], times], names=["station", "time"])
    table = rows.to_frame(index=False).assign(gust_mph=random.gamma(4, 5, len(rows)).round())
    table.to_parquet(file := scratch / "stations.parquet")
    areas = read_areas(tracts)

    def ours() -> None:
        pipelines.station_weather(file, areas=areas, sites=sites, to=scratch / "stations")

    def theirs() -> None:
        """The nearest station alone, and one column where ours writes five."""
        frame = pd.read_parquet(file)
        hourly = frame.groupby(["station", frame["time"].dt.ceil("h")])["gust_mph"].max() * 0.44704
        points = gpd.GeoDataFrame(sites, geometry=shapely.points(sites[["lon", "lat"]]), crs=4326)
        nearest = tracts.to_crs(5070).sjoin_nearest(points.to_crs(5070)).drop_duplicates("area")
        joined = nearest[["area", "station"]].merge(hourly.reset_index(), on="station")
        joined.drop(columns="station").to_parquet(scratch / "plain.parquet")

    import dask.dataframe  # noqa: F401  The returned frame's import is no part of the work.

    label = f"A year of {STATIONS} stations, every 20 minutes, onto {len(tracts)} areas"
    _compare(report, label, seconds(ours), "pandas, nearest station only", seconds(theirs))
