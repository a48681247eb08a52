import geopandas as gpd
import numpy as np
import pandas as pd
import pytest
import shapely

from windthrow.pipelines.reporting import atlas as module
from windthrow.pipelines.reporting.atlas import Atlas, Layer, View
from windthrow.pipelines.reporting.page import Page, Section


def atlas_of(shapes):
    return Atlas(gpd.GeoDataFrame({"area": np.arange(len(shapes)).astype(str)}, geometry=shapes))


def decoded(atlas):
    shapes = atlas.shapes
    steps = shapes["outlines"]["points"].reshape(-1, 2).cumsum(axis=0)
    points = shapes["bounds"][:2] + steps * shapes["step"]
    return np.split(points, shapes["outlines"]["lengths"].cumsum()[:-1])


def test_holes_parts_and_lines_survive_encoding():
    ring = shapely.box(0, 0, 3, 3) - shapely.box(1, 1, 2, 2)
    line = shapely.LineString([(0, 4), (5, 5)])
    atlas = atlas_of([line, ring | shapely.box(4, 0, 5, 1)])
    outlines, strokes = atlas.shapes["outlines"], decoded(atlas)
    assert outlines["strokes"].tolist() == [1, 3]
    assert atlas.shapes["lines"].tolist() == [0]
    np.testing.assert_allclose(strokes[0], line.coords, atol=1e-4)
    assert shapely.Polygon(strokes[outlines["holes"].item()]).area == pytest.approx(1, abs=1e-3)


def test_a_map_across_the_antimeridian_is_in_one_piece():
    atlas = atlas_of([shapely.box(178, 0, 180, 1), shapely.box(-180, 0, -179, 1)])
    assert atlas.shapes["bounds"] == [178, 0, 181, 1]
    storm = atlas.placed(np.array([shapely.box(-178, 0, -170, 5)]))
    assert storm[0].bounds == (182, 0, 190, 5)


def test_detailed_outlines_are_simplified_and_none_is_lost(monkeypatch):
    monkeypatch.setattr(module, "_AREA_POINTS", 500)
    circles = shapely.buffer(shapely.points(range(10), 0), [1e-6] + [0.5] * 9, quad_segs=500)
    atlas = atlas_of(circles)
    assert atlas.shapes["outlines"]["lengths"].sum() <= 500
    assert atlas.shapes["outlines"]["strokes"].tolist() == [1] * 10
    assert "simplified" in atlas.remarks[0]


@pytest.mark.parametrize("scale", ["count", "difference", "share", "measure"])
@pytest.mark.parametrize("top", [0, 0.4, 7, 5e6])
def test_classes_rise_and_each_has_a_colour(scale, top):
    rows = pd.DataFrame({"area": ["0", "1"], "x": [0, top]})
    atlas = atlas_of(shapely.box(range(3), 0, range(1, 4), 1))
    content = atlas.map("", [Layer("x", "", "", scale)], [View("", rows)])[0].content
    (layer,) = content["layers"]
    assert (np.diff(layer["edges"]) > 0).all()
    assert len(set(layer["colours"])) == len(layer["labels"]) == len(layer["edges"]) + 1
    assert content["views"][0]["values"]["x"][::2] == [0, None]


@pytest.mark.slow
def test_a_hundred_thousand_areas_stay_small():
    x, y = np.divmod(np.arange(100_000), 300)
    atlas = atlas_of(shapely.box(x / 100, y / 100, (x + 1) / 100, (y + 1) / 100))
    layers = [Layer(name, name, "") for name in "abcdefg"]
    values = np.random.default_rng(0).lognormal(4, 2, (100_000, 7))
    rows = pd.DataFrame(values, columns=list("abcdefg")).assign(area=np.arange(100_000).astype(str))
    blocks = atlas.map("", layers, [View("", rows)] * atlas.room(7, 1_600_000))
    page = Page("", "", [Section("map", "", blocks)], atlas.shapes).html("report.html")
    assert b"100,000 areas are dots" in page
    assert len(page) < 12e6
