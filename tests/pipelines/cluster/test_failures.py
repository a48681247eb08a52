"""A job that loses workers, its scheduler and one in twenty of its requests."""

import os
import re
import signal
from contextlib import ExitStack
from itertools import count

import pandas as pd
import pytest
from distributed import Client
from sklearn.metrics import roc_auc_score

from tests.services.jobs import IMAGE, demo_study, pod_specs
from tests.services.kubernetes import run_pod
from tests.services.processes import free_port, until
from windthrow import pipelines
from windthrow.pipelines.study.outputs import PLACES
from windthrow.pipelines.study.results import Results
from windthrow.storage.location import Location

pytestmark = pytest.mark.slow


class Job(ExitStack):
    """The pods of a job with two workers, the first of which is set to die."""

    def __init__(self, manifest, folder, env, doom):
        super().__init__()
        self._pods, self._folder, self._env, self._doom = pod_specs(manifest), folder, env, doom
        self._ports, self._numbers = {"8786": free_port(), "8787": free_port()}, count()
        self._address = f"tcp://127.0.0.1:{self._ports['8786']}"

    def start(self, role):
        secrets = {"keys": self._env | {"DASK_SCHEDULER_ADDRESS": self._address}}
        folder = self._folder / f"{role}-{next(self._numbers)}"
        return self.enter_context(
            run_pod(self._pods[role], folder, secrets=secrets, ports=self._ports)
        )

    def run_until_a_worker_dies(self):
        self.scheduler, workers = self.start("scheduler"), [self.start("worker") for _ in "ab"]
        self.scheduler.await_port(self._ports["8786"])
        with Client(self._address, set_as_default=False) as client:
            client.wait_for_workers(2, timeout=180)
            client.run(self._doom, workers=[min(client.nthreads())])
        runner = self.start("runner")
        until(
            lambda: any(process.poll() is not None for process in (*workers, runner)),
            "a death",
            600,
        )
        assert -signal.SIGKILL in [worker.poll() for worker in workers], runner.log
        self.start("worker")  # As its Deployment would.
        return runner


def dooms():
    """Functions that reach a worker by value, since it cannot import the tests."""

    def while_tracking():
        from windthrow.engine.storms import tracking

        tracking.track = lambda *_: os.kill(os.getpid(), signal.SIGKILL)

    def while_training():
        from windthrow.pipelines.modelling.checkpoints import Checkpoint

        usual = Checkpoint.after_iteration

        def fatal(self, model, epoch, log):
            if epoch == 25:
                os.kill(os.getpid(), signal.SIGKILL)
            return usual(self, model, epoch, log)

        Checkpoint.after_iteration = fatal

    return while_tracking, while_training


def auc(results):
    rows = results.table.merge(results.predictions[["area", "event", "probability"]]).dropna(
        subset="customers_out"
    )
    return roc_auc_score(rows["customers_out"] > 0, rows["probability"])


def test_the_result_is_that_of_a_laptop(s3, tmp_path):
    folder = s3.folder()
    study = demo_study(folder, lights=False)
    options = {"image": IMAGE, "workers": 2, "worker_cpus": 1, "secrets": "keys", "apply": False}
    manifest = pipelines.submit(study, **options).manifests[-1]
    tracking, training = dooms()
    with s3.faults(failing=0.05) as requests:
        with Job(manifest, tmp_path / "first", s3.env, tracking) as job:
            runner = job.run_until_a_worker_dies()
            until(lambda: "table: started" in runner.log or runner.poll(), "the table", 600)
            job.scheduler.kill()
            assert runner.wait(180) == 1
            assert "error: The Dask scheduler was lost" in runner.log, runner.log
            assert "storms: finished" in runner.log
        with Job(manifest, tmp_path / "second", s3.env, training) as job:
            runner = job.run_until_a_worker_dies()
            assert runner.wait(600) == 0, runner.log
    assert "boosting resumed after round 20" in runner.log
    assert not re.search(r"(weather|storms): blocks written", runner.log)
    assert requests["failed"] > 20

    laptop = pipelines.run(demo_study(tmp_path / "laptop", lights=False), workers=1)
    cluster = Results(Location.of(folder) / "results")
    for place in PLACES:
        if place.stage in ("outages", "weather", "storms", "table"):
            assert place.find(cluster.folder).digest == place.find(laptop.folder).digest
    pd.testing.assert_frame_equal(cluster.table, laptop.table)
    print(f"AUC {auc(cluster):.4f} and {auc(laptop):.4f} with {requests}")
    assert auc(cluster) == pytest.approx(auc(laptop), abs=0.005)
    assert list(pipelines.runs(study).groupby("run")["run_state"].first()) == ["failed", "finished"]
