"""Objects, statistics and outlines against scikit-image, NumPy and shapely."""

import numpy as np
import pytest
import shapely
from hypothesis import given, settings
from hypothesis import strategies as st
from skimage import measure

from tests.storm_fields import GLOBE, REGION, find_objects, reference_labels, rough
from windthrow.engine.grid import EARTH_RADIUS_KM, Grid
from windthrow.engine.storms import percentiles

GRIDS = [
    REGION,
    GLOBE,
    Grid(lat0=82.5, lon0=-172.5, dlat=15, dlon=15, rows=12, columns=24),
    Grid(lat0=40, lon0=-176, dlat=7, dlon=15, rows=9, columns=24),
    Grid(lat0=10, lon0=170.3, dlat=1, dlon=1, rows=14, columns=19),
    Grid(lat0=10, lon0=0, dlat=1, dlon=1, rows=1, columns=9),
]
scenes = given(
    seed=st.integers(0, 10_000),
    grid=st.sampled_from(GRIDS),
    smooth=st.sampled_from([0, 0.7, 1.5]),
    holes=st.sampled_from([0, 0.05, 0.4]),
)


@scenes
@settings(max_examples=60)
def test_objects_and_statistics_match_the_reference(seed, grid, smooth, holes):
    gust = rough(seed, grid, 1, smooth=smooth, holes=holes)
    other = rough(seed + 1, grid, 1, holes=holes) - 15
    found = find_objects(grid, gust=gust, temperature=other)
    labels = reference_labels(gust[0] >= 15, grid)
    assert len(found) == labels.max()
    area = np.broadcast_to(grid.cell_area_km2[:, None], grid.shape)
    for number, row in enumerate(found.itertuples(), 1):
        under = labels == number
        assert (row.cell, row.cells) == (np.flatnonzero(under)[0], under.sum())
        assert row.area_km2 == pytest.approx(area[under].sum())
        peak = np.unravel_index(np.argmax(np.where(under, gust[0], 0)), grid.shape)
        assert (row.peak_lat, row.peak_lon % 360) == pytest.approx(
            (grid.lats[peak[0]], grid.lons[peak[1]] % 360)
        )
        cubes = (gust[0][under].astype(float) / 15 - 1) ** 3
        assert row.severity == pytest.approx((area[under] * cubes).sum(), rel=1e-5)
        for name, field in (("gust", gust[0]), ("temperature", other[0])):
            valid = under & ~np.isnan(field)
            got = [getattr(row, f"{name}_{kind}") for kind in ("min", "max", "mean", "std")]
            if not valid.any():
                assert np.isnan(got).all()
                continue
            values = field[valid].astype(float)
            mean = np.average(values, weights=area[valid])
            std = np.sqrt(np.average((values - mean) ** 2, weights=area[valid]))
            assert got == pytest.approx([values.min(), values.max(), mean, std], abs=2e-5)


@scenes
@settings(max_examples=150)
def test_an_outline_is_valid_and_holds_exactly_its_own_centres(seed, grid, smooth, holes):
    gust = rough(seed, grid, 1, smooth=smooth, holes=holes)
    labels = reference_labels(gust[0] >= 15, grid)
    lon, lat = np.meshgrid((grid.lons + 180) % 360 - 180, grid.lats)
    for number, outline in enumerate(find_objects(grid, gust=gust)["geometry"], 1):
        assert outline.is_valid, shapely.is_valid_reason(outline)
        assert outline.geom_type in ("Polygon", "MultiPolygon")
        assert shapely.box(-180, -90, 180, 90).covers(outline)
        assert all(part.exterior.is_ccw for part in shapely.get_parts(outline))
        np.testing.assert_array_equal(shapely.intersects_xy(outline, lon, lat), labels == number)


def test_an_outline_is_the_interpolated_contour_with_its_hole():
    y, x = np.indices(REGION.shape)
    gust = (20.3 - 2 * np.abs(np.hypot(x - 11.2, y - 8.1) - 4.5)).astype("f4")
    [outline] = find_objects(REGION, gust=gust[None])["geometry"]
    rings = [
        shapely.Polygon(
            np.c_[REGION.lon0 + ring[:, 1] * REGION.dlon, REGION.lat0 - ring[:, 0] * REGION.dlat]
        )
        for ring in measure.find_contours(gust, 15)
    ]
    assert len(outline.interiors) == 1
    assert outline.symmetric_difference(rings[0] ^ rings[1]).area < 1e-3 * outline.area


def test_beside_missing_cells_and_the_edge_an_outline_follows_the_cells():
    gust = np.full((1, *REGION.shape), 20, "f4")
    gust[0, 3, 4] = np.nan
    [row] = find_objects(REGION, gust=gust).itertuples()
    hole = shapely.Point(REGION.lons[4], REGION.lats[3]).buffer(0.25, cap_style="square")
    assert row.truncated
    assert row.geometry.equals(shapely.box(*REGION.bounds) - hole)


def test_only_an_object_that_is_cut_off_is_truncated():
    gust = np.zeros((1, *REGION.shape), "f4")
    gust[0, 0, 3] = gust[0, 5, 5] = gust[0, 9, 9] = 20
    gust[0, 9, 10] = np.nan
    assert find_objects(REGION, gust=gust)["truncated"].tolist() == [True, False, True]


def test_objects_across_the_seam_and_around_a_pole():
    gust = np.zeros((1, *GLOBE.shape), "f4")
    gust[0, :2] = gust[0, 6, [-1, 0, 1]] = 30
    cap, band = find_objects(GLOBE, gust=gust).itertuples()
    assert cap.area_km2 == pytest.approx(
        2 * np.pi * EARTH_RADIUS_KM**2 * (1 - np.sin(np.radians(67.5)))
    )
    assert cap.lat == pytest.approx(90)
    assert cap.geometry.equals(shapely.box(-180, 67.5, 180, 90))
    assert (abs(band.lon), band.lat) == pytest.approx((180, 0))
    assert [part.bounds[::2] for part in band.geometry.geoms] == [(-180, -157.5), (157.5, 180)]
    assert [cap.truncated, band.truncated] == [False, False]


def test_wind_direction_is_circular():
    gust = np.zeros((1, *REGION.shape), "f4")
    gust[0, 4, 4:7] = 20
    u, v = np.zeros_like(gust), np.zeros_like(gust)
    bearings = np.radians([350, 30])  # The third cell is calm, and has no direction.
    u[0, 4, 4:6], v[0, 4, 4:6] = -np.sin(bearings) * [3, 9], -np.cos(bearings) * [3, 9]
    [row] = find_objects(REGION, gust=gust, wind_u=u, wind_v=v).itertuples()
    assert row.wind_direction_mean == pytest.approx(10, abs=1e-3)
    spread = np.degrees(np.sqrt(-2 * np.log(np.cos(np.radians(20)))))
    assert row.wind_direction_std == pytest.approx(spread, abs=1e-2)
    assert (row.wind_speed_mean, row.wind_speed_max) == pytest.approx((4, 9))


@pytest.mark.parametrize(("depth", "objects"), [(None, 1), (2, 2), (30, 1)])
def test_a_pressure_object_is_divided_among_its_deep_lows(depth, objects):
    y, x = np.indices(REGION.shape)
    lows = [25 * np.exp(-((x - at) ** 2 + (y - 8) ** 2) / 18) for at in (7, 16)]
    pressure = (1008 - sum(lows)).astype("f4")[None]
    found = find_objects(REGION, divide_lows_hpa=depth, pressure=pressure)
    assert len(found) == objects
    assert found["cells"].sum() == (pressure <= 1000).sum()
    assert shapely.is_valid(found["geometry"]).all()


@given(seed=st.integers(0, 1000), grid=st.sampled_from(GRIDS[:3]))
def test_divided_objects_have_valid_outlines_and_lose_no_cell(seed, grid):
    pressure = 1015 - rough(seed, grid, 1, smooth=1, holes=0.02)
    found = find_objects(grid, divide_lows_hpa=1, pressure=pressure)
    lon, lat = np.meshgrid(grid.lons, grid.lats)
    covers = sum(shapely.intersects_xy(outline, lon, lat) for outline in found["geometry"])
    assert shapely.is_valid(found["geometry"]).all()
    np.testing.assert_array_equal(covers, pressure[0] <= 1000)


@pytest.mark.parametrize("level", [50, 98, 99.5])
def test_percentiles_match_numpy(level):
    gust = np.random.default_rng(1).gamma(3, 4, (400, 5, 6)).astype("f4")
    gust[:150, 0, 0] = gust[:, 1, 1] = np.nan

    def counter(floors, width):
        counts = np.zeros((5, 6, percentiles.BINS), np.uint32)
        percentiles.count(gust, floors, width, counts)
        return counts

    with pytest.warns(RuntimeWarning):
        expected = np.nanpercentile(gust, level, axis=0, method="inverted_cdf")
    found = percentiles.percentile(level, (5, 6), counter)
    np.testing.assert_array_equal(found, np.floor(expected * 32) / 32)
