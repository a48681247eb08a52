"""Build the pieces of an output that are out of date, in parallel, and record them."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

from windthrow.engine.errors import WindthrowError
from windthrow.pipelines.runtime import summary
from windthrow.pipelines.runtime.compute import Compute
from windthrow.storage.publishing import Folder, Output, Piece, Publisher

_FAILURES_SHOWN = 5


@dataclass(frozen=True)
class Job:
    """A piece to build: its name, the key of all that it depends on, and the task's own input."""

    name: str
    key: str
    item: Any = None


@dataclass(frozen=True, kw_only=True)
class StagePlan:
    """What a stage would do. A figure that cannot be known beforehand is None."""

    stage: str
    tasks: int | None
    done: int = 0
    fetch_bytes: int | None = None
    store_bytes: int | None = None
    task_memory_bytes: int | None = None


def count_done(output: Output | None, jobs: Sequence[Job]) -> int:
    """How many jobs the records show as done. Makes no request."""
    return 0 if output is None else sum(output.done(job.name, job.key) is not None for job in jobs)


def build(
    publisher: Publisher,
    compute: Compute,
    task: Callable[..., Piece],
    jobs: Sequence[Job],
    *,
    stage: str,
    unit: str = "blocks",
    shared: Sequence[Any] = (),
    processes: bool = False,
) -> list[Piece]:
    """Run `task(job, folder, *shared)` for each job that is not done. Gives every job's piece.

    Bad input fails its own job: the others finish and are recorded before the error is raised.
    """
    pieces = {job.name: piece for job in jobs if (piece := publisher.reuse(job.name, job.key))}
    due = [job for job in jobs if job.name not in pieces]
    summary.count(stage, f"{unit} up to date", len(pieces))
    failures: dict[int, WindthrowError] = {}
    arguments = (task, publisher.folder, *shared)
    label = stage if unit == "blocks" else f"{stage}: {unit}"
    for batch in compute.batches(_attempt, due, label=label, shared=arguments, processes=processes):
        built = [result for result in batch.values() if isinstance(result, Piece)]
        failures |= {n: result for n, result in batch.items() if not isinstance(result, Piece)}
        if built:
            publisher.record(*built)
            pieces.update((piece.name, piece) for piece in built)
    summary.count(stage, f"{unit} written", len(due) - len(failures))
    summary.count(stage, f"{unit} failed", len(failures))
    if failures:
        messages = list(dict.fromkeys(str(failures[n]) for n in sorted(failures)))
        if more := len(messages[_FAILURES_SHOWN:]):
            messages[_FAILURES_SHOWN:] = [f"And {more} more."]
        raise type(failures[min(failures)])("\n".join(messages))
    return [pieces[job.name] for job in jobs]


def _attempt(
    job: Job, task: Callable[..., Piece], folder: Folder, *shared: Any
) -> Piece | WindthrowError:
    try:
        return task(job, folder, *shared)
    except WindthrowError as error:
        if isinstance(error, ImportError):  # Every other job would fail alike.
            raise
        return error
