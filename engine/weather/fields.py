"""The plain names and units of stored weather fields, and what each is called in files."""

import re
from dataclasses import dataclass, replace
from typing import Literal

import numpy as np
from numpy.typing import NDArray

from windthrow.engine.errors import InputError
from windthrow.engine.weather.units import SAME, Conversion, conversion

# What a value at time T is. All but an instant cover the `interval_s` seconds that end at T.
Statistic = Literal["instant", "maximum", "minimum", "mean", "sum"]
# ECMWF's own test for the spurious 10 m winds of ERA5, on each component.
SPURIOUS_WIND_M_S = 50.0


@dataclass(frozen=True)
class Quantity:
    """A field that windthrow knows by name.

    `era5` is its name in the CDS and in ARCO-ERA5, `short` lists ECMWF's short names, and `other`
    further ones. Data that lies wholly outside `plausible` has the wrong units, and a value
    under `lowest` is a code for missing.
    """

    units: str
    long_name: str
    standard_name: str | None = None
    era5: str | None = None
    short: str = ""
    other: str = ""
    statistic: Statistic = "instant"
    plausible: tuple[float, float] = (float("-inf"), float("inf"))
    lowest: float = -500.0


_AIR_C = (-150.0, 150.0)
# fmt: off
FIELDS = {
    "gust": Quantity(
        "m/s", "Wind gust at 10 m", "wind_speed_of_gust",
        "10m_wind_gust_since_previous_post_processing", "fg10 10fg",
        "wind_gust wind_gusts_10m gusts i10fg instantaneous_10m_wind_gust "
        "max_i10fg 10fg3 fg10_3 fg310 10fg6 fg10_6 p10fg6", "maximum", lowest=-50.0),
    "pressure": Quantity(
        "hPa", "Mean sea level pressure", "air_pressure_at_mean_sea_level",
        "mean_sea_level_pressure", "msl",
        "mslp prmsl psl slp pressure_msl sea_level_pressure air_pressure_at_sea_level",
        plausible=(500.0, 5000.0), lowest=1.0),
    "precipitation": Quantity(
        "mm", "Precipitation", "lwe_thickness_of_precipitation_amount",
        "total_precipitation", "tp", "precip precipitation_amount", "sum", lowest=-50.0),
    "large_scale_precipitation": Quantity(
        "mm", "Large-scale precipitation", "lwe_thickness_of_stratiform_precipitation_amount",
        "large_scale_precipitation", "lsp", statistic="sum"),
    "convective_precipitation": Quantity(
        "mm", "Convective precipitation", "lwe_thickness_of_convective_precipitation_amount",
        "convective_precipitation", "cp", statistic="sum"),
    "snowfall": Quantity(
        "mm", "Snowfall, as water", "lwe_thickness_of_snowfall_amount",
        "snowfall", "sf", statistic="sum"),
    "freezing_rain": Quantity("mm", "Freezing rain", short="fzra", statistic="sum"),
    "precipitation_type": Quantity(
        "code", "Precipitation type (WMO code table 4.201; 3 is freezing rain)", None,
        "precipitation_type", "ptype"),
    "snow_depth": Quantity(
        "mm", "Snow depth, as water", "lwe_thickness_of_surface_snow_amount", "snow_depth", "sd"),
    "wind_u": Quantity(
        "m/s", "Eastward wind at 10 m", "eastward_wind", "10m_u_component_of_wind", "u10 10u",
        "uas"),
    "wind_v": Quantity(
        "m/s", "Northward wind at 10 m", "northward_wind", "10m_v_component_of_wind", "v10 10v",
        "vas"),
    "wind_speed": Quantity(
        "m/s", "Wind speed at 10 m", "wind_speed", None, "si10 10si",
        "10m_wind_speed wind_speed_10m sfcwind"),
    "temperature": Quantity(
        "degC", "Air temperature at 2 m", "air_temperature", "2m_temperature", "t2m 2t",
        "tas temperature_2m", plausible=_AIR_C),
    "dewpoint": Quantity(
        "degC", "Dewpoint at 2 m", "dew_point_temperature", "2m_dewpoint_temperature", "d2m 2d",
        "dew_point_2m", plausible=_AIR_C),
    "surface_pressure": Quantity(
        "hPa", "Surface pressure", "surface_air_pressure", "surface_pressure", "sp",
        plausible=(100.0, 5000.0)),
    "water_vapour": Quantity(
        "kg/m2", "Total column water vapour", "atmosphere_mass_content_of_water_vapor",
        "total_column_water_vapour", "tcwv", "pwat"),
    "cape": Quantity(
        "J/kg", "Convective available potential energy",
        "atmosphere_convective_available_potential_energy",
        "convective_available_potential_energy", "cape"),
    "boundary_layer_height": Quantity(
        "m", "Boundary layer height", "atmosphere_boundary_layer_thickness",
        "boundary_layer_height", "blh"),
    "cloud_cover": Quantity(
        "1", "Total cloud cover", "cloud_area_fraction", "total_cloud_cover", "tcc"),
    "soil_moisture": Quantity(
        "m3/m3", "Soil water in the top layer", None, "volumetric_soil_water_layer_1", "swvl1"),
    "leaf_area": Quantity(
        "m2/m2", "Leaf area index of high vegetation", None, "leaf_area_index_high_vegetation",
        "lai_hv"),
    "leaf_area_low": Quantity(
        "m2/m2", "Leaf area index of low vegetation", None, "leaf_area_index_low_vegetation",
        "lai_lv"),
}
# fmt: on
PRECIPITATION_PARTS = ("large_scale_precipitation", "convective_precipitation")
INSTANT_GUSTS = ("i10fg", "instantaneous_10m_wind_gust")
_GUST_HOURS = {"10fg3": 3, "fg10_3": 3, "fg310": 3, "10fg6": 6, "fg10_6": 6, "p10fg6": 6}
_ERA5_NAMES = {
    alias: name
    for name, known in FIELDS.items()
    for alias in (*known.short.split(), known.era5)
    if alias
}
_BY_NAME = _ERA5_NAMES | {
    alias: name for name, known in FIELDS.items() for alias in (name, *known.other.split())
}
# Standard names such as air_temperature say nothing of the height, so they identify no field.
_AT_ANY_HEIGHT = ("wind_u", "wind_v", "wind_speed", "temperature", "dewpoint")
_BY_STANDARD_NAME = {
    known.standard_name: name
    for name, known in FIELDS.items()
    if known.standard_name and name not in _AT_ANY_HEIGHT
} | {"air_pressure_at_sea_level": "pressure", "precipitation_amount": "precipitation"}
_RESERVED = ("time", "lat", "lon", "member", "area", "zarr_json")
_LONGEST_NAME = 64
_STEP_TYPES: dict[str, Statistic] = {
    "accum": "sum",
    "max": "maximum",
    "min": "minimum",
    "avg": "mean",
}
_MONTHLY_STEP_TYPES = ("avgua", "avgad", "avgid", "avgas", "avgia", "avgfc", "avgd")
MONTHLY = (
    "It holds monthly means, which show no storm. Download hourly data, "
    "such as the CDS dataset reanalysis-era5-single-levels."
)


@dataclass(frozen=True, kw_only=True)
class Meaning:
    """What a variable is stored as.

    `interval_s` is None where only the time steps can tell, and `stated` where the file does.
    """

    field: str
    units: str
    conversion: Conversion = SAME
    statistic: Statistic = "instant"
    interval_s: int | None = 0
    stated: bool = False


def plain_name(variable: str, standard_name: str | None = None) -> str:
    """The stored name: a known field's, or else one that is safe as a folder and a column."""
    name = _alias(variable)
    if known := _BY_STANDARD_NAME.get(standard_name or "") or _BY_NAME.get(name):
        return known
    return name if name[:1].isalpha() and name not in _RESERVED else f"field_{name}".rstrip("_")


def is_ecmwf_name(variable: str) -> bool:
    return _alias(variable) in _ERA5_NAMES and _alias(variable) not in FIELDS


def _alias(variable: str) -> str:
    name = re.sub(r"[^a-z0-9]+", "_", variable.lower()).strip("_")[:_LONGEST_NAME]
    return re.sub(r"^var_(?=\d)", "", name)  # NCAR's prefix for names that start with a digit.


def meaning(
    variable: str, units: str | None, *, standard_name: str | None = None
) -> Meaning | None:
    """What the names and units say. None for an unknown variable without units."""
    field, alias = plain_name(variable, standard_name), _alias(variable)
    known = FIELDS.get(field)
    if known is None:
        return Meaning(field=field, units=units) if units else None
    if known.units == "code":
        return Meaning(field=field, units=known.units)
    found = conversion(units, known.units) if units else None
    if found is None:
        problem = f"the unknown units '{units}'" if units else "no units"
        raise InputError(
            f"'{variable}' has {problem}. Set its units attribute, for example to {known.units}."
        )
    statistic: Statistic = "instant" if alias in INSTANT_GUSTS else known.statistic
    hours = _GUST_HOURS.get(alias, 1 if is_ecmwf_name(variable) else None)
    interval_s = 0 if statistic == "instant" else hours and hours * 3600
    return Meaning(
        field=field, units=known.units, conversion=found, statistic=statistic, interval_s=interval_s
    )


def with_step_type(found: Meaning, step_type: str) -> Meaning:
    """Apply GRIB's step type. Edition 1 may mark ECMWF's sums and maxima as instants."""
    if step_type in _MONTHLY_STEP_TYPES:
        raise InputError(MONTHLY)
    if statistic := _STEP_TYPES.get(step_type):
        return replace(found, statistic=statistic, interval_s=found.interval_s or None)
    if step_type == "instant" and found.statistic == "maximum" and found.interval_s is None:
        return replace(found, statistic="instant", interval_s=0)
    return found


def one_interval_s(found: Meaning, intervals_s: NDArray[np.int64]) -> int:
    """The interval that every frame covers."""
    shortest, longest = int(intervals_s.min()), int(intervals_s.max())
    if shortest >= 28 * 86400:
        raise InputError(MONTHLY)
    if shortest == longest:
        return longest
    if found.statistic == "sum":
        raise InputError(running_totals(found.field))
    raise InputError(
        f"Its {found.field} is {describe(found.statistic, shortest or None)} at some times and "
        f"{describe(found.statistic, longest)} at others. Keep the steps of one length, "
        "or store a forecast run with --forecast."
    )


def running_totals(variable: str) -> str:
    return (
        f"'{variable}' holds running totals, as in ERA5-Land and forecasts, and not the amount of "
        "each step. Take their differences and set its interval_s attribute to the step in "
        "seconds, leave it out of the fields, or store a forecast run with --forecast."
    )


def describe(statistic: str, interval_s: int | None) -> str:
    """In words, such as "a sum over 6 h"."""
    if statistic == "instant":
        return "an instant"
    return f"a {statistic}" + (f" over {interval_s / 3600:g} h" if interval_s else "")
