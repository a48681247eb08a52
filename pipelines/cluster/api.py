"""Creating and watching a job through the Kubernetes API."""

import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from http import HTTPStatus
from typing import Any

from windthrow.engine.errors import BusyError, InputError, MissingExtraError
from windthrow.pipelines.cluster.manifests import MANAGED, Manifest
from windthrow.pipelines.runtime.workers import ClusterError

try:
    import httpx
    import kr8s
    from kr8s import objects
except ImportError:
    raise MissingExtraError("Submitting a job", "kubernetes") from None

SUCCESSFUL, FAILED = "Successful", "Failed"
_DELETE_WAIT_S = 300.0
_KINDS = {
    "DaskJob": objects.new_class("DaskJob", "kubernetes.dask.org/v1", asyncio=False),
    "CronJob": objects.CronJob,
    "NetworkPolicy": objects.NetworkPolicy,
}


class Kubernetes:
    """The cluster of a kubeconfig, or the one that this pod runs in."""

    def __init__(self, kubeconfig: str | None = None, context: str | None = None) -> None:
        try:
            with _explained("Connecting"):
                self._api = kr8s.api(kubeconfig=kubeconfig, context=context)
        except (ValueError, KeyError, IndexError) as error:
            raise InputError(
                f"No Kubernetes cluster is set up ({str(error)[:80]}). Check --kubeconfig and "
                "--context, or use --print to apply the job elsewhere."
            ) from None

    def apply(self, manifest: Manifest) -> None:
        """Create the object or bring it up to date. A job that has ended is replaced."""
        wanted = self._object(manifest)
        with _explained(f"Applying {_title(manifest)}"):
            if (found := self._find(manifest)) is None:
                wanted.create()
            elif not MANAGED.items() <= dict(found.labels).items():
                raise InputError(f"{_title(manifest)} is not windthrow's. Give another --name.")
            elif manifest["kind"] != "DaskJob":
                found.patch(
                    [{"op": "replace", "path": "/spec", "value": manifest["spec"]}], type="json"
                )
            elif _state(found) in (SUCCESSFUL, FAILED):
                self._delete(found, manifest)
                wanted.create()
            else:
                raise BusyError(
                    f"{_title(manifest)} has not ended. Wait for it, or stop it with "
                    f"`kubectl delete daskjob {found.name} -n {found.namespace}`."
                )

    def state(self, job: Manifest) -> tuple[str, str]:
        """The operator's word for the job, and why its runner waits or what it last logged."""
        with _explained(f"Following {_title(job)}"):
            if (found := self._find(job)) is None:
                raise ClusterError(f"{_title(job)} was deleted. Submit it again to carry on.")
            runner = objects.Pod(f"{found.name}-runner", namespace=found.namespace, api=self._api)
            with suppress(kr8s.NotFoundError):
                runner.refresh()
        status, notes = runner.raw.get("status", {}), []
        states = [
            state
            for each in status.get("containerStatuses", ())
            for state in each["state"].values()
        ]
        unplaced = [c for c in status.get("conditions", ()) if c.get("reason") == "Unschedulable"]
        for state in (*states, *unplaced):
            notes += [state.get("reason"), *state.get("message", "").strip().splitlines()[-1:]]
        return _state(found), ": ".join(filter(None, notes))

    def _object(self, manifest: Manifest) -> Any:
        return _KINDS[manifest["kind"]](manifest, api=self._api)

    def _find(self, manifest: Manifest) -> Any:
        found = self._object(manifest)
        try:
            found.refresh()
        except kr8s.NotFoundError:
            return None
        return found

    def _delete(self, found: Any, manifest: Manifest) -> None:
        """With its pods, since the operator would take an old runner for the new job's."""
        found.delete(propagation_policy="Foreground")
        deadline = time.monotonic() + _DELETE_WAIT_S
        while self._find(manifest) is not None:
            if time.monotonic() > deadline:
                raise BusyError(f"{_title(manifest)} is still being deleted. Submit again later.")
            time.sleep(0.5)


def _state(job: Any) -> str:
    return job.raw.get("status", {}).get("jobStatus", "waiting for the Dask operator")


def _title(manifest: Manifest) -> str:
    return f"{manifest['kind']} {manifest['metadata']['namespace']}/{manifest['metadata']['name']}"


@contextmanager
def _explained(action: str) -> Iterator[None]:
    try:
        yield
    except kr8s.ServerError as error:
        absent = error.response is not None and error.response.status_code == HTTPStatus.NOT_FOUND
        remedy = (
            "Install the Dask operator and deploy/namespace.yaml, or give another --namespace"
            if absent
            else "Check the options, and your rights in the namespace"
        )
        raise InputError(f"{action} was refused: {str(error).strip()[:400]}. {remedy}.") from None
    except (httpx.HTTPError, kr8s.APITimeoutError, kr8s.ConnectionClosedError) as error:
        raise ConnectionError(f"{action}: Kubernetes does not answer ({error})") from None
