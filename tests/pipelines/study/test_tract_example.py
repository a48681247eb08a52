"""The study file of docs/tract-example.md, on simulated files in the publishers' own forms."""

import json

import geopandas as gpd
import numpy as np
import pandas as pd
import pytest
import shapely
from rasterio import Affine

from tests.outage_records import at, feature, write_snapshot
from tests.places import write_raster
from tests.tutorials.pages import DOCS, follow

TRACTS = [f"26163{5001 + n}00" for n in range(12)]
# The hour at which each storm peaks, and its gust in km/h.
STORMS = {30: 72, 100: 90, 170: 81, 240: 108}


def strip(first, last):
    """From one tract's western edge to another's."""
    return shapely.box(-83.2 + first / 100, 42.3, -83.2 + last / 100, 42.31)


def write_areas(folder):
    shapes = [strip(n, n + 1) for n in range(12)]
    tracts = gpd.GeoDataFrame({"GEOID": TRACTS, "ALAND": 914_000}, geometry=shapes, crs=4269)
    tracts.to_file(folder / "tracts.shp.zip")
    (folder / "tracts.shp.zip").rename(folder / "tl_2023_26_tract.zip")
    header = ["B11001_001E", "B17001_001E", "B17001_002E", "B25034_001E", "B25034_010E"]
    rows = [[*header, "B25034_011E", "state", "county", "tract"]]
    for n, tract in enumerate(TRACTS):
        counts = (1000 + 50 * n, 2000, 500 + 20 * (n % 5), 800, 100, 100 + 8 * (n % 3))
        rows.append([*map(str, counts), "26", "163", tract[5:]])
    (folder / "acs.json").write_text(json.dumps(rows))
    svi = pd.DataFrame({"ST": 26, "FIPS": TRACTS, "RPL_THEMES": [0.75, -999, *np.arange(10) / 10]})
    svi.to_csv(folder / "SVI_2022_Michigan.csv", index=False)
    canopy = np.tile(np.repeat(10 + np.arange(12) % 4, 5), (5, 1)).astype("u1")
    write_raster(folder / "canopy.tif", canopy, Affine(0.002, 0, -83.2, 0, -0.002, 42.31))


def write_weather(folder):
    lines = [
        "latitude,longitude,elevation,utc_offset_seconds,timezone,timezone_abbreviation",
        "42.3,-83.1,190.0,0,GMT,GMT\n",
        "time,wind_gusts_10m (km/h),precipitation (mm),temperature_2m (°C)",
    ]
    lines += [f"{at(h):%Y-%m-%dT%H:%M},{STORMS.get(h, 18)},0.20,{h / 10}" for h in range(280)]
    (folder / "open-meteo.csv").write_text("\n".join(lines), encoding="utf-8")


def write_outages(folder):
    for hour in range(280):
        features = [feature(strip(11.2, 11.4), 1, f"fault-{hour}", STORM_MODE="NORMAL")]
        for peak, gust in STORMS.items():
            if 1 <= hour - peak <= 6:
                tracts = gust // 9 - 4
                features.append(feature(strip(0, tracts), tracts * gust // (hour - peak), peak))
        write_snapshot(folder / "snapshots", hour, features)


@pytest.mark.slow
def test_the_page_takes_downloads_to_the_papers_table(tmp_path):
    for write in (write_areas, write_weather, write_outages):
        write(tmp_path)
    found = follow(DOCS / "tract-example.md", tmp_path).names
    table = found["table"]
    expected = {
        "customers_out": 72,
        "customers": 1000,
        "poverty_rate": 25,
        "pct_pre1950": 25,
        "canopy_pct": 10,
        "svi": 0.75,
        "gust_max": 20,
        "precip_sum": 5,
        "temp_min": 1.8,
    }
    assert table.iloc[0][list(expected)].to_dict() == pytest.approx(expected, rel=1e-3)
    keys = {"area", "event", "start", "end", "lon", "lat", "weather_coverage"}
    assert set(table) == keys | set(expected)
    assert len(table) == 48
    assert table["svi"].isna().sum() == 4
    assert table.iloc[10]["customers_out"] == 0
    assert "logistic+negbin" in set(found["scores"]["model"])
