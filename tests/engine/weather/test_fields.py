import re

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from windthrow.engine.errors import InputError
from windthrow.engine.weather.fields import FIELDS, meaning, plain_name


@pytest.mark.parametrize(
    ("variable", "units", "value", "field", "expected"),
    [
        ("fg10", "m s**-1", 20, "gust", 20),
        ("VAR_10FG", "m s-1", 20, "gust", 20),
        ("Gust", "Knots", 36, "gust", 18.52),
        ("gust", "km h^-1", 72, "gust", 20),
        ("gust", "meters per second", 20, "gust", 20),
        ("gust", "miles/hour", 100, "gust", 44.704),
        ("MSL", "Pa", 100_000, "pressure", 1000),
        ("prmsl", "millibars", 990, "pressure", 990),
        ("sp", "Pa", 90_000, "surface_pressure", 900),
        ("tp", "m", 0.002, "precipitation", 2),
        ("precip", "kg m-2", 2, "precipitation", 2),
        ("sf", "m of water equivalent", 0.01, "snowfall", 10),
        ("t2m", "K", 273.15, "temperature", 0),
        ("d2m", "°F", 212, "dewpoint", 100),
        ("temperature", "degrees_Celsius", 5, "temperature", 5),
        ("tcc", "(0 - 1)", 0.5, "cloud_cover", 0.5),
        ("tcc", "%", 50, "cloud_cover", 0.5),
        ("tcwv", "kg m**-2", 30, "water_vapour", 30),
        ("cape", "J kg**-1", 900, "cape", 900),
        ("swvl1", "m**3 m**-3", 0.3, "soil_moisture", 0.3),
        ("lai_hv", "m**2 m**-2", 3, "leaf_area", 3),
        ("ptype", "(Code table 4.201)", 3, "precipitation_type", 3),
        ("si10", "ms-1", 7, "wind_speed", 7),
    ],
)
def test_names_and_units_become_plain(variable, units, value, field, expected):
    found = meaning(variable, units)
    assert found.field == field
    assert found.conversion.apply(np.array([value], float)) == pytest.approx(expected)


def test_stored_names_and_units_read_back_as_themselves():
    for name, known in FIELDS.items():
        found = meaning(name, known.units, standard_name=known.standard_name)
        assert (found.field, found.conversion.factor, found.conversion.plus) == (name, 1, 0)


@pytest.mark.parametrize(("units", "cause"), [(None, "no units"), ("Pa", "unknown units 'Pa'")])
def test_a_known_field_needs_known_units(units, cause):
    with pytest.raises(InputError, match=cause):
        meaning("gust", units)


def test_a_standard_name_outranks_a_misleading_name():
    assert plain_name("pressure", "surface_air_pressure") == "surface_pressure"


@given(st.text() | st.sampled_from(["../x", "Time", "lat", "_windthrow/", "zarr.json", "", "."]))
def test_any_name_is_safe_as_a_folder(name):
    assert re.fullmatch(r"[a-z][a-z0-9_]{0,80}", plain_name(name))
    assert plain_name(name) not in ("time", "lat", "lon")
