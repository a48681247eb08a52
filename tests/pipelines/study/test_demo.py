import tomllib

import pytest

from tests.reports import Parsed
from windthrow import pipelines


def test_the_demo_leaves_a_users_folder_alone(cli, tmp_path):
    (tmp_path / "study.toml").write_text("mine")
    code, text = cli("demo", tmp_path)
    assert code == 1
    assert "new or empty folder" in text
    assert [file.read_text() for file in tmp_path.iterdir()] == ["mine"]


@pytest.mark.slow
def test_the_demo_runs_again_with_edits_and_with_lights_as_labels(cli, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    code, text = cli("demo")
    folder = tmp_path / "windthrow-demo"
    assert code == 0
    assert "SIMULATED" in text
    first = (folder / "results" / "map.png").read_bytes()
    assert set(pipelines.plan(folder / "study.toml")["state"]) == {"done"}

    page = Parsed((folder / "results" / "report.html").read_text(encoding="utf-8"))
    assert {"map", "skill", "drivers", "lights"} < set(page.sections)
    assert "Simulated data." in page.text
    widest = page.data[1]["views"][0]["name"]
    assert pipelines.plots.recovery(folder / "study.toml", widest).axes[0].get_title() == widest

    edited = (folder / "study.toml").read_text().replace("imaginary island", "island of mine")
    (folder / "study.toml").write_text(edited)
    with pipelines.collect() as summary:
        table = pipelines.demo().table
    assert (folder / "study.toml").read_text() == edited
    assert summary["table", "parts written"] == summary["train", "models written"] == 0
    assert (folder / "results" / "map.png").read_bytes() != first
    assert (table["customers_out"] / table["customers"]).corr(table["lights_loss_max"]) > 0.8

    monkeypatch.chdir(folder)
    study = tomllib.loads(edited) | {"skip": "model"}
    del study["outages"]
    study["lights"]["use"] = "labels"
    unreported = pipelines.run(study).table
    assert not unreported.filter(like="lights_").size
    assert unreported["customers_out"].corr(table["customers_out"]) > 0.8
