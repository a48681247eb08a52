"""The `storms` command: real data, options, and bad input."""

import dask.dataframe as dd
import geopandas as gpd
import numpy as np
import pandas as pd
import pytest
import rasterio
import shapely

from tests.cubes import write_cube
from tests.pipelines.catalogue.scenes import PLAINS, START, boxes, restless
from tests.storm_fields import REGION, reference_labels, rough
from windthrow.pipelines import collect, ingest_weather, storms
from windthrow.storage.catalogue import Catalogue


def test_joachim_has_its_known_object_counts(real_data, tmp_path, cli):
    store, out = tmp_path / "w.zarr", tmp_path / "s"
    assert (
        cli("ingest", "weather", real_data / "weather/joachim_wind_gust.grib", "--to", store)[0]
        == 0
    )
    code, printed = cli("storms", store, "--to", out)
    assert (code, "wind objects at 15: 442" in printed) == (0, True)
    objects = gpd.read_parquet(out / "objects")
    assert objects.groupby("time").size().tolist() == [91, 84, 102, 92, 73]
    assert objects.crs == "EPSG:4326"
    assert objects.is_valid.all()
    assert len(dd.read_parquet(out / "tracks")) == 442
    assert set(pd.read_parquet(out / "links")["child_id"]) < set(objects["object_id"])


def test_a_real_winter_gives_pressure_tracks(real_data, tmp_path):
    weather = ingest_weather(real_data / "weather/era5_msl_djf2025.zarr", to=tmp_path / "w")
    found = storms(tmp_path / "w", to=tmp_path / "s")
    grid, low = Catalogue(tmp_path / "s").grid, weather["pressure"].to_numpy() <= 1000
    counts = [reference_labels(frame, grid).max() for frame in low]
    assert found.objects.groupby("time").size().tolist() == counts
    assert found.objects["area_km2"].sum() == pytest.approx(
        low.sum(axis=(0, 2)) @ grid.cell_area_km2
    )
    assert found.objects.is_valid.all()
    assert shapely.is_valid(found.storms.geometry).all()
    assert (found.tracks.groupby("track_id").size() >= 8).sum() > 100
    assert found.storms["pressure_min"].min() == pytest.approx(935.02)
    assert found.storms["area_swept_km2"].isna().all()


def test_several_thresholds_equal_separate_runs(tmp_path):
    cube = write_cube(tmp_path / "w", REGION, START, restless(3, REGION, 5))
    together = storms(cube, to=tmp_path / "both", gust="15,20", pressure=998).objects
    alone = storms(cube, to=tmp_path / "one", gust=20, pressure=998).objects
    assert set(together["threshold"]) == {"998", "15", "20"}
    assert together[together["threshold"] != "15"].reset_index(drop=True).equals(alone)


def test_a_local_percentile_is_stored_and_survives_an_append(tmp_path):
    gust = rough(4, REGION, 60) + np.linspace(0, 10, REGION.columns, dtype="f4").round()
    write_cube(tmp_path / "w", REGION, START, {"gust": gust[:42]}, block_steps=8)
    storms(tmp_path / "w", to=tmp_path / "s", gust="p90")
    write_cube(tmp_path / "w", REGION, START + np.timedelta64(42, "h"), {"gust": gust[42:]})
    for reference, frames, rebuilt in ((None, 42, 3), (("2020-01-01", "2020-01-01"), 24, 8)):
        with collect() as summary:
            found = storms(tmp_path / "w", to=tmp_path / "s", gust="p90", reference=reference)
        limit = np.percentile(gust[:frames], 90, axis=0, method="inverted_cdf")
        assert found.objects["cells"].sum() == (gust >= limit).sum()
        assert summary["storms", "blocks written"] == rebuilt
        np.testing.assert_array_equal(
            pd.read_parquet(tmp_path / "s/thresholds")["gust"], limit.flat
        )


def test_a_static_raster_in_another_crs_is_summarised_under_each_object(tmp_path, cli):
    """Heights of 10 west of 3.125 E and 30 east of it, with none north of 0.125 N."""
    x, y = np.meshgrid(np.arange(600) * 1000.0 + 500, 150_000 - np.arange(300) * 1000.0 - 500)
    height = np.where(y > 13_915, 255, np.where(x < 347_873, 10, 30)).astype("u1")
    profile = {"width": 600, "height": 300, "count": 1, "dtype": "uint8", "nodata": 255}
    transform = rasterio.Affine(1000, 0, 0, 0, -1000, 150_000)
    with rasterio.open(
        tmp_path / "h.tif", "w", crs="EPSG:3857", transform=transform, **profile
    ) as out:
        out.write(height, 1)
    gust = boxes(1, (0, (18, 23), (10, 14), 20), (0, (18, 23), (60, 64), 20))
    write_cube(tmp_path / "w", PLAINS, START, {"gust": gust})
    static = f"stand_height={tmp_path / 'h.tif'}"
    assert cli("storms", tmp_path / "w", "--to", tmp_path / "s", "--static", static)[0] == 0
    found = Catalogue(tmp_path / "s").objects.filter(like="stand_height").to_numpy()
    np.testing.assert_allclose(found, [[10, 30, 15, 75**0.5], [np.nan] * 4], rtol=0.01)


def test_a_footprint_saves_as_a_geotiff(tmp_path):
    gust = boxes(1, (0, (18, 23), (10, 14), 20))
    found = storms(write_cube(tmp_path / "w", PLAINS, START, {"gust": gust}), to=tmp_path / "s")
    found.footprint(found.storms["storm_id"][0]).rio.to_raster(tmp_path / "f.tif")
    with rasterio.open(tmp_path / "f.tif") as raster:
        assert (raster.crs, tuple(raster.bounds)) == ("EPSG:4326", PLAINS.bounds)
        assert raster.read(1, masked=True).count() == 20


def test_calm_weather_gives_empty_tables(tmp_path):
    found = storms(write_cube(tmp_path / "w", PLAINS, START, {"gust": boxes(3)}), to=tmp_path / "s")
    assert [len(table) for table in (found.objects, found.tracks, found.links, found.storms)] == [
        0
    ] * 4
    assert "gust_max" in gpd.read_parquet(tmp_path / "s/objects")


@pytest.mark.parametrize(
    ("options", "message"),
    [
        (["--gust", "strong"], "gust threshold 'strong'"),
        (["--pressure", "100000"], "Give hPa"),
        (["--tracking", "best"], "Choose overlap or paper"),
        (["--start", "2031-01-01"], "It holds 2020-01-01T00:00:00 to"),
        (["--static", "forest=absent.tif"], "absent.tif does not exist"),
        (["--static", "forest.tif"], "has no '='"),
        (["--gust", "p98", "--reference", "1990", "1991"], "no gust in the reference period"),
    ],
)
def test_bad_options_are_named_and_change_nothing(tmp_path, cli, options, message):
    cube = write_cube(tmp_path / "w", REGION, START, restless(3, REGION, 2))
    before = storms(cube, to=tmp_path / "s").objects
    code, printed = cli("storms", tmp_path / "w", "--to", tmp_path / "s", *options)
    assert (code, message in printed) == (1, True), printed
    assert Catalogue(tmp_path / "s").objects.equals(before)


def test_a_store_without_gust_or_pressure_is_refused(tmp_path, cli):
    write_cube(tmp_path / "w", PLAINS, START, {"temperature": boxes(1)})
    assert "no gust or pressure field" in cli("storms", tmp_path / "w", "--to", tmp_path / "s")[1]
    assert not (tmp_path / "s").exists()
