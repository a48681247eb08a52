"""Where tasks run: in this process, or on a Dask cluster."""

import os
import sys
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import FIRST_COMPLETED, Executor, Future, ThreadPoolExecutor, wait
from contextlib import contextmanager
from dataclasses import dataclass
from itertools import islice
from typing import TYPE_CHECKING, Any, TypeAlias, TypeVar

from windthrow.engine.errors import InputError
from windthrow.storage.location import redact

if TYPE_CHECKING:
    from distributed import Client

Scheduler: TypeAlias = "str | Client | None"
Result = TypeVar("Result")
CONNECT_TIMEOUT_S = 15
# Tasks in flight for each thread: enough to hide latency, while the graph stays small.
_QUEUE_DEPTH = 3


@dataclass(frozen=True)
class Compute:
    """`client` is None when tasks run here, on `workers` threads or processes."""

    workers: int
    client: "Client | None" = None

    def map(
        self,
        function: Callable[..., Result],
        items: Sequence[Any],
        *,
        label: str,
        shared: Sequence[Any] = (),
        processes: bool = False,
    ) -> Iterator[Result]:
        """`function(item, *shared)` for each item, in order. See `batches`."""
        ready: dict[int, Result] = {}
        following = 0
        for batch in self.batches(function, items, label=label, shared=shared, processes=processes):
            ready.update(batch)
            while following in ready:
                yield ready.pop(following)
                following += 1

    def batches(
        self,
        function: Callable[..., Result],
        items: Sequence[Any],
        *,
        label: str,
        shared: Sequence[Any] = (),
        processes: bool = False,
    ) -> Iterator[dict[int, Result]]:
        """Run `function(item, *shared)`, and yield whichever results are ready, by position.

        `shared` values travel to a cluster once. Ask for `processes` where local tasks hold the
        GIL for much longer than an interpreter takes to start.
        """
        if not items:
            return
        waiting = enumerate(items)
        running: dict[Future[Result], int] = {}
        with (
            self._executor(processes=processes and len(items) > 1) as executor,
            _progress(label, len(items)) as advance,
        ):
            if self.client is not None:
                import dask

                wrapped = (dask.delayed(value, traverse=False) for value in shared)
                shared = [self.client.compute(value) for value in wrapped]
            try:
                while True:
                    room = self.threads() * _QUEUE_DEPTH - len(running)
                    for position, item in islice(waiting, max(room, 0)):
                        running[executor.submit(function, item, *shared)] = position
                    if not running:
                        return
                    done, _ = wait(running, return_when=FIRST_COMPLETED)
                    yield {
                        running.pop(task): task.result() for task in done if not task.exception()
                    }
                    for task in done:
                        task.result()
                    advance(len(done))
            finally:
                for task in running:
                    task.cancel()

    def threads(self) -> int:
        """How many tasks can run at once, now."""
        if self.client is None:
            return self.workers
        return max(sum(self.client.nthreads().values()), 1)

    @contextmanager
    def _executor(self, *, processes: bool) -> Iterator[Executor]:
        if self.client is not None:
            yield self.client.get_executor(pure=False)
        elif processes and self.workers > 1:
            import loky

            with loky.ProcessPoolExecutor(self.workers, initializer=_die_with_parent) as pool:
                yield pool
        else:
            with ThreadPoolExecutor(self.workers, thread_name_prefix="windthrow") as threads:
                yield threads


def _die_with_parent() -> None:
    """A killed run must not leave its worker processes behind."""
    import threading

    import psutil

    def watch(parent: psutil.Process) -> None:
        while parent.is_running() and os.getppid() == parent.pid:
            threading.Event().wait(1)
        os._exit(1)

    threading.Thread(target=watch, args=[psutil.Process(os.getppid())], daemon=True).start()


@contextmanager
def connect(workers: int | None = None, scheduler: Scheduler = None) -> Iterator[Compute]:
    """The `workers` and `scheduler` arguments of a stage. With neither, every core is used."""
    if workers is not None and scheduler is not None:
        raise InputError("Both workers and a scheduler were given. Give one of them.")
    if workers is not None and workers < 1:
        raise InputError(f"workers is {workers}. Give 1 or more.")
    cores = len(os.sched_getaffinity(0)) if sys.platform == "linux" else os.cpu_count() or 1
    if scheduler is None:
        yield Compute(workers or cores)
    elif isinstance(scheduler, str):
        from distributed import Client

        try:
            client = Client(scheduler, timeout=CONNECT_TIMEOUT_S, set_as_default=False)
        except (OSError, ValueError):
            raise InputError(
                f"No Dask scheduler answers at {redact(scheduler)}. Check the address, "
                "or leave it out to run on this machine."
            ) from None
        with client:
            yield Compute(cores, client)
    else:
        yield Compute(cores, scheduler)


@contextmanager
def _progress(label: str, total: int) -> Iterator[Callable[[int], None]]:
    if not sys.stderr.isatty():
        yield lambda _: None
        return
    from rich.console import Console
    from rich.markup import escape
    from rich.progress import MofNCompleteColumn, Progress

    columns = (*Progress.get_default_columns(), MofNCompleteColumn())
    with Progress(*columns, console=Console(stderr=True), transient=True) as progress:
        task = progress.add_task(escape(label), total=total)
        yield lambda steps: progress.advance(task, steps)
