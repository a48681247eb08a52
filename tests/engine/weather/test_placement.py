import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from windthrow.engine.errors import InputError
from windthrow.engine.grid import Grid
from windthrow.engine.weather.placement import checked_box, place


def arranged(placement, lats, lons):
    """The latitude and longitude that each cell of the grid was taken from."""
    frames = np.stack(np.meshgrid(lats, lons, indexing="ij"))
    return placement.arrange(frames[:, *placement.window])


@given(
    step=st.sampled_from([0.1, 0.25, 1 / 12, 2.5]),
    west=st.integers(-180, 179),
    columns=st.integers(2, 40),
    convention=st.sampled_from([-180, 0]),
    order=st.sampled_from(["as is", "sorted", "reversed"]),
    northward=st.booleans(),
)
def test_any_convention_gives_one_grid(step, west, columns, convention, order, northward):
    expected = Grid(lat0=60, lon0=west, dlat=step, dlon=step, rows=5, columns=columns)
    lats = expected.lats[:: -1 if northward else 1].astype("f4")
    lons = ((expected.lons - convention) % 360 + convention).astype("f4")
    lons = {"as is": lons, "sorted": np.sort(lons), "reversed": lons[::-1]}[order]
    placement = place(lats, lons)
    assert placement.grid == expected
    lat, lon = arranged(placement, lats, lons)
    np.testing.assert_allclose(lat[:, 0], expected.lats, atol=1e-4)
    np.testing.assert_allclose((lon[0] - expected.lons + 1) % 360, 1, atol=1e-4)


@pytest.mark.parametrize(
    "lons", [np.arange(0, 360, 10), np.arange(-180, 181, 10), np.arange(0, 361, 10)]
)
def test_a_global_grid_starts_at_minus_180(lons):
    placement = place([10, 0], lons)
    assert (placement.grid.lon0, placement.grid.columns, placement.grid.wraps) == (-180, 36, True)
    np.testing.assert_array_equal(
        arranged(placement, [10, 0], lons)[1, 0] % 360, placement.grid.lons % 360
    )


@pytest.mark.parametrize(
    ("west", "east", "expected"),
    [(-20, 10, [-20, -10, 0, 10]), (340, 10, [-20, -10, 0, 10]), (165, -170, [170, 180, 190])],
)
def test_a_box_may_cross_either_seam(west, east, expected):
    lats, lons = np.arange(90, -91, -10), np.arange(0, 360, 10)
    placement = place(lats, lons, (west, 20, east, 45))
    assert (placement.grid.lats.tolist(), placement.grid.lons.tolist()) == ([40, 30, 20], expected)
    np.testing.assert_array_equal(arranged(placement, lats, lons)[1, 0], np.mod(expected, 360))


@pytest.mark.parametrize(
    ("lats", "lons", "bbox", "cause"),
    [
        ([3, 2, 0], [0, 1], None, "latitudes are not evenly spaced"),
        ([4e6, 3e6], [0, 1e5], None, "not degrees"),
        ([1], [0, 1], None, "single row"),
        ([1, 0], [0, 1], (50, 0, 60, 1), "holds no cell"),
        ([1, 0], [0, 1, 2, 3], (3, 0, 0.5, 1), "in two"),
    ],
)
def test_what_is_no_regular_grid_is_refused(lats, lons, bbox, cause):
    with pytest.raises(InputError, match=cause):
        place(lats, lons, bbox)


def test_a_box_in_the_wrong_order_is_refused():
    with pytest.raises(InputError, match="west, south, east and north"):
        checked_box((60, -10, 50, -20))
