import numpy as np
import pytest
import xarray as xr

from tests.cubes import write_cube
from windthrow.engine.errors import DamagedError
from windthrow.engine.grid import Grid
from windthrow.engine.times import Period
from windthrow.storage.cube import Cube
from windthrow.storage.weather.store import WEATHER

SMALL = Grid(lat0=60, lon0=-10, dlat=1, dlon=1, rows=5, columns=7)
BANDED = Grid(lat0=80, lon0=-100, dlat=0.1, dlon=0.1, rows=1001, columns=600)


def positions(grid, steps):
    """Values that encode their own place, so that any flip or shift shows."""
    return np.arange(steps * grid.rows * grid.columns, dtype="f4").reshape(steps, *grid.shape)


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize(("grid", "steps"), [(SMALL, 300), (BANDED, 3)])
def test_plain_xarray_and_our_reader_give_what_was_written(tmp_path, grid, steps):
    gust = positions(grid, steps)
    gust[1] = np.nan
    cube = write_cube(tmp_path / "w.zarr", grid, "2020-01-01T23", {"gust": gust})
    ours = cube.to_xarray()
    np.testing.assert_array_equal(ours["gust"], gust)
    for consolidated in (True, False):
        plain = xr.open_zarr(tmp_path / "w.zarr", chunks=None, consolidated=consolidated)
        xr.testing.assert_equal(plain.sel(time=ours["time"]), ours)
    assert plain.attrs["time_coverage_start"] == "2020-01-01T23:00:00Z"
    assert plain["gust"].sel(time="2020-01-01T22").isnull().all()


def test_a_band_of_rows_reads_alone(tmp_path):
    gust = positions(BANDED, 3)
    [block] = write_cube(tmp_path, BANDED, "2020-01-01", {"gust": gust}).blocks()
    part = block.read("gust", steps=range(1, 3), rows=range(490, 1001))
    np.testing.assert_array_equal(part, gust[1:3, 490:])


def test_blocks_follow_the_period(tmp_path):
    cube = write_cube(tmp_path, SMALL, "2020-01-01", {"gust": positions(SMALL, 96)}, block_steps=24)
    blocks = cube.blocks(Period.of("2020-01-02", "2020-01-03"))
    assert [str(block.times[0]) for block in blocks] == [
        "2020-01-02T00:00:00",
        "2020-01-03T00:00:00",
    ]


@pytest.mark.parametrize("harm", ["absent", "damaged"])
def test_a_lost_chunk_is_an_error_and_never_a_gap(tmp_path, harm):
    write_cube(tmp_path, SMALL, "2020-01-01", {"gust": positions(SMALL, 5)})
    [chunk] = (tmp_path / "gust").glob("c.*")
    if harm == "absent":
        chunk.unlink()
    else:
        chunk.write_bytes(chunk.read_bytes()[::-1])
    with pytest.raises(DamagedError, match=f"{chunk.name} is on record but {harm}"):
        Cube.open(tmp_path, WEATHER).to_xarray().load()


def test_a_cube_grows_without_rename(bucket):
    gust = positions(SMALL, 50)
    write_cube(bucket, SMALL, "2020-01-01", {"gust": gust[:30]})
    write_cube(bucket, SMALL, "2020-01-02T06", {"gust": gust[30:]})
    np.testing.assert_array_equal(Cube.open(bucket, WEATHER).to_xarray()["gust"], gust)
