import geopandas as gpd
import numpy as np
import pytest
import shapely
from exactextract import exact_extract

from tests.places import boxes, in_a_row, write_raster
from windthrow import pipelines
from windthrow.engine.errors import InputError
from windthrow.pipelines.places.rasters import population_in
from windthrow.storage import raster_tiles
from windthrow.storage.location import Location

ALBERS = (30, 0, 1_050_000, 0, -30, 2_220_000)


@pytest.fixture(autouse=True)
def small_tiles(monkeypatch):
    monkeypatch.setattr(raster_tiles, "TILE_CELLS", 32)


@pytest.fixture
def discs():
    random = np.random.default_rng(0)
    centres = shapely.points(random.uniform((1_050_800, 2_217_800), (1_052_200, 2_219_200), (6, 2)))
    shapes = shapely.buffer(centres, [5, 40, 200, 400, 600, 700])
    return gpd.GeoDataFrame({"area": list("abcdef")}, geometry=shapes, crs=5070)


def test_a_projected_raster_in_tiles_matches_exactextract(tmp_path, discs):
    values = np.random.default_rng(1).integers(0, 60, (100, 100)).astype(np.uint8)
    file = write_raster(tmp_path / "r.tif", values, ALBERS, 5070, nodata=7)
    trees = np.where(values == 7, 7, np.isin(values, [41, 42]) * 100).astype(np.uint8)
    mask = write_raster(tmp_path / "m.tif", trees, ALBERS, 5070, nodata=7)
    found = pipelines.attributes(
        discs,
        to=tmp_path / "o",
        canopy=file,
        population=file,
        land_cover=file,
        tree_classes=[41, 42],
    )
    expected = exact_extract(str(file), discs, ["mean", "sum"], output="pandas")
    np.testing.assert_allclose(found["canopy_pct"], expected["mean"], 1e-4)
    np.testing.assert_allclose(found["population"], expected["sum"], 1e-4)
    share = exact_extract(str(mask), discs, ["mean"], output="pandas")["mean"]
    np.testing.assert_allclose(found["tree_class_pct"], share, atol=1e-3)


@pytest.mark.slow
def test_a_cluster_gives_the_same_values(tmp_path, discs, scheduler):
    file = write_raster(tmp_path / "r.tif", np.indices((100, 100))[0].astype("f4"), ALBERS, 5070)
    local = pipelines.attributes(discs, to=tmp_path / "a", rasters={"r": file}, workers=1)
    remote = pipelines.attributes(
        discs, to=tmp_path / "b", rasters={"r": file}, scheduler=scheduler
    )
    assert local.equals(remote)


def test_people_are_summed_by_share_of_cell_also_across_the_antimeridian(tmp_path, bucket):
    people = np.tile(np.arange(360, dtype=np.float32), (2, 1))
    people[:, 5] = -3.4e38
    file = write_raster(tmp_path / "p.tif", people, (1, 0, 0, 0, -1, 61))
    Location.of(f"{bucket}/p.tif").write(file.read_bytes())
    shapes = [
        shapely.box(9.5, 59, 11, 61),
        shapely.box(179, 60, 180, 61) | shapely.box(-180, 60, -179, 61),
        shapely.box(-1, 60, 2, 61),
        shapely.box(4, 60, 6, 61),
        shapely.box(5, 60, 6, 61),
        shapely.box(9, 60, 10, 62),
    ]
    expected = [29, 359, 360, 4, np.nan, np.nan]
    np.testing.assert_allclose(population_in(shapes, f"{bucket}/p.tif"), expected, 1e-5)


def test_means_weigh_true_area_and_length_and_need_half_the_shape(tmp_path):
    file = write_raster(tmp_path / "r.tif", np.float32([[0], [30]]), (10, 0, 0, 0, -30, 60))
    areas = boxes(whole=(0, 0, 10, 60), edge=(8, 0, 20, 30), line=(0, 0, 1, 1))
    areas.loc[2, "geometry"] = shapely.LineString([(5, 20), (5, 50)])
    found = pipelines.attributes(areas, to=tmp_path / "o", rasters={"r": file})["r"]
    np.testing.assert_allclose(found, [30 * 0.5 / np.sin(np.pi / 3), np.nan, 10], 1e-4)


def test_a_raster_stored_south_up(tmp_path):
    file = write_raster(tmp_path / "r.tif", np.float32([[1], [2]]), (1, 0, -84, 0, 1, 42))
    assert population_in([shapely.box(-84, 43, -83, 44)], file) == pytest.approx([2])


@pytest.mark.parametrize(
    ("values", "west", "crs", "message"),
    [
        ([[0.2, 0.9]], -84, 4326, "not percentages"),
        ([[20, 30]], 10, 4326, "covers none of the areas"),
        ([[255, 255]], -84, 4326, "no value"),
        ([[20, 30]], -84, None, "no coordinate system"),
    ],
)
def test_unusable_rasters_are_refused(tmp_path, values, west, crs, message):
    file = write_raster(tmp_path / "r.tif", np.float32(values), (0.5, 0, west, 0, -1, 43), crs)
    with pytest.raises(InputError, match=message):
        pipelines.attributes(in_a_row("ab"), to=tmp_path / "o", canopy=file)
    file.write_bytes(b"<html>")
    with pytest.raises(InputError, match="cannot be read as a raster"):
        pipelines.attributes(in_a_row("ab"), to=tmp_path / "o", canopy=file)
