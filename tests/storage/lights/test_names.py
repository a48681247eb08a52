import re
from datetime import date

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from windthrow.engine.errors import InputError
from windthrow.storage.lights.names import parse

SPELLINGS = (
    *("%Y%m%d", "%Y-%m-%d", "%Y_%m_%d", "%Y %m %d", "%Y.%m.%d", "%Y%m%dT0730", "%Y%m%d0730"),
    *("A%Y%j", "%Y_%j", "%Y_doy%j", "%d%b%Y", "%d %B %Y", "%b %d, %Y", "%Y-%b-%d"),
)
BESIDE = ("{}", "Dallas_{}", "Maria {} (1)", "v2_ntl_{}_500m", "VNP46A2_{}_h08v05", "{}_v2")


@given(
    st.dates(date(1992, 1, 1), date(2049, 12, 31)),
    st.sampled_from(SPELLINGS),
    st.sampled_from(BESIDE),
)
def test_a_night_in_any_spelling(day, spelling, beside):
    name = parse(f"{beside.format(day.strftime(spelling))}.TIF")
    assert (name.time, name.step) == (np.datetime64(day), "D")


@pytest.mark.parametrize(
    ("name", "time", "step"),
    [
        ("a_2021-2-3.tif", "2021-02-03", "D"),
        ("a_16-02-2021.tif", "2021-02-16", "D"),
        ("a_02162021.tif", "2021-02-16", "D"),
        ("a_2021-02-16_2021-02-17.tif", "2021-02-16", "D"),
        ("VNP46A2.A2021047.h08v05.001.2021055023553.tif", "2021-02-16", "D"),
        ("VNP46A3.A2021032.h08v05.001.2021055023553.tif", "2021-02-01", "M"),
        ("city_2021-02.tif", "2021-02-01", "M"),
        ("city_2021_2.tif", "2021-02-01", "M"),
        ("city_202102_10km.tif", "2021-02-01", "M"),
        ("city_02-2021.tif", "2021-02-01", "M"),
        ("h08v05_Feb_2021.tif", "2021-02-01", "M"),
        ("February_2021.tif", "2021-02-01", "M"),
        ("maria2017_oct.tif", "2017-10-01", "M"),
        ("a_20210201-20210228.tif", "2021-02-01", "M"),
        ("a_2021-01-01_to_2022-01-01.tif", "2021-01-01", "Y"),
        ("mayaguez_2021_10km.tif", "2021-01-01", "Y"),
        ("STP_OLS_1992.tif", "1992-01-01", "Y"),
        ("F142001.v4b_web.stable_lights.avg_vis.tif", "2001-01-01", "Y"),
    ],
)
def test_nights_months_and_years(name, time, step):
    assert (parse(name).time, parse(name).step) == (np.datetime64(time), step)


def test_the_order_of_day_and_month_is_never_guessed():
    with pytest.raises(InputError, match="--date-order"):
        parse("a_02-03-2021.tif")
    assert parse("a_02-03-2021.tif", "dmy").time == np.datetime64("2021-03-02")
    assert parse("a_02-03-2021.tif", "mdy").time == np.datetime64("2021-02-03")


@pytest.mark.parametrize(
    "name",
    [
        *("a.tif", "a.h5", "a_20210230.tif", "a_2021399.tif", "a_210216.tif", "a_2021_week_07.tif"),
        *("a_20210210-20210220.tif", "a_2021-13.tif", "a_1980-01-01.tif"),
    ],
)
def test_a_name_without_a_sure_date_is_refused(name):
    with pytest.raises(InputError, match=re.escape(name)):
        parse(name)
