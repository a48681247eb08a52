"""Polygons and lines cut by the cells of a grid. Cells are numbered row by row."""

from typing import Any

import numpy as np
import shapely
from numpy.typing import NDArray

from windthrow.engine.grid import EARTH_RADIUS_KM, Grid

# Edges are straight in lon and lat. Cut this short, they are straight on an equal-area map too.
_EDGE_DEGREES = 0.05


def polygon_runs(polygons: NDArray[Any], grid: Grid) -> tuple[NDArray[Any], ...]:
    """The polygon, row, first column and length of runs of cells, and the share of each cell.

    By Green's theorem, each piece of an outline covers the part of its own cell to its east, and
    its whole height in every cell further east. So the work follows the outline, not the area.
    """
    parts, owner = shapely.get_parts(shapely.orient_polygons(polygons), return_index=True)
    rings, part = shapely.get_rings(parts, return_index=True)
    ring, start, end = _edges(rings)
    edge, _, first, last = _pieces(start, end, grid)
    x, y = (first + last) / 2
    height = last[1] - first[1]
    kept = (y > 0) & (y < grid.rows) & (height != 0)
    x, height = np.clip(x[kept], 0, grid.columns), height[kept]
    row, column = y[kept].astype(np.int64), x.astype(np.int64)
    width = grid.columns + 2
    cell = (owner[part[ring[edge[kept]]]] * grid.rows + row) * width + column
    west = height * (x - column)
    cell, height, west = _summed(cell, height, west)
    cells, steps = _summed(np.r_[cell, cell + 1], np.r_[height - west, west])
    share = np.cumsum(steps)
    line, column = np.divmod(cells, width)
    # The share is back at zero after each row; what is left there is rounding.
    ends = np.flatnonzero(np.diff(line, append=-1))
    share = share - np.repeat(np.append(0, share[ends])[:-1], np.diff(ends, prepend=-1))
    length = np.minimum(np.diff(cells, append=0), grid.columns - column)
    length[ends] = 0
    runs = length > 0
    return *np.divmod(line[runs], grid.rows), column[runs], length[runs], share[runs]


def _summed(keys: NDArray[Any], *values: NDArray[Any]) -> tuple[NDArray[Any], ...]:
    """Each key once, in order, with its sums. A stable sort is quick on keys that come in runs."""
    order = np.argsort(keys, kind="stable")
    keys = keys[order]
    firsts = np.flatnonzero(np.diff(keys, prepend=-1))
    return keys[firsts], *(np.add.reduceat(each[order], firsts) for each in values)


def line_cells(lines: NDArray[Any], grid: Grid) -> tuple[NDArray[Any], ...]:
    """The line, the cell and the length in km, for each cell that a line passes through."""
    owner, start, end = _segments(lines)
    segment, share, first, last = _pieces(start, end, grid)
    column, row = np.floor((first + last) / 2).astype(np.int64)
    km = share * _lengths_km(start, end)[segment]
    on_grid = (row >= 0) & (row < grid.rows) & (column >= 0) & (column < grid.columns)
    pairs = (owner[segment] * grid.rows + row) * grid.columns + column
    pairs, km = _summed(pairs[on_grid], km[on_grid])
    return *np.divmod(pairs, grid.rows * grid.columns), km


def _pieces(start: NDArray[Any], end: NDArray[Any], grid: Grid) -> tuple[NDArray[Any], ...]:
    """Segments cut at cell edges: the segment, the share of it, and both ends as [column, row]."""
    west, _, _, north = grid.bounds
    a, b = (
        np.stack([(lon - west) / grid.dlon, (north - lat) / grid.dlat])
        for lon, lat in (start.T, end.T)
    )
    every = np.arange(len(start))
    segments, stops = [every, every], [np.zeros(len(every)), np.ones(len(every))]
    for u, v, cells in zip(a, b, (grid.columns, grid.rows), strict=True):
        low, high = (np.floor(np.clip(f(u, v), -1, cells)) for f in (np.minimum, np.maximum))
        counts = (high - low).astype(np.int64)
        crosser = np.repeat(every, counts)
        edge = low[crosser] + 1 + np.arange(len(crosser)) - (np.cumsum(counts) - counts)[crosser]
        segments.append(crosser)
        stops.append((edge - u[crosser]) / (v - u)[crosser])
    segment, stop = np.concatenate(segments), np.concatenate(stops)
    order = np.argsort(2 * segment + stop, kind="stable")
    segment, stop = segment[order], stop[order]
    points = a.take(segment, axis=1) * (1 - stop) + b.take(segment, axis=1) * stop
    part = np.flatnonzero(segment[1:] == segment[:-1])
    ends = points.take(part, axis=1), points.take(part + 1, axis=1)
    return segment[part], stop[part + 1] - stop[part], *ends


def true_size(shapes: NDArray[Any], dimensions: NDArray[Any]) -> NDArray[np.float64]:
    """The km2 of each shape whose dimension is given as 2, and the km of any other."""
    size = np.zeros(len(shapes))
    flat = dimensions == 2
    dense = shapely.segmentize(shapes[flat], _EDGE_DEGREES)
    size[flat] = shapely.area(shapely.transform(dense, _equal_area, interleaved=False))
    owner, start, end = _segments(shapes[~flat])
    size[~flat] = np.bincount(owner, _lengths_km(start, end), np.count_nonzero(~flat))
    return size


def _equal_area(lon: NDArray[Any], lat: NDArray[Any]) -> tuple[NDArray[Any], NDArray[Any]]:
    return EARTH_RADIUS_KM * np.radians(lon), EARTH_RADIUS_KM * np.sin(np.radians(lat))


def _segments(lines: NDArray[Any]) -> tuple[NDArray[Any], ...]:
    parts, owner = shapely.get_parts(shapely.segmentize(lines, _EDGE_DEGREES), return_index=True)
    part, start, end = _edges(parts)
    return owner[part], start, end


def _edges(lines: NDArray[Any]) -> tuple[NDArray[Any], ...]:
    points, line = shapely.get_coordinates(lines, return_index=True)
    first = np.flatnonzero(line[1:] == line[:-1])
    return line[first], points.take(first, axis=0), points.take(first + 1, axis=0)


def _lengths_km(start: NDArray[Any], end: NDArray[Any]) -> NDArray[np.float64]:
    east, north = np.radians(end - start).T
    return EARTH_RADIUS_KM * np.hypot(east * np.cos(np.radians(start + end)[:, 1] / 2), north)
