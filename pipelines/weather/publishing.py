"""Bringing a store up to date with some inputs."""

from dataclasses import replace
from typing import Any

from windthrow.engine.errors import WindthrowError
from windthrow.pipelines.runtime import summary
from windthrow.pipelines.runtime.compute import Compute
from windthrow.pipelines.runtime.damage import find_damage, forget
from windthrow.pipelines.weather.inputs import NAMELESS, Input
from windthrow.pipelines.weather.report import STAGE, report_work, some_of
from windthrow.pipelines.weather.respacing import respace
from windthrow.pipelines.weather.runs import Runs
from windthrow.pipelines.weather.survey import Survey, blocks_by_input
from windthrow.pipelines.weather.tasks import Outcome, ingest_run
from windthrow.storage.cube import Cube, CubeWriter, health
from windthrow.storage.location import Location
from windthrow.storage.publishing import Piece
from windthrow.storage.weather.series import Selection
from windthrow.storage.weather.store import WEATHER, find_store


def update(
    inputs: list[Input],
    store: Location,
    selection: Selection,
    compute: Compute,
    *,
    replacing: bool,
    verify: bool = False,
) -> Cube:
    """The inputs are checked before the lease is taken, so a refusal leaves no trace."""
    while True:
        stored = find_store(store)
        damaged = find_damage(stored.output if stored else None, compute, verify=verify)
        survey = Survey(stored, selection, damaged)
        survey.index(survey.unfinished(inputs), compute)
        survey.agree()
        survey.require_data()
        if survey.layout is None:
            raise _joined(list(survey.unreadable))
        if survey.needs_new_axis:
            hours = survey.layout.axis.step / 3600
            summary.remark(STAGE, f"The new times moved the store onto steps of {hours:g} h.")
            respace(store, survey.layout, compute)
            continue
        survey.assign(replace=replacing)
        with CubeWriter(store, WEATHER) as writer:
            # Another writer may have finished between the survey and the lease.
            if _content(writer.stored) == _content(stored):
                return _publish(writer, survey, inputs, compute, replacing)


def _content(cube: Cube | None) -> Any:
    return cube and (cube.output.settings, cube.output.pieces)


def _publish(
    writer: CubeWriter, survey: Survey, inputs: list[Input], compute: Compute, replacing: bool
) -> Cube:
    assert survey.layout is not None
    outcomes: list[Outcome] = []
    if survey.indexed or survey.damaged or not writer.output.state.finished:
        forget(writer.output, [path for path in survey.damaged if not health.is_chunk(path)])
        cube = writer.define(survey.layout, survey.fields, {})
        runs = Runs(survey, cube, compute.threads())
        given = {source.name for source in inputs}
        try:
            for batch in compute.batches(ingest_run, runs, label=STAGE, shared=[replacing]):
                ready = [outcome for some in batch.values() for outcome in some]
                if pieces := _changed_pieces(ready, cube, given):
                    writer.record(*pieces)
                outcomes += ready
        finally:
            report_work(survey, outcomes)
        writer.finish(_meta(survey, cube, outcomes))
    else:
        report_work(survey, outcomes)
    failed = sorted(outcomes, key=lambda outcome: outcome.index)
    if errors := [*survey.unreadable, *(outcome.error for outcome in failed if outcome.error)]:
        raise _joined(errors)
    return Cube(writer.output)


def _changed_pieces(outcomes: list[Outcome], cube: Cube, given: set[str]) -> list[Piece]:
    pieces = []
    for outcome in outcomes:
        piece, outcome.piece = outcome.piece, None
        if piece is None:
            continue
        overruled = outcome.counts["replaced"] or outcome.counts["lost"]
        if overruled or not given.issuperset(piece.meta.get("rivals", ())):
            # What other files once gave this block may be gone, so they are read if given again.
            receipts = {name: key for name, key in piece.meta["inputs"].items() if name in given}
            rivals = sorted({*receipts, *(given & {NAMELESS})})
            piece = replace(piece, meta=piece.meta | {"inputs": receipts, "rivals": rivals})
        if outcome.written or piece.meta != cube.block(outcome.index).meta:
            pieces.append(piece)
    return pieces


def _meta(survey: Survey, cube: Cube, outcomes: list[Outcome]) -> dict[str, Any]:
    failed = {name for each in outcomes if each.error for name in survey.due[each.index]}
    receipts, listed = dict(cube.output.meta.get("sources", {})), blocks_by_input(cube)
    for source, index in survey.indexed:
        if source.name in failed or index.archive:
            receipts.pop(source.name, None)
        elif source.name:
            receipts[source.name] = survey.receipt(source), len(listed.get(source.name, ()))
    repaired = {path for outcome in outcomes for path in outcome.repaired}
    damaged = [path for path in survey.damaged if health.is_chunk(path) and path not in repaired]
    return {"sources": receipts, "damaged": damaged}


def _joined(errors: list[WindthrowError]) -> WindthrowError:
    return type(errors[0])(some_of(list(dict.fromkeys(map(str, errors))), "\n"))
