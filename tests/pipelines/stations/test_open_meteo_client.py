import logging

import numpy as np
import pandas as pd
import pytest

from tests.json_service import json_service
from tests.places import boxes
from windthrow import pipelines
from windthrow.engine.errors import InputError
from windthrow.storage.download import DownloadError
from windthrow.storage.stations import open_meteo_client as client

AREAS = boxes(a=(-83.1, 42, -83, 42.1), b=(-83, 42, -82.9, 42.1), c=(-84.05, 43, -84, 43.05))
UNITS = {"wind_gusts_10m": "m/s", "precipitation": "mm", "weather_code": "wmo code"}


def archive(query):
    """The gust is the latitude asked for. Rain freezes in the first hour of each day."""
    times = pd.date_range(query["start_date"], f"{query['end_date']} 23:00", freq="h")
    places = [
        {
            "latitude": 0,
            "longitude": 0,
            "utc_offset_seconds": 0,
            "hourly_units": {"time": "iso8601", **UNITS},
            "hourly": {
                "time": list(times.strftime("%FT%R")),
                "wind_gusts_10m": [None, *[float(lat)] * (len(times) - 1)],
                "precipitation": [2] * len(times),
                "weather_code": [61 if hour else 66 for hour in times.hour],
            },
        }
        for lat in query["latitude"].split(",")
    ]
    return 200, places


@pytest.fixture(autouse=True)
def no_key(monkeypatch):
    monkeypatch.delenv(client.KEY_VARIABLE, raising=False)


def fetch(url, to, start="2024-01-31", end="2024-01-31"):
    options = {"open_meteo": True, "open_meteo_url": url, "start": start, "end": end}
    return pipelines.station_weather(areas=AREAS, to=to, **options)


def test_each_cell_and_month_is_asked_for_once(tmp_path):
    with json_service(archive) as (url, asked):
        fetch(url, tmp_path)
        found = fetch(url, tmp_path, end="2024-02-01").compute().set_index(["time", "area"])
    assert [(q["latitude"], q["start_date"], q["models"]) for q in asked] == [
        ("42,43", day, "era5") for day in ("2024-01-31", "2024-02-01")
    ]
    assert len(found) == 48 * 3
    np.testing.assert_array_equal(found["gust_mean"][:6], [np.nan] * 3 + [42, 42, 43])
    assert found["freezing_rain_mean"][:6].tolist() == [2, 2, 2, 0, 0, 0]


def test_recent_days_are_asked_for_again(tmp_path):
    day = str(np.datetime64("today") - np.timedelta64(2, "D"))
    with json_service(archive) as (url, asked):
        fetch(url, tmp_path, day, day)
        fetch(url, tmp_path, day, day)
    assert len(asked) == 2


def test_a_limit_is_waited_out_and_the_key_stays_secret(tmp_path, monkeypatch, caplog):
    monkeypatch.setenv(client.KEY_VARIABLE, "s3cret")
    caplog.set_level(logging.DEBUG)
    answers = iter([(429, {"error": True, "reason": "Minutely limit"})])
    with json_service(lambda query: next(answers, None) or archive(query)) as (url, asked):
        fetch(url, tmp_path)
    assert [query["apikey"] for query in asked] == ["s3cret"] * 2
    assert "s3cret" not in caplog.text
    assert not any(b"s3cret" in f.read_bytes() for f in tmp_path.rglob("*") if f.is_file())


def test_a_refusal_gives_its_reason(tmp_path):
    with json_service(lambda _: (400, {"error": True, "reason": "Bad date"})) as (url, _):
        with pytest.raises(DownloadError, match="Bad date"):
            fetch(url, tmp_path)
        with pytest.raises(InputError, match="needs a start and an end"):
            fetch(url, tmp_path, end=None)


def test_the_daily_limit_stops_a_run_that_the_next_one_resumes(tmp_path, monkeypatch):
    monkeypatch.setattr(client, "DAILY_LIMIT", 3)
    with json_service(archive) as (url, asked):
        with pytest.raises(DownloadError, match="again tomorrow"):
            fetch(url, tmp_path, end="2024-02-01")
        fetch(url, tmp_path, end="2024-02-01")
    assert len(asked) == 2


def test_no_minute_or_hour_exceeds_the_free_tier(monkeypatch):
    class Clock:
        now = 0.0

        def monotonic(self):
            return self.now

        def sleep(self, seconds):
            self.now += seconds

    monkeypatch.setattr(client, "time", clock := Clock())
    allowance, moments = client.Allowance(), []
    for _ in range(60):
        allowance.spend(100)
        moments.append(clock.now)
    assert moments[:7] == [0] * 6 + [60]
    assert moments[49:51] == [480, 3600]
