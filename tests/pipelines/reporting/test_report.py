import io
import shutil

import numpy as np
import pandas as pd
import pytest

from tests import reports
from tests.reports import EVENT, SCRIPT, Parsed
from tests.studies import Scene, totals
from windthrow import pipelines
from windthrow.engine.errors import InputError
from windthrow.pipelines import plots
from windthrow.pipelines.reporting import outage_sections, words


@pytest.fixture(scope="module")
def page(studied):
    return Parsed((studied.output / "report.html").read_text(encoding="utf-8"))


@pytest.fixture
def copied(studied, tmp_path):
    shutil.copytree(studied.folder, tmp_path, dirs_exist_ok=True)
    scene = object.__new__(Scene)
    scene.folder, scene.output, scene.settings = tmp_path, tmp_path / "out", dict(studied.settings)
    return scene


def test_a_run_writes_the_sections_that_the_study_has(page, studied):
    assert page.sections == ["overview", "map", "skill", "drivers", "gaps", "settings"]
    assert "Simulated data." in page.text
    assert "Rate ratios" in page.text
    assert [EVENT, "1", "0", "100 %"] in page.rows
    assert ["areas.file", "areas.geojson"] in page.rows
    assert str(studied.folder) not in page.text


def test_the_page_fetches_nothing_and_names_stay_text(page):
    addresses = [
        value for _, tag in page.tags for key, value in tag.items() if key in ("src", "href")
    ]
    assert all(address.startswith(("data:image/", "#")) for address in addresses)
    assert not any("onerror" in attributes for _, attributes in page.tags)
    assert SCRIPT in page.text
    assert {"<script>", "=1+1", SCRIPT} < set(page.data[-1]["names"])


def test_the_map_holds_the_held_out_numbers_and_unknown_is_not_zero(page, studied):
    view, names = page.data[0]["views"][0], page.data[-1]["names"]
    shown = pd.DataFrame(view["values"], names, dtype=float) / 10
    held_out = studied.results.evaluation.predictions.set_index(["event", "area"]).loc[EVENT]
    assert view["name"] == EVENT
    assert "held out" in view["note"]
    assert shown.loc["011", ["observed", "error"]].isna().all()
    shown = shown.loc[held_out.index]
    np.testing.assert_allclose(shown["expected"], held_out["expected"], atol=0.05)
    np.testing.assert_allclose(shown["observed"], held_out["customers_out"])
    np.testing.assert_allclose(shown["probability"], 100 * held_out["probability"], atol=0.05)
    np.testing.assert_allclose(shown["error"], shown["expected"] - shown["observed"], atol=0.11)
    assert view["times"][0] == "2021-02-11 06:00 UTC, gusts to 27 m/s"
    assert len(view["times"]) == 6


def test_a_report_is_written_again_only_when_it_would_change(studied, cli):
    code, text = cli("report", studied.study)
    assert (code, "pages up to date: 1" in text) == (0, True)
    assert pipelines.plan(studied.study).set_index("stage")["state"]["report"] == "done"
    assert "report.html" in set(pipelines.status(studied.study)["output"])


def test_without_an_evaluation_the_map_says_that_predictions_are_fitted(copied, monkeypatch):
    monkeypatch.setattr(outage_sections, "MOST_EVENTS", 2)
    monkeypatch.setattr(outage_sections, "drivers", lambda _: ())
    study = copied.file(model={"name": "logistic+negbin", "evaluate": False}, title=None)
    page = Parsed(pipelines.report(study).html)
    assert "skill" not in page.sections
    assert "Simulated" not in page.text
    assert "2 largest of 3 events" in page.text
    assert all("no test of skill" in view["note"] for view in page.data[0]["views"])


def test_a_stale_model_is_left_out_and_events_can_be_chosen(copied, cli, tmp_path):
    study = copied.file(model={"name": "default"})
    before = copied.written()
    assert cli("report", study, "--event", "Ada", "--to", tmp_path / "ada.html")[0] == 0
    page = Parsed((tmp_path / "ada.html").read_text(encoding="utf-8"))
    assert "out of date: model, evaluation" in page.text
    assert [(v["name"], list(v["values"])) for v in page.data[0]["views"]] == [
        ("Ada", ["observed", "gust_max"])
    ]
    assert copied.written() == before


@pytest.mark.slow
def test_real_risk_and_forecast_folders_are_shown_and_exported(copied, cli, tmp_path):
    study = copied.file()
    pipelines.risk(study, workers=1)
    page = Parsed(pipelines.report(study).html)
    assert "The worst storms" in page.text
    assert page.sections[-3] == "risk"
    assert Parsed(pipelines.report(copied.output / "risk").html).sections == ["risk"]
    assert "risk_storms" in pipelines.export(study, to=tmp_path / "a.gpkg")

    ahead = pipelines.forecast(study, tmp_path / "Bo.nc", to=tmp_path / "ahead", workers=1)
    page = Parsed((tmp_path / "ahead" / "briefing.html").read_text(encoding="utf-8"))
    assert words.count(ahead.totals["expected"][0]) in page.text
    assert cli("export", tmp_path / "ahead", "--to", tmp_path / "b.gpkg")[0] == 0

    pipelines.run(copied.file(model={"name": "rate"}), workers=1)
    page = Parsed((copied.output / "report.html").read_text(encoding="utf-8"))
    assert "out of date: risk" in page.text
    assert "risk" not in page.sections


def test_weather_alone_gives_a_map_of_its_storms(tmp_path, bucket):
    scene = Scene(tmp_path)
    study = scene.file(areas=None, events=None, outages=None, skip=None, output=bucket)
    pipelines.run(study, workers=1)
    page = Parsed(pipelines.report(study).html)
    assert page.sections == ["overview", "map", "gaps", "settings"]
    assert [view["times"][0][:10] for view in page.data[0]["views"]] == [
        *("2021-02-11", "2021-03-11", "2021-01-11")
    ]


def test_outage_totals_alone_give_a_map_and_skip_leaves_the_report_out(tmp_path):
    scene = Scene(tmp_path)
    pipelines.run(study := scene.file(weather=None, events=None), workers=1)
    assert not (scene.output / "report.html").exists()
    page = Parsed(pipelines.report(study).html)
    total = totals().groupby("event")["customers_out"].sum()["Bo"]
    assert ["Bo", f"{total:,}"] in page.rows
    assert "sum of each area's own peak" in page.text
    assert list(page.data[0]["views"][0]["values"]) == ["observed"]


def test_bad_requests_name_the_remedy_and_replace_nothing(studied, tmp_path, cli):
    unrun = Scene(tmp_path).file()
    for arguments, remedy in (
        ([unrun], "`windthrow run` first"),
        ([studied.output], "give its TOML file"),
        ([studied.study, "--to", unrun], "End it in .html"),
        ([studied.study, "--event", "Zed", "--to", tmp_path / "z.html"], "no event 'Zed'"),
    ):
        code, text = cli("report", *arguments)
        assert (code, remedy in text) == (1, True)
    assert not (tmp_path / "z.html").exists()


def test_settings_lose_their_folders_and_credentials():
    given = {
        "a": {"files": ["https://me:secret@host/x/a.nc?token=secret", "/home/me/b.nc"]},
        "b": "m/s",
    }
    assert words.without_places(given) == {"a": {"files": ["a.nc", "b.nc"]}, "b": "m/s"}


def test_plots_draw_the_stored_numbers(studied):
    scores = studied.results.evaluation.scores.dropna(subset="mae")
    points = plots.skill(studied.study, "mae").axes[0].collections[1].get_offsets()
    np.testing.assert_allclose(points[:, 0], scores["mae"])
    figure = plots.event_map(studied.study)
    assert figure.axes[0].get_title().startswith(f"{EVENT}\nPredicted, held out")
    figure.savefig(io.BytesIO(), format="png", dpi=20)
    figure = plots.dependence(studied.study, "severity", ["gust_max"])
    assert figure.axes[0].get_xlabel() == "gust_max (m/s)"
    assert figure._repr_png_().startswith(b"\x89PNG")
    assert len(plots.importance(studied.study, features=1).axes[0].patches) == 1
    for draw, choice in ((plots.skill, "x"), (plots.ratios, "x"), (plots.event_map, "x")):
        with pytest.raises(InputError, match="'x'"):
            draw(studied.study, choice)


def test_a_briefing_gives_the_stored_totals_and_the_worst_first():
    page = Parsed(pipelines.report(reports.forecast()).html)
    assert "27,600" in page.text
    assert "6,900 to 55,200" in page.text
    assert "-5,520" in page.text
    assert ["Level 0", "9,000", "30 %", "<1 %"] in page.rows
    worst = next(row for row in page.rows if len(row) == 8)
    assert worst[0].endswith("(=1+1)")
    assert worst[1:] == ["2,300", "575 to 4,600", "-460", ">99 %", "Wed 10 Feb 00:00", "31", "40 %"]
    assert ["Storm 0", words.UNKNOWN] in [row[:2] for row in page.rows]
    assert "script" not in [tag for tag, _ in page.tags]
    assert "sum of each area's own peak" in page.text


def test_a_briefing_marks_totals_that_lack_areas_and_warns_beside_them():
    page = Parsed(pipelines.report(reports.forecast(partial=True)).html)
    assert page.text.index("at least 27,600") < page.text.index("too low") < page.text.index("Pass")
    assert ["Level 0", "9,000", "at least 30 %", "<1 %"] in page.rows
    assert ["I", "6 of 8", "at least 5,600"] in [row[:3] for row in page.rows]


def test_a_briefing_has_only_what_the_forecast_has():
    page = Parsed(pipelines.report(reports.forecast(full=False)).html)
    assert page.sections == ["headline", "where", "lists", "notes"]
    assert "from 1 member." in page.text
    assert "Change" not in page.text


def test_risk_says_where_the_record_gives_no_bound():
    page = Parsed(pipelines.report(reports.risk()).html)
    assert ["today", "10", "900", "700 to 1,500"] in page.rows
    assert ["today", "25", "1,400", "950 or more"] in page.rows
    assert ["today", "100", "past the record", "1,300 or more"] in page.rows
    assert [view["name"] for view in page.data[0]["views"]] == ["today", "=trimmed"]
