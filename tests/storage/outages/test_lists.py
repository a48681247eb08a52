"""Lists of events and logs of incidents."""

import pandas as pd
import pytest

from windthrow.engine.errors import InputError
from windthrow.storage.outages import read_incidents
from windthrow.storage.outages.events import read_events
from windthrow.storage.outages.polylines import decode_polygons

BPA = "Out Datetime,In Datetime,Name,Duration(minutes),OutageType,Field Cause,OutageID\n"


@pytest.fixture
def file(tmp_path):
    def write(text):
        (tmp_path / "table.csv").write_text(text, encoding="utf-8")
        return tmp_path / "table.csv"

    return write


def utc(times):
    return times.dt.strftime("%m-%d %H:%M").tolist()


def test_an_end_that_is_a_date_includes_its_day(file):
    text = "Event;Start;End\nb;2024-07-01;2024-07-02\na;2024-01-01 06:00;2024-01-02 00:00\n"
    events = read_events(file(text), timezone="America/Detroit")
    assert events["event"].tolist() == ["a", "b"]
    assert utc(events["start"]) == ["01-01 11:00", "07-01 04:00"]
    assert utc(events["end"]) == ["01-02 05:00", "07-03 03:59"]


@pytest.mark.parametrize(
    ("rows", "message"),
    [
        ("a,2024-01-02,2024-01-01", "before the event's start"),
        ("a,2024-01-01,2024-01-02\na,2024-02-01,2024-02-02", "line 3.*earlier event"),
        ("a,2024-01-01,", "is no time"),
        ("a,01/02/2024,03/02/2024", "date order"),
    ],
)
def test_bad_events_are_refused(file, rows, message):
    with pytest.raises(InputError, match=message):
        read_events(file(f"event,start,end\n{rows}\n"))


def test_incidents_count_once_and_leave_out_planned_work(file):
    log = """id,start,end,customers,lon,lat,cause
1,2024-01-01 10:00,,50,24.9,60.2,Wind
1,2024-01-01 10:00,2024-01-01 12:00,80,24.9,60.2,Wind
2,2024-01-01 11:00,2024-01-01 12:00,9,25,60,Planned work
1,2024-06-01 10:00,,7,25,61,Animal
"""
    found = read_incidents(file(log), timezone="Europe/Helsinki")
    assert utc(found["start"]) == ["01-01 08:00", "06-01 07:00"]
    assert found[["customers", "lat", "open"]].values.tolist() == [[80, 60.2, False], [7, 61, True]]
    assert found.attrs["dropped"] == {"rows that repeat an outage": 1, "rows of planned outages": 1}
    for option in ({"causes": ["weather"]}, {"exclude_causes": ["animal"]}):
        assert read_incidents(file(log), timezone="UTC", **option)["cause"].tolist() == ["Wind"]


def test_bpa_trusts_durations_across_a_change_of_clocks(file):
    rows = """04/04/1999\xa001:30,04/04/1999\xa003:30,Alvey-Lane,60,Auto,Wind,1
04/04/1999\xa001:30,04/04/1999\xa003:10,Alvey-Lane tap,40,Auto,Wind,1
10/31/1999\xa001:30,10/31/1999\xa002:00,ALVEY-LANE,30,Auto,Ice,2
11/01/1999\xa008:00,,Long line,still out,Auto,Tree,3
11/02/1999\xa008:00,11/02/1999\xa009:00,Long line,60,Plan,Maintenance,4
11/03/1999\xa008:00,11/03/1999\xa008:00,Unlisted,0,Auto,Lightning,5
"""
    names = ["Alvey-Lane", "Alvey-Lane tap", "Long line", "Long line"]
    lines = pd.DataFrame({"line": names, "county": ["41039", "41039", "41039", "41043"]})
    found = read_incidents(file(BPA + rows), lines=lines)
    assert found["incident"].tolist() == ["1", "2", "3", "3"]
    assert utc(found["start"])[:2] == ["04-04 09:30", "10-31 09:30"]
    assert utc(found["end"])[:2] == ["04-04 10:30", "10-31 10:00"]
    assert found["open"].tolist() == [False, False, True, True]
    assert found.attrs["dropped"]["rows on lines that the line table lacks"] == 1
    with pytest.raises(InputError, match="--lines"):
        read_incidents(file(BPA + rows))


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("area,start,end,customers\na,2024-01-01 10:00,2024-01-01 11:00,5", "no time zone"),
        ("area,start,end,customers\na,2024-01-01T10:00Z,2024-01-01T09:00Z,5", "before the start"),
        ("area,start,end,customers\na,2024-01-01T10:00Z,2024-01-01T11:00Z,-5", "negative"),
        ("area,start,end,meters\na,2024-01-01T10:00Z,2024-01-01T11:00Z,5", "customers=NAME"),
        ("area,start,duration,customers\na,2024-01-01T10:00Z,3,5", "unit of 'duration'"),
        ("lon,lat,start,customers\n385000,6672000,2024-01-01T10:00Z,5", "no longitude"),
    ],
)
def test_bad_incidents_are_refused(file, text, message):
    with pytest.raises(InputError, match=message):
        read_incidents(file(text + "\n"))


def test_polylines_decode_to_googles_example():
    example = "_p~iF~ps|U_ulLnnqC_mqNvxq`@"
    shape, nothing, both = decode_polygons(pd.Index([example, "", f"{example} ???AA?"]), source="")
    expected = [-120.2, 38.5, -120.95, 40.7, -126.453, 43.252]
    assert [v for point in shape.exterior.coords[:3] for v in point] == pytest.approx(expected)
    assert nothing is None
    assert len(both.geoms) == 2
    with pytest.raises(InputError, match="not an encoded polyline"):
        decode_polygons(pd.Index([example[:-1]]), source="f")
