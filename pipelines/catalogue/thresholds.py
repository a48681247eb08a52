"""Local percentile thresholds, computed once over a reference period and stored."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from windthrow.engine.errors import InputError
from windthrow.engine.storms import percentiles
from windthrow.engine.storms.settings import Layer
from windthrow.engine.times import Period
from windthrow.pipelines.runtime import summary
from windthrow.pipelines.runtime.compute import Compute
from windthrow.storage import catalogue, parquet
from windthrow.storage.cube import Block, Cube
from windthrow.storage.publishing import Folder, Piece, Publisher, key_of

_VERSION = 1
_BLOCKS_A_TASK = 30


def threshold_path(layer: Layer) -> str:
    return f"thresholds/{layer.threshold}.parquet"


def threshold_key(cube: Cube, layer: Layer, reference: Period) -> str:
    """Covers the reference period's gusts alone, so that appending to the store keeps it."""
    blocks = _blocks(cube, reference)
    contents: list[Any] = [block.digests(["gust"]) for block in blocks]
    for edge in (0, -1) if blocks else ():
        if not (inside := reference.holds(blocks[edge].times)).all():
            contents[edge] = blocks[edge].read("gust")[inside]
    return key_of(_VERSION, vars(cube.layout.grid), layer.level, vars(reference), contents)


def _blocks(cube: Cube, reference: Period) -> list[Block]:
    blocks = [block for block in cube.blocks(reference) if any(block.digests(["gust"]))]
    return [
        block
        for n, block in enumerate(blocks, 1)
        if 1 < n < len(blocks) or (block.held(["gust"]) & reference.holds(block.times)).any()
    ]


def local_threshold(
    cube: Cube, layer: Layer, reference: Period, publisher: Publisher, compute: Compute
) -> Piece:
    grid, name, blocks = cube.layout.grid, threshold_path(layer), _blocks(cube, reference)
    if not blocks:
        raise InputError(f"{cube} has no gust in the reference period. Choose another period.")
    times = np.concatenate([b.times[b.held(["gust"]) & reference.holds(b.times)] for b in blocks])
    if len(times) < (needed := round(100 / (100 - layer.level))):
        raise InputError(
            f"{layer.threshold} needs {needed:,} or more steps of gust, and {cube} has "
            f"{len(times):,} in the reference period. Lengthen that, or give a threshold in m/s."
        )
    summary.remark(
        "storms", f"{layer.threshold} is from {len(times):,} steps, {times[0]} to {times[-1]}."
    )
    key = threshold_key(cube, layer, reference)
    if piece := publisher.reuse(name, key):
        return piece

    def counter(floors: NDArray[np.float64], width: float) -> percentiles.Counts:
        tasks = [blocks[n : n + _BLOCKS_A_TASK] for n in range(0, len(blocks), _BLOCKS_A_TASK)]
        total = np.zeros((*grid.shape, percentiles.BINS), np.uint32)
        shared, passes = (reference, floors, width), percentiles.WIDTHS_MS
        label = f"storms: {layer.threshold}, pass {passes.index(width) + 1} of {len(passes)}"
        for batch in compute.batches(_count, tasks, label=label, shared=shared):
            for counts in batch.values():
                total += counts
        return total

    image = percentiles.percentile(layer.level, grid.shape, counter)
    lons, lats = np.meshgrid((grid.lons + 180) % 360 - 180, grid.lats)
    table = pa.table({"lon": lons.ravel(), "lat": lats.ravel(), "gust": image.ravel()})
    settings = {"reference": [str(reference.start), str(reference.end)]}
    data = catalogue.encode(table, settings, use_dictionary=["lon", "lat"])
    publisher.record(piece := publisher.folder.piece(name, key, {name: data}))
    return piece


def read(folder: Folder, piece: Piece) -> NDArray[np.float32]:
    return parquet.decode(folder.file(piece, piece.name))["gust"].to_numpy().copy()


def _count(blocks: Sequence[Block], reference: Period, floors: Any, width: float) -> Any:
    counts = np.zeros((*floors.shape, percentiles.BINS), np.uint32)
    for block in blocks:
        inside = np.flatnonzero(reference.holds(block.times))
        for _, frames in block.stream("gust", steps=range(inside[0], inside[-1] + 1)):
            percentiles.count(frames, floors, width, counts)
    return counts
