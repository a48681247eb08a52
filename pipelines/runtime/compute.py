"""Where tasks run: in this process, or on a Dask cluster."""

import os
import sys
from collections.abc import Callable, Generator, Iterator, Sequence
from contextlib import closing, contextmanager
from dataclasses import dataclass
from itertools import islice
from typing import TYPE_CHECKING, Any

from windthrow.engine.errors import InputError
from windthrow.pipelines.runtime.pools import ClusterPool, LocalPool
from windthrow.pipelines.runtime.progress import progress
from windthrow.pipelines.runtime.workers import present, reachable
from windthrow.storage.location import redact

if TYPE_CHECKING:
    from distributed import Client

type Scheduler = str | Client | None
type Pool = LocalPool | ClusterPool
CONNECT_TIMEOUT_S = 15
# Tasks in flight for each thread: enough to hide latency, while the graph stays small.
_QUEUE_DEPTH = 3


@dataclass(frozen=True)
class Compute:
    """`client` is None when tasks run here, on `workers` threads or processes."""

    workers: int
    client: "Client | None" = None

    def map[Result](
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

    def batches[Result](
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
        with (
            closing(self._pool(function, shared, label, processes and len(items) > 1)) as pool,
            progress(label, len(items)) as advance,
        ):
            suspects = yield from self._drive(pool, enumerate(items), advance)
            lost = []
            for position in suspects:  # Dask blames every task that a lost worker held.
                lost += yield from self._drive(pool, iter([(position, items[position])]), advance)
        if lost:
            names = ", ".join(str(getattr(items[n], "name", n + 1)) for n in sorted(lost)[:5])
            raise InputError(
                f"{label}: {len(lost)} tasks ({names}) lost their worker at every attempt, and the "
                "others finished. Give workers more memory or check those inputs, and run again."
            )

    def threads(self) -> int:
        """How many tasks can run at once, now. A cluster is given time to start a worker."""
        if self.client is None:
            return self.workers
        return sum(present(self.client).values())

    def _drive(
        self, pool: Pool, waiting: Iterator[tuple[int, Any]], advance: Callable[[int], None]
    ) -> Generator[dict[int, Any], None, list[int]]:
        """Yield results, and return the positions of the tasks that Dask gave up on."""

        def fill() -> None:
            room = pool.threads() * _QUEUE_DEPTH - len(pool.running)
            pool.submit(dict(islice(waiting, max(room, 0))))

        lost = []
        fill()
        while pool.running:
            results, errors = pool.finished()
            lost += (killers := [n for n, error in errors.items() if self._killed_workers(error)])
            failures = [error for n, error in errors.items() if n not in killers]
            if not failures:
                fill()  # Workers stay busy while the caller deals with these results.
            if results:
                yield results
            if failures:
                raise failures[0]
            advance(len(results))
        return lost

    def _killed_workers(self, error: BaseException) -> bool:
        if self.client is None:
            return False
        from distributed import KilledWorker

        return isinstance(error, KilledWorker)

    def _pool(
        self, function: Callable[..., Any], shared: Sequence[Any], label: str, processes: bool
    ) -> Pool:
        if self.client is None:
            return LocalPool(function, shared, self.workers, processes=processes)
        return ClusterPool(function, shared, self.client, label)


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
        except OSError, ValueError:
            raise InputError(
                f"No Dask scheduler answers at {redact(scheduler)}. Check the address, "
                "or leave it out to run on this machine."
            ) from None
        with client, reachable(client):
            yield Compute(cores, client)
    else:
        with reachable(scheduler):
            yield Compute(cores, scheduler)
