"""The `values` table: statistics of the masked layers, for each area and night."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from windthrow.engine.lights.features import clear_enough
from windthrow.engine.times import Period
from windthrow.engine.zonal import Statistics, means, statistics
from windthrow.pipelines.nights.scene import Scene
from windthrow.pipelines.runtime.jobs import Job
from windthrow.storage.area_values import encode_values
from windthrow.storage.cube import Block, Cube
from windthrow.storage.lights.masked import nights_of, stream_masked
from windthrow.storage.lights.store import MEASURED, NIGHTS
from windthrow.storage.publishing import Folder, Piece, key_of

_ALGORITHM = 2
# A part of this many rows takes some 200 MiB while it is encoded.
PART_ROWS = 800_000


def value_jobs(cube: Cube, areas: int, common: str, period: Period) -> list[Job]:
    """`common` is the key of the areas and the settings."""
    length, jobs = max(PART_ROWS // areas, 1), []
    layers = [name for name in cube.fields if not name.startswith("annual_")]
    for block in cube.blocks(period):
        held = nights_of(block)
        held = held[period.holds(block.times[held])]
        for steps in np.split(held, range(length, len(held), length)) if len(held) else ():
            name = f"values/{block.times[steps[0]].item():%Y%m%d}"
            key = key_of(_ALGORITHM, common, layers, block.digests(layers), steps)
            jobs.append(Job(name, key, (block, steps)))
    return jobs


def value_part(job: Job, folder: Folder, scene: Scene) -> Piece:
    block, steps = job.item
    found, hours = _measure(block, steps, scene)
    kept = clear_enough(found["radiance"].coverage, scene.settings["min_clear"])
    columns: dict[str, NDArray[Any]] = {}
    for layer, result in found.items():
        for kind, values in result._asdict().items():
            if kind != "coverage":
                np.copyto(values, np.float32(np.nan), where=~kept)
            columns[f"{layer}_{kind}"] = values
    times = block.times[steps]
    usual = np.full(len(steps), scene.usual_hour)
    if hours is not None:
        hours[~kept] = np.nan
        columns["pass_hour"] = hours
        for night in np.flatnonzero(np.isfinite(hours).any(axis=1)):
            usual[night] = np.nanmedian(hours[night])
    meta = {
        "steps": scene.axis.floor(times).tolist(),
        "hours": usual.tolist(),
        "kept": int(kept.sum()),
    }
    data = encode_values(scene.ids, times, columns, NIGHTS, scene.settings)
    return folder.piece(job.name, job.key, {f"{job.name}.parquet": data}, meta)


def _measure(
    block: Block, steps: NDArray[np.intp], scene: Scene
) -> tuple[dict[str, Statistics], NDArray[np.float32] | None]:
    weights, rows = scene.weights, scene.weights.rows
    if block.layout.bands == 1 and 2 * len(rows) > weights.grid.rows:
        rows = range(weights.grid.rows)  # Whole frames are contiguous, and so are masked faster.
    shape = len(steps), len(weights)
    found = {layer: Statistics.empty(*shape) for layer in MEASURED if layer in block.fields}
    hours = np.empty(shape, np.float32) if "pass_hour" in block.fields else None
    layers, done = [*found, *(() if hours is None else ["pass_hour"])], 0
    for run in np.split(steps, np.flatnonzero(np.diff(steps) > 1) + 1):
        span = range(run[0], run[-1] + 1)
        for _, frames in stream_masked(block, layers, scene.tables, steps=span, rows=rows):
            stop = done + len(frames["radiance"])
            for layer, result in found.items():
                into = result.frames(done, stop)
                statistics(weights, frames[layer], first_row=rows.start, into=into)
            if hours is not None:
                hours[done:stop] = means(weights, frames["pass_hour"], first_row=rows.start)
            done = stop
    return found, hours
