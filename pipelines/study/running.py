"""`run` and `plan`."""

import contextvars
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import fields

import pandas as pd

from windthrow.engine.errors import InputError
from windthrow.pipelines.runtime.compute import Compute, Scheduler, connect
from windthrow.pipelines.runtime.jobs import StagePlan
from windthrow.pipelines.runtime.record import recording
from windthrow.pipelines.study.capacity import refuse_what_cannot_fit
from windthrow.pipelines.study.file import Study, StudySource, read_study
from windthrow.pipelines.study.outputs import was_interrupted
from windthrow.pipelines.study.results import Results
from windthrow.pipelines.study.section import Context
from windthrow.pipelines.study.stages import Stages
from windthrow.storage.location import Location
from windthrow.storage.publishing import reading_once

_SIZED_BY_EARLIER_STAGES = ("storms", "zonal", "table")


def run(study: StudySource, *, workers: int | None = None, scheduler: Scheduler = None) -> Results:
    """Do every stage of a study that is out of date, and nothing else.

    `study` is a TOML file, or a dict with the same keys. Its plan is checked before anything is
    written.
    """
    settings = read_study(study)
    with _opened(settings, workers, scheduler) as (context, compute):
        # In a context of its own, what planning reads stays out of the run's summary.
        contextvars.Context().run(_plan, settings, context, compute, inputs_only=True)
        on_cluster = compute.client is not None
        with recording(context.output, settings.settings, on_cluster=on_cluster) as record:
            for stage in Stages(settings, context, planning=False):
                with record.stage(stage.name):
                    if stage.name in _SIZED_BY_EARLIER_STAGES:
                        refuse_what_cannot_fit(stage.plan(), context.output, compute)
                    stage.run()
    return Results(context.output)


def plan(
    study: StudySource, *, workers: int | None = None, scheduler: Scheduler = None
) -> pd.DataFrame:
    """What `run` would do, a row for each stage. Writes nothing, and refuses what cannot fit.

    A figure that depends on the result of an earlier stage is missing, and `state` names it.
    """
    settings = read_study(study)

    def quietly() -> pd.DataFrame:
        with _opened(settings, workers, scheduler) as (context, compute):
            return _plan(settings, context, compute)

    return contextvars.Context().run(quietly)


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
            areas=study.areas.read() if study.areas else None,
            workers=workers,
            scheduler=compute.client,
        )
        yield context, compute


@reading_once()
def _plan(
    study: Study, context: Context, compute: Compute, *, inputs_only: bool = False
) -> pd.DataFrame:
    """With `inputs_only`, no output is read for a later stage, so damage cannot bar its repair."""
    rows: list[tuple[StagePlan, str]] = []
    due: dict[str, list[StagePlan]] = {}
    for stage in Stages(study, context, planning=True):
        awaited = [name for name in due if name in stage.after]
        plans = stage.outlined(due) if awaited or (inputs_only and stage.after) else stage.plan()
        unsettled = inputs_only or was_interrupted(context.output, stage.name)
        for part in plans:
            state = "to do" if unsettled or part.tasks != part.done else "done"
            rows.append((part, f"after {awaited[-1]}" if awaited else state))
        if awaited or unsettled or any(part.tasks != part.done for part in plans):
            due[stage.name] = plans
    refuse_what_cannot_fit([part for part, _ in rows], context.output, compute)
    names = [field.name for field in fields(StagePlan)]
    table = pd.DataFrame(
        [[getattr(part, name) for name in names] for part, _ in rows], columns=names
    )
    return table.astype(dict.fromkeys(names[1:], "Int64")).assign(
        state=[state for _, state in rows]
    )
