"""The analyst's tutorial, on simulated Black Marble granules."""

import numpy as np
import pandas as pd
import pytest
import shapely

from tests.granules import CLEAR, CLOUDY, geotiff, tile
from tests.tutorials.pages import run_page

# The tile h11v07 runs east from 70 W and south from 20 N.
CELLS, EDGE = 240, -66.5


def simulate(folder):
    """Cloud hides two nights of storm. East of `EDGE`, 70 % of the light is then out for five."""
    rng = np.random.default_rng(0)
    usual = rng.uniform(20, 30, (CELLS, CELLS))
    east = -70 + 10 * (np.arange(CELLS) + 0.5) / CELLS > EDGE
    for day in pd.date_range("2017-09-10", "2017-09-28"):
        light = (
            usual * rng.lognormal(0, 0.05, usual.shape) * (1 - 0.7 * east * (20 <= day.day < 27))
        )
        cloud = CLOUDY if day.day in (20, 21) else CLEAR
        tile(folder / "granules", day, light, at="h11v07", cloud_mask=cloud)
    geotiff(folder / "people.tif", np.full((100, 300), 100, np.float32), -68, 18.7, 0.01)


@pytest.mark.slow
def test_the_blackout_is_mapped_where_and_when_it_was(tmp_path):
    simulate(tmp_path)
    followed = run_page("blackout", tmp_path)
    assert "blackout-2017-09-22: at worst" in followed.printed[2]
    assert "written" not in "".join(followed.printed[3:])
    areas, recovery = followed.names["areas"].dropna(subset="peak_loss"), followed.names["recovery"]
    west, _, east, _ = shapely.bounds(areas.geometry).T
    assert set(areas["nights_dark"][west > EDGE]) == {5}
    assert set(areas["nights_dark"][east < EDGE]) == {0}
    assert recovery.loc["2017-09-20":"2017-09-21", "people_affected"].isna().all()
    dark_side = 100 * 90 * 60
    assert recovery.loc["2017-09-22", "people_affected"] == pytest.approx(0.7 * dark_side, rel=0.1)
    assert (pd.read_csv(tmp_path / "worst.csv")["recovered"].str[:10] == "2017-09-27").all()
    assert (tmp_path / "maria/map.png").exists()
