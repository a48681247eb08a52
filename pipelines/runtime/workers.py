"""A Dask cluster's workers: waiting for them, and refusing those that cannot do the work."""

import os
import pickle
import time
from collections.abc import Iterator
from concurrent.futures import CancelledError
from contextlib import contextmanager
from typing import TYPE_CHECKING, Any
from weakref import WeakKeyDictionary

import cloudpickle

from windthrow.engine.errors import InputError, WindthrowError
from windthrow.pipelines.runtime.versions import mismatch, versions
from windthrow.storage.location import Location, redact

if TYPE_CHECKING:
    from distributed import Client

# How many workers a job asked Kubernetes for.
EXPECTED_VARIABLE = "WINDTHROW_WORKERS"
FIRST_WORKER_WAIT_S = 1800.0
ALL_WORKERS_WAIT_S = 120.0
SETTLE_S = 1.0
_PRIVATE_PROTOCOLS = {"file", "memory"}
_checked: "WeakKeyDictionary[Client, set[str]]" = WeakKeyDictionary()


class ClusterError(WindthrowError):
    """The cluster failed, and not the input. Finished work is kept."""


@contextmanager
def reachable(client: "Client") -> Iterator[None]:
    """Turn the many ways in which a lost scheduler shows into one error."""
    from distributed.scheduler import NoValidWorkerError, NoWorkerError

    try:
        yield
    except WindthrowError:
        raise
    except (NoWorkerError, NoValidWorkerError) as error:
        raise _no_worker(error.timeout) from None
    except Exception as error:
        time.sleep(SETTLE_S)  # A request may fail before the client notices the loss.
        if client.status == "running" and not isinstance(error, CancelledError):
            raise
        raise ClusterError(
            "The Dask scheduler was lost, or cancelled the work. Run again; finished work is kept."
        ) from None


def _no_worker(seconds: float) -> ClusterError:
    return ClusterError(
        f"The Dask cluster had no worker for {seconds / 60:.0f} minutes. "
        "Start some, and run again; finished work is kept."
    )


def present(client: "Client") -> dict[str, int]:
    """The threads of each worker, once there is one. New workers' versions are checked."""
    deadline = time.monotonic() + FIRST_WORKER_WAIT_S
    while not (threads := client.nthreads()):
        if time.monotonic() > deadline:
            raise _no_worker(FIRST_WORKER_WAIT_S)
        time.sleep(SETTLE_S / 4)
    checked = _checked.setdefault(client, set())
    if new := threads.keys() - checked:
        _require_same_versions(client, sorted(new))
        checked |= new
    return threads


def stable(client: "Client") -> list[str]:
    """The workers, once those asked for have come and the set has stopped changing."""
    expected = int(os.environ.get(EXPECTED_VARIABLE, 1))
    workers, deadline = sorted(present(client)), time.monotonic() + ALL_WORKERS_WAIT_S
    while True:
        time.sleep(SETTLE_S)
        earlier, workers = workers, sorted(present(client))
        if (workers == earlier and len(workers) >= expected) or time.monotonic() > deadline:
            return workers


def _require_same_versions(client: "Client", workers: list[str]) -> None:
    ours = versions()
    for worker, theirs in client.run(versions, workers=workers, on_error="return").items():
        if isinstance(theirs, OSError):  # It has just been lost.
            continue
        theirs = {} if isinstance(theirs, Exception) else theirs
        if name := mismatch(ours, theirs):
            raise InputError(
                f"The worker at {redact(worker)} has {name} {theirs.get(name, 'absent or older')}, "
                f"and this machine has {ours[name]}. Install the same versions on both."
            )


def require_access(client: "Client", arguments: Any) -> None:
    """Refuse a task's files that lie on this machine's disk or in its memory alone."""
    finder = _PlaceFinder()
    finder.dump(arguments)
    places = [place for place in finder.places.values() if place.exists()]
    if not places:
        return
    for worker, absent in client.run(_absent, places, on_error="ignore").items():
        if absent:
            raise InputError(
                f"The worker at {redact(worker)} cannot see {places[absent[0]]}. A cluster's "
                "workers need the inputs and the output at a URL, such as s3:// or gs://, or on a "
                "shared disk. Put it there, ingest a dataset in memory first, or use --workers."
            )


def _absent(places: list[Location]) -> list[int]:
    return [n for n, place in enumerate(places) if not place.exists()]


class _PlaceFinder(cloudpickle.Pickler):
    """Visits all that would travel to a worker, and keeps none of it."""

    def __init__(self) -> None:
        from distributed import Future

        super().__init__(self, pickle.HIGHEST_PROTOCOL, buffer_callback=lambda _: None)
        self._opaque = (Location, Future)
        self.places: dict[str, Location] = {}

    def write(self, data: bytes) -> None:
        return None

    def persistent_id(self, value: Any) -> int | None:
        if isinstance(value, Location) and value.protocol in _PRIVATE_PROTOCOLS:
            self.places[value.path] = value
        return 0 if isinstance(value, self._opaque) else None
