import pytest

from tests.simulated_cds import write_years
from tests.tutorials.pages import run_page


@pytest.mark.slow
def test_the_backfill_page(tmp_path):
    write_years(tmp_path / "era5", range(2010, 2021), months=1)
    followed = run_page("backfill", tmp_path)
    plan, first, status, again, extended, changed = followed.printed
    assert "to do" in plan
    assert "covers 2010-01-01T00:00:00 to 2019-01-31T23:00:00" in first
    assert "less than the period asked for" in first
    assert "finished" in status
    assert "written" not in again
    assert extended.count("blocks written: 7\n") == 2
    assert "renamed" not in extended
    assert "files read" not in changed
    found = followed.names
    worst, outlines = found["worst"], found["outlines"]
    assert list(found["per_year"].index) == list(range(2010, 2021))
    assert set(outlines["threshold"]) == {"1000", "20", "25"}
    assert len(outlines) == worst["objects"]
    assert found["footprint"].max() == found["peak_gust"].max() == worst["gust_max"]
    assert found["pressure"].min() == worst["pressure_min"]
    assert found["tracks"]["speed_kmh"].max() <= found["fastest_kmh"]
    # A low moves 8 degrees of longitude a day, at about 58 degrees north.
    assert found["tracks"]["speed_kmh"].median() == pytest.approx(20, rel=0.5)
