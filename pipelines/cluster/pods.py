"""What a job's own pods run."""

import json
import logging
import os
import signal
import socket
import time
from importlib.metadata import version
from typing import Any
from urllib.parse import urlsplit

from windthrow.engine.errors import BusyError, InputError
from windthrow.pipelines.cluster import attachment
from windthrow.pipelines.runtime.workers import FIRST_WORKER_WAIT_S, ClusterError
from windthrow.pipelines.study.running import run

_log = logging.getLogger("windthrow")


def run_attached() -> None:
    """The runner: the attached study, on the job's scheduler."""
    submitted, own = _variable(attachment.VERSION_VARIABLE), version("windthrow")
    if submitted != own:
        raise InputError(
            f"The job was submitted with windthrow {submitted}, and its image has {own}. "
            "Build the image from the version that submits."
        )
    # The first process of a container ignores a signal that it does not handle.
    signal.signal(signal.SIGTERM, _stop)
    address = _variable("DASK_SCHEDULER_ADDRESS")
    _await_scheduler(address)
    run(json.loads(_variable(attachment.STUDY_VARIABLE)), scheduler=address)


def start_attached() -> None:
    """A schedule's turn: start the attached job, unless the last one has yet to end."""
    from windthrow.pipelines.cluster.api import Kubernetes

    job = json.loads(_variable(attachment.JOB_VARIABLE))
    try:
        Kubernetes().apply(job)
    except BusyError as error:
        _log.info("skipped: %s", error)
    else:
        _log.info("started %s", job["metadata"]["name"])


def _variable(name: str) -> str:
    if name not in os.environ:
        raise InputError(f"{name} is not set. This command is for the pods of `windthrow submit`.")
    return os.environ[name]


def _stop(*_: Any) -> None:
    raise SystemExit("The pod was told to stop. Submit the job again; finished work is kept.")


def _await_scheduler(address: str) -> None:
    """The operator starts the runner first, maybe before a node exists for the scheduler."""
    parts, deadline = urlsplit(address), time.monotonic() + FIRST_WORKER_WAIT_S
    _log.info("waiting for the scheduler at %s", address)
    while time.monotonic() < deadline:
        try:
            with socket.create_connection((parts.hostname, parts.port or 8786), timeout=5):
                return
        except OSError:
            time.sleep(0.5)
    raise ClusterError(f"No scheduler answered at {address}. See `kubectl describe pods`.")
