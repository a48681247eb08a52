"""What a run asks of a cluster's workers, and what it logs and records."""

import json
import os
import re
import sys
import time

import dask
import pytest
from distributed import Client, LocalCluster

from tests.services.jobs import gusts, small_study
from tests.services.processes import dask_cluster
from windthrow import pipelines
from windthrow.engine.errors import InputError
from windthrow.pipelines.runtime import progress, record, workers
from windthrow.pipelines.runtime.compute import connect
from windthrow.pipelines.runtime.jobs import Job
from windthrow.pipelines.study.file import read_study
from windthrow.storage.location import Location
from windthrow.storage.publishing import Format, Publisher, lease


@pytest.mark.skipif(sys.platform != "linux", reason="needs /proc")
def test_files_that_only_the_client_sees_are_refused(scheduler, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    gusts(0).to_netcdf("a.nc", engine="scipy")
    # Each process has a /proc/self of its own, as each pod has a disk.
    private = "/proc/self/cwd"
    with pytest.raises(InputError, match=r"cannot see /proc/self/cwd/a\.nc.*s3://"):
        pipelines.ingest_weather(f"{private}/a.nc", to=tmp_path / "w.zarr", scheduler=scheduler)
    with pytest.raises(InputError, match=r"cannot see /proc/self/cwd/w\.zarr"):
        pipelines.ingest_weather(gusts(0), to=f"{private}/w.zarr", scheduler=scheduler)
    monkeypatch.setattr("tempfile.tempdir", private)
    with pytest.raises(InputError, match="ingest a dataset in memory first"):
        pipelines.storms(gusts(0), to=tmp_path / "storms", scheduler=scheduler)


def test_a_worker_with_other_versions_is_refused(scheduler, monkeypatch):
    monkeypatch.setattr("windthrow.pipelines.runtime.versions.version", lambda _: "99.0")
    with (
        connect(scheduler=scheduler) as compute,
        pytest.raises(InputError, match=r"has windthrow .* this machine has 99\.0"),
    ):
        list(compute.map(abs, [1], label="abs"))


def test_training_waits_for_the_workers_that_were_asked_for(monkeypatch):
    seen = iter(["a", "a", "a", "ab", "abc", "abc", "abcd"])
    monkeypatch.setattr(workers, "present", lambda _: dict.fromkeys(next(seen), 1))
    monkeypatch.setattr(workers, "SETTLE_S", 0)
    monkeypatch.setenv("WINDTHROW_WORKERS", "2")
    assert workers.stable(None) == ["a", "b", "c"]


def test_a_cluster_without_workers_is_given_up(monkeypatch):
    monkeypatch.setattr(workers, "FIRST_WORKER_WAIT_S", 0)
    local = {"host": "127.0.0.1", "dashboard_address": "127.0.0.1:0", "processes": False}
    with (
        LocalCluster(n_workers=0, protocol="tcp", **local) as cluster,
        Client(cluster, set_as_default=False) as client,
        connect(scheduler=client) as compute,
        pytest.raises(workers.ClusterError, match="had no worker"),
    ):
        list(compute.map(abs, [1], label="abs"))


def test_a_task_that_the_scheduler_gives_up_is_explained():
    local = {"host": "127.0.0.1", "dashboard_address": "127.0.0.1:0", "processes": False}
    with (
        dask.config.set({"distributed.scheduler.no-workers-timeout": "0.1s"}),
        LocalCluster(n_workers=0, protocol="tcp", **local) as cluster,
        Client(cluster, set_as_default=False) as client,
        pytest.raises(workers.ClusterError, match="had no worker"),
        connect(scheduler=client),
    ):
        client.submit(abs, 1).result()


@pytest.mark.slow
def test_a_task_that_kills_its_workers_fails_alone(tmp_path):
    def task(job):
        return os._exit(1) if job.name == "poison" else job.name

    jobs, done = [Job(name, "") for name in ("poison", "a", "b")], []
    env = {"DASK_DISTRIBUTED__SCHEDULER__ALLOWED_FAILURES": "0"}
    with (
        dask_cluster(tmp_path, env, workers=3, threads=1) as (address, _),
        connect(scheduler=address) as compute,
        pytest.raises(InputError, match=r"1 tasks \(poison\) lost their worker"),
    ):
        done.extend(
            name for batch in compute.batches(task, jobs, label="t") for name in batch.values()
        )
    assert sorted(done) == ["a", "b"]


def test_a_dead_pods_lease_ends_though_its_host_name_and_pid_live_on(tmp_path, monkeypatch):
    form = Format(name="notes", version=1, owns=(), command="notes")
    holder = json.loads(lease._heartbeat(released=False)) | {"processes": "of another container"}
    (Location.of(tmp_path) / "_windthrow/notes/lease/00000001").write(json.dumps(holder).encode())
    monkeypatch.setattr(lease, "EXPIRY_S", 0.3)
    with Publisher(tmp_path, form):
        assert time.time() - holder["beat"] >= 0.3


def test_a_run_logs_its_progress_and_leaves_a_record(cli, bucket, monkeypatch):
    monkeypatch.setattr(progress, "LOG_EVERY_S", 0)
    study, seen = small_study(bucket, blocks=3), []
    save = record.Record.save

    def watched(self, **values):
        save(self, **values)
        seen.append(record.describe(record.read(Location.of(bucket) / "results", last=1)[0]))

    monkeypatch.setattr(record.Record, "save", watched)
    code, text = cli("run", study, "--workers", 1)
    assert code == 0
    assert re.search(r"(?m)^\d{4}-\d\d-\d\dT[\d:]{8}Z INFO storms: 3 of 3 tasks", text)
    assert any("was at storms: 3 of 3 tasks as of" in line for line in seen)
    assert re.search(r"The run of \S+ completed at", cli("status", study)[1])
    pipelines.run(study)
    runs = pipelines.runs(study)
    assert list(runs["stage"]) == ["weather", "storms"] * 2
    assert list(runs["written_bytes"] > 0) == [True, True, False, False]
    assert runs["read_bytes"][1] > 0
    assert (runs["seconds"] > 0).all()
    assert {"windthrow", "dask", "python"} <= runs["versions"][0].keys()
    assert runs["settings"][0]["weather"] == read_study(study).settings["weather"]


def test_a_record_holds_no_credential(tmp_path):
    url = "https://me:hunter2@127.0.0.1/a.nc?token=hunter2"
    with (
        pytest.raises(OSError, match="refused"),
        record.recording(Location.of(tmp_path), {"files": [url]}, on_cluster=False),
    ):
        raise OSError(f"{url} refused")
    [saved] = record.read(Location.of(tmp_path))
    assert (saved["state"], saved["error"]) == ("failed", "https://127.0.0.1/a.nc refused")
    assert "hunter2" not in str(saved)
