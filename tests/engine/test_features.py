import numpy as np
import pytest
import shapely
from hypothesis import given
from hypothesis import strategies as st
from pyproj import Geod

from windthrow.engine.features.cover import Cover
from windthrow.engine.features.neighbours import Neighbours
from windthrow.engine.features.tally import Tally
from windthrow.engine.features.windows import WindRule

REDUCTIONS = [("max", 0), ("min", 0), ("sum", 0), ("mean", 0), ("hours_over", 15)]
TIMES = np.datetime64("2020-01-01", "s") + np.arange(200) * np.timedelta64(1, "h")


@given(st.integers(0, 10**6), st.integers(0, 30))
def test_merged_tallies_of_uneven_steps_match_numpy(seed, cut):
    random = np.random.default_rng(seed)
    values = random.integers(5, 25, (30, 8)).astype("f4")
    values[:, 4:][random.random((30, 4)) < 0.2] = np.nan
    hours = random.choice([1.0, 3.0, 6.0], 30)
    tally, rest = Tally(8, REDUCTIONS), Tally(8, REDUCTIONS)
    tally.add(values[cut:], hours[cut:])
    rest.add(values[:cut], hours[:cut])
    tally.merge(rest)
    for area, series in enumerate(values.T):
        seen, lasting = series[~np.isnan(series)], hours[~np.isnan(series)]
        share = lasting.sum() / hours.sum()
        expected = [seen.max(), seen.min(), seen.sum() / share, np.average(seen, weights=lasting)]
        expected.append(lasting[seen >= 15].sum() / share)
        found = [tally.value(*r, hours=hours.sum(), min_coverage=0.8)[area] for r in REDUCTIONS]
        np.testing.assert_allclose(found, expected if share >= 0.8 else np.nan, rtol=1e-6)


def test_a_window_without_frames_is_missing():
    tally = Tally(1, REDUCTIONS)
    assert np.isnan([tally.value(*r, hours=0, min_coverage=0.1) for r in REDUCTIONS]).all()


def test_the_wind_is_what_a_share_of_the_reporting_areas_reaches():
    gust = np.array([[1, 2, 3, 4], [9, np.nan, np.nan, 7], [np.nan] * 4], "f4")
    np.testing.assert_array_equal(WindRule(area_share=0.5).wind(gust), [3, 9, np.nan])
    np.testing.assert_array_equal(WindRule(area_share=1).wind(gust), [1, 7, np.nan])


def hours_of(windows):
    return [((end - TIMES[0]) // np.timedelta64(1, "h")).tolist() for end in windows]


def test_spells_join_when_their_windows_would_touch():
    wind = np.full(200, 5, "f4")
    wind[[20, 44, 69]], wind[150] = 15, 9
    assert hours_of(WindRule().spells(TIMES, wind)) == [[8, 57], [56, 81]]
    assert hours_of(WindRule(gust_ms=16).spells(TIMES, wind)) == [[], []]
    onsets = TIMES[[15, 50, 145]]
    assert hours_of(WindRule().around(onsets, TIMES, wind)) == [[8, 8, 138], [56, 56, 162]]
    assert hours_of(WindRule().around(onsets[:1], TIMES, wind * np.nan)) == [[3], [27]]


def test_neighbours_lie_between_two_exact_radii_across_the_antimeridian():
    random = np.random.default_rng(0)
    lon, lat = (random.uniform(179, 181, 400) + 180) % 360 - 180, random.uniform(59, 60, 400)
    values = random.random(400).astype("f4")
    values[0] = np.nan
    east, north = np.meshgrid(lon, lon), np.meshgrid(lat, lat)
    km = Geod(ellps="sphere").inv(east[0], north[0], east[1], north[1])[2] / 1000
    neighbours = Neighbours(lon, lat, 30)
    inner, outer = (np.nanmax(np.where(km[1:] <= r, values, np.nan), axis=1) for r in (24, 36))
    largest, mean = neighbours.max(values), neighbours.mean(values)
    assert np.isnan([largest[0], mean[0]]).all()
    assert ((inner <= largest[1:]) & (largest[1:] <= outer)).all()
    exact = np.nanmean(np.where(km[1:] <= 30, values, np.nan), axis=1)
    assert mean[1:] == pytest.approx(exact, abs=0.03)


def test_an_object_covers_the_centres_that_its_outline_holds():
    ring = shapely.box(0, 0, 9, 9) - shapely.box(4, 4, 6, 6)
    outlines = np.array([ring, shapely.box(0, 0, 2, 2), shapely.box(0, 0, 2, 2)])
    cover = Cover(np.array([8.0, 5, 1, 20]), np.array([8.0, 5, 1, 1]))
    steps, largest = cover.reduce(outlines, TIMES[[0, 0, 1]], np.array([[20], [30], [25]]))
    assert steps.tolist() == [1, 0, 2, 0]
    assert largest[:, 0].tolist() == [20, 0, 30, 0]


@given(st.integers(0, 10**6), st.integers(0, 6))
def test_cover_matches_shapely_also_on_edges_and_corners(seed, count):
    random = np.random.default_rng(seed)
    cells = [
        np.argwhere(random.random((6, 6)) < 0.6) + random.integers(-6, 6) for _ in range(count)
    ]
    squares = [shapely.union_all(shapely.box(*at.T, *at.T + 1)) for at in cells]
    outlines = np.array(squares, object)
    outlines[::2] = shapely.transform(outlines[::2], lambda xy: xy @ [[1, 1], [-2, 1]])
    lon, lat = np.c_[random.integers(-12, 24, (2, 200)) / 2, random.uniform(-6, 12, (2, 200))]
    moments, values = np.sort(random.integers(0, 3, count)), random.random((count, 2), "f4")
    values[random.random(values.shape) < 0.1] = np.nan
    steps, largest = Cover(lon, lat).reduce(outlines, TIMES[moments], values)
    held = shapely.intersects_xy(outlines[:, None], lon, lat)
    np.testing.assert_array_equal(steps, sum(held[moments == n].any(axis=0) for n in range(3)))
    expected = np.fmax.reduce(held[..., None] * values[:, None], initial=0)
    np.testing.assert_array_equal(largest, expected)
