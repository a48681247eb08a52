"""Real S3 and emulated Google storage."""

import errno
import os
import pickle
from contextlib import nullcontext

import numpy as np
import pytest
import rasterio

from tests.services import buckets
from tests.services.jobs import gusts, small_study
from tests.services.processes import dask_cluster, free_port
from windthrow import pipelines
from windthrow.engine.errors import InputError
from windthrow.storage.location import Location
from windthrow.storage.publishing import Format, Output, Publisher
from windthrow.storage.rasters import open_raster

FORM = Format(name="notes", version=1, owns=("notes",), command="notes")
slow = pytest.mark.slow


@pytest.fixture(params=["s3", "gcs"])
def server(request):
    return request.getfixturevalue(request.param)


@slow
def test_each_form_of_weather_gives_the_catalogue_of_a_disk(server, tmp_path):
    folder = Location.of(server.folder())
    gusts(0).to_netcdf(tmp_path / "classic.nc", engine="scipy")
    gusts(1).to_netcdf(
        tmp_path / "hdf5.nc", encoding={"gust": {"zlib": True, "chunksizes": (7, 4, 5)}}
    )
    gusts(3).to_netcdf(tmp_path / "uncompressed.nc")
    gusts(2).to_zarr(tmp_path / "cube.zarr", consolidated=False)
    for path in Location.of(tmp_path).sizes():
        (folder / f"in/{path}").write((tmp_path / path).read_bytes())
    near = pipelines.ingest_weather(tmp_path, to=tmp_path / "w.zarr")
    with dask_cluster(tmp_path / "dask", server.env, workers=1, threads=2) as (address, _):
        study = {"output": f"{folder}/out", "weather": {"files": f"{folder}/in"}}
        pipelines.run(study, scheduler=address)
    expected = pipelines.storms(near, to=tmp_path / "storms").output
    found = Output.open(folder / "out/storms", expected.folder.form)
    assert expected.meta["counts"]["objects"] == 40
    assert found.digest == expected.digest
    assert set(pipelines.plan(study)["state"]) == {"done"}


@slow
def test_a_raster_keeps_its_sidecars_and_costs_few_requests(server, tmp_path):
    values = np.arange(12, dtype="u1").reshape(1, 3, 4)
    place = {"crs": "EPSG:4326", "transform": rasterio.Affine(1, 0, 10, 0, -1, 60), "nodata": 5}
    shape = {"count": 1, "height": 3, "width": 4, "dtype": "uint8"}
    # This profile keeps the georeferencing out of the TIFF itself.
    with rasterio.open(tmp_path / "a.tif", "w", PROFILE="BASELINE", **shape, **place) as raster:
        raster.write(values)
    folder = Location.of(server.folder())
    for name in ("a.tif", "a.tif.aux.xml"):
        (folder / name).write((tmp_path / name).read_bytes())
    counting = server.faults() if server.protocol == "s3" else nullcontext({})
    with counting as requests, open_raster(folder / "a.tif") as raster:
        assert (raster.transform, raster.nodata) == (place["transform"], 5)
        assert (raster.read() == values).all()
    assert sum(requests.values()) <= 6


@slow
def test_a_listing_is_never_stale_and_a_file_is_created_once(s3):
    import s3fs

    folder = Location.of(s3.folder())
    (folder / "a").create(b"mine")
    assert folder.fs.ls(folder.path) == [f"{folder.path}/a"]
    s3fs.S3FileSystem(skip_instance_cache=True).pipe_file(f"{folder.path}/b", b"theirs")
    assert folder.fs.isfile(f"{folder.path}/b")
    (folder / "a").create(b"mine")  # As when the first reply was lost.
    with pytest.raises(FileExistsError):
        (folder / "a").create(b"other")
    assert (folder / "a").read() == b"mine"


@slow
def test_a_file_costs_two_requests_to_publish_and_one_to_read(s3):
    target, files = s3.folder(), {f"notes/{n}": bytes([n]) for n in range(200)}
    with s3.faults() as writing, Publisher(target, FORM) as out:
        out.record(out.folder.piece("all", "key", files))
        output = out.finish()
    with s3.faults() as reading:
        assert {file.path: file.read() for file in output.files()} == files
    assert sum(writing.values()) < 2 * len(files) + 50
    assert sum(reading.values()) == len(files)


@slow
def test_a_file_too_large_for_one_copy_is_copied_in_parts(s3, monkeypatch):
    folder, content = Location.of(s3.folder()), os.urandom(2**20)
    (folder / "staged").write(content)

    async def refuse(*_):
        raise OSError(errno.EINVAL, "The specified copy source is larger than the maximum")

    monkeypatch.setattr(type(folder.fs), "_copy_basic", refuse)
    monkeypatch.setattr("s3fs.core.MANAGED_COPY_THRESHOLD", 1)
    folder.move({"staged": "published"})
    assert (folder.names(), (folder / "published").read()) == (["published"], content)


@slow
def test_a_corrupt_input_fails_alone_and_is_all_that_a_rerun_does(s3, cli):
    folder = s3.folder()
    study, file = small_study(folder, blocks=4), Location.of(folder) / "weather/2.nc"
    whole = file.read()
    file.write(whole[: len(whole) // 2])
    code, text = cli("run", study)
    assert code == 1
    assert f"{file} cannot be read" in text
    assert "failed in weather" in cli("status", study)[1]
    file.write(whole)
    with pipelines.collect() as summary:
        pipelines.run(study)
    assert (summary["weather", "blocks written"], summary["weather", "blocks up to date"]) == (1, 3)


@slow
def test_credentials_do_not_travel_with_a_location(s3):
    env = s3.env | {"FSSPEC_S3_KEY": buckets.KEY, "FSSPEC_S3_SECRET": buckets.SECRET}
    with buckets.environment(env):
        place = Location.of(s3.folder())
        assert place.fs.secret == buckets.SECRET
        assert buckets.SECRET.encode() not in pickle.dumps(place)
        assert pickle.loads(pickle.dumps(place)) == place


@slow
@pytest.mark.parametrize("fault", ["wrong key", "no key", "no server", "no bucket"])
def test_a_bucket_that_cannot_be_used_is_named(s3, cli, fault, monkeypatch, tmp_path):
    monkeypatch.setattr("windthrow.storage.buckets.s3.ATTEMPTS", 1)
    changes = {
        "wrong key": {"AWS_SECRET_ACCESS_KEY": "hunter2"},
        "no key": {"AWS_ACCESS_KEY_ID": "", "AWS_SECRET_ACCESS_KEY": ""},
        "no server": {"AWS_ENDPOINT_URL": f"http://127.0.0.1:{free_port()}"},
    }
    target = "s3://absent/w.zarr" if fault == "no bucket" else f"{s3.folder()}/w.zarr"
    gusts(0).to_netcdf(tmp_path / "a.nc", engine="scipy")
    with buckets.environment(s3.env | changes.get(fault, {})):
        code, text = cli("ingest", "weather", tmp_path / "a.nc", "--to", target)
    assert (code, "hunter2" in text) == (1, False)
    assert f"error: {target}" in text


@pytest.mark.parametrize("url", ["s3://me:hunter2@bucket/a", "gs://me:hun/ter2@bucket/a", "s3://"])
def test_a_bucket_url_with_credentials_or_no_bucket_is_refused(url):
    with pytest.raises(InputError, match=r"credentials in its URL|names no bucket") as refusal:
        Location.of(url)
    assert "ter2" not in str(refusal.value)
