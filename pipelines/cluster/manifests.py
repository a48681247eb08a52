"""The Kubernetes objects of one job."""

import math
from importlib.metadata import version
from typing import Any

from windthrow.pipelines.cluster import attachment
from windthrow.pipelines.cluster.placement import Placement
from windthrow.pipelines.cluster.sizing import Size
from windthrow.pipelines.runtime.workers import EXPECTED_VARIABLE, FIRST_WORKER_WAIT_S

Manifest = dict[str, Any]
# The account in deploy/namespace.yaml that may create jobs.
SUBMITTER = "windthrow-submitter"
MANAGED = {"app.kubernetes.io/managed-by": "windthrow"}
_USER = 10001
_PORT = 8786
_SCHEDULER_GIB, _SCHEDULER_GIB_A_WORKER = 2.0, 2**-8
_SCHEDULER_SETTINGS = {
    # A task's worker is often lost on spot nodes through no fault of the task.
    "DASK_DISTRIBUTED__SCHEDULER__ALLOWED_FAILURES": "10",
    "DASK_DISTRIBUTED__SCHEDULER__WORKER_TTL": "2 minutes",
    "DASK_DISTRIBUTED__SCHEDULER__NO_WORKERS_TIMEOUT": f"{FIRST_WORKER_WAIT_S:.0f} seconds",
}
# A worker's memory is its tasks' own, so a paused one would never resume. The kubelet restarts it.
_WORKER_SETTINGS = {"DASK_DISTRIBUTED__WORKER__MEMORY__PAUSE": "False"} | dict.fromkeys(
    ("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS"), "1"
)


def manifests(study: dict[str, Any], place: Placement, size: Size) -> list[Manifest]:
    """The policy comes first, so that no pod ever runs without it."""
    job = _dask_job(study, place, size)
    return [_network_policy(place), _cron_job(job, place) if place.schedule else job]


def _metadata(place: Placement) -> Manifest:
    return {"name": place.name, "namespace": place.namespace, "labels": dict(MANAGED)}


def _network_policy(place: Placement) -> Manifest:
    """Any port, since workers and XGBoost's tracker listen on whichever is free."""

    def own() -> Manifest:
        return {"matchLabels": {"dask.org/cluster-name": place.name}}

    return {
        "apiVersion": "networking.k8s.io/v1",
        "kind": "NetworkPolicy",
        "metadata": _metadata(place),
        "spec": {
            "podSelector": own(),
            "policyTypes": ["Ingress"],
            "ingress": [{"from": [{"podSelector": own()}]}],
        },
    }


def _dask_job(study: dict[str, Any], place: Placement, size: Size) -> Manifest:
    service = {
        "type": "ClusterIP",
        "selector": {"dask.org/cluster-name": place.name, "dask.org/component": "scheduler"},
        "ports": [{"name": "tcp-comm", "protocol": "TCP", "port": _PORT, "targetPort": "tcp-comm"}],
    }
    cluster = {
        "scheduler": {"spec": _scheduler(place, size), "service": service},
        "worker": {"replicas": size.workers, "spec": _worker(place, size)},
    }
    return {
        "apiVersion": "kubernetes.dask.org/v1",
        "kind": "DaskJob",
        "metadata": _metadata(place),
        "spec": {"job": {"spec": _runner(study, place, size)}, "cluster": {"spec": cluster}},
    }


def _runner(study: dict[str, Any], place: Placement, size: Size) -> Manifest:
    settings = {
        attachment.STUDY_VARIABLE: attachment.as_variable(study),
        attachment.VERSION_VARIABLE: version("windthrow"),
        EXPECTED_VARIABLE: str(size.workers),
    }
    command = ["windthrow", "job", "run"]
    container = _container("runner", place, command, settings, 1, size.runner_memory_gib)
    # The operator's default would restart a failing run for ever, and keep its cluster.
    return _pod(container | _secrets(place), place.service_account) | {"restartPolicy": "Never"}


def _scheduler(place: Placement, size: Size) -> Manifest:
    """It opens no data, and so gets no secret."""
    command = ["dask", "scheduler", "--host", "$(POD_IP)", "--port", str(_PORT)]
    command += ["--dashboard-address", "127.0.0.1:8787"]
    memory_gib = _SCHEDULER_GIB + size.workers * _SCHEDULER_GIB_A_WORKER
    container = _container("scheduler", place, command, _SCHEDULER_SETTINGS, 1, memory_gib)
    container["ports"] = [{"name": "tcp-comm", "containerPort": _PORT, "protocol": "TCP"}]
    probe = {"tcpSocket": {"port": "tcp-comm"}, "periodSeconds": 2, "failureThreshold": 150}
    return _pod(container | {"startupProbe": probe}, place.service_account)


def _worker(place: Placement, size: Size) -> Manifest:
    command = ["dask", "worker", "--host", "$(POD_IP)", "--nthreads", str(size.threads)]
    command += ["--memory-limit", f"{_mib(size.worker_memory_gib)}MiB", "--no-nanny"]
    command += ["--no-dashboard", "--dashboard-address", "127.0.0.1:0"]
    # XGBoost would take every thread of the worker, and they spin while they wait for a CPU.
    settings = _WORKER_SETTINGS | {"OMP_THREAD_LIMIT": str(size.worker_cpus)}
    container = _container(
        "worker", place, command, settings, size.worker_cpus, size.worker_memory_gib
    )
    pod = _pod(container | _secrets(place), place.service_account)
    tolerations = [
        {"key": key} | ({"operator": "Equal", "value": value} if value else {"operator": "Exists"})
        for key, _, value in (taint.partition("=") for taint in place.tolerate)
    ]
    return pod | ({"tolerations": tolerations} if tolerations else {})


def _cron_job(job: Manifest, place: Placement) -> Manifest:
    settings = {attachment.JOB_VARIABLE: attachment.as_variable(job)}
    container = _container("start", place, ["windthrow", "job", "start"], settings, 0.25, 1)
    pod = _pod(container, SUBMITTER)
    pod |= {"restartPolicy": "Never", "automountServiceAccountToken": True}
    attempts = {"backoffLimit": 2, "activeDeadlineSeconds": 3600}
    return {
        "apiVersion": "batch/v1",
        "kind": "CronJob",
        "metadata": _metadata(place),
        "spec": {
            "schedule": place.schedule,
            "timeZone": "Etc/UTC",
            "concurrencyPolicy": "Forbid",
            "jobTemplate": {"spec": attempts | {"template": {"spec": pod}}},
        },
    }


def _secrets(place: Placement) -> Manifest:
    sources = [{"secretRef": {"name": name}} for name in place.secrets]
    return {"envFrom": sources} if sources else {}


def _mib(gib: float) -> int:
    return math.ceil(gib * 1024)


def _container(
    name: str,
    place: Placement,
    command: list[str],
    settings: dict[str, str],
    cpus: float,
    memory_gib: float,
) -> Manifest:
    address = {"name": "POD_IP", "valueFrom": {"fieldRef": {"fieldPath": "status.podIP"}}}
    amounts = {"cpu": f"{cpus:g}", "memory": f"{_mib(memory_gib)}Mi"}
    return {
        "name": name,
        "image": place.image,
        "command": command,
        "env": [address, *({"name": key, "value": value} for key, value in settings.items())],
        "resources": {"requests": amounts, "limits": dict(amounts)},
        "volumeMounts": [{"name": "scratch", "mountPath": "/tmp"}],
        "terminationMessagePolicy": "FallbackToLogsOnError",
        "securityContext": {
            "allowPrivilegeEscalation": False,
            "readOnlyRootFilesystem": True,
            "capabilities": {"drop": ["ALL"]},
        },
    }


def _pod(container: Manifest, account: str) -> Manifest:
    return {
        "serviceAccountName": account,
        "automountServiceAccountToken": False,
        # A service named dask-something would add variables that Dask reads as settings.
        "enableServiceLinks": False,
        "securityContext": {
            "runAsNonRoot": True,
            "runAsUser": _USER,
            "runAsGroup": _USER,
            "seccompProfile": {"type": "RuntimeDefault"},
        },
        "containers": [container],
        "volumes": [{"name": "scratch", "emptyDir": {}}],
    }
