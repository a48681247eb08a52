import json

import numpy as np
import pandas as pd
import pyarrow.parquet as pq
import pytest

from tests.studies import HOUR, STORMS, districts, events, storm, totals
from windthrow import pipelines
from windthrow.engine.errors import InputError

ADA = pd.Timestamp("2021-01-10", tz="UTC")


def table(scene, **changes):
    return pipelines.run(scene.file(**changes)).table.set_index(["event", "area"])


def schema(scene):
    return pq.read_schema(next((scene.output / "table").glob("part-*.parquet")))


def roles(scene):
    return {field.name: field.metadata[b"role"].decode() for field in schema(scene)}


def snapshots(scene, hours_out):
    """A feed in which area 005 loses power at hour 33 of each storm, for some hours."""
    times = pd.date_range("2021-01-09", "2021-03-20", freq="h", tz="UTC")
    out = np.zeros(len(times), int)
    for day, _ in STORMS.values():
        since = (times - pd.Timestamp(day, tz="UTC")) / HOUR - 33
        out = np.where((since >= 0) & (since < hours_out), 900 - since.astype(int), out)
    feed = pd.DataFrame({"area": "005", "time": times, "customers_out": out})
    feed.to_csv(scene.folder / "feed.csv", index=False)
    return {"files": "feed.csv", "threshold_customers": 100}


def test_features_have_their_known_values_and_roles(scene):
    rows = table(scene, skip=["model", "map", "report"])
    expected = {
        "customers_out": 31,
        "customers": 1100,
        "poles": 15,
        "gust_max": 21,
        "gust_hours_15": 6,
        "gust_hours_20": 6,
        "gust_hours_25": 0,
        "precip_sum": 12,
        "temp_min": 6,
        "storm_hours": 6,
        "storm_gust_max": 21,
        "lon": 15.5,
        "lat": 52.5,
        "weather_coverage": 1,
    }
    assert rows.loc[("Ada", "015"), list(expected)].to_dict() == expected
    assert rows.loc[("Ada", "015"), "storm_area_km2"] == pytest.approx(182_700, rel=0.01)
    marked = roles(scene)
    assert {name for name, role in marked.items() if role != "feature"} == {
        *("area", "event", "start", "end", "weather_coverage", "customers_out", "customers")
    }
    assert (marked["customers_out"], marked["customers"]) == ("label", "exposure")
    assert len(pd.read_parquet(scene.output / "table")) == len(rows) == 72


def test_only_covered_areas_get_the_storms_features(scene):
    for name, spec in STORMS.items():
        fields = storm(*spec)
        low = (1030 - 2 * fields["gust"]).assign_attrs(units="hPa")
        scene.write_weather(name, fields.assign(pressure=low))
    rows = table(scene, skip=["model", "map", "report"], storms={"gust": [19, 20], "pressure": 991})
    ada = rows.loc["Ada"].iloc[:6]
    assert ada["storm_hours"].tolist() == [0, 0, 0, 6, 6, 6]
    assert ada["storm_gust_max"].tolist() == [0, 0, 0, 21, 21, 21]
    assert ada["low_hours"].tolist() == [0, 0, 0, 0, 6, 6]
    assert ada["low_depth"].tolist() == [0, 0, 0, 0, 3, 3]


def test_neighbours_follow_the_radius(scene):
    assert table(scene).loc[("Ada", "000"), "gust_max_near_max"] == 16
    near = table(scene, table={"near_km": 80}).loc[("Ada", "000")]
    assert (near["gust_max_near_mean"], near["gust_max_near_max"]) == (16.5, 17)


def test_missing_hours_are_neither_calm_nor_dry(scene):
    scene.write_weather("Ada", storm(*STORMS["Ada"]).drop_isel(time=[25, 26]))
    scene.write_weather("Bo", storm(*STORMS["Bo"]).drop_isel(time=range(30, 36)))
    with pipelines.collect() as summary:
        rows = table(scene)
    ada = rows.loc[("Ada", "000")]
    assert (ada["precip_sum"], ada["weather_coverage"]) == pytest.approx((12, 22 / 24))
    assert "Bo" not in rows.index
    assert summary["table", "rows left out for missing weather"] == 24
    assert "window: Bo." in str(summary)
    assert "too low: Ada." in str(summary)
    assert set(table(scene, table={"min_coverage": 1}).reset_index()["event"]) == {"Cy"}


def test_a_field_that_an_event_lacks_is_missing(scene):
    scene.write_weather("Bo", storm(*STORMS["Bo"]).drop_vars("gust"))
    bo = table(scene, skip=["model", "map", "report"]).loc["Bo"]
    assert bo.filter(regex="^(gust|storm)_").isna().all(axis=None)
    assert (bo["precip_sum"] == 12).all()


def test_hours_count_durations_and_sampled_rain_is_no_total(scene):
    for name, spec in STORMS.items():
        fields = storm(*spec).isel(time=slice(None, None, 3))
        fields["precipitation"].attrs |= {"statistic": "sum", "interval_s": 3600}
        scene.write_weather(name, fields)
    rows = table(scene)
    assert rows.loc[("Ada", "000"), "gust_hours_15"] == 6
    assert "precip_sum" not in rows


def test_features_by_name(scene):
    for name, spec in STORMS.items():
        fields = storm(*spec)
        one = fields["precipitation"] * 2
        more = {
            "snowfall": (one * 0.25, "mm"),
            "soil_moisture": (one * 0.25, "m3/m3"),
            "leaf_area": (one * 3, "m2/m2"),
            "precipitation_type": (one + 2 * (fields["gust"] > 10), "code"),
            "wind_u": (one * 3, "m/s"),
            "wind_v": (one * -4, "m/s"),
        }
        scene.write_weather(
            name, fields.assign({n: v.assign_attrs(units=u) for n, (v, u) in more.items()})
        )
    expected = {
        "precip_before_1d": 12,
        "snow_sum": 6,
        "freezing_rain_hours": 6,
        "soil_moisture_mean": 0.25,
        "leaf_area_mean": 3,
        "wind_max": 5,
        "gust_hours_16.5": 0,
    }
    rows = table(scene, table={"extra_features": [*expected, "precip_before_7d"]})
    assert rows.loc[("Ada", "000"), list(expected)].to_dict() == expected
    assert rows["precip_before_7d"].isna().all()
    assert "gust_max" in rows
    table(scene, table={"features": ["snow_sum", "poles"]})
    assert [name for name, role in roles(scene).items() if role == "feature"] == [
        "snow_sum",
        "poles",
    ]


@pytest.mark.parametrize(
    ("name", "message"),
    [("gust_maxx", "Did you mean 'gust_max'"), ("snow_sum", "needs the weather field 'snowfall'")],
)
def test_an_unknown_feature_is_refused(scene, name, message):
    with pytest.raises(InputError, match=message):
        table(scene, table={"extra_features": name})


def test_an_unknown_label_is_null_and_outages_are_never_features(scene):
    totals().iloc[1:].to_csv(scene.folder / "outages.csv", index=False)
    leaky = districts().assign(customers_out=7, customer_hours=7)
    (scene.folder / "areas.geojson").write_text(leaky.to_json(drop_id=True))
    rows = table(scene)
    assert rows["customers_out"].isna().tolist() == [True] + [False] * 71
    assert "customer_hours" not in rows


def test_windows_do_not_depend_on_how_long_the_outages_lasted(scene):
    short, long = (table(scene, events=None, outages=snapshots(scene, n)) for n in (2, 30))
    pd.testing.assert_frame_equal(short, long)
    assert tuple(short.iloc[0][["start", "end"]]) == (ADA + 18 * HOUR, ADA + 47 * HOUR)
    assert short["customers_out"].max() == 900
    saved = json.loads(schema(scene).metadata[b"windthrow"])["settings"]["windows"]
    assert saved == {"source": "outages", "gust_ms": 15, "area_share": 0.1, "margin_hours": 12}
    hours = table(
        scene, events=None, outages=snapshots(scene, 30), table={"label": "customer_hours"}
    )
    assert "customers_out" not in hours
    assert hours["customer_hours"].max() > 20_000


def test_windy_days_without_outages_are_events(scene):
    scene.write_weather("Quiet", storm("2021-01-25", 15))
    outages = {"files": snapshots(scene, 2)["files"]}
    rows = table(scene, events={"source": "weather", "margin_hours": 6}, outages=outages)
    assert rows.xs("005", level="area")["customers_out"].to_dict() == {
        "2021-01-11T0600Z": 900,
        "2021-01-26T0600Z": 0,
        "2021-02-11T0600Z": 900,
        "2021-03-11T0600Z": 900,
    }
    assert tuple(rows.iloc[0][["start", "end"]]) == (ADA + 24 * HOUR, ADA + 41 * HOUR)


@pytest.mark.parametrize(
    ("rule", "count"), [({"gust_ms": 22}, 2), ({"gust_ms": 22, "area_share": 1}, 1)]
)
def test_the_rule_decides_which_spells_are_events(scene, rule, count):
    rows = table(scene, events=rule, outages=None)
    assert len(rows) == 24 * count
    assert "customers_out" not in rows


def test_stations_give_the_same_features_as_a_grid(scene):
    gridded = table(scene)
    frames = [storm(*spec).to_dataframe().reset_index() for spec in STORMS.values()]
    hourly = pd.concat(frames)
    area = "0" + (53.5 - hourly.pop("lat")).astype(int).astype(str)
    hourly.insert(0, "area", area + (hourly.pop("lon") - 10.5).astype(int).astype(str))
    hourly.columns = ["area", "time", "gust (m/s)", "precipitation (mm)", "temperature (degC)"]
    hourly.to_csv(scene.folder / "hourly.csv", index=False)
    stations = {"files": "hourly.csv", "timezone": "UTC"}
    pd.testing.assert_frame_equal(table(scene, weather=None, stations=stations), gridded)


def test_local_times_and_the_period_choose_the_events(scene):
    local = events().assign(
        **{end: events()[end].dt.strftime("%d/%m/%Y %H:%M") for end in ("start", "end")}
    )
    local.to_csv(scene.folder / "events.csv", index=False)
    listed = {"file": "events.csv", "timezone": "Europe/Berlin", "date_order": "dmy"}
    rows = table(scene, events=listed, end="2021-02")
    assert set(rows.reset_index()["event"]) == {"Ada", "Bo"}
    assert rows["start"].iloc[0] == ADA + 23 * HOUR


def test_totals_with_attributes_need_no_weather_or_times(scene):
    attributes = districts()[["area"]].assign(canopy=range(24), customers=5000)
    attributes.to_csv(scene.folder / "more.csv", index=False)
    rows = table(scene, weather=None, events=None, attributes={"tables": "more.csv"})
    assert rows.loc[("Bo", "005"), ["customers_out", "canopy", "customers"]].tolist() == [
        210,
        5,
        5000,
    ]
