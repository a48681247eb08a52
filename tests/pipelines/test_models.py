import importlib.util
import io
import json
import os
import sys
import zipfile

import dask.dataframe as dd
import numpy as np
import pandas as pd
import pytest
import shapely
from distributed import Client
from sklearn.metrics import r2_score, roc_auc_score

from tests.training_tables import object_table, outage_table
from windthrow import pipelines
from windthrow.engine.errors import DamagedError, InputError, MissingExtraError
from windthrow.engine.models.names import CLASSIFIERS, PAPERS
from windthrow.engine.storms.labels import class_limit, damage_classes
from windthrow.pipelines.modelling import fitting
from windthrow.pipelines.modelling.section import ModelSection
from windthrow.pipelines.study.section import Context
from windthrow.storage.location import Location
from windthrow.storage.models import Model
from windthrow.storage.publishing import Publisher, key_of
from windthrow.storage.training_table import TABLE, encode_table, parts

GLM = "logistic+negbin"
VALUES = ["probability", "expected", "p10", "p50", "p90"]
needs_torch = pytest.mark.skipif(
    not (importlib.util.find_spec("torch") or os.environ.get("CI")), reason="needs the torch extra"
)


def publish(frame, folder, roles, *, settings=None, units=None):
    roles = dict.fromkeys(frame, "feature") | roles
    data = encode_table(frame, roles=roles, settings=settings or {}, units=units)
    with Publisher(folder, TABLE, settings) as publisher:
        publisher.record(publisher.folder.piece("all", key_of(data), {"part-0.parquet": data}))
        publisher.finish()
    return folder


def marked(frame, folder, **options):
    roles = dict.fromkeys(["area", "event", "start"], "key")
    return publish(
        frame, folder, roles | {"customers_out": "label", "customers": "exposure"}, **options
    )


def marked_objects(frame, folder, **options):
    frame = frame.assign(
        geometry=shapely.to_wkb(shapely.buffer(shapely.points(frame[["lon", "lat"]]), 1))
    )
    roles = dict.fromkeys(["object_id", "time", "storm_id", "lon", "lat", "geometry"], "key")
    return publish(frame, folder, roles | {"outages": "label", "damage_class": "label"}, **options)


@pytest.fixture(scope="module")
def table():
    return outage_table(80, 3)


@pytest.fixture(scope="module")
def model(table):
    return pipelines.train(table)


def test_the_commands_from_table_to_predictions(cli, table, tmp_path):
    table = table.copy()
    table.loc[:4, "customers_out"] = np.nan
    table.loc[5:6, ["gust_max", "precip_sum"]] = np.nan
    source = tmp_path / "table.parquet"
    table.to_parquet(source)
    code, printed = cli("train", source, "--to", tmp_path / "model")
    assert code == 0
    assert "with no label: 5" in printed
    assert "with no weather: 2" in printed
    assert "capped at customers" in printed
    code, printed = cli(
        *("predict", tmp_path / "model", source),
        *("--to", tmp_path / "out.csv", "--totals", tmp_path / "totals.csv"),
    )
    assert "rows left empty, with no weather: 2" in printed
    found, totals = pd.read_csv(tmp_path / "out.csv"), pd.read_csv(tmp_path / "totals.csv")
    assert list(found) == ["area", "event", "start", *VALUES, "outside_range"]
    assert totals["expected"].to_numpy() == pytest.approx(found.groupby("event")["expected"].sum())
    assert totals["rows_unknown"].tolist() == [2, 0, 0]
    assert (totals["p10"] < totals["expected"]).all()
    assert (totals["expected"] < totals["p90"]).all()
    code, printed = cli("evaluate", source, "--to", tmp_path / "scores", "--paper", "tract")
    assert all(name in printed for name in ("leave one event out", "Pearson r", GLM, "zero (base"))
    held = pd.read_parquet(tmp_path / "scores/predictions.parquet")
    assert set(held["model"]) == {"default", GLM}
    held = held[held["model"] == "default"]
    assert held["customers_out"].tolist() == table["customers_out"][7:].tolist()
    scores = pipelines.load_evaluation(tmp_path / "scores").scores.set_index("model")
    assert scores.loc["default", "r2"] == pytest.approx(r2_score(held.customers_out, held.expected))
    assert scores.loc["default", "r2"] > scores.loc["mean", "r2"] + 0.2


def test_a_study_redoes_only_what_changed_on_object_storage(bucket, table):
    context = Context(output=Location.of(bucket), workers=1)
    section = ModelSection(name=GLM)

    def states(section):
        planned = [plan.done for plan in section.plan(context)]
        with pipelines.collect() as summary:
            section.run(context)
        fresh = {"train": "models", "evaluate": "evaluations", "predict": "files"}
        assert planned == [summary[stage, f"{unit} up to date"] for stage, unit in fresh.items()]
        return planned

    marked(table, f"{bucket}/table", settings={"window": "gust"})
    assert states(section) == [0, 0, 0]
    assert states(section) == [1, 1, 1]
    assert states(ModelSection(name=GLM, compare="logistic-binary", folds=2)) == [1, 0, 1]
    assert pipelines.load_model(f"{bucket}/model").table_settings == {"window": "gust"}
    marked(table.query("event == 'E0'"), f"{bucket}/table")
    assert states(section) == [0, 0, 0]
    assert len(ModelSection(evaluate=False).plan(context)) == 2
    with pytest.raises(ValueError, match="logistic\\+negbin"):
        ModelSection(name="logistic+negbn")


def test_the_card_records_features_units_ranges_and_scores(table, tmp_path):
    source = marked(table, tmp_path / "table", units={"gust_max": "m/s"})
    pipelines.train(source, to=tmp_path / "model", model=GLM)
    card = json.loads((tmp_path / "model/model.json").read_text())
    assert card["columns"]["numbers"] == [
        "customers",
        "lon",
        "lat",
        "canopy",
        "gust_max",
        "precip_sum",
    ]
    assert card["ranges"]["gust_max"] == pytest.approx(
        table["gust_max"].agg(["min", "max"]).tolist()
    )
    assert card["scores"]["training rows"]["auc"] > card["scores"]["held-out events"]["auc"] > 0.7
    with pytest.raises(InputError, match="gust_max in mph, but the model was trained on m/s"):
        pipelines.predict(
            tmp_path / "model", marked(table, tmp_path / "mph", units={"gust_max": "mph"})
        )
    with pytest.raises(InputError, match="lacks canopy"):
        pipelines.predict(tmp_path / "model", table.drop(columns="canopy"))


@pytest.mark.slow
def test_the_figures_of_a_model_and_of_its_evaluation(table, tmp_path):
    table = table.rename(columns={"canopy": r"$\x$"})
    drawn = pipelines.plot(pipelines.train(table, model=GLM), to=tmp_path)
    assert drawn == ["dependence.png", "importance.png", "ratios.png"]
    pipelines.plot(pipelines.evaluate(table, models=GLM), to=tmp_path)
    assert sorted(file.name for file in tmp_path.glob("*.png")) == ["calibration.png", "totals.png"]


@pytest.mark.parametrize(
    "name",
    [
        *("default", GLM, "xgboost-direct", "rate", "wind", "zero"),
        pytest.param("xgboost+forest-gated", marks=pytest.mark.slow),
        pytest.param("cnn+cnn", marks=[needs_torch, pytest.mark.slow]),
        *(pytest.param(f"class {name}", marks=pytest.mark.slow) for name in CLASSIFIERS),
    ],
)
def test_saving_and_loading_changes_no_prediction(name, table, tmp_path, monkeypatch):
    table = object_table(150) if name.startswith("class") else table
    fitted, encode = [], fitting.encode_model
    monkeypatch.setattr(
        fitting, "encode_model", lambda m, card: fitted.append(m) or encode(m, card)
    )
    pipelines.train(table, to=tmp_path, model=name.removeprefix("class "))
    before = fitted[0].predict(fitted[0].columns.rows(table))
    pd.testing.assert_frame_equal(
        pipelines.predict(tmp_path, table)[list(before)], before, check_exact=True
    )
    assert {f.suffix for f in tmp_path.glob("fitted/*")} <= {".json", ".ubj", ".skops"}


def test_a_model_file_cannot_name_code(table):
    files = dict(pipelines.train(object_table(60), model="bayes").files)
    state = bytes(files["fitted/model.json"]).replace(b'"Scaler"', b'"Popen"')
    with pytest.raises(DamagedError, match="unknown part"):
        pipelines.predict(Model(files | {"fitted/model.json": state}), object_table(5))
    name, changed = "fitted/model.learner.skops", io.BytesIO()
    with zipfile.ZipFile(io.BytesIO(files[name])) as old, zipfile.ZipFile(changed, "w") as new:
        for member in old.namelist():
            new.writestr(member, old.read(member).replace(b"sklearn.naive_bayes", b"unheard_of"))
    with pytest.raises(DamagedError, match="more than data"):
        pipelines.predict(Model(files | {name: changed.getvalue()}), object_table(5))


def test_a_held_out_events_labels_do_not_reach_its_predictions(table):
    changed = table.copy()
    changed.loc[changed["event"] == "E1", "customers_out"] = 9999
    first, second = (pipelines.evaluate(each).predictions for each in (table, changed))
    held = first["event"] == "E1"
    pd.testing.assert_frame_equal(
        first.loc[held, VALUES], second.loc[held, VALUES], check_exact=True
    )
    assert not first.loc[~held, "expected"].equals(second.loc[~held, "expected"])


def test_any_form_of_a_table_gives_the_same_predictions(table, model, tmp_path, monkeypatch):
    wanted = pipelines.predict(model, table)
    typed = table.rename(columns=lambda name: name.upper().replace("_", " "))
    text = typed.to_csv(sep=";", decimal=",", index=False)
    (tmp_path / "typed.csv").write_text(f"Storm table\n\n{text}\n\n")
    table.to_parquet(tmp_path / "hive", partition_cols=["event"], row_group_size=30)
    monkeypatch.setattr(parts, "PART_ROWS", 50)
    lazy = pipelines.predict(model, dd.from_pandas(table, npartitions=3))
    assert lazy.npartitions == 3
    for found in (
        lazy.compute(scheduler="sync").reset_index(drop=True),
        pipelines.predict(model, tmp_path / "typed.csv"),
        pipelines.predict(model, tmp_path / "hive", to=tmp_path / "out.parquet"),
        pd.read_parquet(tmp_path / "out.parquet"),
    ):
        pd.testing.assert_frame_equal(
            found[["area", "event", *VALUES]], wanted[["area", "event", *VALUES]]
        )
    retrained = pipelines.train(tmp_path / "typed.csv")
    pd.testing.assert_frame_equal(pipelines.predict(retrained, table)[VALUES], wanted[VALUES])
    assert pipelines.predict(model, table.head(0), to=tmp_path / "none.parquet").empty


def test_options_name_the_columns(table):
    own = table.rename(columns={"area": "feeder", "event": "storm", "customers": "poles"})
    own = own.assign(
        jobs=own["customers_out"] // 100, soil=np.where(own["canopy"] > 0.5, "clay", "sand")
    )
    own["Customer Hours"] = own["customers_out"] * 3
    own["note"] = own["feeder"] + " feeder"
    options = {"label": "jobs", "exposure": "poles", "area": "feeder", "event": "storm"}
    with pipelines.collect() as summary:
        model = pipelines.train(own, **options, ignore=["lon", "lat"], rising=["canopy"])
    features = ["poles", "canopy", "gust_max", "precip_sum", "soil=clay", "soil=sand"]
    assert (model.columns.features, model.columns.rising) == (features, ["canopy"])
    assert "note" in summary.remarks["train"][0]
    found = pipelines.predict(model, own)
    assert found["area"].equals(own["feeder"])
    assert found["expected"].sum() == pytest.approx(own["jobs"].sum(), rel=0.15)


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        (lambda t: t.assign(customers_out=0), "has no outage"),
        (lambda t: t.assign(customers_out=np.nan), "no row with both"),
        (lambda t: t.assign(customers_out=-1), "'customers_out' holds -1"),
        (lambda t: t.assign(gust_max=[np.inf, *t["gust_max"][1:]]), "'gust_max'.*finite"),
        (
            lambda t: t.assign(gust_max=["calm", *t["gust_max"][1:]]),
            "line 2.*'calm' is not a number",
        ),
        (lambda t: t.drop(columns="event"), "no column 'event'"),
        (lambda t: t.assign(event=t["event"].shift()), "'event' is empty"),
        (lambda t: t[["area", "event", "customers_out"]], "between 1 and"),
    ],
)
def test_bad_tables_are_named_and_leave_the_model_intact(table, tmp_path, change, cause):
    before = pipelines.train(table, to=tmp_path / "model", model="mean").files
    change(table).to_csv(tmp_path / "bad.csv", index=False)
    with pytest.raises(InputError, match=f"bad.csv.*{cause}"):
        pipelines.train(tmp_path / "bad.csv", to=tmp_path / "model")
    assert pipelines.load_model(tmp_path / "model").files == before


def test_bad_requests(table, model, tmp_path, monkeypatch):
    table.to_parquet(tmp_path / "t.parquet")
    with pytest.raises(InputError, match="a file each"):
        pipelines.predict(model, tmp_path / "t.parquet", to=tmp_path / "t.parquet")
    (tmp_path / "t.parquet").write_text("area,event")
    with pytest.raises(InputError, match="cannot be read as Parquet"):
        pipelines.train(tmp_path / "t.parquet")
    with pytest.raises(InputError, match="needs a table of storm objects"):
        pipelines.evaluate(table, paper="storm-objects")
    monkeypatch.setitem(sys.modules, "torch", None)
    with pytest.raises(MissingExtraError, match="torch"):
        pipelines.evaluate(table, paper="night-lights")


def test_tiny_and_one_sided_tables_still_give_predictions(table):
    lone = table.assign(customers_out=[5] + [0] * (len(table) - 1))
    assert (
        pipelines.evaluate(lone, models=["default", GLM]).predictions[VALUES].notna().all(axis=None)
    )
    always = table.drop(columns="customers").eval("customers_out = customers_out + 1").head(12)
    assert (pipelines.predict(pipelines.train(always), always)["probability"] == 1).all()


@pytest.mark.slow
def test_a_held_out_period_and_blocks(table):
    found = pipelines.evaluate(table, models="logistic-binary", test_start="2020-02")
    assert set(found.predictions["event"]) == {"E2"}
    assert not found.scores["optimistic"].any()
    blocks = pipelines.evaluate(table, models="logistic-binary", block_km=60, folds=2)
    assert blocks.scores["optimistic"].all()


def test_the_class_limit_comes_from_each_training_fold(tmp_path):
    objects = object_table(200, storms=3)
    objects.loc[objects["storm_id"] == "s0", "outages"] *= 50
    source = marked_objects(objects, tmp_path / "table", settings={"class_limit_rule": True})
    found = pipelines.evaluate(source, models="bayes", trials=3, permutations=2)
    held = objects["storm_id"] == "s0"
    limit = class_limit(objects.loc[~held, "outages"])
    assert limit < class_limit(objects["outages"])
    wanted = damage_classes(objects.loc[held, "outages"], limit)
    assert found.predictions.loc[held, "damage_class"].tolist() == wanted.tolist()
    assert found.table("permutation")["feature"][0] == "gust_max"
    assert found.table("confusion").groupby("model")["rows"].sum().tolist() == [200, 200]
    assert found.predictions.geometry.is_valid.all()
    assert "permutation" not in pipelines.evaluate(source, models="bayes", permutations=0).tables


def test_random_search_can_change_the_settings():
    objects = object_table(300)
    assert pipelines.train(objects, model="bayes").fitted.settings == {}
    assert pipelines.train(objects, model="bayes", trials=12).fitted.settings


@pytest.mark.slow
def test_the_storm_papers_comparison_and_figures(cli, tmp_path):
    source = marked_objects(object_table(200), tmp_path / "table")
    options = ["--paper", "storm-objects", "--folds", 2, "--permutations", 1]
    code, printed = cli("evaluate", source, "--to", tmp_path / "scores", *options)
    assert code == 0
    assert "random rows (optimistic" in printed
    scores = pipelines.load_evaluation(tmp_path / "scores").scores.query("not optimistic")
    assert scores["model"].tolist() == [*CLASSIFIERS, "majority"]
    assert (scores["macro_f1"][:-1] > scores["macro_f1"].iloc[-1] + 0.2).all()
    assert cli("plot", tmp_path / "scores", "--to", tmp_path / "plots")[0] == 0
    drawn = {file.stem for file in (tmp_path / "plots").glob("*.png")}
    assert drawn == {"calibration", "confusion", "permutation", "screening", "objects"}


@pytest.mark.slow
@needs_torch
def test_every_count_model_learns_and_falls_to_chance_on_shuffled_labels():
    table = outage_table(500, 2)
    names = ["default", GLM, *PAPERS["night-lights"]]
    real = pipelines.evaluate(table, models=names).scores.query("not baseline")
    assert real["auc"].min() > 0.7
    assert real["size_r2"].min() > 0.2
    table["customers_out"] = table["customers_out"].sample(frac=1, random_state=1).to_numpy()
    shuffled = pipelines.evaluate(table, models=names).scores.query("not baseline")
    assert (shuffled["auc"].dropna() - 0.5).abs().max() < 0.06
    assert shuffled["r2"].max() < 0.02


@pytest.mark.slow
def test_every_classifier_falls_to_chance_on_shuffled_labels():
    objects = object_table(500)
    objects["damage_class"] = objects["damage_class"].sample(frac=1, random_state=0).to_numpy()
    scores = pipelines.evaluate(objects, models=CLASSIFIERS, folds=2, permutations=0).scores
    assert (scores["auc"] - 0.5).abs().max() < 0.09
    assert scores["macro_f1"].max() < 0.39


@pytest.mark.slow
def test_a_cluster_agrees_with_one_process_even_if_a_worker_has_no_outage(scheduler, tmp_path):
    table = outage_table(500, 4)
    table = table.sort_values("customers_out", ignore_index=True)
    assert not table["customers_out"][:1000].any()
    table.to_parquet(tmp_path / "table.parquet")
    here = pipelines.predict(pipelines.train(table), table)
    with Client(scheduler, set_as_default=False) as client:
        spread = pipelines.train(dd.from_pandas(table, npartitions=2), scheduler=client)
    for model in (spread, pipelines.train(tmp_path / "table.parquet", scheduler=scheduler)):
        there = pipelines.predict(model, tmp_path / "table.parquet", scheduler=scheduler)
        auc = [roc_auc_score(table["customers_out"] > 0, p["probability"]) for p in (here, there)]
        assert auc[0] == pytest.approx(auc[1], abs=0.005)
        assert r2_score(here["expected"], there["expected"]) > 0.98
    local, remote = (pipelines.evaluate(table, models=GLM, scheduler=s) for s in (None, scheduler))
    pd.testing.assert_frame_equal(local.predictions, remote.predictions)


def test_a_sections_settings_reach_the_model_and_the_split(table, tmp_path):
    marked(table, tmp_path / "table", settings={"near_km": 30})
    section = ModelSection(
        name=GLM, ignore="canopy", rising="lat", split="period", test_end="2020-01-02"
    )
    section.run(Context(output=Location.of(tmp_path)))
    columns = pipelines.load_model(tmp_path / "model").columns
    assert ("canopy" in columns.features, columns.rising) == (False, ["lat"])
    assert set(pipelines.load_evaluation(tmp_path / "evaluation").predictions["event"]) == {"E0"}
    with pipelines.collect() as summary:
        pipelines.predict(
            tmp_path / "model", marked(table, tmp_path / "b", settings={"near_km": 5})
        )
    assert "near_km" in summary.remarks["predict"][0]
