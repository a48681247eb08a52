"""Snapshots of outage maps, in folders and archives."""

import shutil
import tarfile
import zipfile

import numpy as np
import pandas as pd
import pytest
import rasterio
import shapely

from tests.outage_records import at, feature, peaks_of, squares, window, write_snapshot
from windthrow.engine.errors import InputError
from windthrow.pipelines import collect, outages
from windthrow.pipelines.records import placing
from windthrow.storage.outages import archives, maps, sources

ACROSS, EDGE = shapely.box(0.75, 0, 1.75, 1), shapely.box(-0.5, 0, 0.5, 1)
POINT = shapely.Point(1.5, 0.5)
PEAKS = pytest.approx({"a": 45, "b": 82, "c": 0})


@pytest.fixture
def folder(tmp_path):
    folder = tmp_path / "snapshots"
    began = {"OFF_DTTM": int(at(0.5).timestamp() * 1000)}
    wide, edge = feature(ACROSS, 100, "w", CAUSE=None, **began), feature(EDGE, 40, "e")
    planned = feature(POINT, 999, "p", CAUSE="Planned maintenance")
    write_snapshot(folder, 0, [])
    write_snapshot(folder, 1, [wide, wide, edge, feature(POINT, 7, "x"), planned])
    write_snapshot(folder, 2, [feature(ACROSS, 20, "w", CAUSE="Wind"), feature(EDGE, None, None)])
    write_snapshot(folder, 3, [feature(POINT, 1, "y", STORM_MODE="NORMAL")])
    return folder


def run(source, tmp_path, **options):
    return outages(source, areas=squares(), to=tmp_path / "out", **options)


def test_customers_are_split_and_conserved(folder, tmp_path):
    with collect() as summary:
        peaks = run(folder, tmp_path)
    assert peaks_of(peaks) == PEAKS
    assert peaks["outages"].tolist() == [2, 2, 0]
    assert summary["outages", "features without a count of customers"] == 1
    assert "20 customers at a time were out outside all areas" in str(summary)
    series, feed, events, found = (
        pd.read_parquet(tmp_path / "out" / name)
        for name in ("series", "feed", "events", "incidents")
    )
    assert series["customers_out"].sum() + feed["outside"].sum() == pytest.approx(168)
    assert events[["start", "end", "system_peak"]].values.tolist() == [[at(1), at(2), 1146]]
    found = found.set_index("incident")[["area", "start", "end", "open", "cause"]]
    assert found.loc["w"].tolist() == ["b", at(0.5), at(3), False, "Wind"]
    assert found.loc["y", "open"]


def test_a_cause_found_later_counts_from_the_start(folder, tmp_path):
    assert peaks_of(run(folder, tmp_path, causes="wind"))["b"] == pytest.approx(75)
    assert peaks_of(run(folder, tmp_path, exclude_causes="wind"))["b"] == 7


@pytest.mark.parametrize("kind", ["zip", "xztar", "small parts"])
def test_archives_and_parts_give_the_same(folder, tmp_path, kind, monkeypatch):
    monkeypatch.setattr(maps, "_FEATURES_HELD", 2)
    monkeypatch.setattr(sources, "_SNAPSHOTS_A_PART", 2)
    source = folder if kind == "small parts" else shutil.make_archive(tmp_path / "a", kind, folder)
    assert peaks_of(run([source, folder], tmp_path, workers=1)) == PEAKS


def test_a_new_threshold_reuses_the_series(folder, tmp_path):
    first = run(folder, tmp_path)
    with collect() as summary:
        pd.testing.assert_frame_equal(run(folder, tmp_path, threshold_customers=20), first)
    assert summary["outages", "series up to date"] == 1


def test_population_replaces_area(folder, tmp_path):
    people = np.zeros((1, 4, 16), np.float32)
    people[0, :, 7], people[0, :, 8] = 9, 1
    place = {"crs": "EPSG:4326", "transform": rasterio.Affine(0.25, 0, -1, 0, -0.25, 1)}
    with rasterio.open(
        tmp_path / "people.tif", "w", "GTiff", 16, 4, 1, dtype="float32", **place
    ) as f:
        f.write(people)
    peaks = run(folder, tmp_path, population=tmp_path / "people.tif")
    assert peaks_of(peaks) == pytest.approx({"a": 90 + 20, "b": 10 + 7, "c": 0}, rel=1e-5)


def test_truncated_snapshots_stay_out_of_labels(folder, tmp_path):
    big = [feature(POINT, 5000, "big")]
    write_snapshot(folder, 1.25, big, exceededTransferLimit=True)
    write_snapshot(folder, 1.5, [feature(POINT, 1, str(n)) for n in range(1000)])
    cut = write_snapshot(folder, 1.75, big)
    cut.write_text(cut.read_text()[:-9])
    with collect() as summary:
        assert peaks_of(run(folder, tmp_path)) == PEAKS
    assert summary["outages", "truncated snapshots left out"] == 2
    assert summary["outages", "snapshots that cannot be read"] == 1
    write_snapshot(folder, 1.25, [feature(POINT, 3, "rest")], "%Y%m%dT%H%M%SZ_page2.json")
    assert peaks_of(run(folder, tmp_path))["b"] == 5003


def test_another_utilitys_fields_and_clock(tmp_path):
    shown = [{"geometry": POINT.__geo_interface__, "properties": {"dark": n}} for n in ("4", 5)]
    folder = write_snapshot(tmp_path / "other", 10, shown, "map %Y-%m-%d_%H-%M.json").parent
    with pytest.raises(InputError, match="customers=NAME"):
        run(folder, tmp_path, timezone="UTC")
    with pytest.raises(InputError, match="no time zone"):
        run(folder, tmp_path, columns={"customers": "dark"})
    options = {"columns": {"customers": "dark"}, "timezone": "America/Chicago"}
    assert peaks_of(run(folder, tmp_path, events=window(16, 16), **options))["b"] == 9


def test_bad_maps_leave_the_output_as_it_was(folder, tmp_path):
    run(folder, tmp_path)
    for shape, name, message in [
        (POINT, "latest.geojson", "no time in its name"),
        (shapely.Point(3e5, 4e6), "%Y%m%dT%H%MZ.json", "not in longitude and latitude"),
        (shapely.Point(50, 50), "%Y%m%dT%H%MZ.json", "lies in any of the areas"),
    ]:
        with pytest.raises(InputError, match=message):
            run(write_snapshot(tmp_path / "bad", 0, [feature(shape, 1, "a")], name), tmp_path)
    assert peaks_of(pd.read_parquet(tmp_path / "out/peaks")) == PEAKS


@pytest.mark.parametrize(
    ("module", "limit"),
    [
        (archives, "MAX_MEMBERS"),
        (archives, "MAX_MEMBER_BYTES"),
        (archives, "MAX_UNPACKED_BYTES"),
        (maps, "MAX_SNAPSHOT_BYTES"),
    ],
)
def test_limits(folder, tmp_path, monkeypatch, module, limit):
    monkeypatch.setattr(module, limit, 2)
    with pytest.raises(InputError, match="the limit"):
        run(shutil.make_archive(tmp_path / "a", "zip", folder), tmp_path)


def test_odd_archives(folder, tmp_path):
    packed = shutil.make_archive(tmp_path / "a", "gztar", folder)
    with zipfile.ZipFile(tmp_path / "nested.zip", "w") as outer:
        outer.write(packed, "inner.tar.gz")
    (tmp_path / "cut.tar.gz").write_bytes((tmp_path / "a.tar.gz").read_bytes()[:300])
    with tarfile.open(tmp_path / "links.tar", "w") as tar:
        link = tarfile.TarInfo("20240101T0000Z.json")
        link.type, link.linkname = tarfile.SYMTYPE, str(next(folder.iterdir()))
        tar.addfile(link)
    for name, message in [
        ("nested.zip", "another archive"),
        ("cut.tar.gz", "cannot be read"),
        ("links.tar", "holds no snapshot"),
    ]:
        with pytest.raises(InputError, match=message):
            run(tmp_path / name, tmp_path)


@pytest.mark.slow
@pytest.mark.parametrize("where", ["processes", "cluster"])
def test_any_workers_give_the_same(folder, tmp_path, monkeypatch, request, where):
    monkeypatch.setattr(placing, "SHAPES_A_PARTITION", 1)
    monkeypatch.setattr(sources, "_SNAPSHOTS_A_PART", 1)
    on = (
        {"workers": 2}
        if where == "processes"
        else {"scheduler": request.getfixturevalue("scheduler")}
    )
    assert peaks_of(run(folder, tmp_path, **on)) == PEAKS
