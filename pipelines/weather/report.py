"""The summary of an ingest."""

from collections import Counter

import numpy as np

from windthrow.engine.weather.fields import SPURIOUS_WIND_M_S
from windthrow.pipelines.runtime import summary
from windthrow.pipelines.weather.survey import Survey
from windthrow.pipelines.weather.tasks import Outcome
from windthrow.storage.cube import PRELIMINARY, Cube
from windthrow.storage.weather.store import status_along

STAGE = "weather"
_NAMED = 5
_FRAME_LABELS = {
    "added": "frames added",
    "made final": "preliminary frames made final",
    "replaced": "frames replaced",
    "updated": "frames completed or refined",
    "already held": "frames already held",
    "empty": "frames without any value, left as gaps",
    "lost": "frames given up with a damaged chunk",
}


def some_of(names: list[str], separator: str = ", ") -> str:
    more = [f"and {len(names) - _NAMED:,} more"] if len(names) > _NAMED else []
    return separator.join(names[:_NAMED] + more)


def report_work(survey: Survey, outcomes: list[Outcome]) -> None:
    written = sum(bool(outcome.written) for outcome in outcomes)
    failed = sum(outcome.error is not None for outcome in outcomes)
    summary.count(STAGE, "files read", sum(bool(source.name) for source, _ in survey.indexed))
    summary.count(STAGE, "files unreadable", len(survey.unreadable))
    summary.count(STAGE, "blocks written", written)
    unchanged = len(outcomes) - written - failed
    summary.count(STAGE, "blocks up to date", len(survey.up_to_date) + unchanged)
    summary.count(STAGE, "blocks failed", failed)
    counts = sum((outcome.counts for outcome in outcomes), Counter[str]())
    for outcome, label in _FRAME_LABELS.items():
        summary.count(STAGE, label, counts[outcome])
    snapped = sum(index.snapped for _, index in survey.indexed)
    summary.count(STAGE, "times rounded to five minutes", snapped)
    skipped = {f"'{n}' {why}" for _, index in survey.indexed for n, why in index.skipped.items()}
    if skipped:
        summary.remark(STAGE, f"Left out: {some_of(sorted(skipped))}.")
    if spurious := sorted({time for outcome in outcomes for time in outcome.spurious}):
        summary.count(STAGE, "times with spurious wind", len(spurious))
        summary.remark(
            STAGE,
            f"A wind component passes {SPURIOUS_WIND_M_S:g} m/s, which in ERA5 is spurious, at "
            f"{some_of(spurious)}. The values are stored as given.",
        )
    if repaired := sorted(path for outcome in outcomes for path in outcome.repaired):
        summary.count(STAGE, "chunks repaired", len(repaired))
        summary.remark(STAGE, f"Repaired: {some_of(repaired)}.")


def report_store(cube: Cube) -> None:
    if damaged := cube.output.meta.get("damaged"):
        summary.count(STAGE, "chunks still damaged", len(damaged))
        summary.remark(
            STAGE, f"Absent or damaged: {some_of(damaged)}. Ingest their sources to repair them."
        )
    if (span := cube.span()) is None:
        return
    first, last = cube.layout.axis.floor(np.array(span))
    summary.remark(
        STAGE,
        f"{cube} holds {', '.join(cube.fields)} from {span[0]} to {span[1]}, "
        f"every {cube.layout.axis.step / 3600:g} h, on {cube.layout.grid}.",
    )
    statuses = (status_along(cube, name)[first : last + 1] for name in cube.fields)
    held, preliminary = np.zeros((2, last + 1 - first), bool)
    for status in statuses:
        held |= status > 0
        preliminary |= status == PRELIMINARY
    summary.count(STAGE, "steps without data", int((~held).sum()))
    summary.count(STAGE, "steps with preliminary data", int(preliminary.sum()))
    if not {"gust", "pressure"} & cube.fields.keys():
        summary.remark(STAGE, "It has no gust or pressure yet, and storms need one of them.")
