import numpy as np
import pandas as pd
import pytest

from tests.duration_scenes import START, Scene
from windthrow.engine.durations.examples import draw
from windthrow.engine.durations.inputs import Inputs
from windthrow.engine.errors import InputError
from windthrow.pipelines import collect, duration, outages, predict_duration, station_weather
from windthrow.pipelines.durations.section import Rules
from windthrow.storage.durations import encoders, hourly
from windthrow.storage.durations.outages import read_record
from windthrow.storage.durations.posts import read_posts
from windthrow.storage.durations.sources import Reader

SCENE = Scene(size=4, days=100, count=100)
ZERO, EVER = int(START.timestamp()), (0, 2**33)


def reader(**settings):
    return Reader(ids=SCENE.areas["area"].tolist(), **settings)


def after(*hours):
    return START + pd.to_timedelta(hours, "h")


def test_only_forced_outages_from_weather_count_by_default():
    causes = ["Wind", "Vandalism", "Planned storm hardening", None, "ICE"]
    rows = pd.DataFrame({"area": "00001", "start": after(*range(5)), "end": None, "cause": causes})
    for chosen, hours in ((Rules().causes, [0, 4]), (["all"], [0, 1, 3, 4]), (["vandal"], [1])):
        record = read_record(rows, reader(), chosen)
        assert ((record.start - ZERO) // 3600).tolist() == hours
        assert record.still_out.all()


def test_a_silent_feed_is_not_a_quiet_window(tmp_path):
    log = SCENE.outages.assign(customers=5)
    log = log[~log["start"].between("2021-02-01", "2021-03-20")]
    outages(log, areas=SCENE.areas, to=tmp_path)
    weather, _ = hourly.read_weather([SCENE.weather()], reader(), EVER)
    inputs = Inputs(weather=weather, record=read_record(tmp_path, reader(), ["weather"]))
    windows = draw(inputs, Rules().design, EVER, known_until=inputs.record.finish).windows
    days = set((windows.time - ZERO) // 86400)
    assert days >= {20, 90}
    assert not days & set(range(32, 78))


def test_a_three_hourly_report_is_not_known_before_it_is_made(tmp_path):
    rows = pd.DataFrame({"area": "00001", "time": after(3, 6, 9), "temperature (degC)": [3, 6, 9]})
    station_weather(rows, areas=SCENE.areas, to=tmp_path)
    weather, _ = hourly.read_weather([tmp_path], reader(), EVER)
    found = weather.at(0, ZERO + 3600 * np.arange(2, 10))[:, 0]
    np.testing.assert_array_equal(found, [np.nan, 3, 3, 3, 6, 6, 6, 9])


def test_the_latest_forecast_that_was_issued_in_time_is_used():
    rows = pd.DataFrame({"area": "00001", "time": after(20)[0], "issued": after(11, 5, 12)})
    rows["Gust"], rows["Remarks"] = [11, 5, 12], "checked"

    def read(table, lead=None):
        return hourly.read_forecast(table, reader(), EVER, ahead_s=9 * 3600, lead_hours=lead)

    assert read(rows).at(0, np.array([ZERO + 11 * 3600])).tolist() == [[11]]
    undated = rows[:1].drop(columns="issued")
    assert read(undated, 9).names == ["gust_mean"]
    assert read(undated, 8) is None
    with pytest.raises(InputError, match="does not say when each forecast was issued"):
        read(undated)
    with pytest.raises(InputError, match="earlier row of its area too"):
        read(rows.drop(columns="issued"), 9)


def test_a_table_past_the_limit_is_refused(monkeypatch):
    monkeypatch.setattr(hourly, "MAX_VALUES", 10_000)
    with pytest.raises(InputError, match="spans over 10,000 values"):
        hourly.read_weather([SCENE.weather()], reader(), EVER)


def test_posts_as_a_spreadsheet_saves_them(tmp_path):
    (tmp_path / "posts.csv").write_text(
        "Posts\n\nTime;Longitude;Latitude;Platform;Embedding 0;Embedding 1\n"
        "02/01/2021 01:00;-123,5;30,1;X;0,5;2\n02/01/2021 02:00;10,5;10,5;Reddit;1;1\n"
    )
    how = reader(timezone="Europe/Paris", date_order="dmy")
    ((platform, posts),) = read_posts(
        tmp_path / "posts.csv", how, SCENE.areas.geometry.array
    ).items()
    assert (platform, posts.area.tolist(), posts.time.tolist()) == ("twitter", [1], [ZERO + 86400])
    assert posts.vectors.tolist() == [[0.5, 2]]
    assert how.dropped["posts outside the areas"] == 1


def test_uneven_embeddings_are_refused():
    posts = SCENE.posts[:2].assign(embedding=[[1.0], [1.0, 2.0]])
    with pytest.raises(InputError, match="as many for each"):
        read_posts(posts, reader(), None)


def test_the_default_encoders_are_the_papers():
    assert encoders.default_encoder("twitter") == "vinai/bertweet-base"
    assert encoders.default_encoder("reddit") == "google-bert/bert-base-uncased"


@pytest.mark.slow
def test_text_is_encoded_once_by_name_and_never_stored(small, tmp_path):
    pytest.importorskip("transformers")
    posts = small["posts"].query("platform == 'reddit'")
    grave = np.stack(posts["embedding"])[:, 0] > 0
    text = np.where(grave, "Zebulon says poles snapped everywhere", "Lights flickered, all fine")
    posts = posts.drop(columns="embedding").assign(text=text)
    name = "sentence-transformers/all-MiniLM-L6-v2"
    given = small | {"posts": posts, "encoders": {"Reddit": name}, "lines": None, "to": tmp_path}
    result = duration(**given)
    assert result.model.encoders == {"reddit": name}
    assert result.scores.set_index("variant").loc["xgboost", "rps_gain_low"] > 0
    stored = pd.read_parquet(tmp_path / "posts")
    assert list(stored) == ["area", "time", "platform", "embedding"]
    assert not any(b"Zebulon" in f.read_bytes() for f in tmp_path.rglob("*") if f.is_file())
    live = {n: given[n] for n in ("weather", "outages", "forecast")}
    for table in (posts, stored):
        pd.testing.assert_frame_equal(predict_duration(result, **live, posts=table), result.outlook)
    encoders._load.cache_clear()
    with collect() as summary:
        duration(**given, neighbours=3)
    assert summary["duration", "results written"] == 1
    assert encoders._load.cache_info().misses == 0


@pytest.mark.slow
def test_a_folder_without_an_encoder_is_refused(tmp_path):
    pytest.importorskip("transformers")
    with pytest.raises(InputError, match="cannot be loaded"):
        encoders.encode(["a post"], str(tmp_path))
