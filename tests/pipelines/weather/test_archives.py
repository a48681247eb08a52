"""ARCO-ERA5 and the Climate Data Store, through loopback stand-ins."""

import sys

import numpy as np
import pytest
import zarr

from tests.weather_archives import ClimateDataStore, Folder, serving
from tests.weather_files import assert_holds, era5, hours, stored
from windthrow.engine.errors import InputError, MissingExtraError
from windthrow.pipelines import collect, ingest_weather
from windthrow.pipelines.study.section import Context
from windthrow.pipelines.weather.section import WeatherSection
from windthrow.storage import download
from windthrow.storage.download import DownloadError
from windthrow.storage.location import Location
from windthrow.storage.weather import cds
from windthrow.storage.weather import era5 as archive

BOX = (-0.5, 49.25, 0.75, 50)
GUST = "10m_wind_gust_since_previous_post_processing"


@pytest.fixture(autouse=True)
def no_waiting(monkeypatch):
    monkeypatch.setattr(download, "FIRST_WAIT_S", 0)
    monkeypatch.setattr(cds, "POLL_S", 0)


@pytest.fixture
def arco(tmp_path, monkeypatch):
    """Final on 5 January, preliminary on the 6th, then unfilled. A block ends between them."""
    dataset = era5(hours("2020-01-05", 72), ["fg10", "i10fg"])
    dataset = dataset.rename(fg10=GUST, i10fg="instantaneous_10m_wind_gust", valid_time="time")
    dataset.attrs = {
        "valid_time_start": "2020-01-05",
        "valid_time_stop": "2020-01-05",
        "valid_time_stop_era5t": "2020-01-06",
    }
    encoding = {GUST: {"chunks": (1, 4, 6)}}
    dataset.to_zarr(tmp_path / "era5.zarr-v3", zarr_format=2, encoding=encoding)
    with serving(server := Folder(tmp_path)) as url:
        monkeypatch.setattr(archive, "ARCO_URL", f"{url}/era5.zarr-v3")
        yield server


def chunks_asked(server):
    asked = [
        int(path.split("/")[-1].split(".")[0]) for path in server.asked if path.endswith(".0.0")
    ]
    server.asked.clear()
    return sorted(asked)


def test_arco_gives_its_filled_hours_and_later_only_what_became_final(tmp_path, arco, cli):
    arco.failures[f"era5.zarr-v3/{GUST}/23.0.0"] = 2
    command = ("ingest", "weather", "arco", "--to", tmp_path / "w", "--fields", "gust")
    command += ("--start", "2020-01-05T20:00", "--bbox", 0, 49, 1, 50)
    code, printed = cli(*command)
    assert (code, chunks_asked(arco)) == (0, sorted([*range(20, 48), 23, 23]))
    assert "steps with preliminary data: 24" in printed
    assert stored(tmp_path / "w")["lon"].values.tolist() == [0, 0.25, 0.5, 0.75]
    assert_holds(stored(tmp_path / "w"), hours("2020-01-05T20", 28), ["gust"])
    assert (cli(*command)[0], chunks_asked(arco)) == (0, [])

    zarr.open_group(tmp_path / "era5.zarr-v3").attrs["valid_time_stop"] = "2020-01-06T03:00"
    zarr.consolidate_metadata(tmp_path / "era5.zarr-v3")
    assert "made final: 4" in cli(*command)[1]
    assert chunks_asked(arco) == [24, 25, 26, 27]


def test_an_arco_outage_is_no_gap_and_the_rerun_resumes(tmp_path, arco):
    options = {"to": tmp_path / "w", "start": "2020-01-05T22:00", "end": "2020-01-06T02:00"}
    arco.failures[f"era5.zarr-v3/{GUST}/25.0.0"] = download.ATTEMPTS
    with pytest.raises(DownloadError, match=r"25\.0\.0 answered 503"):
        ingest_weather("arco", fields="gust", **options)
    chunks_asked(arco)
    (tmp_path / "era5.zarr-v3" / GUST / "26.0.0").unlink()
    with collect() as summary:
        result = ingest_weather("arco", fields="gust", **options)
    assert chunks_asked(arco) == [24, 25, 26]
    assert_holds(result.load(), hours("2020-01-05T22", 4), ["gust"])
    assert summary["weather", "frames without any value, left as gaps"] == 1


@pytest.mark.parametrize(
    ("start", "cause"), [(None, "Give a start"), ("2020-01-07", "filled from")]
)
def test_arco_needs_a_period_that_it_holds(tmp_path, arco, start, cause):
    with pytest.raises(InputError, match=cause):
        ingest_weather("arco", to=tmp_path / "w", start=start)


def test_planning_arco_fetches_no_field(tmp_path, arco):
    section = WeatherSection(source="arco", fields="gust")
    context = Context(output=Location.of(tmp_path / "out"), start="2020-01-05T23:00")
    [plan] = section.plan(context)
    assert (plan.tasks, plan.done, chunks_asked(arco)) == (2, 0, [])
    assert plan.fetch_bytes > 25 * 1e6
    section.run(context)
    [plan] = section.plan(context)
    assert (plan.tasks, plan.done, plan.fetch_bytes, plan.store_bytes) == (2, 2, 0, 0)


@pytest.fixture
def service(monkeypatch, tmp_path):
    with serving(server := ClimateDataStore()) as url:
        monkeypatch.setenv("HOME", str(tmp_path))
        for name in ("ECMWF_DATASTORES_RC_FILE", "CDSAPI_RC", "CDSAPI_KEY", "CDSAPI_URL"):
            monkeypatch.delenv(name, raising=False)
        monkeypatch.setenv("ECMWF_DATASTORES_URL", f"{url}/api")
        monkeypatch.setenv("ECMWF_DATASTORES_KEY", server.KEY)
        server.url = url
        yield server


def from_cds(to, **options):
    usual = {"bbox": BOX, "start": "2020-01-31", "end": "2020-02-01", "fields": "gust,pressure"}
    return ingest_weather("cds", to=to, **usual | options).load()


def test_the_cds_is_asked_month_by_month_for_what_is_lacking(bucket, service):
    assert_holds(from_cds(bucket), hours("2020-01-31", 48))
    assert [(r["month"], r["day"]) for r in service.requests] == [
        (["01"], ["31"]),
        (["02"], ["01"]),
    ]
    assert service.requests[0]["area"] == [50, -0.5, 49.25, 0.75]
    from_cds(bucket)
    assert len(service.requests) == 2
    result = from_cds(bucket, start="2020-02-01", fields=None)
    assert [request["variable"] for request in service.requests[2:]] == [["total_precipitation"]]
    assert_holds(result, hours("2020-02-01", 24), ["precipitation"])
    assert not (Location.of(bucket) / "_windthrow/weather/downloads").names()


def test_a_rerun_picks_up_queued_requests_and_repeats_failed_ones(tmp_path, service):
    service.downloads_fail = True
    with pytest.raises(DownloadError, match="503"):
        from_cds(tmp_path / "w")
    service.downloads_fail, service.failing = False, {"02"}
    with pytest.raises(DownloadError, match=r"2020-02 failed .*MARS failed"):
        from_cds(tmp_path / "w")
    assert_holds(stored(tmp_path / "w"), hours("2020-01-31", 24))
    assert [request["month"] for request in service.requests].count(["01"]) == 1
    service.failing = set()
    assert_holds(from_cds(tmp_path / "w"), hours("2020-01-31", 48))


def test_the_cds_repairs_a_block_that_spans_two_months(tmp_path, service):
    from_cds(tmp_path / "w", fields="gust")
    [chunk] = (tmp_path / "w/gust").glob("c.*")
    chunk.unlink()
    assert_holds(from_cds(tmp_path / "w", fields="gust"), hours("2020-01-31", 48), ["gust"])


@pytest.mark.parametrize(
    ("refusal", "remedy"),
    [("cost limits exceeded", "fewer fields"), ("required licences not accepted", "licence on")],
)
def test_a_refusal_is_explained(tmp_path, service, refusal, remedy):
    service.refusal = refusal
    with pytest.raises(DownloadError, match=f"{refusal}.*{remedy}"):
        from_cds(tmp_path / "w")


def test_the_key_may_be_cdsapis_and_is_never_shown(tmp_path, service, monkeypatch):
    monkeypatch.delenv("ECMWF_DATASTORES_KEY")
    with pytest.raises(InputError, match="No key"):
        from_cds(tmp_path / "w")
    (tmp_path / ".cdsapirc").write_text(f"url: {service.url}/api\nkey: wrong-secret\n")
    with pytest.raises(DownloadError, match=r"401.*Check the key") as caught:
        from_cds(tmp_path / "w")
    assert "wrong-secret" not in str(caught.value)


def test_an_unknown_field_is_refused_before_any_request(tmp_path, service):
    with pytest.raises(InputError, match="'gsut' is not fetched"):
        from_cds(tmp_path / "w", fields="gsut")
    assert not service.requests


def test_the_missing_extra_is_named(tmp_path, service, monkeypatch):
    monkeypatch.setitem(sys.modules, "ecmwf.datastores", None)
    with pytest.raises(MissingExtraError, match=r"\[cds\]"):
        from_cds(tmp_path / "w")


def test_planning_the_cds_needs_no_request(tmp_path, service):
    context = Context(output=Location.of(tmp_path / "out"), start="1940", end="2024")
    [plan] = WeatherSection(source="cds", bbox=BOX, fields=["pressure"]).plan(context)
    count = int((np.datetime64("2025", "h") - np.datetime64("1940", "h")).astype(int))
    assert (plan.tasks, plan.done, plan.fetch_bytes) == (-(-count // 120), 0, count * 24 * 2)
    assert not service.requests
    assert not context.output.exists()
