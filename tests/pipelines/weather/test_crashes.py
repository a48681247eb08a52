"""Whenever an ingest dies, readers see whole files and a rerun completes it."""

import shutil

import numpy as np
import pytest
import xarray as xr

from tests.crashes import fail_at, kill_at, random_points
from tests.weather_files import content, era5, hours, truth, write_new_cds
from windthrow.pipelines import collect, ingest_weather
from windthrow.storage.location import Location
from windthrow.storage.weather.store import find_store

TIMES = hours("2020-01-01", 600)
# What the store holds before the ingest that dies.
BEFORE = {
    "nothing": None,
    "preliminary data": era5(TIMES[100:400], expver="0005", shift=1),
    "a coarser axis": era5(TIMES[::6]),
}


def assert_frames_are_whole(dataset):
    for field in dataset.data_vars:
        errors = (dataset[field].values - truth(field, dataset["time"])).round(2)
        for frame in errors:
            assert np.isnan(frame).all() or (frame == 0).all() or (frame == 1).all()


@pytest.mark.parametrize(
    ("crash", "before", "count"),
    [
        (kill_at, "nothing", 4),
        (fail_at, "preliminary data", 4),
        *(pytest.param(kill_at, before, 20, marks=pytest.mark.slow) for before in BEFORE),
        pytest.param(fail_at, "preliminary data", 20, marks=pytest.mark.slow),
    ],
)
def test_a_rerun_after_a_crash_equals_a_clean_run(tmp_path, crash, before, count):
    files = [
        write_new_cds(tmp_path / f"{n}.nc", era5(TIMES[n : n + 300]), chunks=(24, 4, 6))
        for n in (0, 300)
    ]
    start, store = tmp_path / "start", tmp_path / "w"
    start.mkdir()
    if BEFORE[before] is not None:
        ingest_weather(BEFORE[before], to=start)

    def work():
        ingest_weather(files, to=store, workers=1)

    shutil.copytree(start, store)
    points = random_points(work, count)
    clean, crashed = content(store), 0
    for point in points:
        shutil.rmtree(store)
        shutil.copytree(start, store)
        crashed += crash(point, work)
        finished = 0
        if cube := find_store(Location.of(store)):
            assert_frames_are_whole(cube.to_xarray().load())
            finished = sum(n.isdigit() and p == clean.get(n) for n, p in content(store).items())
            if before != "a coarser axis":
                plain = xr.open_zarr(store, chunks=None).sel(time=TIMES)
                assert_frames_are_whole(plain.load())
        with collect() as summary:
            work()
        assert content(store) == clean
        assert summary["weather", "blocks written"] == 5 - finished
        assert not list((store / "_windthrow/weather/staged").iterdir())
    assert crashed >= count * 3 // 4
