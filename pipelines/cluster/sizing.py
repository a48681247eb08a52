"""How many workers a plan is worth, and the memory of each pod."""

import math
from dataclasses import dataclass

import pandas as pd

from windthrow.engine.errors import InputError

# Some threads wait for the bucket while one computes.
THREADS_A_CPU = 4
MOST_WORKERS_UNASKED = 16
_TASKS_A_THREAD = 4
# The interpreter with its libraries and compiled kernels, and a share of a training table.
_BASE_GIB = 2.0
# A task also holds the files that it has fetched, and estimates are rough.
_MARGIN = 1.5
# The runner holds each block's record, and does the stages that read tables.
_RUNNER_BASE_GIB, _RUNNER_GIB_A_TASK = 4.0, 2**-15


@dataclass(frozen=True)
class Size:
    workers: int
    worker_cpus: int
    worker_memory_gib: float
    runner_memory_gib: float

    @property
    def threads(self) -> int:
        return self.worker_cpus * THREADS_A_CPU


def size_for(
    plan: pd.DataFrame,
    *,
    workers: int | None,
    worker_cpus: int,
    worker_memory_gib: float | None,
    runner_memory_gib: float | None,
) -> Size:
    """Figures that are given stand, unless the plan's tasks cannot fit them."""
    threads = worker_cpus * THREADS_A_CPU
    due = (plan["tasks"] - plan["done"]).fillna(0).max()
    worthwhile = math.ceil(due / (threads * _TASKS_A_THREAD))
    tasks_gib = threads * plan["task_memory_bytes"].fillna(0).max() / 2**30
    if worker_memory_gib is not None and worker_memory_gib < tasks_gib:
        raise InputError(
            f"A worker's {threads} tasks need about {tasks_gib:.1f} GiB, and it is to have "
            f"{worker_memory_gib:g} GiB. Give more --worker-memory-gib or fewer --worker-cpus."
        )
    runner_gib = _RUNNER_BASE_GIB + plan["tasks"].sum() * _RUNNER_GIB_A_TASK
    return Size(
        workers=workers or min(max(worthwhile, 1), MOST_WORKERS_UNASKED),
        worker_cpus=worker_cpus,
        worker_memory_gib=worker_memory_gib or math.ceil(_BASE_GIB + _MARGIN * tasks_gib),
        runner_memory_gib=runner_memory_gib or round(runner_gib),
    )
