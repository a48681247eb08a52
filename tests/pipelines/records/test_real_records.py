"""Real records, against values worked out without windthrow's readers."""

import tarfile

import geopandas as gpd
import orjson
import pandas as pd
import pytest
import shapely

from windthrow.pipelines import collect, outages
from windthrow.storage.areas import read_areas


@pytest.fixture(scope="module")
def tracts(real_data):
    return read_areas(real_data / "areas/tracts2020_dte_13_counties.geojson.gz", id="GEOID")


def dte_features(archive):
    """Each job once a snapshot, with its shape as GeoJSON text."""
    with tarfile.open(archive) as tar:
        rows = [
            (member.name[8:24], fields["JOB_ID"], fields["NUM_CUST"], orjson.dumps(one["geometry"]))
            for member in tar
            for one in orjson.loads(tar.extractfile(member).read())["features"]
            if (fields := one["properties"])["NUM_CUST"] is not None
        ]
    shown = pd.DataFrame(rows, columns=["time", "JOB_ID", "NUM_CUST", "shape"])
    shown = shown.sort_values("NUM_CUST", ascending=False, kind="stable")
    return shown.drop_duplicates(["time", "JOB_ID"]).assign(
        time=lambda f: pd.to_datetime(f["time"])
    )


@pytest.mark.slow
def test_dte_storm_equals_overlay_and_is_one_event(real_data, tracts, tmp_path):
    archive = real_data / "outages/dte_geojson_2026-03.tar.xz"
    outages(archive, areas=tracts, to=tmp_path)
    shown = dte_features(archive)
    shown["shape"], texts = pd.factorize(shown["shape"])
    shapes = gpd.GeoDataFrame(geometry=shapely.from_geojson(texts.to_numpy()), crs=4326)
    shapes = shapes.to_crs(6933).reset_index(names="shape")
    shapes["whole"] = shapes.area
    parts = gpd.overlay(shapes, tracts.frame[["area", "geometry"]].to_crs(6933))
    parts = parts.assign(share=parts.geometry.area / parts["whole"]).merge(shown, on="shape")
    expected = (parts["share"] * parts["NUM_CUST"]).groupby([parts["area"], parts["time"]]).sum()
    series = pd.read_parquet(tmp_path / "series").set_index(["area", "time"])["customers_out"]
    assert len(series) > 40_000
    assert series.sub(expected, fill_value=0).abs().max() < 1e-6
    assert pd.read_parquet(tmp_path / "events")["gap_hours"].round().tolist() == [21]
    assert outages(archive, areas=tracts, bridge_hours=0, to=tmp_path)["event"].nunique() == 4


def test_dte_storm_without_a_flag(real_data, tracts, tmp_path):
    archive = real_data / "outages/dte_geojson_2025-12.tar.xz"
    assert outages(archive, areas=tracts, to=tmp_path).empty
    outages(archive, areas=tracts, threshold_customers=10_000, to=tmp_path)
    totals = dte_features(archive).groupby("time")["NUM_CUST"].sum()
    assert (
        pd.read_parquet(tmp_path / "events")["system_peak"].tolist() == [totals.max()] == [29_719]
    )


@pytest.mark.slow
def test_dte_map_features(real_data, tracts, tmp_path):
    outages(real_data / "outages/dte_map_*", areas=tracts, threshold_customers=10_000, to=tmp_path)
    events, feed, series = (pd.read_parquet(tmp_path / n) for n in ("events", "feed", "series"))
    peaks = events.set_index(events["peak_time"].dt.strftime("%F"))["system_peak"]
    assert (peaks["2024-01-13"], peaks["2024-06-05"]) == (123_423, 32_322)
    listed = pd.read_csv(
        real_data / "outages/dte_map_snapshots.csv.gz", index_col=0, parse_dates=[0]
    )
    feed = feed.set_index("time")
    assert (feed["reported"] == listed["customers_out"][feed.index]).all()
    placed = feed["outside"].add(series.groupby("time")["customers_out"].sum(), fill_value=0)
    assert (placed - feed["customers_out"]).abs().max() < 1e-4


@pytest.mark.parametrize(
    ("name", "time"),
    [("eaglei_cook_2018-2023", "run_start_time"), ("dte_system_totals", "date_generated")],
)
def test_peaks_of_one_series(real_data, tmp_path, name, time):
    file = real_data / f"outages/{name}.csv.gz"
    peaks = outages([file, real_data / "outages/MCC.csv"], threshold_customers=50_000, to=tmp_path)
    rows = pd.read_csv(file)
    counts = rows.set_index(pd.to_datetime(rows[time], utc=True, format="ISO8601").dt.floor("s"))
    events = pd.read_parquet(tmp_path / "events").merge(peaks, on="event")
    assert len(events) >= 4
    for event in events.itertuples():
        assert event.customers_out == counts["customers_out"][event.start : event.end].max()
    if time == "run_start_time":
        assert set(peaks["customers"]) == {2_162_007}
        stuck = pd.read_parquet(tmp_path / "gaps").query("reason == 'stuck'").iloc[0]
        assert stuck["end"] - stuck["start"] == pd.Timedelta(minutes=15 * 759)


def test_bpa(real_data, tmp_path):
    file = real_data / "outages/bpa_customer_interruptions_2024.csv"
    rows = pd.read_csv(file)
    lines = pd.DataFrame({"line": rows["Name"], "area": rows["District"]}).drop_duplicates("line")
    year = pd.DataFrame({"event": ["2024"], "start": "2024-01-01", "end": "2024-12-31"})
    peaks = outages(file, lines=lines, events=year, causes="weather", to=tmp_path)
    weather = rows[rows["Cause"].isin(["Weather", "Tree Blown", "Tree", "Ice"])]
    found = pd.read_parquet(tmp_path / "incidents").set_index("incident")
    assert peaks["outages"].sum() == len(found) == len(weather)
    assert found["duration_hours"].sum() * 60 == pytest.approx(
        weather["DurationMin"].astype(int).sum()
    )
    assert found.loc["225291", "start"] == pd.Timestamp("2024-01-05T23:45Z")


def test_northwest_episodes(real_data, tmp_path):
    file = real_data / "northwest/episodes.csv"
    counties = real_data / "areas/us_counties.geojson.gz"
    peaks = outages(file, areas=counties, id="id", threshold_customers=100_000, to=tmp_path)
    found, rows = pd.read_parquet(tmp_path / "incidents"), pd.read_csv(file)
    assert len(found) == 1536
    assert found["duration_hours"].sum() == pytest.approx(rows["duration"].sum())
    assert peaks["customers_out"].max() == rows["max_customers"].max()
    assert "26163" not in set(peaks["area"])


def test_taiwan_totals(real_data, tmp_path):
    folder = real_data / "taiwan"
    inputs = {"areas": folder / "villages.geojson", "events": folder / "events.csv"}
    with collect() as summary:
        peaks = outages(folder / "outages.csv", to=tmp_path, **inputs)
    assert (len(peaks), summary["outages", "ids without an area"]) == (7360 * 6, 491)
    both = peaks.merge(pd.read_csv(folder / "outages.csv"), on=["area", "event"])
    assert (both["customers_out_x"] == both["customers_out_y"]).sum() == len(peaks)
