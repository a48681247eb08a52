"""`zonal`: the statistics of every field, for each area and time."""

from collections.abc import Sequence
from difflib import get_close_matches
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from windthrow.engine.errors import InputError
from windthrow.engine.times import Instant, Period
from windthrow.engine.zonal import STATISTICS, Statistics, Weights, statistics
from windthrow.pipelines.regions.weights import weights_on
from windthrow.pipelines.runtime import summary
from windthrow.pipelines.runtime.compute import Scheduler, connect
from windthrow.pipelines.runtime.jobs import Job, StagePlan, build, count_done
from windthrow.pipelines.weather.source import weather_cube
from windthrow.storage import parquet
from windthrow.storage.area_values import ZONAL, encode_values
from windthrow.storage.areas import Areas, read_areas
from windthrow.storage.cube import Cube
from windthrow.storage.location import Source
from windthrow.storage.publishing import Folder, Output, Piece, Publisher, key_of

if TYPE_CHECKING:
    import dask.dataframe as dd

_ALGORITHM = 1
# The most that a part's values take. Encoding holds about three times this.
_PART_BYTES = 64 * 2**20


def zonal(
    store: Any,
    *,
    areas: Any,
    id: str = "area",
    to: Source,
    fields: Sequence[str] | None = None,
    start: Instant | None = None,
    end: Instant | None = None,
    workers: int | None = None,
    scheduler: Scheduler = None,
) -> "dd.DataFrame":
    """Area-weighted mean, std, min, max and coverage of weather, as `values` under `to`.

    `store` is a weather store or an xarray Dataset, and `areas` a file or a GeoDataFrame whose
    column `id` names each area. Missing cells are skipped, and lower the coverage.
    """
    period, places = Period.of(start, end), read_areas(areas, id=id)
    output = write_values(store, places, to, fields, period, workers=workers, scheduler=scheduler)
    return parquet.read_lazily(output, "values")


def write_values(
    store: Any,
    areas: Areas,
    to: Source,
    fields: Sequence[str] | None,
    period: Period,
    *,
    workers: int | None,
    scheduler: Scheduler,
) -> Output:
    with weather_cube(store) as cube, connect(workers, scheduler) as compute:
        names = _fields(cube, fields)
        jobs = _jobs(cube, areas, names, period)
        if not jobs:
            raise InputError(f"{cube} holds no data in the period. Check the start and end.")
        weights = weights_on(cube, areas, stage="zonal")
        settings = {"units": {name: cube.fields[name].attrs.get("units") for name in names}}
        with Publisher(to, ZONAL, settings) as publisher:
            shared = (weights, areas.ids, names, settings)
            parts = build(
                publisher, compute, _part, jobs, stage="zonal", unit="parts", shared=shared
            )
            summary.count("zonal", "rows", sum(part.meta["rows"] for part in parts))
            return publisher.finish()


def plan_values(
    cube: Cube, areas: Areas, to: Source, fields: Sequence[str] | None, period: Period
) -> StagePlan:
    names = _fields(cube, fields)
    jobs = _jobs(cube, areas, names, period)
    output = Output.find(to, ZONAL)
    due = [job for job in jobs if not count_done(output, [job])]
    sizes = [len(job.item[1]) * _frame_bytes(areas, names) for job in due]
    return StagePlan(
        stage="zonal",
        tasks=len(jobs),
        done=len(jobs) - len(due),
        store_bytes=sum(sizes),
        task_memory_bytes=4 * max(sizes, default=0),
    )


def _fields(cube: Cube, wanted: Sequence[str] | None) -> list[str]:
    """A mean of codes says nothing, so they are summarised only when asked for."""
    if not wanted:
        return [name for name, spec in cube.fields.items() if spec.attrs.get("units") != "code"]
    names = list(dict.fromkeys([wanted] if isinstance(wanted, str) else wanted))
    for name in set(names) - cube.fields.keys():
        choices = get_close_matches(name, cube.fields, n=1) or cube.fields
        raise InputError(f"{cube} has no field '{name}'. Use {' or '.join(choices)}.")
    return names


def _frame_bytes(areas: Areas, names: Sequence[str]) -> int:
    return len(areas) * (4 * len(STATISTICS) * len(names) + 8)


def _jobs(cube: Cube, areas: Areas, names: list[str], period: Period) -> list[Job]:
    length = max(_PART_BYTES // _frame_bytes(areas, names), 1)
    common = key_of(_ALGORITHM, areas.digest, cube.layout.to_json(), names)
    jobs = []
    for block in cube.blocks(period):
        times = block.times
        held = np.flatnonzero(block.held(names) & period.holds(times))
        for first in range(0, len(held), length):
            steps = held[first : first + length]
            name = f"{times[steps[0]].item():%Y%m%dT%H%M}"
            jobs.append(Job(name, key_of(common, block.digests(names), steps), (block, steps)))
    return jobs


def _part(
    job: Job,
    folder: Folder,
    weights: Weights,
    ids: NDArray[Any],
    names: list[str],
    settings: dict[str, Any],
) -> Piece:
    block, steps = job.item
    span, rows = range(steps[0], steps[-1] + 1), weights.rows
    kept = slice(None) if len(span) == len(steps) else steps - span.start
    columns: dict[str, NDArray[Any]] = {}
    for name in names:
        found = Statistics.empty(len(span), len(weights))
        for first, frames in block.stream(name, steps=span, rows=rows):
            into = found.frames(first - span.start, first - span.start + len(frames))
            statistics(weights, frames, first_row=rows.start, into=into)
        columns |= {f"{name}_{kind}": values[kept] for kind, values in found._asdict().items()}
    data = encode_values(ids, block.times[steps], columns, ZONAL, settings)
    meta = {"rows": len(steps) * len(ids)}
    return folder.piece(job.name, job.key, {f"values/{job.name}.parquet": data}, meta)
