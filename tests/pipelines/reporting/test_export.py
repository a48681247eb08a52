import csv

import geopandas as gpd
import numpy as np
import pandas as pd
import pyogrio
import pytest

from tests import reports
from tests.reports import EVENT, SCRIPT
from tests.studies import districts
from windthrow import pipelines
from windthrow.pipelines.reporting import exports
from windthrow.storage.geopackage import write_geopackage
from windthrow.storage.location import Location
from windthrow.storage.tables import read_table


def test_a_geopackage_has_layers_to_map_and_ids_as_text(studied, tmp_path, cli):
    file = tmp_path / "results.gpkg"
    for _ in range(2):
        assert cli("export", studied.study, "--to", file)[0] == 0
    layers = dict(pyogrio.list_layers(file))
    assert {"areas", "results", "events", "scores", "ratios", "storms"} <= layers.keys()
    assert (layers["results"], layers["scores"]) == ("Polygon", None)
    rows = gpd.read_file(file, layer="results").set_index(["event", "area"])
    held_out = studied.results.evaluation.predictions.set_index(["event", "area"])
    assert rows.crs == "EPSG:4326"
    assert rows.geometry[EVENT, "=1+1"].equals(districts().geometry.iloc[-1])
    assert {"<script>", SCRIPT, "001"} < set(rows.loc["Ada"].index)
    assert np.isnan(rows["observed"][EVENT, "011"])
    np.testing.assert_allclose(rows["expected"][held_out.index], held_out["expected"])


def test_a_catalogue_exports_its_storms_with_their_paths(studied, tmp_path):
    pipelines.export(studied.output / "storms", to=tmp_path / "a.gpkg")
    found, stored = (
        gpd.read_file(tmp_path / "a.gpkg"),
        gpd.read_parquet(studied.output / "storms/storms"),
    )
    assert found["storm_id"].tolist() == stored["storm_id"].tolist()
    assert found.geometry.to_wkb().tolist() == stored.geometry.to_wkb().tolist()


def test_csv_holds_no_formula_and_reads_back(studied, tmp_path):
    file = tmp_path / "bo.csv"
    given = pipelines.export(studied.study, to=file, events=EVENT)["results"]
    with open(file, newline="", encoding="utf-8") as opened:
        rows = list(csv.DictReader(opened))
    assert {row["event"] for row in rows} == {EVENT}
    assert {"'=1+1", "<script>"} < {row["area"] for row in rows}
    assert [row["observed"] for row in rows if row["area"] == "011"] == [""]
    assert read_table(file, text=["area"])["area"].tolist() == given["area"].tolist()


def test_a_folder_holds_only_the_latest_export(bucket):
    pipelines.export(reports.risk(), to=bucket)
    assert b"'=trimmed" in (Location.of(bucket) / "totals.csv").read()
    pipelines.export(reports.forecast(), to=bucket, tables=["areas", "wind"])
    assert Location.of(bucket).names() == ["_windthrow", "areas.csv", "wind.csv"]


@pytest.mark.parametrize("name", ["areas.csv", "areas.gpkg"])
def test_a_users_file_is_not_replaced(studied, tmp_path, cli, name):
    districts().to_file(tmp_path / name, driver="GPKG" if name.endswith("gpkg") else "GeoJSON")
    before = (tmp_path / name).read_bytes()
    target = tmp_path / name if name.endswith("gpkg") else tmp_path
    code, text = cli("export", studied.study, "--to", target, "--table", "areas")
    assert (code, "did not write" in text) == (1, True)
    assert (tmp_path / name).read_bytes() == before


def test_bad_requests_name_the_remedy(studied, tmp_path, cli):
    for name, more, remedy in (
        ("a.xlsx", [], "Give a .gpkg"),
        ("a.csv", ["--table", "x"], "Choose from: areas, results"),
        ("a.csv", ["--table", "areas", "--table", "events"], "one table"),
        ("a.csv", ["--event", "Zed"], "event 'Zed'"),
    ):
        code, text = cli("export", studied.study, "--to", tmp_path / name, *more)
        assert (code, remedy in text) == (1, True)
    assert not list(tmp_path.iterdir())


def test_a_long_table_goes_without_shapes(studied, tmp_path, monkeypatch):
    monkeypatch.setattr(exports, "MOST_SHAPE_POINTS", 200)
    with pipelines.collect() as summary:
        pipelines.export(studied.study, to=tmp_path / "a.gpkg", tables="results")
    assert "too long to hold shapes" in str(summary)
    assert dict(pyogrio.list_layers(tmp_path / "a.gpkg")) == {"areas": "Polygon", "results": None}


def test_columns_that_sqlite_would_confuse_are_all_kept(tmp_path):
    frame = districts()[:2].assign(fid=["a", "a"], geom=1, AREA=2.5, time=pd.NaT)
    write_geopackage({"areas": frame}, Location.of(tmp_path / "a.gpkg"))
    found = gpd.read_file(tmp_path / "a.gpkg")
    assert found[["area", "fid", "geom", "AREA_"]].iloc[1].tolist() == ["001", "a", 1, 2.5]
