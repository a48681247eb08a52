"""`submit`: a study as a DaskJob, now or on a schedule."""

import os
import re
import time
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import PurePosixPath
from typing import TYPE_CHECKING

import yaml

from windthrow.engine.errors import InputError
from windthrow.pipelines.cluster import attachment
from windthrow.pipelines.cluster.manifests import Manifest, manifests
from windthrow.pipelines.cluster.placement import Placement
from windthrow.pipelines.cluster.sizing import size_for
from windthrow.pipelines.runtime import progress, record, summary
from windthrow.pipelines.runtime.workers import ClusterError
from windthrow.pipelines.study.file import Study, StudySource, read_study
from windthrow.pipelines.study.running import plan
from windthrow.pipelines.study.section import as_list
from windthrow.storage.location import Location
from windthrow.storage.publishing import key_of

if TYPE_CHECKING:
    from windthrow.pipelines.cluster.api import Kubernetes

POLL_S = 5.0
_SILENCE_S = 600.0


@dataclass(frozen=True)
class Submission:
    name: str
    namespace: str
    manifests: list[Manifest]

    def to_yaml(self) -> str:
        """For `kubectl apply -f`."""
        return yaml.safe_dump_all(self.manifests, sort_keys=False)


def submit(
    study: StudySource,
    *,
    image: str,
    name: str | None = None,
    namespace: str = "windthrow",
    workers: int | None = None,
    worker_cpus: int = 2,
    worker_memory_gib: float | None = None,
    runner_memory_gib: float | None = None,
    secrets: str | Sequence[str] = (),
    service_account: str = "windthrow",
    tolerate: str | Sequence[str] = (),
    schedule: str | None = None,
    apply: bool = True,
    follow: bool = False,
    kubeconfig: str | os.PathLike[str] | None = None,
    context: str | None = None,
) -> Submission:
    """Run a study on Kubernetes through the Dask operator, or with `apply=False` only describe it.

    Workers and memory follow from the study's plan unless given. `secrets` name Secrets whose
    keys become environment variables, and `tolerate` the taints, as KEY or KEY=VALUE, of nodes
    that workers may use. A cron `schedule`, in UTC, runs the study again and again. `follow`
    waits for the job, and raises if it fails.
    """
    if follow and (schedule or not apply):
        raise InputError("Only a job that starts now can be followed. Leave --follow out.")
    amounts = {"workers": workers, "worker CPUs": worker_cpus}
    memory = {"worker memory": worker_memory_gib, "runner memory": runner_memory_gib}
    for what, amount in (amounts | memory).items():
        if amount is not None and not 1 <= amount <= 10_000:
            raise InputError(f"The {what} cannot be {amount}. Give 1 to 10,000.")
    settings = read_study(study)
    attached = attachment.portable(settings)
    place = Placement(
        name=_name_for(study, settings) if name is None else name,
        image=image,
        namespace=namespace,
        service_account=service_account,
        secrets=as_list(secrets),
        tolerate=as_list(tolerate),
        schedule=schedule,
    )
    cluster = _connect(kubeconfig, context) if apply else None
    size = size_for(
        plan(settings, workers=1),
        workers=workers,
        worker_cpus=worker_cpus,
        worker_memory_gib=worker_memory_gib,
        runner_memory_gib=runner_memory_gib,
    )
    submission = Submission(place.name, namespace, manifests(attached, place, size))
    if cluster is None:
        return submission
    output = Location.of(settings.output)
    earlier = [run["run"] for run in record.read(output, last=1)]
    for manifest in submission.manifests:
        cluster.apply(manifest)
        summary.remark("submit", f"applied {manifest['kind']} {namespace}/{place.name}")
    each = f"{size.worker_cpus} CPUs and {size.worker_memory_gib:g} GiB"
    summary.remark("submit", f"workers: {size.workers:,}, each with {each}")
    if follow:
        _follow(cluster, submission.manifests[-1], output, earlier)
    return submission


def _connect(kubeconfig: str | os.PathLike[str] | None, context: str | None) -> "Kubernetes":
    from windthrow.pipelines.cluster.api import Kubernetes

    file = None if kubeconfig is None else Location.of(kubeconfig).require().path
    return Kubernetes(file, context)


def _name_for(source: StudySource, study: Study) -> str:
    """Files are often all called study.toml, so the output tells their jobs apart."""
    stem = "" if isinstance(source, dict | Study) else PurePosixPath(Location.of(source).name).stem
    words = re.sub(r"[^a-z0-9]+", "-", stem.lower()).lstrip("0123456789-")[:40].rstrip("-")
    return f"{words or 'study'}-{key_of(study.output.rstrip('/'))[:6]}"


def _follow(cluster: "Kubernetes", job: Manifest, output: Location, earlier: list[str]) -> None:
    """Log each change, until the job ends. A backfill outlasts short losses of the connection."""
    from windthrow.pipelines.cluster.api import FAILED, SUCCESSFUL

    name, shown, heard = job["metadata"]["name"], "", time.monotonic()
    while time.monotonic() - heard < _SILENCE_S:
        with suppress(OSError):
            state, note = cluster.state(job)
            runs = [run for run in record.read(output, last=1) if run["run"] not in earlier]
            heard, ended = time.monotonic(), bool(runs) and runs[0]["state"] != "running"
            details = [*map(record.describe, runs), "" if ended else note]
            line = " ".join(filter(None, [f"{name}: {state}.", *details]))
            if state == FAILED:
                raise ClusterError(f"{line}\nSubmit it again to carry on; finished work is kept.")
            if state == SUCCESSFUL:
                summary.remark("submit", line)
                return
            if line != shown:
                progress.log.info("%s", shown := line)
        time.sleep(POLL_S)
    raise ClusterError(f"Contact with {name} was lost. It runs on; see `windthrow status`.")
