"""A windthrow store as the source of another, read through its records."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from windthrow.engine.weather.fields import Meaning
from windthrow.engine.weather.placement import place
from windthrow.storage.cube import Block, Cube
from windthrow.storage.weather.containers import Copies
from windthrow.storage.weather.series import Index, Selection, Series, Window
from windthrow.storage.weather.store import grades_of, status_along


@dataclass(frozen=True)
class StoredFrames:
    """Positions are those of the store's time axis, and one read stays within a block's span."""

    blocks: dict[int, Block]
    block_steps: int
    field: str

    def read(self, positions: NDArray[np.int64], window: Window, copies: Copies) -> NDArray[Any]:
        indexes, steps = np.divmod(positions, self.block_steps)
        rows, columns = range(window[0].start, window[0].stop), window[1]
        parts = [
            self.blocks[index].read(self.field, rows=rows)[steps[indexes == index], :, columns]
            for index in np.unique(indexes).tolist()
        ]
        return parts[0] if len(parts) == 1 else np.concatenate(parts)

    def only(self, positions: NDArray[np.int64]) -> StoredFrames:
        needed = np.unique(positions // self.block_steps).tolist()
        return StoredFrames({n: self.blocks[n] for n in needed}, self.block_steps, self.field)


def index_store(cube: Cube, selection: Selection) -> Index:
    layout, blocks = cube.layout, {block.index: block for block in cube.blocks()}
    placement = place(layout.grid.lats, layout.grid.lons, selection.bbox)
    index = Index()
    for field in selection.choose({name: name for name in cube.fields}):
        status, attrs = status_along(cube, field), cube.fields[field].attrs
        positions = np.flatnonzero(status)
        if not len(positions):
            continue
        grades = [grades_of(block, field)[block.held([field])] for block in blocks.values()]
        zeros = np.broadcast_to(np.int64(0), len(positions))
        meaning = Meaning(
            field=field,
            units=attrs["units"],
            statistic=attrs["statistic"],
            interval_s=None if attrs.get("interval_assumed") else attrs["interval_s"],
            stated=True,
        )
        series = Series(
            source=str(cube),
            variable=field,
            long_name=attrs["long_name"],
            meaning=meaning,
            placement=placement,
            reader=StoredFrames(blocks, layout.block_steps, field),
            span=layout.block_steps,
            times=layout.axis.times(positions),
            status=status[positions],
            grades=np.concatenate(grades),
            positions=positions,
            members=zeros,
            leads_s=zeros,
        )
        index.series.append(series)
    return index
