"""What a utility's own files bring with them: ids, outage statistics and a log that stops."""

import os
import subprocess
import sys

import numpy as np
import pandas as pd
import pytest

from tests.studies import districts, events
from windthrow import pipelines
from windthrow.engine.errors import InputError
from windthrow.engine.features.attributes import is_code, is_damage

IDS = """OBJECTID OBJECTID_1 FID ogc_fid GEOID20 STATEFP TRACTCE10 ZIP FeederID feeder_no DIST_CODE
Shape_Length Shape_Leng Shape__Area SHAPE.STArea() INTPTLAT"""


@pytest.mark.parametrize("name", IDS.split())
def test_names_of_ids(name):
    assert is_code(name)


def test_names_of_attributes_are_neither_ids_nor_damage():
    names = "humid grid_km no_vehicle ALAND line_length area_km2 CUST_COUNT density_index 樹木"
    assert not [name for name in names.split() if is_code(name) or is_damage(name)]


def test_ids_and_outage_statistics_are_features_only_when_named(scene):
    odd = {"OBJECTID": np.arange(24) * 3, "row": np.arange(24)[::-1], "Shape_Length": 4.0}
    odd |= {"SAIDI_2021": 80.5, "Customers_Out": 7}
    (scene.folder / "areas.geojson").write_text(districts().assign(**odd).to_json(drop_id=True))
    with pipelines.collect() as summary:
        table = pipelines.run(scene.file()).table
    assert "poles" in table
    assert not set(odd) & set(table)
    assert ", ".join(odd) in str(summary)
    named = pipelines.run(scene.file(table={"extra_features": ["SAIDI_2021"]})).table
    assert set(odd) & set(named) == {"SAIDI_2021"}


def write_log(scene, last, *, headers=("District", "Time off", "Time on"), repair_days=0):
    """An incident every six hours in every district, from the new year until `last`."""
    starts = pd.date_range("2021-01-01", last, freq="6h", tz="UTC")
    ends = starts + pd.to_timedelta([1] * (len(starts) - 1) + [1 + 24 * repair_days], "h")
    rows = [(a, *times) for a in districts()["area"] for times in zip(starts, ends, strict=True)]
    pd.DataFrame(rows, columns=headers).assign(customers=5).to_csv(
        scene.folder / "outages.csv", index=False
    )
    areas = districts().rename(columns={"area": "DISTRICT"})
    (scene.folder / "areas.geojson").write_text(areas.to_json(drop_id=True))
    scene.settings["areas"]["id"] = "DISTRICT"


@pytest.mark.parametrize(
    ("last", "repair_days", "unlisted", "labelled"),
    [
        ("2021-03-11 18:00", 0, {}, True),
        ("2021-03-11 00:00", 0, {}, False),
        ("2021-03-01", 20, {}, False),
        ("2021-03-11 00:00", 0, {"unlisted": "zero"}, True),
    ],
)
def test_a_storm_after_the_export_of_a_log_has_no_label(
    scene, last, repair_days, unlisted, labelled
):
    write_log(scene, last, repair_days=repair_days)
    table = pipelines.run(scene.file(outages={"files": "outages.csv"} | unlisted)).table
    known = table.groupby("event")["customers_out"].count().to_dict()
    assert known == {"Ada": 24, "Bo": 24, "Cy": 24 * labelled}


def test_remedies_name_the_keys_of_a_study(scene):
    write_log(scene, "2021-01-12", headers=("Place", "start", "end"))
    with pytest.raises(InputError, match=r'columns.area = "NAME", or columns.lon = .* columns.lat'):
        pipelines.run(scene.file())
    outages = {"files": "outages.csv", "columns.area": "Place"}
    with pytest.raises(InputError, match='source = "weather"'):
        pipelines.run(scene.file(outages=outages, events=None))


@pytest.mark.slow
def test_scores_do_not_outlive_their_table(scene):
    scene.settings |= {"skip": ["storms", "map", "report"], "model": {"name": "rate"}}
    assert len(pipelines.run(scene.file()).evaluation.scores)
    events().iloc[1:2].to_csv(scene.folder / "events.csv", index=False)
    results = pipelines.run(scene.file())
    with pytest.raises(InputError, match="earlier table"):
        results.evaluation  # noqa: B018
    assert not list((scene.output / "evaluation").glob("*.parquet"))
    assert set(pipelines.plan(scene.file())["state"]) == {"done"}
    events().to_csv(scene.folder / "events.csv", index=False)
    assert len(pipelines.run(scene.file()).evaluation.scores)


@pytest.mark.slow
def test_a_summary_with_any_name_is_printed_in_an_ascii_locale(scene):
    areas = districts().rename(columns={"poles": "電柱"})
    (scene.folder / "areas.geojson").write_text(areas.to_json(drop_id=True))
    command = [sys.executable, "-m", "windthrow.pipelines", "run", scene.file(), "--workers", "1"]
    locale = {"LC_ALL": "C", "PYTHONUTF8": "0", "PYTHONCOERCECLOCALE": "0", "PYTHONIOENCODING": ""}
    done = subprocess.run(command, env=os.environ | locale, capture_output=True, check=False)
    assert done.returncode == 0, done.stderr
    assert rb"\u96fb\u67f1" in done.stdout


def test_running_out_of_memory_gives_a_message(cli, monkeypatch):
    def run(*_, **__):
        raise MemoryError

    monkeypatch.setattr(pipelines, "run", run)
    code, printed = cli("run", "study.toml")
    assert code
    assert "out of memory" in printed
