"""Write arrays straight into a cube, for tests and benchmarks of the stages that read one."""

import numpy as np

from windthrow.engine.times import TimeAxis
from windthrow.storage.cube import FINAL, Cube, CubeWriter, Field, Layout, stage_block
from windthrow.storage.publishing import key_of
from windthrow.storage.weather.store import WEATHER


def write_cube(path, grid, start, arrays, *, step_hours=1, block_steps=None, form=WEATHER):
    """Store float arrays of (time, lat, lon) from `start` on. A frame of NaN is left absent."""
    axis = TimeAxis(step=step_hours * 3600)
    first = int(axis.floor(np.datetime64(start)))
    count = len(next(iter(arrays.values())))
    with CubeWriter(path, form) as writer:
        stored = writer.stored
        layout = stored.layout if stored else Layout.choose(grid, axis, block_steps=block_steps)
        cube = writer.define(layout, {name: Field() for name in arrays}, {})
        length = layout.block_steps
        for index in range(first // length, -(-(first + count) // length)):
            block = cube.block(index)
            positions = index * length + np.arange(length) - first
            inside = (positions >= 0) & (positions < count)
            fields = []
            for name, array in arrays.items():
                values = block.read(name)
                values[inside] = array[positions[inside]]
                status = FINAL * ~np.isnan(values).all(axis=(1, 2))
                fields.append((name, values, status.astype(np.uint8)))
            writer.record(stage_block(block, key_of(index, start, count), fields))
        return Cube(writer.finish())
