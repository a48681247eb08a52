"""`run` and `plan`."""

import contextvars
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import fields
from typing import Any

import pandas as pd

from windthrow.engine.errors import InputError
from windthrow.pipelines.runtime.compute import Compute, Scheduler, connect
from windthrow.pipelines.runtime.jobs import StagePlan
from windthrow.pipelines.study.capacity import refuse_what_cannot_fit
from windthrow.pipelines.study.file import Study, StudySource, read_study
from windthrow.pipelines.study.results import Results
from windthrow.pipelines.study.section import Context
from windthrow.pipelines.study.stages import Stages
from windthrow.storage.location import Location


def run(study: StudySource, *, workers: int | None = None, scheduler: Scheduler = None) -> Results:
    """Do every stage of a study that is out of date, and nothing else.

    `study` is a TOML file, or a dict with the same keys. Its plan is checked before anything is
    written.
    """
    settings = read_study(study)
    with _opened(settings, workers, scheduler) as (context, compute):
        # In a context of its own, what planning reads stays out of the run's summary.
        contextvars.Context().run(_plan, settings, context, compute)
        for stage in Stages(settings, context, planning=False):
            stage.run()
    return Results(context.output)


def plan(
    study: StudySource, *, workers: int | None = None, scheduler: Scheduler = None
) -> pd.DataFrame:
    """What `run` would do, a row for each stage. Writes nothing, and refuses what cannot fit.

    A figure that depends on the result of an earlier stage is missing, and `state` names it.
    """
    settings = read_study(study)
    with _opened(settings, workers, scheduler) as (context, compute):
        return contextvars.Context().run(_plan, settings, context, compute)


@contextmanager
def _opened(
    study: Study, workers: int | None, scheduler: Scheduler
) -> Iterator[tuple[Context, Compute]]:
    output = Location.of(study.output)
    if output.fs.isfile(output.path):
        raise InputError(f"{output} is a file. Set the study's `output` to a folder.")
    with connect(workers, scheduler) as compute:
        context = Context(
            output=output,
            start=study.start,
            end=study.end,
            areas=study.areas and study.areas.read(),
            workers=workers,
            scheduler=compute.client,
        )
        yield context, compute


def _plan(study: Study, context: Context, compute: Compute) -> pd.DataFrame:
    rows: list[dict[str, Any]] = []
    due: dict[str, list[StagePlan]] = {}
    for stage in Stages(study, context, planning=True):
        if not (awaited := [name for name in due if name in stage.after]):
            plans = stage.plan()
        else:
            plans = (
                stage.outline(due) if stage.outline else [StagePlan(stage=stage.name, tasks=None)]
            )
        for part in plans:
            state = "done" if part.tasks == part.done else "to do"
            figures = {field.name: getattr(part, field.name) for field in fields(StagePlan)}
            rows.append(figures | {"state": f"after {awaited[-1]}" if awaited else state})
        if awaited or any(part.tasks != part.done for part in plans):
            due[stage.name] = plans
    table = pd.DataFrame(rows)
    table = table.astype(dict.fromkeys(table.columns.drop(["stage", "state"]), "Int64"))
    refuse_what_cannot_fit(table[table["state"] != "done"], context.output, compute)
    return table
