"""However the work is cut, ordered or interrupted, the catalogue is the same."""

import shutil
from functools import partial

import numpy as np
import pyarrow.parquet as pq
import pytest
import xarray as xr
from hypothesis import given, settings
from hypothesis import strategies as st

from tests.crashes import fail_at, kill_at, random_points
from tests.cubes import write_cube
from tests.pipelines.catalogue.scenes import START, assert_same, restless
from tests.storm_fields import GLOBE, REGION
from windthrow.engine.errors import DamagedError
from windthrow.pipelines import collect, storms
from windthrow.storage.catalogue import CATALOGUE, Catalogue
from windthrow.storage.publishing import Output

variants = {
    "seed": st.integers(0, 1000),
    "grid": st.sampled_from([REGION, GLOBE]),
    "tracking": st.sampled_from(["overlap", "paper"]),
}


def part(fields, first, stop):
    return {name: values[first:stop] for name, values in fields.items()}


@given(**variants, block_steps=st.integers(1, 7), workers=st.integers(1, 3))
@settings(max_examples=8)
def test_any_block_length_and_worker_count(
    tmp_path_factory, seed, grid, tracking, block_steps, workers
):
    folder, fields = tmp_path_factory.mktemp("cut"), restless(seed, grid, 14)
    fields["gust"][seed % 14] = np.nan
    options = {"gust": [15, 18], "tracking": tracking}
    whole = write_cube(folder / "a", grid, START, fields, block_steps=48)
    cut = write_cube(folder / "b", grid, START, fields, block_steps=block_steps)
    assert_same(
        storms(cut, to=folder / "cut", workers=workers, **options),
        storms(whole, to=folder / "whole", workers=1, **options),
    )


@given(**variants, flip=st.booleans(), from_greenwich=st.booleans())
@settings(max_examples=5)
def test_any_latitude_order_and_longitude_convention(
    tmp_path_factory, seed, grid, tracking, flip, from_greenwich
):
    folder, fields = tmp_path_factory.mktemp("axes"), restless(seed, grid, 4)
    units = {"gust": "m s-1", "pressure": "hPa"}
    weather = xr.Dataset(
        {name: (("time", "lat", "lon"), fields[name], {"units": units[name]}) for name in fields},
        {"time": (START + np.arange(4)).astype("M8[ns]"), "lat": grid.lats, "lon": grid.lons},
    )
    other = weather.isel(lat=slice(None, None, -1 if flip else 1))
    if from_greenwich:
        other = other.assign_coords(lon=other["lon"] % 360).sortby("lon")
    assert_same(
        storms(other, to=folder / "b", tracking=tracking),
        storms(write_cube(folder / "w", grid, START, fields), to=folder / "a", tracking=tracking),
    )


@given(**variants, first=st.integers(0, 8), stop=st.integers(9, 16), by_period=st.booleans())
@settings(max_examples=8)
def test_extending_at_either_end_equals_a_fresh_run(
    tmp_path_factory, seed, grid, tracking, first, stop, by_period
):
    folder, fields = tmp_path_factory.mktemp("extend"), restless(seed, grid, 16)
    store, options = folder / "w", {"to": folder / "grown", "tracking": tracking}
    write_cube(
        store, grid, START + np.timedelta64(first, "h"), part(fields, first, stop), block_steps=3
    )
    if by_period:
        write_cube(store, grid, START, fields)
    start, end = (f"{START + np.timedelta64(hour, 'h')}:00" for hour in (first, stop - 1))
    short = storms(store, start=start, end=end, **options)
    assert short.objects["time"].nunique() == stop - first
    write_cube(store, grid, START, fields)
    assert_same(storms(store, **options), storms(store, to=folder / "fresh", tracking=tracking))


def test_appending_renames_nothing_and_redoes_only_the_edge(tmp_path):
    fields = restless(1, REGION, 40)
    write_cube(tmp_path / "w", REGION, START, part(fields, 0, 34), block_steps=4)
    before = storms(tmp_path / "w", to=tmp_path / "s").tracks
    write_cube(tmp_path / "w", REGION, START + np.timedelta64(34, "h"), part(fields, 34, 40))
    with collect() as summary:
        after = storms(tmp_path / "w", to=tmp_path / "s").tracks
    assert after[: len(before)].equals(before)
    assert summary["storms", "blocks written"] == summary["storms", "blocks of tracks written"] == 2
    assert summary["storms", "tracks renamed"] == 0


def test_prepending_counts_the_tracks_that_it_renames(tmp_path):
    write_cube(tmp_path / "w", REGION, START, restless(1, REGION, 24), block_steps=4)
    before = storms(tmp_path / "w", to=tmp_path / "s", start="2020-01-01T08:00").tracks
    with collect() as summary:
        after = storms(tmp_path / "w", to=tmp_path / "s").tracks
    both = before.merge(after, on="object_id")
    renamed = both["track_id_x"][both["track_id_x"] != both["track_id_y"]].nunique()
    assert summary["storms", "tracks renamed"] == renamed > 0
    assert summary["storms", "blocks written"] == 3


def test_a_cluster_and_a_bucket_give_the_same_catalogue(tmp_path, bucket, scheduler):
    cube = write_cube(tmp_path / "w", REGION, START, restless(2, REGION, 12), block_steps=3)
    here = storms(cube, to=tmp_path / "here")
    assert_same(storms(cube, to=tmp_path / "there", scheduler=scheduler), here)
    storms(cube, to=bucket, gust=17)
    assert_same(storms(cube, to=bucket), here)


def test_damaged_weather_leaves_the_earlier_catalogue_whole(tmp_path):
    cube = write_cube(tmp_path / "w", REGION, START, restless(2, REGION, 12), block_steps=3)
    storms(cube, to=tmp_path / "s")
    chunk = sorted((tmp_path / "w/gust").glob("c.*"))[-1]
    content = chunk.read_bytes()
    chunk.unlink()
    with pytest.raises(DamagedError, match=chunk.name):
        storms(cube, to=tmp_path / "s", gust=17)
    chunk.write_bytes(content)
    assert_same(Catalogue(tmp_path / "s"), storms(cube, to=tmp_path / "fresh"))
    with collect() as summary:
        storms(cube, to=tmp_path / "s", gust=17)
    assert summary["storms", "blocks written"] == 1


def published(folder):
    return {file.relative_to(folder): file.read_bytes() for file in folder.glob("[a-z]*/*")}


@pytest.mark.parametrize("replacing", [False, pytest.param(True, marks=pytest.mark.slow)])
@pytest.mark.parametrize(("stop", "attempts"), [(kill_at, 20), (fail_at, 5)])
def test_a_rerun_after_a_crash_equals_a_clean_run(tmp_path, stop, attempts, replacing):
    cube = write_cube(tmp_path / "w", REGION, START, restless(5, REGION, 9), block_steps=3)
    old = storms(cube, to=tmp_path / "old", gust=17).output.digest

    def prepared(name):
        if replacing:
            shutil.copytree(tmp_path / "old", tmp_path / name)
        return partial(storms, cube, to=tmp_path / name, workers=1)

    points = random_points(prepared("clean"), attempts)
    clean = Catalogue(tmp_path / "clean").output
    for point in points:
        out, work = tmp_path / str(point), prepared(str(point))
        stop(point, work)
        for path in published(out):
            pq.read_table(out / path)
        left = Output.find(out, CATALOGUE)
        if left and left.state.finished:
            assert left.digest in (old, clean.digest)
            assert all(len(file.read()) == file.size for file in left.files())
        blocks = [piece for piece in clean.pieces.values() if "objects" in piece.meta]
        recorded = sum(bool(left and left.done(piece.name, piece.key)) for piece in blocks)
        with collect() as summary:
            work()
        assert summary["storms", "blocks written"] == len(blocks) - recorded
        assert published(out) == published(tmp_path / "clean")
