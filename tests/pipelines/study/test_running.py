import io
import shutil
from collections import namedtuple

import fsspec
import matplotlib.image
import pandas as pd
import pytest
import shapely

from tests.studies import STORMS, districts, storm, totals
from windthrow import pipelines
from windthrow.engine.errors import InputError
from windthrow.storage.publishing import Publisher


def written(study):
    """What each stage wrote."""
    with pipelines.collect() as summary:
        pipelines.run(study)
    counts = {
        stage: sum(number for label, number in labels.items() if label.endswith("written"))
        for stage, labels in summary.counts.items()
    }
    return {stage: number for stage, number in counts.items() if number}


def states(study):
    return pipelines.plan(study).set_index("stage")["state"].to_dict()


@pytest.mark.parametrize("place", [pytest.param("disk", marks=pytest.mark.slow), "bucket"])
def test_a_run_redoes_only_what_is_out_of_date(scene, bucket, place):
    scene.settings |= {
        "skip": ["model", "report"],
        "zonal": {},
        "output": "out" if place == "disk" else bucket,
    }
    first = written(scene.file())
    assert (first["table"], first["map"]) == (3, 1)
    assert written(scene.file()) == {}
    assert set(states(scene.file()).values()) == {"done"}

    totals().replace({"customers_out": {30: 31}}).to_csv(scene.folder / "outages.csv", index=False)
    redone = written(scene.file())
    assert redone.keys() - {"outages"} == {"table", "map"}
    assert redone["table"] == 2

    scene.write_weather("Later", storm("2021-06-01", 30))
    redone = written(scene.file())
    assert "table" not in redone
    assert 0 < redone["weather"] == redone["zonal"] < first["zonal"]

    assert written(scene.file(table={"near_km": 99})) == {"table": 3, "map": 1}
    target = f"{bucket}/map.png" if place == "bucket" else scene.output / "map.png"
    with fsspec.open(target) as file:
        assert matplotlib.image.imread(io.BytesIO(file.read())).std() > 0.05


def test_plan_and_status_write_nothing_and_follow_the_run(scene, cli):
    study = scene.file(skip=["model", "map", "report"])
    plan = pipelines.plan(study).set_index("stage")
    assert plan["state"].tolist() == ["to do", "to do", "after weather", "after storms"]
    assert plan.loc["storms", "tasks"] == plan.loc["weather", "tasks"] > 0
    assert plan.loc["weather", "store_bytes"] > 0
    assert plan["done"].sum() == 0
    outputs = ["outages", "weather.zarr", "storms", "table"]
    assert pipelines.status(study).set_index("output")["state"].to_dict() == dict.fromkeys(
        outputs, "absent"
    )
    assert not scene.output.exists()

    assert written(study)["weather"] == plan.loc["weather", "tasks"]
    code, text = cli("plan", study)
    assert code == 0
    assert text.splitlines()[-1].split()[:3] == ["table", "3", "3"]
    for file in [
        *scene.folder.glob("*.nc"),
        *scene.folder.glob("*.csv"),
        *scene.folder.glob("*.geojson"),
    ]:
        file.unlink()
    code, text = cli("status", study)
    assert code == 0
    assert text.count("finished") == 4
    assert "72 rows, 3 events" in text


def test_a_damaged_output_is_shown_and_repaired(scene):
    before = pipelines.run(scene.file()).table
    next((scene.output / "outages" / "peaks").iterdir()).unlink()
    next((scene.output / "table").glob("part-*")).write_bytes(b"cut")
    status = pipelines.status(scene.file()).set_index("output")["state"]
    assert status.to_dict() == {
        "outages": "damaged",
        "weather.zarr": "finished",
        "table": "damaged",
    }
    pd.testing.assert_frame_equal(pipelines.run(scene.file()).table, before)


def test_a_run_that_died_before_publishing_resumes(scene, monkeypatch):
    with monkeypatch.context() as patch:
        patch.setattr(Publisher, "finish", lambda *_: 1 / 0)
        with pytest.raises(ZeroDivisionError):
            pipelines.run(scene.file())
    assert states(scene.file())["outages"] == "to do"
    assert len(pipelines.run(scene.file()).table) == 72


def test_a_study_needs_only_the_inputs_that_it_has(scene):
    settings = {"output": scene.output, "weather": {"files": scene.folder / "*.nc"}}
    assert written(settings).keys() == {"weather", "storms", "report"}
    for name, spec in STORMS.items():
        scene.write_weather(name, storm(*spec).drop_vars("gust"))
    rows = pipelines.run(scene.file(output="dry", skip=["model", "map", "report"])).table
    assert "precip_sum" in rows
    assert not (scene.folder / "dry" / "storms").exists()


def test_without_outages_the_map_shows_the_gust(scene):
    assert written(scene.file(outages=None, skip=["storms"]))["map"] == 1


def test_what_cannot_fit_is_refused_before_writing(scene, monkeypatch):
    with monkeypatch.context() as patch:
        patch.setattr(shutil, "disk_usage", lambda _: namedtuple("Usage", "free")(1000))
        with pytest.raises(InputError, match=r"needs about [\d.]+ kB in .* has 1.0 kB free"):
            pipelines.run(scene.file())
    monkeypatch.setattr("distributed.system.memory_limit", lambda: 1000)
    with pytest.raises(InputError, match=r"weather stage needs about .* memory .* has 1.0 kB"):
        pipelines.plan(scene.file(), workers=100_000)
    assert not scene.output.exists()


def without_units(scene):
    scene.write_weather("Bad", storm("2021-05-01", 20).drop_attrs())


def in_furlongs(scene):
    fields = storm("2021-05-01", 20)
    fields["gust"].attrs["units"] = "furlongs"
    scene.write_weather("Bad", fields)


def with_areas(change):
    def spoil(scene):
        change(districts()).to_parquet(scene.folder / "areas.parquet")
        scene.settings["areas"] = {"file": "areas.parquet"}

    return spoil


def with_settings(**changes):
    return lambda scene: scene.settings.update(changes)


BAD_INPUT = {
    "absent.csv does not exist": with_settings(events={"file": "absent.csv"}),
    "No file matches": with_settings(weather={"files": "*.grib"}),
    "has no units": without_units,
    "unknown units 'furlongs'": in_furlongs,
    "lie outside the weather": with_areas(lambda a: a.set_geometry(a.translate(60, 0))),
    "no coordinate system": with_areas(lambda a: a.set_crs(None, allow_override=True)),
    "id of an earlier area": with_areas(lambda a: a.assign(area="same")),
    "Did you mean 'gust'": with_settings(storms={"gusts": 20}),
    "starts in the study's period": with_settings(start="2021-03-12"),
}


@pytest.mark.parametrize("message", BAD_INPUT)
def test_bad_input_is_named_before_anything_is_written(scene, cli, message):
    BAD_INPUT[message](scene)
    code, text = cli("run", scene.file())
    assert code == 1
    assert message in text
    assert not scene.output.exists()


def test_bad_input_leaves_earlier_output_intact(scene, cli):
    good = dict(scene.settings)
    pipelines.run(scene.file())
    before = scene.written()
    for spoil in BAD_INPUT.values():
        scene.settings = dict(good)
        spoil(scene)
        assert cli("run", scene.file())[0] == 1
        (scene.folder / "Bad.nc").unlink(missing_ok=True)
    assert scene.written() == before


def test_storms_without_gust_or_pressure_are_refused(scene, cli):
    for name, spec in STORMS.items():
        scene.write_weather(name, storm(*spec).drop_vars("gust"))
    code, text = cli("run", scene.file(skip=None, storms={}))
    assert code == 1
    assert "gust" in text.splitlines()[-1]
    assert "pressure" in text.splitlines()[-1]


def test_a_table_with_no_outage_trains_no_model(scene, cli):
    totals().assign(customers_out=0).to_csv(scene.folder / "outages.csv", index=False)
    code, text = cli("run", scene.file(skip=["storms"]))
    assert code == 1
    assert "no outage" in text
    assert not (scene.output / "predictions.parquet").exists()


def test_repaired_shapes_and_unmatched_ids_are_counted(scene):
    areas = districts().iloc[:-2]
    areas.loc[0, "geometry"] = shapely.Polygon([(10, 53), (11, 54), (11, 53), (10, 54)])
    areas.loc[1, "geometry"] = shapely.box(40, 50, 41, 51)
    (scene.folder / "areas.geojson").write_text(areas.to_json(drop_id=True))
    with pipelines.collect() as summary:
        assert len(pipelines.run(scene.file()).table) == 3 * 21
    assert summary["areas", "invalid shapes repaired"] == 1
    assert summary["areas", "areas outside the raster"] == 1
    assert summary["outages", "ids without an area"] == 2
