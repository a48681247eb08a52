"""The duration paper's region: EAGLE-I episodes (PNNL) and ERA5-Land in 82 counties, 2014-21."""

from pathlib import Path
from typing import Any

import pandas as pd

from windthrow.pipelines import outages, station_weather
from windthrow.storage.areas import read_areas


def prepare(data: Path, scratch: Path) -> dict[str, Any]:
    """Run the earlier stages, and give the arguments of `duration`.

    The list has only episodes near a reported disturbance, yet every other time counts as quiet.
    """
    folder = data / "northwest"
    counties = read_areas(data / "areas" / "us_counties.geojson.gz", id="id").frame
    areas = counties[counties["area"].isin(pd.read_csv(folder / "points.csv", dtype=str)["fips"])]
    station_weather(folder / "weather_hourly.parquet", areas=areas, to=scratch / "stations")
    outages(
        folder / "episodes.csv",
        areas=areas,
        unlisted="zero",
        threshold_customers=200,
        to=scratch / "outages",
    )
    return {
        "outages": scratch / "outages",
        "weather": scratch / "stations",
        "areas": areas,
        "validation_start": "2018",
        "test_start": "2020",
    }
