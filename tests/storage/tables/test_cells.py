from datetime import UTC, datetime
from zoneinfo import ZoneInfo

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from windthrow.engine.errors import InputError
from windthrow.storage.tables import mostly_numbers, read_table, to_numbers, to_times


def column(*cells):
    return pd.Series(cells, index=pd.RangeIndex(2, len(cells) + 2, name="line"), name="c")


def times(*cells, **options):
    return to_times(column(*cells), source="f", **options).dt.strftime("%F %R").tolist()


def test_numbers_as_people_write_them():
    cells = column(" 12 ", "\u22123.5", "1,234.5", "1e3", "+4", "\uff17", "n/a", None, "still out")
    found = to_numbers(cells, source="f", missing=["Still out"])
    np.testing.assert_array_equal(found, [12, -3.5, 1234.5, 1000, 4, 7, np.nan, np.nan, np.nan])


@pytest.mark.parametrize("cell", ["12 kV", "inf", "#DIV/0!", "1,23,4", "(5)"])
def test_what_is_not_a_number_is_named(cell):
    cells = column("1.5", "2", cell)
    assert mostly_numbers(cells)
    with pytest.raises(InputError, match="f, line 4, column 'c'"):
        to_numbers(cells, source="f")


@pytest.mark.parametrize(("other", "expected"), [("2,5", 1234), ("2.5", 1.234), ("2", None)])
def test_another_column_decides_between_decimals_and_thousands(tmp_path, other, expected):
    (file := tmp_path / "t.csv").write_text(f"a;b\n1.234;{other}\n")
    if expected is None:
        with pytest.raises(InputError, match=r"line 2.*'1\.234' may have decimals or thousands"):
            to_numbers(read_table(file)["a"], source=file)
    else:
        assert to_numbers(read_table(file)["a"], source=file).item() == expected


@pytest.mark.parametrize(
    "cell",
    [
        "2024-01-15 13:30",
        "2024-01-15T18:30:00Z",
        "2024-01-16T00:00+0530",
        "2024-01-15 18:30 UTC",
        "2024/01/15 13:30:00",
        "01/15/2024\u00a013:30",
        "1/15/24 1:30 PM",
        "15.01.2024 13:30",
        "15 January 2024 13:30",
        "Mon, Jan 15, 2024 1:30pm",
        "15-Jan-24 13:30",
        "20240115T183000Z",
        202401151330,
        45306.5625,
        "45306,5625",
        1705343400,
        "1705343400000",
        datetime(2024, 1, 15, 13, 30),
        datetime(2024, 1, 15, 18, 30, tzinfo=UTC),
    ],
)
def test_one_instant_in_many_spellings(cell):
    found = times(cell, None, timezone="America/Detroit")
    assert found[0] == "2024-01-15 18:30"
    assert pd.isna(found[1])


@given(st.lists(st.datetimes(datetime(1950, 1, 1), datetime(2037, 1, 1)), min_size=1, max_size=8))
def test_local_times_with_offsets_match_the_standard_library(moments):
    instants = [moment.replace(tzinfo=UTC) for moment in moments]
    local = [moment.astimezone(ZoneInfo("Australia/Adelaide")) for moment in instants]
    written = [moment.strftime("%d/%m/%Y %I:%M %p %z") for moment in local]
    assert times(*written, date_order="dmy") == [moment.strftime("%F %R") for moment in instants]


def test_the_date_order_is_given_or_shown_by_another_row():
    assert times("01/02/2024", "13/02/2024", timezone="UTC")[0] == "2024-02-01 00:00"
    assert times("01/02/2024", "02/13/2024", timezone="UTC")[0] == "2024-01-02 00:00"
    assert times("01/02/2024", timezone="+01:00", date_order="dmy") == ["2024-01-31 23:00"]


@pytest.mark.parametrize(
    ("cells", "zone", "message"),
    [
        (["01/01/2024", "01/02/2024"], "UTC", "line 3.*'01/02/2024' may have the day or the month"),
        (["13/01/2024", "01/13/2024"], "UTC", "line 3.*month first"),
        (["2024-01-01T00:00Z", "2024-01-01 01:00"], None, "line 3.*no time zone"),
        (["2024-02-30"], "UTC", "is not a time"),
        (["2024-01-01 25:00"], "UTC", "is not a time"),
        (["12"], "UTC", "is not a time"),
        (["24-01-05"], "UTC", "no clear year"),
        (["2024-03-10 02:30"], "America/Detroit", "skipped by daylight saving"),
        (["2024-11-03 01:30"], "America/Detroit", "comes twice"),
        (["2024-01-01"], "EST", "unknown or ambiguous"),
        (["2024-01-01"], "../etc", "unknown or ambiguous"),
    ],
)
def test_unclear_times_are_refused(cells, zone, message):
    with pytest.raises(InputError, match=message):
        times(*cells, timezone=zone)


def test_the_repeated_hour_is_told_apart_within_a_series_or_by_choice():
    zone, twice = "America/Detroit", "2024-11-03 01:30"
    early, late = "2024-11-03 05:30", "2024-11-03 06:30"
    found = times(*[twice] * 4, timezone=zone, within=column("a", "b", "a", "b"))
    assert found == [early, early, late, late]
    assert times(twice, timezone=zone, repeated="first") == [early]
    assert times(twice, timezone=zone, repeated="second") == [late]
