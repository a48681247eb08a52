"""How much of each area lies in each cell of a grid."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import shapely
from numpy.typing import ArrayLike, NDArray

from windthrow.engine.grid import Grid
from windthrow.engine.zonal import overlay

# A part under this share of both its cell and its area is rounding along a shared edge. Kept,
# it would let the neighbouring cell set the area's minimum and maximum.
SLIVER = 1e-6
# Areas are overlaid in groups whose outlines are cut into about this many pieces: few enough to
# stay in the processor's cache.
_GROUP_PIECES = 2**16


@dataclass(frozen=True, kw_only=True)
class Weights:
    """A sparse area x cell matrix, as runs of neighbouring cells in a row that weigh the same.

    Area `n` owns the runs `offsets[n]:offsets[n + 1]`, in order of row. A run is `length` cells
    from `row` and `column`, and `weight` is the km2 of the area, or km of the line, in each.
    `size` is each area's whole extent in that unit, including what lies outside the grid.
    """

    grid: Grid
    offsets: NDArray[np.int64]
    row: NDArray[np.int32]
    column: NDArray[np.int32]
    length: NDArray[np.int32]
    weight: NDArray[np.float32]
    size: NDArray[np.float64]

    def __len__(self) -> int:
        return len(self.size)

    @property
    def inside(self) -> NDArray[np.bool_]:
        """Whether each area has any cell."""
        return np.diff(self.offsets) > 0

    @cached_property
    def rows(self) -> range:
        """The band of rows that holds every area: no other row needs reading."""
        return range(int(self.row.min()), int(self.row.max()) + 1) if len(self.row) else range(0)

    @cached_property
    def cells(self) -> tuple[NDArray[np.int64], NDArray[np.uint32], NDArray[np.float32]]:
        """The runs written out: each area's offset, and each cell's flat index and weight."""
        ends = np.r_[0, np.cumsum(self.length, dtype=np.int64)]
        shifts = self.row.astype(np.int64) * self.grid.columns + self.column - ends[:-1]
        cells = np.repeat(shifts.astype(np.uint32), self.length)  # Negative ones wrap, and back.
        cells += np.arange(ends[-1], dtype=np.uint32)
        return ends[self.offsets], cells, np.repeat(self.weight, self.length)


def area_weights(geometries: ArrayLike, grid: Grid) -> Weights:
    """Weights of valid polygons by true area, and of lines by true length, in lon and lat."""
    shapes = np.asarray(geometries, dtype=object)
    nothing = np.empty(0, np.int32)
    runs = [_runs(nothing, nothing, nothing, nothing)]
    on_grid = np.zeros(len(shapes))
    whole = np.zeros(len(shapes), bool)
    placed = list(_placements(shapes, grid))
    for owners, _, within in placed:
        whole[owners[within]] = True
    for owners, moved, _ in placed:
        for group in _groups(moved, grid):
            runs += _weigh(owners[group], moved[group], grid)
        cut = ~whole[owners]
        clipped = shapely.intersection(moved[cut], shapely.box(*grid.bounds))
        on_grid[owners[cut]] += overlay.true_size(clipped, shapely.get_dimensions(moved[cut]))
    owner, row, column, length, weight = map(np.concatenate, zip(*runs, strict=True))
    size = np.bincount(owner, weight.astype(np.float64) * length, len(shapes)).astype(np.float64)
    cut = ~whole & (size > 0)
    full = overlay.true_size(shapes[cut], shapely.get_dimensions(shapes[cut]))
    size[cut] *= np.maximum(full / np.maximum(on_grid[cut], np.finfo(np.float32).tiny), 1)
    order = np.argsort(owner.astype(np.int64) * grid.rows + row, kind="stable")
    return Weights(
        grid=grid,
        offsets=np.searchsorted(owner[order], np.arange(len(shapes) + 1)),
        row=row[order],
        column=column[order],
        length=length[order],
        weight=weight[order],
        size=size,
    )


def near_grid(geometries: ArrayLike, grid: Grid) -> bool:
    """Whether the bounding box of any shape meets the grid."""
    return any(_placements(np.asarray(geometries, dtype=object), grid))


def _placements(shapes: NDArray[Any], grid: Grid) -> Iterator[tuple[NDArray[Any], ...]]:
    """For each whole turn of longitude: who meets the grid, moved there, and who is within it."""
    west, south, east, north = grid.bounds
    left, bottom, right, top = shapely.bounds(shapes).T
    for turn in (0, 360, -360):
        meets = (left + turn <= east) & (right + turn >= west) & (bottom <= north) & (top >= south)
        within = (left + turn >= west) & (right + turn <= east) & (bottom >= south) & (top <= north)
        owners = np.flatnonzero(meets)
        moved = shapes[owners]
        if turn:
            moved = shapely.transform(moved, np.array([turn, 0.0]).__add__)
        if len(owners):
            yield owners, moved, within[owners]


def _groups(shapes: NDArray[Any], grid: Grid) -> list[NDArray[np.int64]]:
    left, bottom, right, top = shapely.bounds(shapes).T
    crossings = 2 * ((right - left) / grid.dlon + (top - bottom) / grid.dlat)
    pieces = np.cumsum(crossings + shapely.get_num_coordinates(shapes))
    return np.split(np.arange(len(shapes)), np.flatnonzero(np.diff(pieces // _GROUP_PIECES)) + 1)


def _weigh(owners: NDArray[Any], shapes: NDArray[Any], grid: Grid) -> Iterator[tuple[Any, ...]]:
    dimensions = shapely.get_dimensions(shapes)
    if (polygons := dimensions == 2).any():
        shape, row, column, length, share = overlay.polygon_runs(shapes[polygons], grid)
        scale = np.minimum(shapely.area(shapes[polygons]) / (grid.dlat * grid.dlon), 1)
        kept = share > SLIVER * scale[shape]
        places = owners[polygons][shape], row, column, length
        weight = (share * grid.cell_area_km2[row])[kept].astype(np.float32)
        yield *(values[kept].astype(np.int32) for values in places), weight
    if (lines := dimensions == 1).any():
        shape, cell, km = overlay.line_cells(shapes[lines], grid)
        side = np.sqrt(grid.cell_area_km2.max())
        scale = np.minimum(overlay.true_size(shapes[lines], dimensions[lines]), side)
        kept = km > SLIVER * scale[shape]
        row, column = np.divmod(cell[kept], grid.columns)
        yield _runs(owners[lines][shape[kept]], row, column, km[kept])


def _runs(
    owner: NDArray[Any], row: NDArray[Any], column: NDArray[Any], weight: NDArray[Any]
) -> tuple[NDArray[Any], ...]:
    weight = weight.astype(np.float32)
    starts = np.ones(len(owner), bool)
    starts[1:] = (
        (weight[1:] != weight[:-1])
        | (column[1:] != column[:-1] + 1)
        | (row[1:] != row[:-1])
        | (owner[1:] != owner[:-1])
    )
    first = np.flatnonzero(starts)
    places = owner[first], row[first], column[first], np.diff(first, append=len(owner))
    return *(values.astype(np.int32) for values in places), weight[first]
