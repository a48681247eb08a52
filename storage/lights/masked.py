"""Reading a night-light store with its masks applied."""

from collections.abc import Collection, Iterator, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from windthrow.engine.lights.masks import Tables, apply_masks, blank_like, mask_tables
from windthrow.storage.cube import Block, Cube


def tables_of(cube: Cube, keep: Collection[str] = ()) -> Tables:
    return mask_tables(cube.fields, collection=cube.attrs["collection"], keep=keep)


def nights_of(block: Block) -> NDArray[np.intp]:
    """The steps of a block that hold radiance."""
    return np.flatnonzero(block.held(["radiance"]))


def stream_masked(
    block: Block, layers: Sequence[str], tables: Tables, *, steps: range, rows: range
) -> Iterator[tuple[int, dict[str, NDArray[Any]]]]:
    """Yield a first step and frames of the layers, which the next yield overwrites.

    Floating layers are NaN wherever the radiance is missing or masked.
    """
    names = list(dict.fromkeys(["radiance", *layers, *tables]))
    streams = [block.stream(name, steps=steps, rows=rows) for name in names]
    for parts in zip(*streams, strict=True):
        frames = {name: values for name, (_, values) in zip(names, parts, strict=True)}
        radiance = frames["radiance"]
        apply_masks(radiance, frames, tables)
        for name in layers:
            if name != "radiance" and frames[name].dtype.kind == "f":
                blank_like(frames[name], radiance)
        yield parts[0][0], frames
