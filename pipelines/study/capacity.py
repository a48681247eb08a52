"""Whether a plan fits the memory and the disk."""

import shutil
from collections.abc import Sequence
from pathlib import Path

from windthrow.engine.errors import InputError
from windthrow.pipelines.runtime.compute import Compute
from windthrow.pipelines.runtime.jobs import StagePlan
from windthrow.pipelines.study.text import size
from windthrow.storage.location import Location

# Any machine has this much, so a smaller plan is spared the import that finds the true limit.
_SURE_MEMORY_BYTES = 2**29


def refuse_what_cannot_fit(plans: Sequence[StagePlan], output: Location, compute: Compute) -> None:
    stages = [stage for stage in plans if stage.tasks != stage.done]
    for stage in stages:
        task_bytes = stage.task_memory_bytes or 0
        for threads, limit in _workers(compute, task_bytes):
            at_once = threads if stage.tasks is None else min(threads, stage.tasks - stage.done)
            if (needed := at_once * task_bytes) > limit:
                remedy = "Use fewer workers or threads" if at_once > 1 else "Use a smaller region"
                raise InputError(
                    f"The {stage.stage} stage needs about {size(needed)} of memory for {at_once} "
                    f"at a time, and has {size(limit)}. {remedy}, or a machine with more memory."
                )
    if output.is_local:
        path = Path(output.path)
        free = shutil.disk_usage(next(p for p in (path, *path.parents) if p.exists())).free
        if (needed := sum(stage.store_bytes or 0 for stage in stages)) > free:
            raise InputError(
                f"The study needs about {size(needed)} in {output}, which has {size(free)} free. "
                "Shorten the period, use a smaller region, or set `output` to a larger disk."
            )


def _workers(compute: Compute, task_bytes: int) -> list[tuple[int, int]]:
    """The threads and the memory of each process that has a limit."""
    if compute.client is not None:
        workers = compute.client.scheduler_info()["workers"].values()
        return [(w["nthreads"], w["memory_limit"]) for w in workers if w["memory_limit"]]
    if compute.workers * task_bytes <= _SURE_MEMORY_BYTES:
        return []
    from distributed.system import memory_limit

    return [(compute.workers, memory_limit())]
