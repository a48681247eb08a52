import gzip
import json
import shutil

import geopandas as gpd
import numpy as np
import pyproj
import pytest
import shapely

from tests.places import area_km2, boxes, in_a_row
from windthrow import pipelines
from windthrow.engine.areas.shapes import centres
from windthrow.engine.errors import InputError
from windthrow.pipelines.places.section import AreasSection
from windthrow.storage.areas import read_areas, reading
from windthrow.storage.location import Location


@pytest.fixture
def tracts():
    return in_a_row(["01", "02"]).rename(columns={"area": "GEOID"}).assign(Meters=["1,200", "7"])


def save(frame, folder, kind):
    file = folder / f"areas.{kind}"
    if kind == "parquet":
        frame.to_parquet(file)
    elif kind == "geojson.gz":
        file.write_bytes(gzip.compress(frame.to_json().encode()))
    elif kind == "zip":
        (inner := folder / "export" / "inner").mkdir(parents=True)
        frame.to_file(inner / "areas.shp")
        shutil.make_archive(str(folder / "areas"), "zip", folder / "export")
    else:
        frame.to_file(file)
    return file


@pytest.mark.parametrize("kind", ["geojson", "geojson.gz", "gpkg", "zip", "parquet"])
def test_every_format_in_a_projection_on_disk_and_in_a_bucket(tracts, tmp_path, bucket, kind):
    file = save(tracts.to_crs(3857), tmp_path, kind)
    Location.of(f"{bucket}/{file.name}").write(file.read_bytes())
    for source in (file, f"{bucket}/{file.name}"):
        areas = read_areas(source, id="geoid", customers="meters")
        assert list(areas.ids) == ["01", "02"]
        assert areas.frame["customers"].tolist() == [1200, 7]
        np.testing.assert_allclose(shapely.bounds(areas.geometry), tracts.bounds, atol=1e-7)


def test_one_of_several_layers_must_be_chosen(tracts, tmp_path):
    tracts.to_file(file := tmp_path / "a.gpkg", layer="both")
    tracts[:1].to_file(file, layer="first")
    with pytest.raises(InputError, match="both, first"):
        read_areas(file, id="GEOID")
    assert len(AreasSection(file=str(file), id="GEOID", layer="first").read()) == 1


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda f: f.set_crs(None, allow_override=True), "no coordinate system"),
        (lambda f: f.to_crs(3857).set_crs(4326, allow_override=True), "off the globe"),
        (lambda f: f.assign(GEOID=["a", "a "]), "row 2.*'a' is the id of an earlier area"),
        (lambda f: f.assign(GEOID=["a", " "]), "row 2.*is no id"),
        (lambda f: f.drop(columns="GEOID"), "no column 'GEOID'"),
        (lambda f: f.set_geometry([f.geometry[0], None], crs=4326), "'02' has no shape"),
        (lambda f: f.set_geometry(f.representative_point()), "is a point"),
        (lambda f: f.assign(customers=[1, -5]), "is negative"),
        (lambda f: f[:0], "holds 0 areas"),
    ],
)
def test_bad_areas_are_refused(tracts, change, message):
    with pytest.raises(InputError, match=message):
        read_areas(change(tracts), id="GEOID")


@pytest.mark.parametrize("name", ["a.geojson", "a.zip", "a.parquet", "a.gpkg", "a.geojson.gz"])
def test_a_broken_file_is_named(tmp_path, name):
    (tmp_path / name).write_text('{"type": "Feat')
    with pytest.raises(InputError, match=f"{name} cannot be read"):
        read_areas(tmp_path / name)


def test_invalid_polygons_are_repaired_and_lines_are_kept():
    bowtie = shapely.Polygon([(0, 0), (2, 2), (2, 0), (0, 2)])
    line = shapely.LineString([(0, 0, 9), (1, 1, 9)])
    frame = gpd.GeoDataFrame({"area": [1, 2]}, geometry=[bowtie, line], crs=4326)
    areas = read_areas(frame)
    assert (areas.repaired, areas.geometry[0].area) == (1, 2)
    assert areas.geometry[1].wkt == "LINESTRING (0 0, 1 1)"
    assert frame.geometry[0] == bowtie


def test_shapes_across_the_antimeridian_are_cut_there():
    halves = shapely.box(179, -18, 180, -17) | shapely.box(-180, -18, -179, -17)
    jumping = shapely.Polygon([(179, -18), (-179, -18), (-179, -17), (179, -17)])
    shapes = [jumping, shapely.box(179, -18, 181, -17), halves]
    frame = gpd.GeoDataFrame({"area": list("abc")}, geometry=shapes, crs=4326)
    areas = read_areas(frame)
    assert areas.repaired == 0
    assert shapely.equals(areas.geometry, halves).all()
    np.testing.assert_allclose(np.abs(centres(areas.geometry)[0]), 180)
    projected = read_areas(frame[:1].to_crs(3460))
    np.testing.assert_allclose(area_km2(projected.geometry), area_km2(areas.geometry[:1]), 1e-3)
    assert read_areas(boxes(band=(-180, 0, 180, 10))).geometry[0].area == 3600


def test_the_digest_follows_ids_and_shapes_only(tracts):
    def digest(frame):
        return read_areas(frame, id="GEOID").digest

    assert digest(tracts) == digest(tracts.assign(Meters=1))
    assert digest(tracts) != digest(tracts.assign(GEOID=["01", "03"]))
    assert digest(tracts) != digest(tracts.set_geometry(tracts.translate(1e-6)))


@pytest.mark.parametrize(
    ("name", "id", "count"),
    [
        ("tracts2020_wayne_26163.geojson", "GEOID", None),
        ("tracts2020_dte_13_counties.geojson.gz", "GEOID", 1645),
        ("tracts2010_cb_2018_26_500k.geojson.gz", "GEOID", None),
        ("us_counties.geojson.gz", "id", 3221),
    ],
)
def test_census_boundaries(real_data, name, id, count):
    file = real_data / "areas" / name
    features = json.load((gzip.open if name.endswith("gz") else open)(file, "rb"))["features"]
    areas = read_areas(file, id=id)
    assert list(areas.ids) == [f.get(id) or f["properties"][id] for f in features]
    assert count in (None, len(areas))
    frame = areas.frame
    stated_km2 = frame["CENSUSAREA"] * 2.58999 if id == "id" else frame["ALAND"] / 1e6
    assert np.median(area_km2(areas.geometry) / stated_km2) == pytest.approx(1.01, abs=0.02)


def test_grid_cells_have_the_size_asked_for(cli, tmp_path):
    box = ["-97.04", "32.54", "-96.52", "32.99"]
    code, _ = cli("grid", "--cell-km", "3.66x2.44", "--bbox", *box, "--to", tmp_path / "g.geojson")
    cells = read_areas(tmp_path / "g.geojson")
    assert (code, len(cells), cells.ids[15]) == (0, 14 * 21, "r01c01")
    west, south, east, north = cells.geometry[14 * 10].bounds
    metres = pyproj.Geod(ellps="WGS84").inv([west] * 2, [south] * 2, [east, west], [south, north])
    assert metres[2] == pytest.approx([3660, 2440], rel=0.005)
    section = AreasSection(cell_km=[3.66, 2.44], bbox=box)
    assert list(section.read().ids) == list(cells.ids)


def test_a_grid_over_areas_keeps_the_cells_that_overlap(tmp_path):
    islands = boxes(a=(179.5, 0, 179.6, 0.1), b=(-179.6, 0, -179.5, 0.1))
    cells = pipelines.grid(20, over=islands)
    assert list(cells["area"]) == ["r0c0", "r0c5"]
    assert cells.union_all().covers(islands.union_all())
    islands.drop(columns="area").to_parquet(file := tmp_path / "a.parquet")
    assert list(AreasSection(file=str(file), cell_km=20).read().ids) == ["r0c0", "r0c5"]


@pytest.mark.parametrize(
    ("size", "box", "message"),
    [(0.01, (0, 0, 9, 9), "limit"), (0, (0, 0, 1, 1), "above 0"), (1, (0, 5, 1, 4), "west, south")],
)
def test_bad_grids_are_refused(size, box, message):
    with pytest.raises(InputError, match=message):
        pipelines.grid(size, bbox=box)


def test_geojson_loses_no_feature_and_keeps_ids_that_look_like_dates(tmp_path):
    text = in_a_row(["2024-01-05", "2024-01-06"]).to_json(drop_id=True)
    (file := tmp_path / "a.geojson").write_text(text)
    assert list(read_areas(file).ids) == ["2024-01-05", "2024-01-06"]
    file.write_text(text.replace('"Feature"', '"feature"', 1))
    with pytest.raises(InputError, match="2 shapes, of which only 1"):
        read_areas(file)


@pytest.mark.parametrize("name", ["a.geojson", "a.gpkg", "a.shp", "a.parquet"])
def test_areas_are_counted_before_they_are_read(tmp_path, monkeypatch, name):
    areas, file = in_a_row("abc"), tmp_path / name
    (areas.to_parquet if name.endswith(".parquet") else areas.to_file)(file)
    monkeypatch.setattr(reading, "MAX_AREAS", 3)
    assert len(read_areas(file)) == 3
    monkeypatch.setattr(reading, "MAX_AREAS", 2)
    monkeypatch.delattr(reading, "_read")
    monkeypatch.delattr(gpd, "read_parquet")
    with pytest.raises(InputError, match="limit of 2 areas"):
        read_areas(file)
