from itertools import permutations

import numpy as np
import pytest
import xarray as xr

from tests.granules import CLEAR, CLOUDY, cell_areas, clips, composites, geotiff, segment, tile
from windthrow.engine.errors import InputError
from windthrow.pipelines import collect, ingest_lights, lights

STAGE = "ingest lights"
ONES = np.ones((4, 4), np.float32)
POSITIONS = np.arange(100, dtype=np.float32).reshape(10, 10)


def means(store, areas, to, **options):
    values = lights(store, areas=areas, to=to, values_only=True, **options).compute()
    return values["radiance_mean"].tolist()


@pytest.mark.parametrize("collection", [1, 2])
@pytest.mark.parametrize("product", ["VNP46A1", "VNP46A2", "VJ146A2"])
def test_tiles_are_mosaicked_and_cropped(tmp_path, product, collection):
    kind = {"product": product, "collection": collection}
    west = np.where(POSITIONS == 9, np.nan, POSITIONS)
    for day, at, values in (
        ("2022-09-29", "h08v06", west),
        ("2022-09-29", "h09v06", POSITIONS + 100),
        ("2022-10-01", "h09v06", POSITIONS),
    ):
        tile(tmp_path / "in", day, values, at=at, **kind)
    store = ingest_lights(tmp_path / "in", to=tmp_path / "s", bbox=(-92, 28, -89, 30))
    assert (store.lon.values.tolist(), store.lat.values[0]) == ([-91.5, -90.5, -89.5], 29.5)
    nan = np.nan
    expected = [[[8, nan, 100], [18, 19, 110]], [[nan] * 3] * 2, [[nan, nan, 0], [nan, nan, 10]]]
    np.testing.assert_allclose(store.radiance, expected, rtol=1e-6)
    plain = xr.open_zarr(tmp_path / "s", chunks=None).radiance.sel(time="2022-09-29")
    np.testing.assert_allclose(plain, expected[0], rtol=1e-6)


def test_a1_gives_its_pass_times_to_a2(tmp_path):
    tile(tmp_path / "in", "2022-09-29", ONES * 5)
    tile(tmp_path / "in", "2022-09-29", ONES * 9, product="VNP46A1", hour=6.25)
    store = ingest_lights(tmp_path / "in", to=tmp_path / "s").isel(time=0, lat=0, lon=0).compute()
    found = [store[name].item() for name in ("radiance", "pass_hour", "sensor_zenith", "thermal")]
    assert found == pytest.approx([5, 6.25, 20, 283])


def test_the_newest_production_wins_in_any_order(tmp_path):
    files = [tile(tmp_path, "2022-09-29", ONES * made, made=made) for made in (1, 2)]
    for n, runs in enumerate([[files], files, files[::-1]]):
        for given in runs:
            store = ingest_lights(given, to=tmp_path / f"s{n}")
        assert (store.radiance == 2).all()


def test_masks_apply_on_reading_and_the_gap_filled_band_only_when_named(tmp_path):
    file = tile(
        tmp_path, "2022-09-29", [[1, 2, 3]], cloud_mask=[[CLEAR, CLOUDY, CLEAR]], snow=[[0, 0, 1]]
    )
    ingest_lights(file, to=tmp_path / "s")
    areas = cell_areas(1, 3, (10, 10 / 3))
    np.testing.assert_equal(means(tmp_path / "s", areas, tmp_path / "o"), [1, np.nan, np.nan])
    np.testing.assert_equal(
        means(tmp_path / "s", areas, tmp_path / "o", keep="snow"), [1, np.nan, 3]
    )
    filled = ingest_lights(file, to=tmp_path / "g", band="Gap_Filled_DNB_BRDF-Corrected_NTL")
    assert (filled.radiance == 999).all()


def test_an_exported_clip_keeps_its_flags_and_shuns_the_gap_filled_band(tmp_path):
    bands = {"Gap_Filled_DNB_BRDF_Corrected_NTL": [[9.0, 9]], "DNB_BRDF_Corrected_NTL": [[4.0, 1]]}
    bands["Mandatory_Quality_Flag"] = [[0.0, 1]]
    ingest_lights(geotiff(tmp_path / "x_20220929.tif", bands, cell=1), to=tmp_path / "s")
    np.testing.assert_equal(means(tmp_path / "s", cell_areas(1, 2, 1), tmp_path / "o"), [4, np.nan])
    filled = geotiff(tmp_path / "y_20220929.tif", {"Gap_Filled_NTL": ONES})
    with pytest.raises(InputError, match="only the gap-filled band"):
        ingest_lights(filled, to=tmp_path / "g")
    assert (ingest_lights(filled, to=tmp_path / "g", band="1").radiance == 1).all()


def test_each_cell_keeps_the_earliest_clear_pass_in_any_order(tmp_path):
    passes = [
        segment(tmp_path, "F12199510042330", [[1, 1, 1, 255]], flag=[[0, 1, 1, 32768]], tir=255),
        segment(tmp_path, "F10199510050115", [[2, 2, 2, 2]], flag=[[0, 0, 1, 1]], li=0.5),
    ]
    for n, runs in enumerate([[passes[0] + passes[1]], *permutations(passes)]):
        for given in runs:
            store = ingest_lights(given, to=tmp_path / f"s{n}").isel(lat=0).compute()
        assert store.time.values == np.datetime64("1995-10-05")
        assert store.radiance.values.tolist() == [[1, 2, 1, 2]]
        assert store.pass_hour.values.tolist() == [[-0.5, 1.25, -0.5, 1.25]]
        assert store.satellite.values.tolist() == [[12, 10, 12, 10]]
        assert store.lunar.values.tolist() == [[0, 0.5, 0, 0.5]]
        assert store.thermal.values[0, :2] == pytest.approx([310.003, 284.12])


def test_a_segment_without_its_flags_is_unobserved(tmp_path):
    with collect() as summary:
        ingest_lights(segment(tmp_path, "F12199510050115", ONES)[0], to=tmp_path / "s")
    assert summary[STAGE, "dates without their flags or counts, so unobserved"] == 1
    assert np.isnan(means(tmp_path / "s", cell_areas(1, 1, 0.01), tmp_path / "o")).all()


def test_composites_are_unobserved_where_they_had_no_clear_look(tmp_path):
    stem = tmp_path / "m/SVDNB_npp_20171001-20171031_75N180W_vcmcfg_v10_c201711021230"
    geotiff(f"{stem}.avg_rade9h.tif", np.float32([[3, 0]]), cell=1)
    geotiff(f"{stem}.cf_cvg.tif", np.uint16([[7, 0]]), cell=1)
    geotiff(tmp_path / "y/F142001.v4b_web.stable_lights.avg_vis.tif", np.uint8([[3, 255]]), cell=1)
    composites(tmp_path / "y", "F142001", [[9, 9]], [[50, 50]], cell=1)
    for kind, time in (("m", "2017-10-01"), ("y", "2001-01-01")):
        store = ingest_lights(tmp_path / kind, to=tmp_path / f"{kind}.zarr")
        assert store.time.values == np.datetime64(time)
        found = means(tmp_path / f"{kind}.zarr", cell_areas(1, 2, 1), tmp_path / "o")
        np.testing.assert_equal(found, [3, np.nan])


def test_shifted_and_projected_clips_are_averaged_by_area(tmp_path):
    clips(tmp_path / "in", [POSITIONS] * 2, cell=0.01)
    geotiff(tmp_path / "in/a_20210203.tif", POSITIONS, west=-90.0025, cell=0.01)
    mercator = {"west": -10018754.0, "north": 3503550.0, "cell": 1100, "crs": "EPSG:3857"}
    geotiff(tmp_path / "in/a_20210204.tif", ONES * 7, **mercator)
    with collect() as summary:
        store = ingest_lights(tmp_path / "in", to=tmp_path / "s")
    assert summary[STAGE, "files on a shifted grid, averaged by area"] == 2
    np.testing.assert_allclose(store.radiance[2, :, :9], POSITIONS[:, :9] + 0.25, rtol=1e-6)
    assert np.unique(store.radiance[3]).tolist() == pytest.approx([7, np.nan], nan_ok=True)


def test_appending_writes_only_new_blocks_and_conflicts_need_replace(tmp_path, bucket):
    first, other = clips(tmp_path / "a", [ONES]), clips(tmp_path / "b", [ONES * 2])
    ingest_lights(first, to=bucket)
    with collect() as summary:
        store = ingest_lights([first, clips(tmp_path / "c", [ONES], "2021-06-01")], to=bucket)
    assert (summary[STAGE, "blocks written"], summary[STAGE, "blocks up to date"]) == (1, 1)
    with pytest.raises(InputError, match="differs from what the store holds for 2021-02-01"):
        ingest_lights(other, to=bucket)
    with pytest.raises(InputError, match="another of the files"):
        ingest_lights([first, other], to=bucket, replace=True)
    assert store.radiance.sum() == 32
    assert ingest_lights(other, to=bucket, replace=True).radiance.sum() == 48
    assert ingest_lights(first, to=bucket, replace=True).radiance.sum() == 32


def test_start_and_end_choose_files(tmp_path):
    files = clips(tmp_path / "in", [ONES] * 4)
    store = ingest_lights(files, to=tmp_path / "s", start="2021-02-02", end="2021-02-03")
    assert store.time.dt.day.values.tolist() == [2, 3]


def test_bad_input_names_its_cause_and_leaves_the_store(tmp_path, cli):
    good = tile(tmp_path, "2022-09-29", ONES)
    ingest_lights(good, to=tmp_path / "s")
    login = tmp_path / "VNP46A2.A2022273.h09v06.002.1.h5"
    login.write_text("<html>Log in</html>")
    for arguments, cause in (
        ([login], "saved login page"),
        ([tile(tmp_path, "2022-09-30", ONES, collection=1)], "holds one product"),
        ([tile(tmp_path, "2022-09-30", ONES, at="h20v06")], "on the store's grid"),
        ([good, "--band", "light"], "has no band 'light'"),
        ([good, "--bbox", -90, 30, -80, 20], "not west, south, east and north"),
        ([good, "--bbox", -99, 20, -80, 30], "covers less than the box"),
    ):
        code, printed = cli("ingest", "lights", *arguments, "--to", tmp_path / "s")
        assert (code, cause in printed) == (1, True), printed
    assert ingest_lights(good, to=tmp_path / "s").radiance.sum() == 16
    with pytest.raises(InputError, match="Crop it with --bbox"):
        ingest_lights(clips(tmp_path / "c", [ONES]), to=tmp_path / "t", bbox=(-180, -60, 180, 60))


def test_the_order_of_day_and_month_in_names(tmp_path, cli):
    file = geotiff(tmp_path / "a_02-03-2021.tif", ONES)
    assert cli("ingest", "lights", file, "--to", tmp_path / "s", "--date-order", "dmy")[0] == 0
    assert xr.open_zarr(tmp_path / "s", chunks=None).time_coverage_start.startswith("2021-03-02")
