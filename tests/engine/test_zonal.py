import numpy as np
import pytest
import shapely
from hypothesis import given
from hypothesis import strategies as st
from pyproj import Geod

from windthrow.engine.grid import EARTH_RADIUS_KM, Grid
from windthrow.engine.zonal import area_weights, means, statistics, sums

GRID = Grid(lat0=59.5, lon0=0.5, dlat=1, dlon=1, rows=10, columns=12)
SPHERE = Geod(a=EARTH_RADIUS_KM, f=0)


def columns_of(grid):
    return np.broadcast_to(np.arange(grid.columns, dtype="f4"), (1, *grid.shape))


def cells_of(grid):
    lon, lat = np.meshgrid(grid.lons, grid.lats)
    return shapely.box(lon - 0.5, lat - 0.5, lon + 0.5, lat + 0.5)


def scene(seed):
    random = np.random.default_rng(seed)
    centres = shapely.points(random.uniform((3, 53), (9, 57), (6, 2)))
    outer = shapely.buffer(centres, random.uniform(0.01, 2.9, 6), quad_segs=2)
    shapes = shapely.difference(outer, shapely.buffer(centres, 0.005 + random.random(6) * 0.004))
    frames = random.normal(1000, 5, (19, *GRID.shape)).astype("f4")
    frames[random.random(frames.shape) < 0.3] = np.nan
    return shapes, frames


@given(st.integers(0, 10**6))
def test_statistics_match_an_overlay_of_every_cell(seed):
    shapes, frames = scene(seed)
    weights = area_weights(shapes, GRID)
    found = statistics(weights, frames)
    for n, shape in enumerate(shapes):
        share = shapely.area(shapely.intersection(cells_of(GRID), shape))
        weight = share * GRID.cell_area_km2[:, None]
        for t, frame in enumerate(frames.astype("f8")):
            used = (share > 1e-6 * min(shape.area, 1)) & ~np.isnan(frame)
            expected = [np.nan] * 4 + [0]
            if used.any():
                values, w = frame[used], weight[used]
                mean = np.average(values, weights=w)
                std = np.sqrt(np.average((values - mean) ** 2, weights=w))
                expected = [mean, std, values.min(), values.max(), w.sum() / weight.sum()]
            np.testing.assert_allclose([s[t, n] for s in found], expected, rtol=1e-6, atol=1e-4)
    np.testing.assert_allclose(means(weights, frames), found.mean, rtol=2e-7)
    band = frames[:, weights.rows.start :]
    np.testing.assert_allclose(means(weights, band, first_row=weights.rows.start), found.mean, 2e-7)
    strict = means(weights, frames, min_coverage=0.7)
    np.testing.assert_array_equal(np.isnan(strict), found.coverage < 0.7)


@given(st.integers(0, 10**6), st.integers(1, 9))
def test_bands_of_rows_with_a_mask_equal_the_whole(seed, height):
    shapes, frames = scene(seed)
    weights, clear = area_weights(shapes, GRID), ~np.isnan(frames)
    filled, merged = np.nan_to_num(frames), None
    for top in range(0, GRID.rows, height):
        band = np.s_[:, top : top + height]
        merged = statistics(weights, filled[band], valid=clear[band], first_row=top, into=merged)
    np.testing.assert_allclose(merged, statistics(weights, frames), rtol=1e-6, atol=2e-4)


@given(st.integers(0, 10**6))
def test_cell_shares_match_an_overlay_for_ragged_shapes_over_the_edges(seed):
    random = np.random.default_rng(seed)
    corners = np.round(random.uniform((-4, 46), (16, 64), (4, 7, 2)), seed % 3)
    shapes = shapely.make_valid(shapely.polygons(corners), method="structure", keep_collapsed=False)
    shapes = shapes[~shapely.is_empty(shapes)]
    one_cell_each = np.eye(GRID.rows * GRID.columns).reshape(-1, *GRID.shape)
    found = np.nan_to_num(sums(area_weights(shapes, GRID), one_cell_each))
    expected = shapely.area(shapely.intersection(cells_of(GRID).reshape(-1, 1), shapes))
    np.testing.assert_allclose(found, expected, atol=2e-6)


def test_the_part_outside_the_grid_counts_against_coverage():
    shapes = [shapely.box(-3, 52, 1, 53), shapely.box(40, 52, 41, 53), shapely.Polygon(), None]
    weights = area_weights([*shapes, shapely.LineString([(-1, 52.5), (1, 52.5)])], GRID)
    found = statistics(weights, columns_of(GRID))
    np.testing.assert_allclose(found.coverage[0], [0.25, 0, 0, 0, 0.5], atol=1e-6)
    np.testing.assert_array_equal(found.mean[0], [0, np.nan, np.nan, np.nan, 0])
    assert weights.inside.tolist() == [True, False, False, False, True]
    assert weights.rows == range(7, 8)


def test_slivers_are_ignored_but_tiny_areas_are_not():
    shapes = [shapely.box(2 - 1e-9, 52, 3 + 1e-9, 53), shapely.box(4.5, 52.5, 4.50001, 52.50001)]
    found = statistics(area_weights(shapes, GRID), columns_of(GRID))
    assert found.min[0].tolist() == found.max[0].tolist() == [2, 4]
    assert found.coverage[0].tolist() == [1, 1]


@pytest.mark.parametrize(("lon0", "columns"), [(-180, 360), (0, 360), (170, 20)])
def test_areas_across_the_antimeridian(lon0, columns):
    grid = Grid(lat0=1, lon0=lon0, dlat=1, dlon=1, rows=3, columns=columns)
    frames = np.broadcast_to(grid.lons % 360, (1, *grid.shape))
    fiji = shapely.box(178.5, 0, 180, 1) | shapely.box(-180, 0, -177.5, 1)
    found = statistics(area_weights([fiji, shapely.box(-175.5, 0, -174.5, 1)], grid), frames)
    np.testing.assert_allclose(found.mean[0], [180.5, 185])
    np.testing.assert_allclose(found.coverage[0], 1)


def test_lines_weigh_by_true_length():
    line = shapely.LineString([(1.5, 59.5), (3, 59.5), (3.5, 59.5), (3.5, 52.25), (7.2, 54.9)])
    parts = shapely.segmentize(shapely.intersection(cells_of(GRID), line), 0.01)
    km = np.array([[SPHERE.geometry_length(p) if p.length else 0 for p in row] for row in parts])
    weights = area_weights([line], GRID)
    assert weights.size[0] == pytest.approx(km.sum(), rel=1e-5)
    expected = np.average(columns_of(GRID)[0], weights=km)
    assert means(weights, columns_of(GRID))[0, 0] == pytest.approx(expected, rel=1e-4)


def test_sums_share_a_cell_between_areas():
    halves = [shapely.box(2, 52, 3.25, 54), shapely.box(3.25, 52, 4, 54), shapely.box(40, 0, 41, 1)]
    people = np.full((1, *GRID.shape), 100)
    np.testing.assert_allclose(sums(area_weights(halves, GRID), people), [[250, 150, np.nan]], 1e-6)


def test_frames_of_another_grid_are_refused():
    with pytest.raises(ValueError, match="do not fit"):
        statistics(area_weights([shapely.box(2, 52, 3, 54)], GRID), np.zeros((1, 10, 11)))
