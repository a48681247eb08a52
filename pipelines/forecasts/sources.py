"""A run from whatever the user names, and `ingest weather --forecast`."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from windthrow.engine.errors import InputError
from windthrow.engine.times import Instant, Period
from windthrow.engine.weather.placement import Box
from windthrow.pipelines.runtime import summary
from windthrow.pipelines.runtime.compute import Compute, Scheduler, connect
from windthrow.pipelines.runtime.damage import find_damage, forget
from windthrow.pipelines.runtime.jobs import Job, build
from windthrow.pipelines.weather.inputs import Input, as_listed, gather
from windthrow.storage.forecasts import store
from windthrow.storage.forecasts.files import run_of
from windthrow.storage.forecasts.runs import Run
from windthrow.storage.location import Location, Source
from windthrow.storage.publishing import Folder, Output, Piece, Publisher, key_of
from windthrow.storage.weather.containers import is_http
from windthrow.storage.weather.series import Selection
from windthrow.storage.weather.sources import index_source

OPEN_METEO = "open-meteo"
# Opening a file holds the GIL, so from this many on, processes repay their start.
_MANY_FILES = 400


def read_run(
    sources: Sequence[Any],
    selection: Selection,
    compute: Compute,
    *,
    issued: Instant | None = None,
    open_meteo: tuple[Box | None, str | None] = (None, None),
) -> Run:
    """Reads no values, unless they are fetched or in memory. `open_meteo` is a box and a URL."""
    first, time = sources[0], Period.of(issued).start
    name = None
    if isinstance(first, str) and first.partition(":")[0] == OPEN_METEO and len(sources) == 1:
        from windthrow.storage.forecasts.open_meteo import fetch_forecast

        if (box := open_meteo[0] or selection.bbox) is None:
            raise InputError("Open-Meteo is asked for a box. Give a bbox.")
        fields = selection.plain_fields or ["pressure", "precipitation"]
        name, sources = first, [fetch_forecast(first.partition(":")[2], box, fields, open_meteo[1])]
        time = _this_hour() if time is None else time
    inputs = gather(list(sources), None)
    places = [each.source for each in inputs if isinstance(each.source, Location)]
    if len(inputs) == 1 and places and _is_stored_run(places[0]):
        run = store.open_run(Output.open(places[0], store.RUN), selection)
        return run if time is None else replace(run, issued=time)
    more = f" and {len(inputs) - 1:,} more" * (len(inputs) > 1)
    name = name or f"{places[0] if places else 'the dataset'}{more}"
    selection = replace(selection, forecast=True)
    many = len(places) >= _MANY_FILES
    indexes = [index_source(e.source, selection) for e in inputs if hasattr(e.source, "coords")]
    indexes += compute.map(
        index_source, places, label="indexing", shared=[selection], processes=many
    )
    if not (found := [series for index in indexes for series in index.series]):
        raise InputError(
            f"{name} holds no {' or '.join(selection.fields or ['weather'])} in the period. "
            "Check the files, and the start and end."
        )
    chosen = selection.bbox, selection.fields, vars(selection.period)
    return run_of(found, name, key_of(sorted(map(_stamp, inputs)), chosen, time), time)


def _this_hour() -> np.datetime64:
    return np.datetime64("now", "h").astype("M8[s]")


def _is_stored_run(place: Location) -> bool:
    folder = not is_http(place) and place.fs.isdir(place.path)
    return bool(folder and Output.find(place, store.RUN))


def _stamp(source: Input) -> str:
    if isinstance(source.source, Location):
        return source.stamp or key_of(str(source.source), _this_hour())
    variables = source.source.variables.items()
    return key_of({str(name): [each.to_numpy(), str(each.attrs)] for name, each in variables})


def ingest_run(
    sources: Any,
    to: Source,
    selection: Selection,
    *,
    issued: Instant | None,
    workers: int | None,
    scheduler: Scheduler,
) -> Output:
    with connect(workers, scheduler) as compute:
        run = read_run(as_listed(sources), selection, compute, issued=issued)
        pairs = zip(selection.fields or (), selection.plain_fields, strict=True)
        if absent := [own for own, plain in pairs if plain not in run.fields]:
            raise InputError(f"{run.name} holds no '{absent[0]}'. Check the field's name.")
        return _write(run, Location.of(to), compute)


def _write(run: Run, to: Location, compute: Compute) -> Output:
    """A finished store is never changed. Writing the same run again repairs it."""
    settings = store.settings_of(run)
    with Publisher(to, store.RUN, settings) as publisher:
        held = publisher.output
        if held.state.finished and held.settings["key"] != run.key:
            raise InputError(
                f"{to} holds the run issued {held.settings['issued']}, and a run is written once. "
                "Give these files a store of their own."
            )
        forget(held, find_damage(held, compute))
        jobs = [Job(f"member-{member.number}", run.key, member) for member in run.members]
        build(publisher, compute, _member, jobs, stage="weather", unit="members", shared=[settings])
        if not publisher.reuse("metadata", run.key):
            files = store.description(settings)
            publisher.record(publisher.folder.piece("metadata", run.key, files))
        output = publisher.finish()
    first, last = settings["times"][0], settings["times"][-1]
    summary.remark("weather", f"{', '.join(run.fields)}, issued {run.issued}, on {run.grid}")
    summary.remark("weather", f"{len(settings['times'])} steps from {first} to {last}, in {to}")
    return output


def _member(job: Job, folder: Folder, settings: dict[str, Any]) -> Piece:
    return store.stage_member(folder, job.name, job.item, settings)
