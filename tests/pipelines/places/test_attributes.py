import csv
import gzip
import json
import logging

import numpy as np
import pandas as pd
import pytest

from tests.json_service import json_service
from tests.places import in_a_row, write_raster
from windthrow import pipelines
from windthrow.engine.errors import InputError, WindthrowError
from windthrow.pipelines.places.section import AttributesSection
from windthrow.pipelines.study.section import Context
from windthrow.storage.areas import read_areas
from windthrow.storage.attributes.store import read_attributes
from windthrow.storage.location import Location

TRACTS = ["01001020100", "26163500100"]
HEADER = "B11001_001E B17001_002E B17001_001E B25034_010E B25034_011E B25034_001E B19013_001E"
ROWS = {
    "01": ["700", "50", "200", "10", "30", "160", "-666666666", "01", "001", "020100"],
    "26": ["0", "0", "0", None, "5", "9", "41000", "26", "163", "500100"],
}
EXPECTED = {
    "households": [700, 0],
    "median_income": [np.nan, 41000],
    "pct_pre1950": [25, np.nan],
    "poverty_rate": [25, np.nan],
}


def reply(*states):
    return [[*HEADER.split(), "state", "county", "tract"], *(ROWS[state] for state in states)]


def gather(folder, ids=TRACTS, **options):
    return pipelines.attributes(in_a_row(ids), to=f"{folder}/out", **options).set_index("area")


def test_the_papers_five_features_from_the_command_line(cli, tmp_path):
    in_a_row(TRACTS).rename(columns={"area": "GEOID"}).to_file(tmp_path / "t.geojson")
    (tmp_path / "acs.json").write_text(json.dumps(reply("01", "26")))
    (tmp_path / "svi.csv").write_text("FIPS,RPL_THEMES\n1001020100,0.75\n26163500100,-999\n9,1\n")
    write_raster(tmp_path / "c.tif", np.uint8([[20, 254, 40, 60]]), (0.25, 0, -84, 0, -1, 43))
    files = {
        "areas": "t.geojson",
        "acs": "acs.json",
        "svi": "svi.csv",
        "canopy": "c.tif",
        "to": "o",
    }
    arguments = [part for name, file in files.items() for part in (f"--{name}", tmp_path / file)]
    code, printed = cli("attributes", *arguments, "--id", "GEOID", "--customers", "households")
    assert code == 0, printed
    assert "sentinel values read as missing: 2" in printed
    assert "rows without an area: 1" in printed
    found = read_attributes(tmp_path / "o").drop(columns="area").round(4).to_dict("list")
    extra = {"svi": [0.75, np.nan], "canopy_pct": [20, 50], "customers": [700, 0]}
    np.testing.assert_equal(found, EXPECTED | extra)


def test_an_export_with_labels_and_annotations(tmp_path):
    (file := tmp_path / "e.csv").write_text(
        "GEO_ID,NAME,B19013_001E,B01002_001E,\nGeography,Name,Estimate!!Income,Estimate!!Age,\n"
        '1400000US01001020100,a,"250,000+",(X),\n1400000US26163500100,b,-,41.5,\n'
    )
    found = gather(tmp_path, acs=file, columns=["b01002_001e"]).to_dict("list")
    np.testing.assert_equal(found, {"b01002_001e": [np.nan, 41.5], "median_income": [25e4, np.nan]})


def test_the_census_api_is_asked_once_and_the_key_goes_nowhere(tmp_path, monkeypatch, caplog):
    caplog.set_level(logging.DEBUG)
    with json_service(lambda query: (200, reply(query["in"][-2:]))) as (url, asked):
        options = {"acs_year": 2023, "acs_url": url}
        monkeypatch.delenv("CENSUS_API_KEY", raising=False)
        with pytest.raises(InputError, match="CENSUS_API_KEY"):
            gather(tmp_path, **options)
        monkeypatch.setenv("CENSUS_API_KEY", "s3cret")
        np.testing.assert_equal(gather(tmp_path, **options).to_dict("list"), EXPECTED)
        assert "customers" in gather(tmp_path, **options, customers="households")
    assert [(q["path"], q["for"], q["in"], q["key"]) for q in asked] == [
        ("/2023/acs/acs5", "tract:*", f"state:{state}", "s3cret") for state in ("01", "26")
    ]
    assert "acs5" in caplog.text
    assert "s3cret" not in caplog.text
    assert not any(b"s3cret" in f.read_bytes() for f in tmp_path.rglob("*") if f.is_file())


@pytest.mark.parametrize(
    ("answer", "message"),
    [
        ((200, "<html>Invalid Key</html>"), "activated key"),
        ((400, "bad s3cret"), r"said: bad \*\*\*"),
    ],
)
def test_a_refusal_of_the_census_api_is_not_kept(tmp_path, monkeypatch, answer, message):
    monkeypatch.setenv("CENSUS_API_KEY", "s3cret")
    with json_service(lambda _: answer) as (url, _), pytest.raises(WindthrowError, match=message):
        gather(tmp_path, acs_year=2023, acs_url=url)
    assert not (tmp_path / "out" / "downloads").exists()


def test_any_table_gives_its_numbers_or_the_chosen_columns(tmp_path):
    table = pd.DataFrame({"Key": ["b", "a"], "Pole Count": [2, 1], "soil": ["clay", "sand"]})
    table["state_fips"] = 26
    options = {"ids": ["a", "b"], "tables": table, "table_id": "key"}
    assert gather(tmp_path, **options).to_dict("list") == {"pole_count": [1, 2]}
    assert gather(tmp_path, **options, columns="Soil").to_dict("list") == {"soil": ["sand", "clay"]}


@pytest.mark.parametrize(
    ("contents", "options", "message"),
    [
        (["area,n\na,1\na,2\n"], {}, "line 3.*'a' is on an earlier row too"),
        (["area,n\na,1\nb,2 poles\n"], {}, "line 3.*'2 poles' is not a number"),
        (["area,n\na,1\n", "area,n\na,2\n"], {}, "disagree on 'n'"),
        (["area,n\nx,1\n"], {}, "none of its ids"),
        (["area,n\na,1\n"], {"columns": ["m"]}, "has a column 'm'"),
        (["area,n\na,1\n"], {"customers": "m"}, "Name one of: n"),
        (["area,n\na,1\n"], {"tree_classes": [41]}, "go together"),
        ([], {}, "No attributes were given"),
    ],
)
def test_bad_input_leaves_the_earlier_table(tmp_path, contents, options, message):
    gather(tmp_path, ["a", "b"], tables=pd.DataFrame({"area": ["a"], "n": [5]}))
    files = [tmp_path / f"{n}.csv" for n in range(len(contents))]
    for file, content in zip(files, contents, strict=True):
        file.write_text(content)
    with pytest.raises(InputError, match=message):
        gather(tmp_path, ["a", "b"], tables=files, **options)
    assert read_attributes(tmp_path / "out")["n"][0] == 5


def test_a_study_rereads_only_what_changed(tmp_path, bucket):
    raster = write_raster(tmp_path / "n.tif", np.float32([[1, 3]]), (0.5, 0, -84, 0, -1, 43))
    (table := tmp_path / "t.csv").write_text("area,n\na,1\n")
    section = AttributesSection(tables=str(table), rasters={"NDVI": str(raster)})
    context = Context(output=Location.of(bucket), areas=read_areas(in_a_row("ab")))
    done = []
    for content in (None, None, "area,n\na,22\n"):
        if content:
            table.write_text(content)
        done.append(section.plan(context)[0].done)
        with pipelines.collect() as summary:
            section.run(context)
    assert done == [0, 2, 1]
    assert summary["attributes", "rasters read"] == 0
    assert read_attributes(f"{bucket}/attributes").iloc[0].tolist() == ["a", 22, pytest.approx(1)]


def rows(file):
    with (gzip.open if file.suffix == ".gz" else open)(file, "rt", encoding="utf-8-sig") as text:
        return list(csv.DictReader(text))


def assert_values(found, expected):
    wanted = pd.Series(expected, dtype=float).reindex(found.index)
    assert wanted.notna().mean() > 0.95
    np.testing.assert_allclose(found, wanted)


def test_real_county_svi(real_data, tmp_path):
    file = real_data / "areas/SVI_2022_US_county.csv.gz"
    with pipelines.collect() as summary:
        found = pipelines.attributes(
            real_data / "areas/us_counties.geojson.gz",
            id="id",
            to=tmp_path,
            svi=file,
            columns="E_HH",
        ).set_index("area")
    assert_values(found["svi"], {r["FIPS"].zfill(5): r["RPL_THEMES"] for r in rows(file)})
    assert found.loc["01001", "e_hh"] == 22308
    assert "Connecticut is left missing" in str(summary)


def test_real_tract_tables_fit_their_own_vintage_only(real_data, tmp_path):
    folder = real_data / "areas"
    old = read_areas(folder / "tracts2010_cb_2018_26_500k.geojson.gz", id="GEOID")
    new = read_areas(folder / "tracts2020_dte_13_counties.geojson.gz", id="GEOID")
    acs = folder / "acs_api_B01003_tracts2020.json"
    svi, ndvi = folder / "SVI2010_Michigan_tracts.csv.gz", folder / "ndvi_tracts2010.csv"
    found = pipelines.attributes(old, to=tmp_path, svi=svi, tables=ndvi).set_index("area")
    assert list(found) == ["ndvi", "svi"]
    assert_values(found["ndvi"], {r["tract_fips"]: r["ndvi"] or None for r in rows(ndvi)})
    ranks = {r["FIPS"]: float(r["R_PL_THEMES"]) for r in rows(svi)}
    assert_values(found["svi"], {tract: rank for tract, rank in ranks.items() if rank >= 0})
    found = pipelines.attributes(new, to=tmp_path, acs=acs).set_index("area")
    people = {"".join(row[1:]): row[0] for row in json.loads(acs.read_text())[1:]}
    assert_values(found["population"], people)
    for areas, options in ((new, {"svi": svi}), (new, {"tables": ndvi}), (old, {"acs": acs})):
        with pytest.raises(InputError, match="another vintage"):
            pipelines.attributes(areas, to=tmp_path, **options)


def test_real_export_gives_the_published_poverty_rate(real_data, tmp_path):
    file = real_data / "areas/ACSST5Y2023.S1701-Data.csv.gz"
    published = {row["GEO_ID"][-2:]: float(row["S1701_C03_001E"]) for row in rows(file)[1:]}
    found = gather(tmp_path, list(published), acs=file)
    assert found["poverty_rate"].to_dict() == pytest.approx(published, abs=0.051)
