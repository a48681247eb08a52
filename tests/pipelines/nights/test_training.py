"""The paper's table, from scenes small enough to compute by hand."""

import numpy as np
import pandas as pd
import pytest

from tests.granules import CLEAR, CLOUDY, DMSP_CELL, cell_areas, composites, geotiff, segment, tile
from windthrow.engine.errors import InputError
from windthrow.engine.lights.features import FEATURES
from windthrow.pipelines import collect, event_totals, ingest_lights, lights, outages
from windthrow.pipelines.nights import training


def event(start, end):
    return pd.DataFrame({"event": ["storm"], "start": [start], "end": [end]})


def test_dmsp_gives_the_eleven_features_and_the_label_at_the_pass(tmp_path):
    # Three areas of one row and 20 cells. Their cloud leaves 95 %, 90 % and all of them clear.
    vis = np.tile([63, *[10] * 9, *[30] * 9, 20], (3, 1))
    flag = np.zeros_like(vis)
    flag[0, 0] = flag[1, :2] = 1
    tir, li = np.tile([0, *[200] * 19], (3, 1)), np.tile([9, *[0.25] * 19], (3, 1))
    segment(tmp_path / "in", "F12199510050130", vis, flag=flag, tir=tir, li=li)
    full = np.tile([60, *[20] * 9, *[40] * 9, 0], (3, 1))
    percent = np.tile([100, *[50] * 9, *[90] * 9, 0], (3, 1))
    composites(tmp_path / "in", "F121995", full, percent)
    for other in ("F101995", "F121996"):
        composites(tmp_path / "in", other, full + 1, percent * 0)
    # Half a cell off, as GPW is: an area takes half of two rows, and of the two outer columns.
    people = np.float32(np.outer([100, 300, 0, 0], [4, *[1] * 19, 2]))
    half = DMSP_CELL / 2
    raster = geotiff(tmp_path / "gpw.tif", people, west=-90 - half, north=30 + half)
    areas = cell_areas(3, 1, (DMSP_CELL, 20 * DMSP_CELL), customers=1000)
    incidents = pd.DataFrame(
        [
            ("a0", "1995-10-04T20:00Z", "1995-10-05T01:00Z", 500),
            ("a0", "1995-10-05T01:10Z", "1995-10-05T09:00Z", 70),
            ("a2", "1995-10-05T02:00Z", "1995-10-05T09:00Z", 900),
        ],
        columns=["area", "start", "end", "customers_out"],
    )
    outages(incidents, areas=areas, to=tmp_path / "out", events=event("1995-10-04", "1995-10-06"))
    ingest_lights(tmp_path / "in", to=tmp_path / "s")
    options = {"outages": tmp_path / "out", "population": raster}
    with collect() as summary:
        lights(tmp_path / "s", areas=areas, to=tmp_path / "o", values_only=True, **options)
    table = pd.read_parquet(tmp_path / "o/table").set_index("area")
    assert list(table) == ["event", "time", "customers_out", "customers", *FEATURES]
    assert table["customers_out"].to_dict() == {"a0": 70, "a2": 0}
    assert summary["lights table", "area-nights dropped, not clear enough"] == 1
    assert table["time"]["a0"] == pd.Timestamp("1995-10-05T01:30Z")
    expected = {
        "POP": (100 + 300) / 2 * (4 / 2 + 19 + 2 / 2),
        "MTIR": 190 + 0.4706 * 200,
        "MVIS": 20,
        "SVIS": np.sqrt(18 * 10**2 / 19),
        "MLI": 0.25,
        "PNL": (100 + 9 * 50 + 9 * 90) / 20,
        "FNL": (60 + 9 * 20 + 9 * 40) / 20,
        "VSR": (10 / 20 + 30 / 40) / 2,
        "VSD": (18 * 10 - 20) / 19,
        "LAT": 30 - half,
        "LON": -90 + 10 * DMSP_CELL,
    }
    assert table.loc["a0", list(FEATURES)].to_dict() == pytest.approx(expected, rel=1e-6)


@pytest.mark.parametrize("collection", [1, 2])
def test_viirs_takes_its_baseline_from_clear_nights_before(tmp_path, monkeypatch, collection):
    monkeypatch.setattr(training, "_BASELINE_BYTES", 1)
    nights = {
        "2022-08-01": ([500, 500], CLEAR),
        "2022-09-24": ([10, 0.2], CLEAR),
        "2022-09-25": ([90, 90], CLOUDY),
        "2022-09-26": ([14, 0.1], CLEAR),
        "2022-09-28": ([30, 0.9], CLEAR),  # Its pass is before the landfall that day.
        "2022-09-29": ([7, 1], CLEAR),
        "2022-10-05": ([800, 800], CLEAR),
    }
    for day, (row, mask) in nights.items():
        tile(tmp_path / "in", day, [row, row], cloud_mask=mask, lunar=12.5, collection=collection)
    tile(
        tmp_path / "in",
        day := "2022-09-29",
        np.ones((2, 2)),
        product="VNP46A1",
        collection=collection,
    )
    ingest_lights(tmp_path / "in", to=tmp_path / "s")
    areas, storm = cell_areas(2, 1, (5, 10), population=40), event("2022-09-28T19:00", "2022-09-30")
    lights(tmp_path / "s", areas=areas, to=tmp_path / "o", events=storm, values_only=True)
    table = pd.read_parquet(tmp_path / "o/table")
    assert list(table["time"]) == [pd.Timestamp(f"{day}T07:30Z")] * 2
    expected = [40, 283, 4, 3, 12.5, (100 + 100 / 3) / 2, 7, 0.5, (7 - 1) / 2, 22.5, -85]
    assert table.loc[1, list(FEATURES)].tolist() == pytest.approx(expected, rel=1e-6)


def test_labels_that_never_meet_a_pass_are_refused(tmp_path):
    ingest_lights(tile(tmp_path, "2022-09-29", [[1.0]]), to=tmp_path / "s")
    areas = cell_areas(1, 1, 10)
    incident = {
        "area": "a0",
        "start": "2020-01-01T00:00Z",
        "end": "2020-01-02T00:00Z",
        "customers": 5,
    }
    outages(
        pd.DataFrame([incident]),
        areas=areas,
        to=tmp_path / "out",
        events=event("2020-01-01", "2020-01-02"),
    )
    with pytest.raises(InputError, match="No area was clear, with its outages known"):
        lights(
            tmp_path / "s",
            areas=areas,
            to=tmp_path / "o",
            outages=tmp_path / "out",
            values_only=True,
        )


def test_nightly_predictions_sum_to_event_totals(tmp_path, cli, monkeypatch):
    monkeypatch.setattr("windthrow.pipelines.nights.totals._TASK_ROWS", 1)
    (tmp_path / "p.csv").write_text("area,event,time,expected\n01,a,1,2.5\n01,a,2,4\n01,b,3,1\n")
    assert cli("totals", tmp_path / "p.csv", "--to", tmp_path / "t.parquet", "--workers", 2)[0] == 0
    totals = pd.read_parquet(tmp_path / "t.parquet")
    assert totals.values.tolist() == [["01", "a", 6.5, 2], ["01", "b", 1, 1]]
    pd.testing.assert_frame_equal(totals, event_totals(tmp_path / "p.csv"))
