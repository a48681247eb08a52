import numpy as np
import pandas as pd
import pytest
import shapely
from hypothesis import given
from hypothesis import strategies as st

from windthrow.engine.stations.hours import Reports, hourly, spacing
from windthrow.engine.stations.placement import place


def by_hour(sites, minutes, values, reduction):
    site, time = np.int32(sites), np.int64(minutes) * 60
    reports = Reports(site=site, time=time, value=np.float32(values), step=spacing(site, time))
    result = hourly(reports.in_order(), reduction)
    return dict(zip(zip(result.site, result.time // 3600, strict=True), result.value, strict=True))


@pytest.mark.parametrize("reduction", ["last", "max", "min", "sum"])
@given(st.integers(0, 999))
def test_ten_minute_reports_match_pandas(reduction, seed):
    random = np.random.default_rng(seed)
    rows = pd.MultiIndex.from_product([[0, 1], range(-50, 250, 10)], names=["site", "minute"])
    frame = rows.to_frame(index=False).assign(value=random.integers(0, 30, len(rows)))
    frame = frame.drop(random.choice(len(frame), 3))
    hours = frame.groupby(["site", np.ceil(frame["minute"] / 60)])["value"]
    expected = hours.agg(reduction)[(hours.size() == 6) | (reduction != "sum")]
    assert (
        by_hour(*frame.sample(frac=1, random_state=seed).T.to_numpy(), reduction)
        == expected.to_dict()
    )


def test_three_hourly_reports_fill_their_own_hours_and_no_gap():
    found = by_hour([0] * 4, [180, 360, 540, 1080], [3, 6, 9, 12], "sum")
    hours = [*range(1, 10), 16, 17, 18]
    assert found == {(0, h): v for h, v in zip(hours, np.repeat([1, 2, 3, 4], 3), strict=True)}


def test_an_area_takes_its_own_sites_then_the_nearest_that_reported():
    shapes = shapely.box([0, 1, 50], 0, [1, 1.2, 51], 0.2)
    lon, lat = np.array([0.1, 0.9, 1.25]), np.full(3, 0.1)
    placement = place(shapes, lon, lat, np.full(3, -1), max_distance_km=50)
    nan = np.nan
    result = placement.statistics(np.float32([[2, 6, 9], [2, 6, nan], [2, nan, nan]]))
    np.testing.assert_array_equal(result.mean, [[4, 9, nan], [4, 6, nan], [2, nan, nan]])
    assert [float(values[0, 0]) for values in result] == [4, 2, 2, 6, 1]
    assert [float(values[0, 1]) for values in result] == [9, 0, 9, 9, 1]
    assert result.coverage[2].tolist() == [1, 0, 0]
