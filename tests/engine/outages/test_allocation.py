import geopandas as gpd
import numpy as np
import pytest
import shapely
from hypothesis import given
from hypothesis import strategies as st

from windthrow.engine.outages.allocation import beyond_territory, shares

ROW = shapely.box(np.arange(3), 0, np.arange(3) + 1, 1)


def matrix(shapes, areas, people=None):
    found = shares(np.array(shapes, object), np.array(areas, object), people)
    dense = np.zeros((len(shapes), len(areas)))
    dense[found["shape"], found["area"]] = found["share"]
    return dense


@given(st.integers(0, 10**6))
def test_shares_equal_a_general_overlay(seed):
    rng = np.random.default_rng(seed)
    corner = np.array([rng.uniform(-170, 170), rng.uniform(-70, 70)])

    def projected(shapes):
        return np.asarray(gpd.GeoSeries(shapes, crs=4326).to_crs(6933).array)

    def ragged(size):
        angles = np.linspace(0, 2 * np.pi, rng.integers(6, 40), endpoint=False)
        star = np.c_[np.cos(angles), np.sin(angles)] * rng.uniform(0.5, 1, (len(angles), 1)) * size
        centre = corner + rng.random(2) * 0.1
        shape = shapely.Polygon(centre + star[:: rng.choice([1, -1])], [centre + star * 0.3])
        return shapely.MultiPolygon([shape, shapely.Polygon(centre + star * 0.1)])

    shapes, area = [ragged(rng.uniform(0.0005, 0.05)) for _ in range(12)], ragged(0.08)
    flat = projected(shapes)
    expected = shapely.area(shapely.intersection(flat, projected([area]))) / shapely.area(flat)
    assert matrix(shapes, [area])[:, 0] == pytest.approx(expected, abs=2e-9)


def test_shares_are_of_true_area():
    halves = [shapely.box(0, 0, 1, 30), shapely.box(0, 30, 1, 60)]
    south, north = matrix([shapely.box(0, 0, 1, 60)], halves)[0]
    assert south == pytest.approx(0.5 / np.sin(np.radians(60)), abs=2e-3)
    assert south + north == pytest.approx(1)


def test_a_shape_is_never_counted_twice():
    border = shapely.Point(1, 0.5)
    assert matrix([border, ROW[1]], ROW).tolist() == [[1, 0, 0], [0, 1, 0]]
    assert matrix([ROW[0]], [ROW[0], ROW[0]]).tolist() == [[0.5, 0.5]]


def test_broken_polygons_keep_their_customers():
    bowtie = shapely.Polygon([(0.5, 0.2), (1.5, 0.8), (1.5, 0.2), (0.5, 0.8)])
    collapsed = shapely.Polygon([(2.2, 0.5), (2.4, 0.5), (2.6, 0.5)])
    expected = np.array([[0.5, 0.5, 0], [0, 0, 1]])
    assert matrix([bowtie, collapsed], ROW) == pytest.approx(expected, abs=1e-4)


def test_a_polygon_without_people_is_split_by_area():
    split = matrix([shapely.box(0.75, 0, 1.75, 1)], ROW, lambda shapes: np.zeros(len(shapes)))
    assert split[0] == pytest.approx([0.25, 0.75, 0])


def test_only_a_long_record_marks_far_areas_as_not_served():
    areas = np.r_[ROW, [shapely.box(9, 0, 10, 1)]]
    affected = np.array([True, False, True, False])
    assert beyond_territory(areas, affected, 500).tolist() == [False, False, False, True]
    assert not beyond_territory(areas, affected, 5).any()
