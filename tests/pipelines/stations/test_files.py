import csv
import gzip
import json

import numpy as np
import pandas as pd
import pytest
import shapely

from tests.places import area_km2, boxes, in_a_row
from windthrow import pipelines
from windthrow.engine.errors import InputError
from windthrow.pipelines.stations import blocks, stage
from windthrow.pipelines.stations.section import StationsSection
from windthrow.pipelines.study.section import Context
from windthrow.storage import parquet
from windthrow.storage.areas import read_areas
from windthrow.storage.location import Location
from windthrow.storage.publishing import Output
from windthrow.storage.stations import observed
from windthrow.storage.stations.store import STATIONS
from windthrow.storage.tables import delimited

KNOT = 1852 / 3600


def stored(folder):
    return parquet.read(Output.open(folder, STATIONS), "values").set_index(["area", "time"])


@pytest.fixture
def weather(tmp_path):
    def run(*sources, areas=None, **options):
        files = list(sources)
        for n, source in enumerate(sources):
            if isinstance(source, str):
                files[n] = tmp_path / f"{n}.csv"
                files[n].write_text(source)
        areas = in_a_row("ab") if areas is None else areas
        pipelines.station_weather(files, areas=areas, to=tmp_path / "out", **options)
        return stored(tmp_path / "out")

    return run


def test_a_plain_table_from_the_command_line(cli, tmp_path):
    in_a_row("ab").to_parquet(tmp_path / "a.parquet")
    (tmp_path / "sites.csv").write_text("Mast;Latitude;Longitude\nm1;42,2;-83,9\n")
    (file := tmp_path / "w.csv").write_text(
        "Mast,Time,Gust,temp_f,u10,v10,Precipitation (in),Note\n"
        "m1,01/02/2024 00:00,10,32,3,4,1,x\nm1,01/02/2024 01:00,-9999,50,0,1,,y\n"
    )
    arguments = ["stations", file, "--areas", tmp_path / "a.parquet", "--id", "area"]
    arguments += ["--to", tmp_path / "o", "--sites", tmp_path / "sites.csv", "--site-id", "mast"]
    arguments += ["--units", "gust=mph", "--timezone", "America/Detroit", "--date-order", "dmy"]
    code, printed = cli(*arguments)
    assert code == 0, printed
    assert "impossible values dropped: 1" in printed
    assert "areas without a site in reach: 1" in printed
    found = stored(tmp_path / "o").loc["a"]
    assert found.index[0] == pd.Timestamp("2024-02-01 05:00Z")
    names = ["gust", "temperature", "wind_speed", "precipitation"]
    expected = [[4.4704, 0, 5, 25.4], [np.nan, 10, 1, np.nan]]
    np.testing.assert_allclose(found[[f"{name}_mean" for name in names]], expected, atol=1e-5)
    assert found["gust_coverage"].tolist() == [1, 0]
    settings = Output.open(tmp_path / "o", STATIONS).settings
    assert [settings[key]["gust"] for key in ("units", "statistics", "intervals_s")] == [
        "m/s",
        "maximum",
        3600,
    ]
    cli(*arguments, "--max-distance-km", 60)
    assert stored(tmp_path / "o").loc["b", "temperature_mean"].iloc[1] == pytest.approx(10)


def test_asos_running_totals_count_once_and_calm_is_not_missing(weather):
    reports = [
        "00:53,10,M,0.00,M",
        "01:10,12,30,0.10,RA",
        "01:53,14,M,0.20,RA",
        "01:58,15,M,0.25,-FZRA",
        "02:53,8,M,0.30,M",
        "03:53,M,M,T,M",
        "04:53,5,M,M,M",
    ]
    header = "#DEBUG: Format Typ -> comma\nstation,lon,lat,valid,sknt,gust,p01i,wxcodes\n"
    rows = [f"DTW,-83.8,42.2,2024-01-09 {report}\n" for report in reports]
    found = weather(header + "".join(rows)).loc["a"]
    assert found.index[0] == pd.Timestamp("2024-01-09 01:00Z")
    np.testing.assert_allclose(found["gust_mean"] / KNOT, [10, 30, 8, np.nan, 5], 1e-6)
    np.testing.assert_allclose(found["precipitation_mean"] / 25.4, [0, 0.2, 0.3, 0, np.nan], 1e-6)
    np.testing.assert_allclose(found["freezing_rain_mean"] / 25.4, [0, 0, 0.3, 0, np.nan], 1e-6)
    assert weather(header + "".join(rows[3:]), header + "".join(rows[:4])).loc["a"].equals(found)


def test_open_meteo_csv_of_several_places_with_an_offset_and_a_daily_table(weather):
    found = weather(
        "location_id,latitude,longitude,elevation,utc_offset_seconds,timezone\n"
        "0,42.25,-83.75,9,-18000,America/Detroit\n1,42.25,-83.25,9,0,GMT\n\n"
        "location_id,time,wind_gusts_10m (km/h),snowfall (cm)\n"
        "0,2024-01-09T00:00,36,0.7\n1,2024-01-09T05:00,72,0\n\n"
        "location_id,time,temperature_2m_max (°C)\n0,2024-01-09,1\n1,2024-01-09,2\n"
    ).xs(pd.Timestamp("2024-01-09 05:00Z"), level="time")
    np.testing.assert_allclose(found[["gust_mean", "snowfall_mean"]], [[10, 1], [20, 0]], 1e-6)


def test_lightning_is_a_density_and_zero_only_where_it_was_watched(weather, tmp_path):
    tiles = "#Tiles\n#ZDAY,CENTERLON,CENTERLAT,TOTAL_COUNT\n20240615,-83.8,42.2,48\n"
    tiles += "20240615,-83.5,42.2,24\n20240617,-100.0,35.0,1\n"
    (file := tmp_path / "nldn-tiles-2024.csv.gz").write_bytes(gzip.compress(tiles.encode()))
    areas = boxes(a=(-84, 42, -83.5, 42.5), abroad=(10, 50, 11, 51))
    found = weather(file, tiles, areas=areas)["lightning_mean"]
    strikes = found["a"] * area_km2(areas.geometry.to_numpy())[0]
    assert strikes.index[0] == pd.Timestamp("2024-06-15 01:00Z")
    np.testing.assert_allclose(strikes, [60 / 24] * 24 + [0] * 48, 1e-4)
    assert found["abroad"].isna().all()


def test_a_header_in_utc_outranks_the_timezone_and_other_columns_keep_their_units(weather):
    table = "area,Time (UTC),new_snow (cm),Note (if any)\na,2024-01-01 03:00,5,icy\n"
    found = weather(table, timezone="America/Detroit").loc["a"].filter(like="_mean")
    assert found.to_dict("index") == {pd.Timestamp("2024-01-01 03:00Z"): {"new_snow_mean": 5}}


GUST = "area,time,gust (m/s)\na,2024-01-01T00:00Z,5\n"


@pytest.mark.parametrize(
    ("sources", "options", "message"),
    [
        (["area,time,gust\na,2024-01-01T00:00Z,5\n"], {}, "'gust' has no units"),
        ([GUST.replace("Z", "")], {}, "line 2.*no time zone"),
        ([GUST, GUST.replace(",5", ",6")], {}, "0.csv and .*1.csv: a has two values of gust"),
        ([GUST, GUST.replace("gust", "i10fg")], {}, "do not mix"),
        ([GUST + "a,2024-01-02T00:00Z,5\n"], {}, "a row every 24 hours"),
        ([GUST.replace("\na", "\nz")], {}, "no area's ids"),
        ([GUST.replace("area", "station")], {}, "have no position"),
        (["lon,lat,time,gust_kt\n42,-83,2024-01-01T00:00Z,5\n"], {}, "within 50 km"),
        (["area,time,msl (hPa)\na,2024-01-01T00Z,101300\nb,2024-01-01T00Z,99000\n"], {}, "units"),
        ([GUST.replace("gust (m/s)", "snowfall (cm)")], {}, "depth of snow"),
        ([GUST], {"start": "2025"}, "no value in the period"),
        ([], {}, "No weather was given"),
    ],
)
def test_bad_input_leaves_the_earlier_table(weather, tmp_path, sources, options, message):
    weather(GUST.replace(",5", ",9"))
    with pytest.raises(InputError, match=message):
        weather(*sources, **options)
    assert stored(tmp_path / "out")["gust_mean"].iloc[0] == 9


def test_too_many_values_are_refused(weather, monkeypatch):
    monkeypatch.setattr(stage, "MAX_VALUES", 1)
    with pytest.raises(InputError, match="limit"):
        weather(GUST, GUST)


def hours(start, count):
    times = pd.date_range(start, periods=count, freq="h", tz="UTC")
    return pd.DataFrame({"area": "a", "time": times, "gust (m/s)": np.arange(count) % 50})


def test_a_study_writes_only_the_parts_that_change(tmp_path, bucket, monkeypatch):
    monkeypatch.setattr(blocks, "_LONGEST_BLOCK_HOURS", 8)
    hours("2024-01-01", 20).to_parquet(tmp_path / "1.parquet")
    section = StationsSection(files=str(tmp_path))
    areas = read_areas(in_a_row("ab"))
    context = Context(output=Location.of(bucket), areas=areas, end="2024-01-02T01:00")
    assert section.plan(context)[0].tasks is None
    section.run(context)
    assert section.plan(context)[0].done == 3
    hours("2024-01-01 20:00", 20).to_parquet(tmp_path / "2.parquet")
    with pipelines.collect() as summary:
        section.run(context)
    assert (summary["stations", "parts up to date"], summary["stations", "parts written"]) == (2, 2)
    assert stored(f"{bucket}/stations").loc["a", "gust_mean"].tolist() == [*range(20), *range(6)]


@pytest.mark.slow
def test_a_cluster_gives_the_same_table(tmp_path, scheduler):
    options = {"files": hours("2024-01-01", 9000), "areas": in_a_row("ab")}
    local = pipelines.station_weather(to=tmp_path / "a", workers=1, **options)
    remote = pipelines.station_weather(to=tmp_path / "b", scheduler=scheduler, **options)
    assert local.compute().equals(remote.compute())


def test_real_open_meteo_json_in_imperial_units(real_data, weather):
    file = real_data / "stations/open-meteo_forecast_nyc_2024-01-09.json"
    given = pd.DataFrame(json.loads(file.read_text(encoding="utf-8"))["hourly"])
    found = weather(file, areas=boxes(nyc=(-74.1, 40.6, -73.9, 40.8))).loc["nyc"]
    assert found.index[0] == pd.Timestamp("2024-01-09 05:00Z")
    np.testing.assert_allclose(found["gust_mean"], given["windgusts_10m"] * 0.44704, 1e-6)
    np.testing.assert_allclose(
        found["temperature_mean"], (given["temperature_2m"] - 32) / 1.8, atol=1e-5
    )
    water = (given["rain"] + given["showers"] + given["snowfall"] / 7) * 25.4
    np.testing.assert_allclose(found["precipitation_mean"], water, 1e-5)


def test_real_open_meteo_csv(real_data, weather):
    file = real_data / "stations/open-meteo_hourly_berlin.csv"
    given = np.loadtxt(file, delimiter=",", skiprows=4, usecols=(1, 2), encoding="utf-8")
    found = weather(file, areas=boxes(berlin=(13, 52.3, 13.8, 52.7))).loc["berlin"]
    assert found.index[0] == pd.Timestamp("2025-05-16 00:00Z")
    np.testing.assert_allclose(found[["temperature_mean", "rain_mean"]], given, 1e-6)


def test_real_asos(real_data, weather):
    file = real_data / "stations/iem_asos_colorado_2017-01.tsv"
    sites = pd.DataFrame({"station": ["FNL"], "lon": [-105.01], "lat": [40.45]})
    found = weather(file, areas=boxes(a=(-105.1, 40.4, -105, 40.5)), sites=sites)
    with file.open() as text:
        rows = [row for row in csv.reader(text, delimiter="\t") if row[0] == "FNL"]
    last = {pd.Timestamp(r[1], tz="UTC").ceil("h"): float(r[2]) for r in rows if r[2] != "M"}
    assert len(last) > 100
    assert found.loc["a", "temperature_mean"].dropna().to_dict() == pytest.approx(last)


@pytest.mark.slow
def test_real_northwest_by_county_and_by_position(real_data, weather):
    file, points = (
        real_data / "northwest" / name for name in ("weather_hourly.parquet", "points.csv")
    )
    given = pd.read_parquet(file, filters=[("fips", "==", "16001")]).set_index("time").loc["2016"]
    year = {"start": "2016", "end": "2016"}
    by_id = weather(file, areas=in_a_row(["16001"]), **year).loc["16001"]
    np.testing.assert_allclose(by_id["wind_speed_mean"], np.hypot(given["u10"], given["v10"]), 1e-6)
    np.testing.assert_allclose(by_id["precipitation_mean"], given["tp_mm"].clip(lower=0))
    boise = boxes(boise=shapely.Point(-116.2, 43.6).buffer(0.05).bounds)
    assert weather(file, areas=boise, sites=points, **year).loc["boise"].equals(by_id)


@pytest.mark.parametrize("name", ["w.csv", "w.parquet"])
@pytest.mark.parametrize("header", ["area time gust_mph temp_f", "station valid gust tmpf"])
def test_one_files_values_are_counted_before_it_is_read(
    weather, tmp_path, monkeypatch, name, header
):
    rows = [("a", f"2024-01-01T0{hour}:00Z", 9, 50, -83.9, 42.2, "x") for hour in range(3)]
    table, file = (
        pd.DataFrame(rows, columns=[*header.split(), "lon", "lat", "note"]),
        tmp_path / name,
    )
    (table.to_csv if name.endswith(".csv") else table.to_parquet)(file, index=False)
    monkeypatch.setattr(delimited, "_UNMEASURED_BYTES", 0)
    monkeypatch.setattr(observed, "MAX_VALUES", 5)
    with pytest.raises(InputError, match="over 5 values"):
        weather(file)
    monkeypatch.setattr(observed, "MAX_VALUES", 6)
    assert len(weather(file))


def test_deeply_nested_json(weather, tmp_path):
    (file := tmp_path / "w.json").write_text("[" * 100_000)
    with pytest.raises(InputError, match="nested too deeply"):
        weather(file)
