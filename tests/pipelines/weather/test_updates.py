"""Files in any order, overlapping, and ingested more than once."""

import gc
import os
from itertools import permutations

import h5py
import numpy as np
import pytest
import xarray as xr

from tests.weather_files import (
    LONS,
    assert_holds,
    content,
    era5,
    grib,
    hours,
    stored,
    write_new_cds,
    write_old_cds,
)
from windthrow.engine.errors import DamagedError, InputError
from windthrow.pipelines import collect, ingest_weather
from windthrow.storage.cube import health

# Three whole blocks of 120 hours.
TIMES = hours("2020-01-01", 360)


def ingested(sources, to, **options):
    with collect() as summary:
        ingest_weather(sources, to=to, **options)
    return summary


def files_in(folder):
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}


@pytest.fixture
def halves(tmp_path):
    parts = {"a.nc": TIMES[:180], "b.nc": TIMES[180:]}
    return [write_new_cds(tmp_path / name, era5(times)) for name, times in parts.items()]


def test_any_order_of_files_and_ingests_gives_one_store(tmp_path):
    holed = era5(TIMES[100:150])
    files = [
        write_new_cds(tmp_path / "early.nc", era5(TIMES[90:140], expver="0005", shift=2)),
        write_old_cds(tmp_path / "packed.nc", era5(TIMES[80:130])),
        write_new_cds(tmp_path / "holed.nc", holed.where(holed["valid_time"] != TIMES[105])),
    ]
    assert_holds(ingest_weather(files, to=tmp_path / "all").load(), TIMES[80:150])
    for n, order in enumerate(permutations(files)):
        for file in order:
            ingest_weather(file, to=tmp_path / str(n))
        assert content(tmp_path / str(n)) == content(tmp_path / "all")


@pytest.mark.parametrize("steps", [(0, 12, 6, 240, 18), (240, 0, 7, 6), (5, 6, 300)])
def test_single_steps_and_single_fields_find_their_axis(tmp_path, steps):
    datasets = [era5(TIMES[[step]], [name]) for step in steps for name in ("msl", "fg10")]
    datasets[0] = datasets[0].isel(valid_time=0)
    for dataset in datasets:
        result = ingest_weather(dataset, to=tmp_path / "apart")
    assert_holds(result.load(), TIMES[sorted(steps)])
    ingest_weather(datasets, to=tmp_path / "together")
    assert content(tmp_path / "apart") == content(tmp_path / "together")
    plain = xr.open_zarr(tmp_path / "apart", chunks=None)
    xr.testing.assert_equal(plain.sel(time=result["time"]), result)
    chunks = list((tmp_path / "apart/gust").glob("c.*"))
    assert len(chunks) == len(list((tmp_path / "together/gust").glob("c.*")))


def test_final_data_redoes_only_its_own_blocks(tmp_path):
    ingest_weather(era5(TIMES, expver="0005", shift=1), to=tmp_path / "w")
    before = content(tmp_path / "w")
    (tmp_path / "final.grib").write_bytes(grib(TIMES[130:140]))
    summary = ingested(tmp_path / "final.grib", tmp_path / "w")
    assert summary["weather", "preliminary frames made final"] == 20
    assert sum(piece != before[name] for name, piece in content(tmp_path / "w").items()) == 1
    assert_holds(stored(tmp_path / "w").sel(time=TIMES[130:140]), TIMES[130:140])


def test_a_rerun_opens_only_new_files(tmp_path, halves):
    ingest_weather(halves[0], to=tmp_path / "w")
    summary = ingested(halves, tmp_path / "w")
    assert [summary["weather", n] for n in ("files read", "blocks written")] == [1, 2]
    before = content(tmp_path / "w")
    summary = ingested(halves, tmp_path / "w")
    assert [summary["weather", n] for n in ("files read", "blocks up to date")] == [0, 3]
    os.utime(halves[0], (0, 0))
    summary = ingested(halves, tmp_path / "w")
    assert [summary["weather", n] for n in ("files read", "blocks written")] == [1, 0]
    assert content(tmp_path / "w") == before


def test_a_longer_period_adds_only_its_own_blocks(tmp_path, halves):
    ingest_weather(halves, to=tmp_path / "w", start="2020-01-06")
    summary = ingested(halves, tmp_path / "w")
    assert [summary["weather", n] for n in ("blocks written", "frames already held")] == [1, 0]
    assert_holds(stored(tmp_path / "w"), TIMES)


def test_conflicting_final_data_needs_replace(tmp_path, cli):
    old = write_new_cds(tmp_path / "old.nc", era5(TIMES[:10]))
    new = write_old_cds(tmp_path / "new.nc", era5(TIMES[:10], shift=0.02))
    command = ("ingest", "weather", "--to", tmp_path / "w")
    cli(*command, old)
    code, printed = cli(*command, new)
    assert code == 1
    assert "new.nc conflicts with other final data for gust at 2020-01-01T00" in printed
    assert_holds(stored(tmp_path / "w"), TIMES[:10])
    for _ in range(2):
        assert cli(*command, old, new, "--replace")[0] == 0
        assert_holds(stored(tmp_path / "w"), TIMES[:10], shift=0.02)
    assert cli(*command, old, "--replace")[0] == 0
    assert_holds(stored(tmp_path / "w"), TIMES[:10])
    assert cli(*command, new)[0] == 1


@pytest.mark.parametrize(
    ("other", "cause"),
    [
        (era5(TIMES[20:30], lons=LONS + 0.25), "different grid"),
        (era5(TIMES[20:30], ["i10fg"]), "gust is an instant .* but a maximum over 1 h"),
        (era5(TIMES[20:30], ["fg10"]).rename(fg10="fg10_6"), "maximum over 6 h"),
        (era5(TIMES[20:30] + np.timedelta64(30, "m")), "fall between"),
    ],
)
def test_a_misfit_leaves_the_store_untouched(tmp_path, other, cause):
    ingest_weather(era5(TIMES[:10]), to=tmp_path)
    before = files_in(tmp_path)
    with pytest.raises(InputError, match=cause):
        ingest_weather([era5(TIMES[10:20]), other], to=tmp_path)
    assert files_in(tmp_path) == before


def scramble_the_end(path):
    data = path.read_bytes()
    path.write_bytes(data[:-300] + bytes(200) + data[-100:])


@pytest.mark.filterwarnings("ignore:Cannot close a netcdf_file")
@pytest.mark.parametrize("harm", ["chunk", "truncated", "classic", "grib", "page"])
def test_a_corrupt_file_fails_alone(tmp_path, harm):
    good, bad = write_new_cds(tmp_path / "good.nc", era5(TIMES[:240])), tmp_path / "bad.nc"
    (write_old_cds if harm == "classic" else write_new_cds)(bad, era5(TIMES[240:]))
    if harm == "chunk":
        with h5py.File(bad) as file:
            offset = file["msl"].id.get_chunk_info(0).byte_offset
        with bad.open("r+b") as file:
            file.seek(offset + 50)
            file.write(b"scrambled")
    else:
        whole = {"grib": grib(TIMES[240:243]), "page": b"<html>" * 50}.get(harm, bad.read_bytes())
        bad.write_bytes(whole[:-100])
    with pytest.raises(InputError, match=r"bad\.nc cannot be read"):
        ingest_weather([bad, good], to=tmp_path / "w")
    assert_holds(stored(tmp_path / "w"), TIMES[:240])
    gc.collect()
    write_new_cds(bad, era5(TIMES[240:]))
    assert ingested([bad, good], tmp_path / "w")["weather", "files read"] == 1
    assert_holds(stored(tmp_path / "w"), TIMES)


@pytest.mark.parametrize("harm", [os.remove, scramble_the_end])
@pytest.mark.parametrize("large", [False, True])
def test_a_lost_chunk_is_named_and_repaired(tmp_path, halves, monkeypatch, harm, large):
    if large:
        monkeypatch.setattr(health, "_SMALL_STORE_BYTES", 0)
    store = tmp_path / "w"
    ingest_weather(halves, to=store)
    clean, chunk = content(store), sorted((store / "gust").glob("c.*"))[1]
    harm(chunk)
    harm(store / "time/c.0")
    assert f"Absent or damaged: gust/{chunk.name}" in str(ingested(era5(TIMES[:5]), store))
    with pytest.raises(DamagedError, match=f"{chunk.name} .* lack 60 of its frames"):
        ingest_weather(halves[0], to=store)
    with pytest.raises(DamagedError, match=chunk.name):
        stored(store)
    assert f"Repaired: gust/{chunk.name}" in str(ingested(halves, store))
    assert content(store) == clean
    assert_holds(xr.open_zarr(store, chunks=None).sel(time=TIMES).load(), TIMES)


def test_replace_gives_up_what_cannot_be_restored(tmp_path, halves):
    ingest_weather(halves, to=tmp_path / "w")
    sorted((tmp_path / "w/gust").glob("c.*"))[1].unlink()
    summary = ingested(halves[0], tmp_path / "w", replace=True)
    assert summary["weather", "frames given up with a damaged chunk"] == 60
    assert_holds(stored(tmp_path / "w"), np.delete(TIMES, slice(180, 240)), ["gust"])
    assert_holds(ingest_weather(halves, to=tmp_path / "w").load(), TIMES)


def test_verify_finds_damage_that_left_no_trace(tmp_path, halves, monkeypatch):
    monkeypatch.setattr(health, "_SMALL_STORE_BYTES", 0)
    ingest_weather(halves, to=tmp_path / "w")
    scramble_the_end(next((tmp_path / "w/gust").glob("c.*")))
    for record in (tmp_path / "w/_windthrow/weather/records").iterdir():
        record.touch()
    assert ingested(halves, tmp_path / "w")["weather", "chunks repaired"] == 0
    assert ingested(halves, tmp_path / "w", verify=True)["weather", "chunks repaired"] == 1


def test_any_workers_give_one_store(tmp_path, halves):
    for workers in (1, 3):
        ingest_weather(halves, to=tmp_path / str(workers), workers=workers)
    assert content(tmp_path / "1") == content(tmp_path / "3")


@pytest.mark.slow
def test_a_cluster_gives_the_same_store(tmp_path, halves, scheduler):
    (tmp_path / "c.grib").write_bytes(grib(hours("2020-02-01", 5)))
    sources = [*halves, tmp_path / "c.grib", era5(hours("2019-01-01", 300))]
    ingest_weather(sources, to=tmp_path / "here")
    ingest_weather(sources, to=tmp_path / "there", scheduler=scheduler)
    assert content(tmp_path / "here") == content(tmp_path / "there")
