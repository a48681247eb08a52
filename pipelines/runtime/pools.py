"""Tasks in flight, here or on a cluster. Both kinds of pool take and give tasks by position."""

import os
import queue
import re
import threading
import time
from collections.abc import Callable, Sequence
from concurrent.futures import CancelledError, Executor, ThreadPoolExecutor
from contextlib import suppress
from functools import partial
from typing import TYPE_CHECKING, Any

from windthrow.pipelines.runtime.workers import present, require_access
from windthrow.storage.publishing import traffic

if TYPE_CHECKING:
    from distributed import Client

_LOOK_EVERY_S = 2.0
# Results by position, and errors by position.
Finished = tuple[dict[int, Any], dict[int, BaseException]]


class LocalPool:
    def __init__(
        self, function: Callable[..., Any], shared: Sequence[Any], workers: int, *, processes: bool
    ) -> None:
        self._function, self._shared, self._workers = function, shared, workers
        self._executor: Executor
        if processes and workers > 1:
            import loky

            self._executor = loky.ProcessPoolExecutor(workers, initializer=_die_with_parent)
        else:
            self._executor = ThreadPoolExecutor(workers, thread_name_prefix="windthrow")
        self.running: dict[Any, int] = {}
        self._done: queue.SimpleQueue[Any] = queue.SimpleQueue()

    def threads(self) -> int:
        return self._workers

    def submit(self, items: dict[int, Any]) -> None:
        for position, item in items.items():
            task = self._executor.submit(_metered, item, self._function, *self._shared)
            self.running[task] = position
            task.add_done_callback(self._done.put)

    def finished(self) -> Finished:
        """Waits a short while at most."""
        done = {self.running.pop(task): task for task in _drain(self._done)}
        errors = {n: error for n, task in done.items() if (error := task.exception())}
        return {n: _counted(*task.result()) for n, task in done.items() if n not in errors}, errors

    def close(self) -> None:
        for task in self.running:
            task.cancel()
        self._executor.shutdown()


class ClusterPool:
    """Dask runs a lost worker's tasks again. Tasks and results travel in batches."""

    def __init__(
        self, function: Callable[..., Any], shared: Sequence[Any], client: "Client", label: str
    ) -> None:
        self._function, self._shared, self._client = function, shared, client
        self._name = re.sub(r"\W+", "_", label)
        self._sent: Any = None
        self._threads, self._looked = 0, float("-inf")
        self.running: dict[Any, int] = {}
        self._done: queue.SimpleQueue[Any] = queue.SimpleQueue()

    def threads(self) -> int:
        if time.monotonic() - self._looked > _LOOK_EVERY_S:
            self._threads = sum(present(self._client).values())
            self._looked = time.monotonic()
        return self._threads

    def submit(self, items: dict[int, Any]) -> None:
        import dask

        if not items:
            return
        if self._sent is None:
            require_access(self._client, (items, self._shared))
            # As a task and not as scattered data, it can be made again when its worker is lost.
            whole = dask.delayed(partial(_with_shared, self._function, self._shared))
            self._sent = self._client.compute(whole)
        calls = [self._sent] * len(items)
        tasks = self._client.map(_metered, list(items.values()), calls, pure=False, key=self._name)
        for position, task in zip(items, tasks, strict=True):
            self.running[task] = position
            task.add_done_callback(self._done.put)

    def finished(self) -> Finished:
        done = {self.running.pop(task): task for task in _drain(self._done)}
        if any(task.cancelled() for task in done.values()):
            raise CancelledError
        good = {n: task for n, task in done.items() if task.status != "error"}
        # A result that was lost with its worker is computed again, and may fail this time.
        with suppress(Exception):
            results = self._client.gather(good) if good else {}
            errors = {n: task.exception() for n, task in done.items() if n not in good}
            return {n: _counted(*result) for n, result in results.items()}, errors
        errors = {n: error for n, task in done.items() if (error := task.exception())}
        return {n: _counted(*task.result()) for n, task in done.items() if n not in errors}, errors

    def close(self) -> None:
        if self.running and self._client.status == "running":
            with suppress(OSError):
                self._client.cancel(list(self.running))


def _drain(done: queue.SimpleQueue[Any]) -> list[Any]:
    tasks = []
    with suppress(queue.Empty):
        tasks.append(done.get(timeout=_LOOK_EVERY_S))
        while True:
            tasks.append(done.get_nowait())
    return tasks


def _with_shared(function: Callable[..., Any], shared: Sequence[Any], item: Any) -> Any:
    return function(item, *shared)


def _metered(item: Any, function: Callable[..., Any], *shared: Any) -> tuple[Any, dict[str, int]]:
    return function(item, *shared), traffic.take()


def _counted(result: Any, amounts: dict[str, int]) -> Any:
    traffic.add(**amounts)
    return result


def _die_with_parent() -> None:
    """A killed run must not leave its worker processes behind."""
    import psutil

    def watch(parent: psutil.Process) -> None:
        while parent.is_running() and os.getppid() == parent.pid:
            threading.Event().wait(1)
        os._exit(1)

    threading.Thread(target=watch, args=[psutil.Process(os.getppid())], daemon=True).start()
