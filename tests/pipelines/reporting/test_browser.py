"""The pages in headless Chromium, opened as files with the network off."""

import os
import re
import shutil
from contextlib import contextmanager

import pytest
import shapely

from tests import reports
from tests.reports import SCRIPT
from tests.studies import districts
from windthrow import pipelines
from windthrow.pipelines.reporting import atlas

pytestmark = pytest.mark.slow
LAPTOP, PHONE = {"width": 1280, "height": 900}, {"width": 375, "height": 800}
# Where a longitude and latitude are in the window, on the first map.
SPOT = """async ([lon, lat]) => {
    const root = document.querySelector(".map"), { frame } = await root.map.shown;
    const box = root.querySelector(".canvas").getBoundingClientRect();
    return [box.x + frame.x_scale.compute(lon), box.y + frame.y_scale.compute(lat)];
}"""


@pytest.fixture(scope="module")
def browser():
    if (chromium := shutil.which("chromium")) is None:
        (pytest.fail if os.environ.get("CI") else pytest.skip)("chromium is not on the PATH")
    from playwright.sync_api import sync_playwright

    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=chromium)


@contextmanager
def opened(browser, file, size=LAPTOP):
    """Fails on any error or warning, any request, and any script from a name."""
    with browser.new_context(viewport=size, offline=True, has_touch=size is PHONE) as context:
        page, problems = context.new_page(), []
        page.set_default_timeout(60_000)
        page.on("pageerror", lambda error: problems.append(error))
        page.on("console", lambda m: m.type in ("error", "warning") and problems.append(m.text))
        page.on("request", lambda r: r.url.startswith(("file:", "data:")) or problems.append(r.url))
        page.goto(file.as_uri())
        page.evaluate("""async () => {
            for (const { map } of document.querySelectorAll(".map")) await (await map.shown).ready;
        }""")
        yield page
        assert page.evaluate("document.documentElement.scrollWidth") <= size["width"]
        assert page.evaluate("[...document.images].every((image) => image.naturalWidth)")
        assert page.evaluate("window.ran") is None
        assert problems == []


def spot(page, lon, lat):
    page.locator(".canvas").first.scroll_into_view_if_needed()
    return page.evaluate(SPOT, [lon, lat])


def tooltip(page, lon, lat):
    page.mouse.move(0, 0)
    page.locator(".bk-tooltip-content").wait_for(state="hidden")
    page.mouse.move(*spot(page, lon, lat))
    return " ".join(page.locator(".bk-tooltip-row-value").first.inner_text().split())


def slider_ends(page):
    """Pictures of the map at the first and last time, whose captions must be in order."""
    slider, canvas = page.locator(".clock input").first, page.locator(".canvas").first
    seen = []
    for key in ("Home", "End"):
        slider.press(key)
        page.evaluate("new Promise((done) => setTimeout(() => requestAnimationFrame(done), 200))")
        seen.append((page.locator(".clock output").first.inner_text(), canvas.screenshot()))
    assert seen[0][0] < seen[1][0]
    return [picture for _, picture in seen]


def test_tooltips_choices_and_search_keep_names_as_text(browser, studied):
    with opened(browser, studied.output / "report.html") as page:
        assert tooltip(page, 10.5, 53.5) == "<script>"
        assert tooltip(page, 15.5, 53.5) == SCRIPT
        assert tooltip(page, 15.5, 50.5) == "=1+1"
        assert "231 customers out" in page.locator(".bk-tooltip-row-value").all_inner_texts()
        slider_ends(page)
        page.get_by_role("button", name="Observed").click()
        assert page.locator(".ranking li").first.inner_text().split() == ["=1+1", "231"]
        page.locator("select").select_option("Ada")
        assert page.locator(".ranking li").first.inner_text().split() == ["=1+1", "33"]
        assert page.locator(".clock").is_hidden()
        page.get_by_label("Find an area").fill("onerror")
        assert page.locator(".ranking li span").all_inner_texts() == [SCRIPT]
        page.locator(".ranking li button").click()
        assert page.evaluate("document.querySelector('.map').map.marked.data.xs[0]") > 15


def test_a_phone_fits_the_page_and_a_tap_gives_an_areas_values(browser, studied):
    with opened(browser, studied.output / "report.html", PHONE) as page:
        page.touchscreen.tap(*spot(page, 15.5, 53.5))
        assert page.locator(".chosen b").inner_text() == SCRIPT
        assert "Observed: 210 customers out." in page.locator(".chosen").inner_text()


def test_the_risk_page_switches_scenarios(browser, tmp_path):
    pipelines.report(reports.risk(), to=tmp_path / "risk.html")
    with opened(browser, tmp_path / "risk.html", PHONE) as page:
        page.locator("select").select_option("=trimmed")
        assert page.locator(".ranking li").first.inner_text().split()[-1] == "230"


@pytest.mark.parametrize(("form", "lon"), [("dots", 15.5), ("lines", 15)])
def test_dots_and_lines_have_tooltips(browser, tmp_path, monkeypatch, form, lon):
    if form == "dots":
        monkeypatch.setattr(atlas, "MOST_OUTLINED_AREAS", 10)
    sides = [
        shapely.LineString([(w, s + 0.1), (w, n - 0.1)]) for w, s, _, n in districts().bounds.values
    ]
    pipelines.report(reports.risk(sides if form == "lines" else None), to=tmp_path / "risk.html")
    with opened(browser, tmp_path / "risk.html") as page:
        assert tooltip(page, lon, 50.5) == "text (=1+1)"
        page.locator(".ranking li button").first.click()
        assert page.evaluate(
            "document.querySelector('.map').map.marked.data.xs[0]"
        ) == pytest.approx(lon, abs=0.01)


def test_the_fullest_briefing_prints_on_one_sheet(browser, tmp_path):
    pipelines.report(reports.forecast(partial=True), to=tmp_path / "briefing.html")
    with opened(browser, tmp_path / "briefing.html", PHONE) as page:
        for paper in ("A4", "Letter"):
            assert len(re.findall(rb"/Type /Page\b", page.pdf(format=paper))) == 1


def test_the_taiwan_report(browser, real_data, tmp_path):
    taiwan = real_data / "taiwan"
    study = {
        "output": tmp_path,
        "skip": "map",
        "areas": {"file": taiwan / "villages.geojson", "id": "area"},
        "weather": {"files": taiwan / "weather_*.nc"},
        "events": {"file": taiwan / "events.csv"},
        "outages": {"files": taiwan / "outages.csv"},
        "model": {"name": "logistic+negbin"},
    }
    pipelines.run(study)
    assert (tmp_path / "report.html").stat().st_size < 15e6
    with opened(browser, tmp_path / "report.html") as page:
        assert page.locator("select option").count() == 6
        assert tooltip(page, 121.565, 25.068).startswith("台北市")
        first, last = slider_ends(page)
        assert first != last
