"""Tables of snapshots, incidents and event totals."""

import gzip
import zipfile

import numpy as np
import pandas as pd
import pytest

from tests.cubes import write_cube
from tests.outage_records import at, hourly, peaks_of, squares, window
from windthrow.engine.errors import InputError
from windthrow.engine.grid import Grid
from windthrow.engine.outages import customers_out_at
from windthrow.pipelines import collect, outages
from windthrow.pipelines.records.section import OutagesSection
from windthrow.pipelines.study.section import Context
from windthrow.storage.areas import read_areas
from windthrow.storage.location import Location
from windthrow.storage.outages import eaglei
from windthrow.storage.outages.store import read_series

STORM = [0, 5, 200, 1000, 30, 700, 500, 300, 100, 20, 1, 2, 0]


@pytest.fixture
def to(tmp_path):
    return tmp_path / "outages"


def test_measures_of_a_known_storm(to):
    row = outages(hourly(a=STORM), threshold_customers=200, to=to).iloc[0]
    events = pd.read_parquet(to / "events")
    assert events[["start", "end", "peak_time"]].values.tolist() == [[at(2), at(7), at(3)]]
    assert (row["customers_out"], row["customer_hours"], row["onset"]) == (1000, 2430, at(2))
    # The dip to 30 is a flicker, and restoration is followed past the window.
    assert (row["hours_to_50_restored"], row["hours_to_90_restored"]) == (3, 5)


def test_restoration_that_nobody_saw_is_missing(to):
    row = outages(hourly(a=[1, 90, 80, 40, *[None] * 9, 2, 1]), events=window(0, 3), to=to).iloc[0]
    assert row["hours_to_50_restored"] == 2
    assert np.isnan(row["hours_to_90_restored"])


@pytest.mark.parametrize(
    ("options", "events"),
    [({}, 2), ({"merge_hours": 5}, 1), ({"start": "2024-01-01T04:00"}, 1), ({"end": "2023"}, 0)],
)
def test_event_settings(to, options, events):
    feed = hourly(a=[50, 1, 2, 1, 2, 50, *[None] * 9, 60])
    assert len(outages(feed, threshold_customers=50, min_coverage=0, to=to, **options)) == events


def test_the_literal_rule_ends_an_event_at_a_gap(to):
    feed = hourly(a=[50, 51, 52, *[None] * 9, 60])
    assert len(outages(feed, threshold_customers=50, bridge_hours=0, to=to)) == 2


def test_a_silent_feed_gives_no_zeros(to):
    feed = hourly(a=[1, 2, 3, *[None] * 20, 4, 5], b=[9])
    assert outages(feed, events=window(5, 20), to=to).empty
    assert outages(feed, events=window(0, 20), to=to).empty
    assert peaks_of(outages(feed, events=window(1, 20), min_coverage=0.1, to=to)) == {
        "a": 3,
        "b": 0,
    }
    asked = customers_out_at(read_series(to), list("abaaz"), at([2.5, 1, 10, -1, 1]))
    np.testing.assert_array_equal(asked, [3, 0, np.nan, np.nan, np.nan])
    assert outages(feed, events=window(0, 20), gap_hours=24, to=to)["coverage"].tolist() == [1, 1]


def test_unlisted_areas_and_dropouts_are_not_zeros(to):
    feed = hourly(a=[1, 2, 3, 4, 5], b=[500, None, None, None, 400])
    options = {"areas": squares(), "events": window(1, 3), "to": to}
    assert peaks_of(outages(feed, **options)) == {"a": 4}
    gaps = pd.read_parquet(to / "gaps").set_index("area")["reason"].to_dict()
    assert gaps == {"b": "dropout", "c": "not covered"}
    assert peaks_of(outages(feed, unlisted="zero", **options)) == {"a": 4, "b": 0, "c": 0}


def test_an_area_that_leaves_the_feed_is_missing_afterwards(to):
    feed = hourly(a=np.arange(24 * 40) % 7, b=[3, 4])
    assert peaks_of(outages(feed, events=window(500, 510), to=to)) == {"a": 6}


def test_stuck_values_make_neither_events_nor_labels(to):
    feed = hourly(a=np.arange(40) % 5, b=[1, *[9000] * 30, 2, 60, 1])
    assert peaks_of(outages(feed, threshold_customers=50, to=to)) == {"a": 2, "b": 60}
    assert peaks_of(outages(feed, events=window(5, 25), to=to)) == {"a": 4}
    assert peaks_of(outages(feed, events=window(5, 25), stuck_hours=48, to=to))["b"] == 9000


def test_frozen_and_partial_snapshots_are_left_out(to):
    counts = [100, 110, *[120] * 6, 130, 1, 140]
    with collect() as summary:
        outages(hourly(**{f"a{n}": counts for n in range(20)}), events=window(0, 10), to=to)
    assert summary["outages", "frozen snapshots left out"] == 5
    assert pd.read_parquet(to / "feed")["time"].tolist() == list(at([0, 1, 2, 8, 10]))


def test_utilities_add_up_and_repeats_do_not(to):
    first, second = (hourly(a=[n, n + 1]).assign(utility=f"u{n}") for n in (10, 100))
    feed = pd.concat([first, second, first])
    assert peaks_of(outages([feed, feed], events=window(0, 1), to=to)) == {"a": 112}


def test_local_clock_times_follow_daylight_saving(to):
    clock = ["2024-11-03 00:30", "2024-11-03 01:30", "2024-11-03 01:30", "2024-11-03 02:30"]
    feed = pd.DataFrame({"zone": "a", "when": clock, "dark": [1, 2, 3, 4]})
    columns = {"area": "zone", "time": "when", "customers": "dark"}
    with pytest.raises(InputError, match="no time zone"):
        outages(feed, columns=columns, to=to)
    outages(feed, columns=columns, timezone="America/Detroit", to=to)
    assert pd.read_parquet(to / "series")["time"].dt.hour.tolist() == [4, 5, 6, 7]
    feed = feed[:1].assign(when="01/02/2024 10:00")
    outages(feed, columns=columns, timezone="UTC", date_order="dmy", to=to)
    assert pd.read_parquet(to / "series")["time"].dt.month.tolist() == [2]


def eaglei_text(count="customers_out"):
    rows = [
        f"{fips},Name,Alabama,{n + fips % 10},{at(n / 4):%Y-%m-%d %H:%M:%S}\n"
        for n in range(20)
        for fips in (1001, 1003, 26163)
    ]
    return f"fips_code,county,state,{count},run_start_time\n" + "".join(rows)


@pytest.mark.parametrize("form", ["plain", "sum", "gzip", "zip", "semicolons", "odd row"])
def test_eaglei_downloads(tmp_path, to, form, monkeypatch):
    monkeypatch.setattr(eaglei, "_BLOCK_BYTES", 512)
    folder = tmp_path / "downloads"
    folder.mkdir()
    (folder / "MCC.csv").write_text(
        "\ufeffCounty_FIPS,Customers\n1001,240\nGrand Total,9\n", "utf-8"
    )
    (folder / "coverage_history.csv").write_text("year,min_pct_covered,max_pct_covered\n2018,0,1\n")
    text = eaglei_text("sum" if form == "sum" else "customers_out")
    if form == "gzip":
        (folder / "year.csv.gz").write_bytes(gzip.compress(text.encode()))
    elif form == "zip":
        with zipfile.ZipFile(folder / "year.zip", "w") as archive:
            archive.writestr("data/year.csv", text)
    else:
        text = text.replace(",", ";") if form == "semicolons" else text
        (folder / "year.csv").write_text(text + ",,,,\n" * (form == "odd row"))
    areas = squares(["01001", "01003", "01005"])
    peaks = outages(folder, areas=areas, events=window(1, 2), timezone="Asia/Tokyo", to=to)
    assert peaks_of(peaks) == {"01001": 9, "01003": 11}
    assert peaks["customers"].fillna(-1).tolist() == [240, -1]
    assert len(pd.read_parquet(to / "series")) == 40


def test_incidents_at_points(to):
    log = pd.DataFrame(
        {
            "start": at([1, 2, 2, 3, 4, 5]),
            "end": [*at([4, 3, 3, 3, 6]), pd.NaT],
            "customers": [10, 5, 5, 100, 7, 3],
            "lon": [0.5, 0.6, 0.6, 1.5, 9, 0.5],
            "lat": 0.5,
        }
    )
    peaks = outages(log, areas=squares(), events=window(0, 24), to=to)
    assert peaks[["customers_out", "outages"]].values.tolist() == [[15, 3], [100, 1], [0, 0]]
    assert peaks["customer_hours"][0] == pytest.approx(38, abs=0.01)
    assert pd.read_parquet(to / "feed")["outside"].max() == 7
    found = pd.read_parquet(to / "incidents")
    assert found["area"].tolist() == list("aaba")
    assert found["duration_hours"].tolist() == [3, 1, 0, 1]
    assert found["open"].tolist() == [False, False, False, True]
    asked = customers_out_at(read_series(to), list("aaaa"), at([2.5, 4.5, 5.5, 9]))
    np.testing.assert_array_equal(asked, [15, 0, 3, np.nan])
    assert outages(log, areas=squares(), events=window(50, 60), to=to).empty
    assert len(outages(log, areas=squares(), events=window(0, 9), unlisted="missing", to=to)) == 2


def test_an_incident_of_unknown_size_is_not_a_zero(to):
    log = pd.DataFrame({"area": list("ab"), "start": at(1), "end": at(2), "customers": [5, None]})
    assert peaks_of(outages(log, areas=squares(), events=window(0, 9), to=to)) == {"a": 5, "c": 0}
    counted = outages(log, columns={"customers": "none"}, events=window(0, 9), to=to)
    assert peaks_of(counted) == {"a": 1, "b": 1}


def test_event_totals(to):
    totals = pd.DataFrame({"area": list("abzb"), "event": "Storm", "customers_out": [5, 0, 9, 0]})
    with collect() as summary:
        peaks = outages(totals, areas=squares(), events=window(0, 1), to=to)
    assert peaks.values.tolist() == [["a", "storm", 5], ["b", "storm", 0]]
    assert summary["outages", "ids without an area"] == 1
    assert peaks_of(outages(totals, areas=squares(), unlisted="zero", to=to))["c"] == 0
    with pytest.raises(InputError, match="two totals for area a"):
        outages([totals, totals.assign(customers_out=1)], to=to)
    with pytest.raises(InputError, match="no event has that name"):
        outages(totals, events=window(0, 1, "other"), to=to)
    assert len(pd.read_parquet(to / "peaks")) == 3


def test_windy_days_without_outages_are_events(tmp_path, to):
    gust = np.full((120, 2, 4), 5, np.float32)
    gust[30], gust[90] = 25, 18
    grid = Grid(lat0=1, lon0=0, dlat=1, dlon=1, rows=2, columns=4)
    write_cube(tmp_path / "weather.zarr", grid, "2024-01-01", {"gust": gust})
    feed = hourly(a=np.where(np.arange(120) == 31, 70, 0))
    options = {"areas": squares(), "weather": tmp_path / "weather.zarr", "to": to}
    assert outages(feed, **options)["customers_out"].tolist() == [70, 0]
    assert outages(feed, gust_ms=20, **options)["customers_out"].tolist() == [70]


def test_a_rerun_redoes_only_what_changed(tmp_path, bucket):
    file = tmp_path / "feed.csv"
    hourly(a=STORM).to_csv(file, index=False)
    context = Context(output=Location.of(bucket), areas=read_areas(squares()))

    def run(threshold):
        section = OutagesSection(files=str(file), threshold_customers=threshold)
        done = section.plan(context)[0].done
        with collect() as summary:
            section.run(context)
        return done, summary["outages", "series up to date"]

    assert [run(200), run(200), run(900)] == [(0, 0), (2, 0), (1, 1)]
    hourly(a=[*STORM, 1]).to_csv(file, index=False)
    assert run(900) == (0, 0)
    with pytest.raises(InputError, match="No event was found"):
        run(5000)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["--column", "customers"], "has no '='"),
        (["--column", "colour=x"], "not the role"),
        (["--column", "customers=dark"], "no column 'dark'"),
        (["--min-coverage", "2"], "min_coverage is 2.0"),
        (["--threshold", "5", "--events", "e.csv"], "only one of"),
        (["--gust", "5"], "without the weather"),
        (["--cause", "wind"], "no causes"),
    ],
)
def test_bad_options(cli, tmp_path, to, arguments, message):
    hourly(a=STORM).to_csv(tmp_path / "feed.csv", index=False)
    code, printed = cli("outages", tmp_path / "feed.csv", "--to", to, *arguments)
    assert code == 1
    assert message in printed


def test_two_kinds_of_record_are_refused(to):
    totals = pd.DataFrame({"area": ["a"], "event": "storm", "customers_out": 5})
    with pytest.raises(InputError, match="mix snapshots by area with event totals"):
        outages([hourly(a=STORM), totals], to=to)


def test_a_folder_may_hold_the_areas_events_and_output_too(cli, tmp_path):
    hourly(a=STORM).to_csv(tmp_path / "feed.csv", index=False)
    window(0, 9).to_csv(tmp_path / "events.csv", index=False)
    (tmp_path / "areas.geojson").write_text(squares().to_json())
    named = ["--areas", tmp_path / "areas.geojson", "--events", tmp_path / "events.csv"]
    for expected in ("series rows: 13", "tables up to date"):
        code, printed = cli("outages", tmp_path, *named, "--to", tmp_path / "out")
        assert (code, expected in printed) == (0, True), printed
