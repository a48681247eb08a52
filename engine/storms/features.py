"""The features of a storm object that Tervo et al. (2021) extract, under our names."""

from collections.abc import Iterable

import pandas as pd


def _each(fields: Iterable[str], *statistics: str) -> list[str]:
    return [f"{field}_{statistic}" for field in fields for statistic in statistics]


FOREST = ("site_fertility", "stand_diameter", "stand_height", "canopy_cover", "site_class")
# The 35 that the authors' code trains on.
USED = (
    *("speed_kmh", "direction_deg", "area_km2", "area_change_km2", "week"),
    *_each(
        ["temperature", "dewpoint", "water_vapour", "boundary_layer_height"], "min", "mean", "max"
    ),
    *_each(["wind_speed", "gust"], "mean", "max", "std"),
    *_each(["wind_direction"], "mean", "std"),
    *_each(["cape", "forest_age"], "mean", "max"),
    "surface_pressure_min",
    *_each(FOREST, "mean"),
)
UNUSED = (
    *("low_distance_km", "low_speed_kmh", "low_direction_deg", "cape_min", "forest_age_std"),
    *_each(FOREST, "max", "std"),
    *_each(["precipitation", "snowfall"], "min", "mean", "max", "sum"),
    *_each(["snow_depth"], "min", "mean", "max"),
    "cloud_cover_mean",
)


def object_features(
    objects: pd.DataFrame, static: Iterable[str], *, extended: bool
) -> pd.DataFrame:
    """Those features that `objects`, joined with their tracks, have the fields for.

    The mean of every `static` raster is one too, whatever its name.
    """
    derived = {"week": objects["time"].dt.isocalendar()["week"].astype("int16")}
    for field in ("precipitation", "snowfall"):
        if f"{field}_mean" in objects:
            derived[f"{field}_sum"] = objects[f"{field}_mean"] * objects["cells"]
    available = objects.assign(**derived)
    wanted = dict.fromkeys([*USED, *_each(static, "mean"), *(UNUSED if extended else ())])
    return available[[name for name in wanted if name in available]]
