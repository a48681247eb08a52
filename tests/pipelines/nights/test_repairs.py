"""Files that are lost, or damaged without a change of size, are built again by a rerun."""

import numpy as np
import pandas as pd
import pytest

from tests.granules import cell_areas, clips, segment, tile
from windthrow.engine.errors import DamagedError
from windthrow.pipelines import collect, ingest_lights, lights
from windthrow.storage.cube import health

ONES = np.ones((4, 4), np.float32)


def damage(folder, pattern="c.*"):
    file = min(folder.glob(pattern))
    file.write_bytes(file.read_bytes()[::-1])


def test_a_rerun_restores_lost_and_damaged_files(tmp_path):
    files, store = clips(tmp_path / "in", [ONES, ONES]), tmp_path / "s"
    ingest_lights(files, to=store)
    whole = {file: file.read_bytes() for file in [*store.glob("*/c.*"), store / "zarr.json"]}
    next((store / "radiance").glob("c.*")).unlink()
    assert ingest_lights(files, to=store).radiance.sum() == 32
    damage(store / "radiance")
    damage(store, "zarr.json")
    ingest_lights(files, to=store)
    assert {file: file.read_bytes() for file in whole} == whole


def test_a_damaged_layer_of_a_dmsp_pass_comes_back(tmp_path):
    files = segment(tmp_path, "F12199510050115", ONES, li=0.5)
    ingest_lights(files, to=tmp_path / "s")
    damage(tmp_path / "s/lunar")
    assert (ingest_lights(files, to=tmp_path / "s").lunar == 0.5).all()


def test_a_repair_gives_up_nothing_unasked_and_then_only_what_is_damaged(tmp_path):
    first, second = (tile(tmp_path, day, ONES) for day in ("2022-09-29", "2022-09-30"))
    store = tmp_path / "s"
    ingest_lights([first, second], to=store)
    damage(store / "lunar")
    with collect() as summary:
        ingest_lights(tile(tmp_path, "2023-01-01", ONES), to=store)
    assert "2022-09-29 to 2022-09-30 is damaged" in str(summary)
    with pytest.raises(DamagedError, match="not all the files that gave 2022-09-29 to 2022-09-30"):
        ingest_lights(first, to=store)
    found = ingest_lights(first, to=store, replace=True).isel(time=[0, 1], lat=0, lon=0)
    np.testing.assert_equal([found.radiance.values, found.lunar.values], [[1, 1], [0, np.nan]])


def test_verify_finds_damage_that_left_no_trace_in_a_large_store(tmp_path, monkeypatch):
    files = clips(tmp_path / "in", [ONES])
    ingest_lights(files, to=tmp_path / "s")
    damage(tmp_path / "s/radiance")
    monkeypatch.setattr(health, "_SMALL_STORE_BYTES", 0)
    monkeypatch.setattr(health, "_changed", lambda _: 0)
    with collect() as summary:
        ingest_lights(files, to=tmp_path / "s")
    assert "written" not in str(summary)
    assert ingest_lights(files, to=tmp_path / "s", verify=True).radiance.sum() == 16


def test_lights_writes_a_damaged_table_again(tmp_path):
    ingest_lights(clips(tmp_path / "in", [ONES], cell=1), to=tmp_path / "s")
    options = {"areas": cell_areas(1, 1, 1), "to": tmp_path, "values_only": True}
    lights(tmp_path / "s", **options)
    damage(tmp_path / "values", "*.parquet")
    lights(tmp_path / "s", **options)
    assert pd.read_parquet(tmp_path / "values")["radiance_mean"].tolist() == [1]
