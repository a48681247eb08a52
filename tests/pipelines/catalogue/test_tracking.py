"""Links, ids, motion and storms in scenes with known answers."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pyproj
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from tests.cubes import write_cube
from tests.pipelines.catalogue.scenes import PLAINS, START, boxes, restless
from tests.storm_fields import GLOBE, REGION, reference_labels
from windthrow.engine.grid import EARTH_RADIUS_KM
from windthrow.pipelines import storms

SPHERE = pyproj.Geod(a=EARTH_RADIUS_KM, b=EARTH_RADIUS_KM)
MIDDLE = (18, 23)


@pytest.fixture
def track(tmp_path_factory):
    def run(fields, *, grid=PLAINS, step_hours=1, **options):
        folder = tmp_path_factory.mktemp("scene")
        write_cube(folder / "w", grid, START, fields, step_hours=step_hours, block_steps=2)
        found = storms(folder / "w", to=folder / "s", workers=1, **options)
        return found, found.objects.merge(found.tracks)

    return run


def test_a_moving_object_is_one_track_with_its_motion_and_footprint(track):
    gust = boxes(5, *((n, MIDDLE, (10 + 2 * n, 15 + 2 * n), 20 + n) for n in range(5)))
    found, rows = track({"gust": gust})
    assert rows["object_id"][0] == f"20200101T0000-wind15-{18 * 81 + 10}"
    assert set(rows["track_id"]) == set(rows["storm_id"]) == {rows["object_id"][0]}
    assert found.links.to_numpy().tolist() == [list(rows["object_id"][n : n + 2]) for n in range(4)]
    np.testing.assert_allclose(rows["speed_kmh"], [np.nan, *[55.6] * 4], atol=0.01)
    np.testing.assert_allclose(rows["direction_deg"], [np.nan, *[90] * 4], atol=0.01)
    np.testing.assert_allclose(rows["area_change_km2"], [np.nan, 0, 0, 0, 0], atol=1e-6)
    [storm] = found.storms.itertuples()
    area = rows["area_km2"][0]
    assert (storm.end - storm.start, storm.gust_max) == (pd.Timedelta(hours=4), 24)
    assert storm.area_swept_km2 == pytest.approx(area * 13 / 5)
    assert storm.severity_index == pytest.approx(
        area * sum(((20 + n) / 15 - 1) ** 3 for n in range(5))
    )
    assert storm.geometry.length == pytest.approx(2)
    assert np.isnan(storm.pressure_min)
    peak = gust.max(axis=0)
    np.testing.assert_array_equal(
        found.footprint(storm.storm_id), np.where(peak >= 15, peak, np.nan)
    )


def test_at_a_split_and_a_merge_the_larger_overlap_keeps_the_id(track):
    whole, small, large = (MIDDLE, (10, 30), 990), (MIDDLE, (10, 14), 990), (MIDDLE, (16, 30), 990)
    pressure = boxes(3, (0, *whole), (1, *small), (1, *large), (2, *whole), background=1010)
    found, rows = track({"pressure": pressure})
    first, branch = rows["object_id"][:2]
    assert rows["track_id"].tolist() == rows["storm_id"].tolist() == [first, branch, first, first]
    assert len(found.links) == 4
    assert found.storms["objects"].tolist() == [3, 1]


def test_wind_belongs_to_its_low_and_stronger_wind_to_the_wider(track):
    pressure = boxes(1, (0, MIDDLE, (0, 9), 980), background=1010)
    near, far = (0, MIDDLE, (14, 20), 18), (0, MIDDLE, (50, 60), 18)
    gust = boxes(1, near, far, (0, MIDDLE, (52, 54), 27))
    _, rows = track({"gust": gust, "pressure": pressure}, gust=[25, 15])
    low, _, apart, _ = rows["object_id"]
    assert rows["threshold"].tolist() == ["1000", "15", "15", "25"]
    assert rows["storm_id"].tolist() == [low, low, apart, apart]
    assert rows["low_distance_km"][1] == pytest.approx(12.5 * 0.25 * 111.195, rel=1e-3)


@pytest.mark.parametrize(("step_hours", "tracks"), [(1, 2), (3, 1)])
def test_the_papers_speed_limit_scales_with_the_step(track, step_hours, tracks):
    pressure = boxes(2, (0, MIDDLE, (10, 20), 990), (1, MIDDLE, (13, 23), 990), background=1010)
    _, rows = track({"pressure": pressure}, step_hours=step_hours, tracking="paper")
    assert rows["track_id"].nunique() == tracks  # It moved 83 km, and may move 45 an hour.


@pytest.mark.parametrize("tracking", ["overlap", "paper"])
def test_a_missing_hour_is_a_gap_that_ends_tracks_and_a_calm_hour_is_not(track, tracking):
    gust = boxes(10, *((n, MIDDLE, (10, 15), 20) for n in (1, 2, 6, 8)))
    gust[3:6] = np.nan
    found, rows = track({"gust": gust}, tracking=tracking)
    assert rows["track_id"].nunique() == 3
    [gap] = found.gaps.itertuples()
    assert (gap.field, gap.start.hour, gap.end.hour, gap.steps) == ("gust", 3, 5, 3)
    assert rows["area_change_km2"].isna().tolist() == [False, False, True, False]
    assert found.storms["open_start"].tolist() == [False, True, False]
    assert found.storms["open_end"].tolist() == [True, False, False]


def test_a_track_crosses_the_antimeridian(track):
    gust = np.stack(
        [
            np.roll(
                boxes(1, (0, (6, 7), (20, 23), 20), (0, (6, 7), (21, 22), 25), grid=GLOBE)[0], n, 1
            )
            for n in range(6)
        ]
    )
    found, rows = track({"gust": gust}, grid=GLOBE)
    assert rows["track_id"].nunique() == 1
    np.testing.assert_allclose(rows["direction_deg"][1:], 90)
    [path] = found.storms.geometry
    assert (path.geom_type, path.length) == ("MultiLineString", 75)


@given(seed=st.integers(0, 1000), grid=st.sampled_from([REGION, GLOBE]))
@settings(max_examples=8)
def test_links_and_footprints_match_label_images(tmp_path_factory, seed, grid):
    folder, gust = tmp_path_factory.mktemp("links"), restless(seed, grid, 7)["gust"]
    found = storms(
        write_cube(folder / "w", grid, START, {"gust": gust}, block_steps=3), to=folder / "s"
    )
    ids = [group.to_numpy() for _, group in found.objects.groupby("time")["object_id"]]
    images = [np.append("", ids[n])[reference_labels(gust[n] >= 15, grid)] for n in range(7)]
    pairs = {
        pair for n in range(6) for pair in zip(images[n].flat, images[n + 1].flat, strict=True)
    }
    assert set(found.links.itertuples(index=False)) == {pair for pair in pairs if all(pair)}
    assert not found.tracks.duplicated(["track_id", "time"]).any()
    for storm in found.storms.itertuples():
        members = found.tracks["object_id"][found.tracks["storm_id"] == storm.storm_id]
        peak = np.fmax.reduce(np.where(np.isin(images, members), gust, np.nan))
        np.testing.assert_array_equal(found.footprint(storm.storm_id), peak)
        assert storm.area_swept_km2 == pytest.approx((peak > 0).sum(axis=1) @ grid.cell_area_km2)


def paper_storm_ids(objects):
    """The paper's four rules, one object at a time."""

    def nearest(row, others, reach):
        gaps = [(SPHERE.inv(row.lon, row.lat, o.lon, o.lat)[2], n) for n, o in enumerate(others)]
        return ids[others[min(gaps)[1]].object_id] if gaps and min(gaps)[0] <= reach else None

    ids, lows_before, winds_before = {}, [], []
    for _, frame in objects.groupby("time"):
        lows, winds = (list(frame[frame["kind"] == k].itertuples()) for k in ("pressure", "wind"))
        for low in lows:
            ids[low.object_id] = nearest(low, lows_before, 45) or low.object_id
        ids |= {wind.object_id: nearest(wind, lows, 500) for wind in winds}
        for wind in winds:
            named = [other for other in winds if ids[other.object_id]]
            ids[wind.object_id] = (
                ids[wind.object_id]
                or nearest(wind, named, 200)
                or nearest(wind, winds_before, 200)
                or wind.object_id
            )
        lows_before, winds_before = lows, winds
    return ids


@pytest.mark.parametrize("seed", [1, 2])
def test_the_papers_tracking_matches_its_rules_applied_one_by_one(track, seed):
    grid = replace(PLAINS, lat0=63.1, dlat=0.61, dlon=0.83, rows=25, columns=40)
    fields = restless(seed, grid, 6)
    fields["pressure"] += 4
    _, rows = track(fields, grid=grid, tracking="paper")
    assert dict(zip(rows["object_id"], rows["storm_id"], strict=True)) == paper_storm_ids(rows)
    assert 10 < rows["storm_id"].nunique() < len(rows) / 2


def test_divided_lows_keep_their_tracks_inside_one_pressure_object(track):
    y, x = np.indices(PLAINS.shape)

    def low(at, depth):
        return depth * np.exp(-((x - at) ** 2 + (y - 20) ** 2) / 150)

    pressure = np.array([1005 - low(20 + n, 30) - low(50 + n, 20 + 5 * n) for n in range(5)], "f4")
    _, whole = track({"pressure": pressure})
    _, divided = track({"pressure": pressure}, divide_lows_hpa=2)
    assert whole["track_id"].nunique() == 1
    centres = divided.groupby("track_id")["peak_lon"].agg(list).tolist()
    assert sorted(centres) == [[(at + n) / 4 for n in range(5)] for at in (20, 50)]
