from itertools import permutations

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from windthrow.engine.grid import Grid
from windthrow.engine.lights.mosaic import common_grid, place


def grid(west, north, rows, columns, cell=1.0):
    centre = {"lat0": north - cell / 2, "lon0": west + cell / 2}
    return Grid(**centre, dlat=cell, dlon=cell, rows=rows, columns=columns)


def test_the_grid_is_that_of_most_files_in_any_order():
    files = [grid(0.3, 10.2, 4, 4), grid(0, 10, 4, 4), grid(4, 10, 4, 4), grid(0.4, 9.9, 4, 4)]
    assert {common_grid(order) for order in permutations(files)} == {grid(0, 10, 4, 8)}
    tied = [grid(0.3, 10, 4, 4), grid(0, 10, 4, 4)]
    assert common_grid(tied) == common_grid(tied[::-1])


def test_a_box_is_covered_whole_even_across_the_antimeridian():
    tiles = [grid(170, 10, 10, 10), grid(-180, 10, 10, 10)]
    store = common_grid(tiles, (178.5, 2.5, -177.5, 5))
    assert store == grid(178, 5, 3, 5)
    assert place(tiles[1], store).target == (slice(0, 3), slice(2, 5))
    assert common_grid(tiles) == grid(170, 10, 10, 20)


@given(st.integers(-25, 25), st.integers(-25, 25), st.sampled_from([5, 10, 13]), st.integers(0, 99))
def test_shifted_cells_match_a_tenfold_finer_picture(down, across, tenths, seed):
    rng = np.random.default_rng(seed)
    values = np.where(rng.random((7, 8)) < 0.2, np.nan, rng.random((7, 8))).astype(np.float32)
    codes = (1 << rng.integers(0, 16, values.shape)).astype(np.uint16)
    placement = place(grid(across / 10, 5 - down / 10, 7, 8, tenths / 10), grid(0, 5, 5, 6))

    def refined(cells, fill):
        fine = np.pad(
            np.kron(cells, np.ones((tenths, tenths), cells.dtype)), 99, constant_values=fill
        )
        return fine[99 - down :, 99 - across :][:50, :60].reshape(5, 10, 6, 10)

    fine = refined(values, np.nan)
    count = np.isfinite(fine).sum(axis=(1, 3))
    expected = np.nansum(fine, axis=(1, 3)) / np.where(count > 50, count, np.nan)
    found = np.full((5, 6), np.nan)
    found[placement.target] = placement.average(values[placement.source])
    assert found == pytest.approx(expected, rel=1e-5, nan_ok=True)
    bits = np.bitwise_or.reduce(refined(codes, 0), axis=(1, 3))[placement.target]
    assert (placement.worst(codes[placement.source], bits=True) == bits).all()
