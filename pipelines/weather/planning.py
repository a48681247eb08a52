"""What an ingest would fetch, store and need, from the records and a look at the sources."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from windthrow.pipelines.runtime.compute import Compute
from windthrow.pipelines.runtime.jobs import StagePlan
from windthrow.pipelines.weather.ingest import is_cds
from windthrow.pipelines.weather.inputs import Input, as_listed, gather
from windthrow.pipelines.weather.report import STAGE
from windthrow.pipelines.weather.survey import Survey, blocks_by_input
from windthrow.storage.cube import Cube, Layout, health
from windthrow.storage.location import Location
from windthrow.storage.weather import cds, era5
from windthrow.storage.weather.series import Selection
from windthrow.storage.weather.store import find_store

# Of more files than this, a plan opens an even sample and scales what it finds.
_SAMPLE_FILES = 24
# The share of its float32 size that an ERA5 field takes under Blosc LZ4, here as in ARCO-ERA5.
_COMPRESSED_SHARE = 0.6
_GRIB_BYTES_A_CELL = 2


@dataclass(frozen=True, kw_only=True)
class IngestPlan(StagePlan):
    """`layout` is the store's, or the one that it will have, for the plans of later stages."""

    layout: Layout | None = None


def plan_ingest(sources: str | Sequence[str], store: Location, selection: Selection) -> IngestPlan:
    """Tasks count blocks. Bytes are estimates."""
    listed, stored = as_listed(sources), find_store(store)
    damaged = _known_damage(stored)
    if is_cds(listed):
        return _plan_cds(cds.Needs(stored, selection, damaged), stored)
    survey = Survey(stored, selection, damaged)
    return _plan_files(survey, survey.unfinished(gather(listed, store)))


def _plan_files(survey: Survey, waiting: list[Input]) -> IngestPlan:
    # Files that the store has seen mostly bring nothing, so they must not hide the new ones.
    listed_blocks = blocks_by_input(survey.stored) if survey.stored else {}
    seen = [source for source in waiting if source.name in listed_blocks]
    new = [source for source in waiting if source.name not in listed_blocks]
    samples = _sample(seen), _sample(new)
    picks = [*samples[0], *samples[1]]
    survey.index(picks, Compute(1))
    survey.agree()
    if len(picks) == len(waiting):
        survey.require_data()
    if survey.layout is None:
        return IngestPlan(stage=STAGE, tasks=None)
    survey.assign(replace=False)
    held = {n for source in seen for n in listed_blocks[source.name]}
    scales = [
        len(all_) / max(len(some), 1) for all_, some in zip((seen, new), samples, strict=True)
    ]
    again, fresh = (
        _scaled(survey.due.keys() & held, scales[0]),
        _scaled(survey.due.keys() - held, scales[1]),
    )
    again = min(again, len(held))
    due, done = again + fresh, len(survey.up_to_date - held) + len(held) - again
    scale = due / max(len(survey.due), 1)
    frames = sum(len(series.times) for series in survey.parts) * scale
    if any(index.archive for _, index in survey.indexed):
        fetch = frames * era5.GRID.rows * era5.GRID.columns * 4 * _COMPRESSED_SHARE
    else:
        fetch = sum(map(_remote_bytes, samples[1])) * scales[1]
        fetch += sum(map(_remote_bytes, samples[0])) * scales[0] * again / max(len(held), 1)
    batch = max((series.batch_frames * series.frame_bytes for series in survey.parts), default=0)
    return _plan(survey.layout, due, done, frames, fetch, batch)


def _known_damage(stored: Cube | None) -> list[str]:
    if stored is None:
        return []
    reported = health.damaged_among(stored.output.complained_of())
    return [*stored.output.meta.get("damaged", []), *reported]


def _sample(inputs: list[Input]) -> list[Input]:
    picks = np.linspace(0, len(inputs) - 1, min(len(inputs), _SAMPLE_FILES)).round().astype(int)
    return [inputs[n] for n in picks]


def _scaled(blocks: set[int], scale: float) -> int:
    """How many blocks a whole set of files reaches, given those that an even sample does."""
    return min(round(len(blocks) * scale), max(blocks) - min(blocks) + 1) if blocks else 0


def _plan_cds(needs: cds.Needs, stored: Cube | None) -> IngestPlan:
    layout = stored.layout if stored else Layout.choose(needs.grid, era5.AXIS)
    blocks = era5.AXIS.floor(needs.times) // layout.block_steps
    lacking = np.any(list(needs.lacking.values()), axis=0)
    due = len(np.unique(blocks[lacking]))
    frames = sum(int(some.sum()) for some in needs.lacking.values())
    fetch = frames * needs.grid.rows * needs.grid.columns * _GRIB_BYTES_A_CELL
    return _plan(layout, due, len(np.unique(blocks)) - due, frames, fetch, 0)


def _plan(
    layout: Layout, due: int, done: int, frames: float, fetch: float, batch_bytes: int
) -> IngestPlan:
    frame_bytes = layout.grid.rows * layout.grid.columns * 4
    # One field of one block, its compressed chunks, and those chunks joined into a file.
    block_bytes = layout.block_steps * frame_bytes * (1 + 2 * _COMPRESSED_SHARE)
    return IngestPlan(
        stage=STAGE,
        tasks=due + done,
        done=done,
        fetch_bytes=round(fetch),
        store_bytes=round(frames * frame_bytes * _COMPRESSED_SHARE),
        task_memory_bytes=round(block_bytes) + batch_bytes,
        layout=layout,
    )


def _remote_bytes(source: Input) -> int:
    place = source.source
    if not isinstance(place, Location) or place.is_local or not source.name:
        return 0
    return sum(size or 0 for size in place.sizes().values())
