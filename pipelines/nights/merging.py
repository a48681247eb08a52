"""The task of `ingest lights`: merge files into one block of the store."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import groupby
from typing import Any

import numpy as np
from numpy.typing import NDArray

from windthrow.engine.errors import DamagedError, InputError
from windthrow.engine.grid import Grid
from windthrow.engine.lights import mosaic
from windthrow.engine.lights.masks import mask_tables
from windthrow.engine.lights.passes import preferred
from windthrow.pipelines.runtime.jobs import Job
from windthrow.storage.cube import FINAL, Block, health, stage_block
from windthrow.storage.lights.granules import Granule
from windthrow.storage.lights.names import DMSP_NIGHTLY
from windthrow.storage.lights.store import field_of
from windthrow.storage.publishing import Folder, Piece, key_of

Frame = dict[str, NDArray[Any]]


@dataclass(frozen=True)
class Arrivals:
    """A block, and the files for each of its steps."""

    block: Block
    steps: dict[int, list[Granule]]

    @property
    def marks(self) -> dict[str, set[str]]:
        """What the block records, by step, of the files that it takes in."""
        return {
            str(step): {key_of(granule.stamp, granule.layers)[:16] for granule in granules}
            for step, granules in self.steps.items()
        }

    @property
    def taken(self) -> dict[str, set[str]]:
        return {step: set(marks) for step, marks in self.block.meta.get("files", {}).items()}


def includes(marks: dict[str, set[str]], others: dict[str, set[str]]) -> bool:
    return all(files <= marks.get(step, set()) for step, files in others.items())


def layers_of(granule: Granule) -> list[str]:
    """The stored layers that a file writes to."""
    extra = ["flags", "pass_hour", "satellite"] if granule.name.product == DMSP_NIGHTLY else []
    return [*granule.layers, *extra]


def merge_block(job: Job, _: Folder, overwrite: bool) -> Piece:
    arrivals: Arrivals = job.item
    block, marks, taken = arrivals.block, arrivals.marks, arrivals.taken
    layers = {layer for step in arrivals.steps.values() for g in step for layer in layers_of(g)}
    if any(g.name.product == DMSP_NIGHTLY for step in arrivals.steps.values() for g in step):
        layers |= {"radiance", "thermal", "lunar"} & set(block.fields)
    versions = dict(block.meta.get("versions", {}))
    if lost := _lost_layers(arrivals, overwrite):
        block, taken, versions = _without(block, lost), {}, {} if overwrite else versions
    arrays = {layer: block.read(layer) for layer in sorted(layers)}
    status = {layer: block.status(layer).copy() for layer in layers}
    for step, granules in arrivals.steps.items():
        given, earlier = marks[str(step)], taken.get(str(step), set())
        if given <= earlier:
            continue
        taken[str(step)] = given if overwrite else given | earlier
        frame = {layer: values[step] for layer, values in arrays.items()}
        segments = [granule for granule in granules if granule.name.product == DMSP_NIGHTLY]
        pieces = [granule for granule in granules if granule.name.product != DMSP_NIGHTLY]
        _add_passes(frame, segments, block.layout.grid, block.times[step])
        _add_pieces(frame, pieces, block.layout.grid, versions, overwrite)
        for layer in {layer for granule in granules for layer in layers_of(granule)}:
            status[layer][step] = FINAL
    meta = {"files": {step: sorted(files) for step, files in taken.items()}, "versions": versions}
    return stage_block(block, job.key, ((n, arrays[n], status[n]) for n in arrays), meta)


def _lost_layers(arrivals: Arrivals, overwrite: bool) -> set[str]:
    """The block's damaged layers. They are given up only if the files can bring them back."""
    block = arrivals.block
    if block.piece is None:
        return set()
    paths = health.damaged_among([block.folder.file(block.piece, p) for p in block.piece.files])
    if paths and not (overwrite or includes(arrivals.marks, arrivals.taken)):
        first, last = block.times[block.held()][[0, -1]].astype("M8[D]")
        raise DamagedError(
            f"{block.folder.root / paths[0]} is absent or damaged, and these are not all the files "
            f"that gave {first} to {last}. Add the others, or give --replace to go without them."
        )
    lost = set(health.lost_blocks(paths))
    nightly = {layer for layer in block.fields if not layer.startswith("annual_")}
    # The layers of a DMSP cell come from one pass, so they are chosen again together.
    return lost | nightly if "satellite" in block.fields and lost & nightly else lost


def _without(block: Block, layers: set[str]) -> Block:
    absent = np.zeros(block.layout.block_steps, np.uint8)
    return replace(block, piece=stage_block(block, "", ((n, absent, absent) for n in layers)))


def _add_passes(frame: Frame, segments: Sequence[Granule], grid: Grid, date: np.datetime64) -> None:
    """Each cell keeps all the layers of one pass."""
    tables = mask_tables(["flags"], collection=2)
    nightly = [layer for layer in frame if not layer.startswith("annual_")]
    ordered = sorted(segments, key=lambda g: (g.name.scene, "radiance" not in g.layers))
    for _, group in groupby(ordered, key=lambda granule: granule.name.scene):
        files = list(group)
        visible = files[0]
        if "radiance" not in visible.layers or any(f.grid != visible.grid for f in files):
            raise InputError(
                f"{files[-1].file} needs the .vis file of its segment, on the same grid. "
                "Give a segment's files together."
            )
        placement = mosaic.place(visible.grid, grid)
        assert placement is not None
        held = {layer: frame[layer][placement.target] for layer in nightly}
        new = {layer: np.full_like(held[layer], field_of(layer).fill_value) for layer in nightly}
        for file in files:
            new |= file.read(placement)
        new["pass_hour"][:] = (visible.name.time - date) / np.timedelta64(1, "h")
        new["satellite"][:] = visible.name.satellite
        better = preferred(new, held, tables)
        for layer in nightly:
            np.copyto(held[layer], new[layer], where=better)


def _add_pieces(
    frame: Frame, pieces: Sequence[Granule], grid: Grid, versions: dict[str, str], overwrite: bool
) -> None:
    """Tiles and clips fill gaps. Only a newer production, or `overwrite`, changes stored data."""
    before = dict(versions)
    for granule in pieces:
        slot = _slot(granule)
        versions[slot] = max(granule.name.version, versions.get(slot, ""))
    written = {layer: np.zeros(grid.shape, bool) for granule in pieces for layer in granule.layers}
    for granule in pieces:
        slot, version = _slot(granule), granule.name.version
        placement = mosaic.place(granule.grid, grid)
        if placement is None or version < versions[slot]:
            continue
        for layer, values in granule.read(placement).items():
            held, done = frame[layer][placement.target], written[layer][placement.target]
            field = field_of(layer)
            if overwrite or version > before.get(slot, version):
                held[~done] = field.fill_value
            given = ~field.missing(values)
            clash = given & ~field.missing(held) & (held != values)
            if clash.any():
                other, remedy = ("the store", "Pass --replace to overwrite it")
                if (clash & done).any():
                    other, remedy = "another of the files", "Leave one of them out"
                raise InputError(
                    f"{granule.file} differs from what {other} holds for "
                    f"{granule.name.time.astype('M8[D]')}. {remedy}."
                )
            np.copyto(held, values, where=given)
            done |= given


def _slot(granule: Granule) -> str:
    name = granule.name
    return f"{name.time.astype('M8[D]')} {name.scene} {min(granule.layers)}"
