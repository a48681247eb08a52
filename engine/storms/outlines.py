"""Outlines: the interpolated contour around each object's own cells, as WKB.

The tracer walks along the cell sides that separate an object from the rest, with the object on
its left. Each side gives one vertex, between the two centres, so rings never touch and every
outline is valid by construction.
"""

from typing import Any

import numpy as np
import pyarrow as pa
from numba import njit
from numpy.typing import NDArray

from windthrow.engine.grid import Grid
from windthrow.engine.storms.runs import (
    FRAME,
    MISSING,
    OUTSIDE,
    OWNER,
    PART,
    ROW,
    START,
    STOP,
    Labelled,
    ghost_columns,
)

# Real cells often equal the threshold, so a crossing stays this share of a cell off each centre.
CLEARANCE = 0.01
_VISITED = 2**15
_CODE = _VISITED - 1
# Steps to the west, south, east and north: anticlockwise on a map.
_DOWN, _RIGHT = (0, 1, 0, -1), (-1, 0, 1, 0)
_POLYGON, _MULTIPOLYGON = 3, 6


def trace(
    found: Labelled, frames: NDArray[np.float32], threshold: NDArray[np.float32], grid: Grid
) -> tuple[pa.Array, NDArray[np.bool_]]:
    """Each object's outline, and whether missing cells or the domain's edge cut it off."""
    west, east = ghost_columns(grid)
    traced, count = found.traced, len(found.first_runs)
    order = np.lexsort((traced[:, PART], traced[:, OWNER]))
    # A cell has four sides, and a side gives at most two vertices.
    points = np.empty((9 * int((traced[:, STOP] - traced[:, START]).sum()), 2))
    rings, truncated = _rings(traced, order, found.mask, frames, threshold, west, count, points)
    # With a column centred on the antimeridian, its two copies are each cut at their centre.
    limit = 180.0 if east and not west else np.inf
    corner = (grid.lon0 - (west + 1) * grid.dlon, grid.lat0 + grid.dlat)
    points = points[: rings[-1, 3] if count else 0]
    parts = np.bincount(rings[rings[:, 1] == 1, 0], minlength=count)
    beyond = np.zeros(count, np.bool_)
    _to_degrees(rings, points, np.array([*corner, grid.dlon, grid.dlat, limit]), beyond)
    data, offsets = (
        np.empty(points.nbytes + 22 * len(rings), np.uint8),
        np.zeros(count + 1, np.int64),
    )
    _pack(rings, points.ravel().view(np.uint8), parts, data, offsets)
    buffers = [None, pa.py_buffer(offsets), pa.py_buffer(data)]
    outlines = pa.Array.from_buffers(pa.large_binary(), count, buffers)
    return _cut_at_antimeridian(outlines, beyond, grid.wraps), truncated


def _cut_at_antimeridian(outlines: pa.Array, beyond: NDArray[np.bool_], wraps: bool) -> pa.Array:
    if not beyond.any():
        return outlines
    import shapely

    result = outlines.to_numpy(zero_copy_only=False)
    for number in np.flatnonzero(beyond):
        outline = shapely.from_wkb(result[number])
        parts = []
        # Where the grid wraps, the mask's repeated columns have already drawn the far side.
        for shift in (0,) if wraps else (0, -360, 360):
            moved = shapely.transform(outline, np.array([shift, 0]).__add__)
            pieces = shapely.get_parts(moved.intersection(shapely.box(-180, -90, 180, 90)))
            parts += [piece for piece in pieces if piece.area > 0]
        whole = parts[0] if len(parts) == 1 else shapely.MultiPolygon(parts)
        result[number] = shapely.orient_polygons(whole).wkb
    return pa.array(result, pa.large_binary())


@njit(cache=True, nogil=True)
def _rings(
    traced: Any,
    order: Any,
    mask: Any,
    frames: Any,
    threshold: Any,
    west: int,
    count: int,
    points: Any,
) -> Any:
    """Rows of (owner, is an outer ring, first point, end point). A part's outer ring leads."""
    rings = np.empty((len(traced), 4), np.int64)
    truncated = np.zeros(count, np.bool_)
    # Typed, since numba would compile `_walk` once more for a literal 0.
    found: Any = np.int64(0)
    used: Any = np.int64(0)
    for run in order:
        frame, row, column = traced[run, FRAME], traced[run, ROW] + 1, traced[run, START] + 1
        if mask[frame, row, column] & _VISITED:
            continue
        end, cut = _walk(mask[frame], frames[frame], threshold, west, row, column, points, used)
        owner = traced[run, OWNER]
        rings[found, 0], rings[found, 1] = owner, traced[run, PART] == run
        rings[found, 2], rings[found, 3] = used, end
        truncated[owner] |= cut
        found, used = found + 1, end
    return rings[:found], truncated


@njit(cache=True, nogil=True, inline="always")
def _excess(values: Any, threshold: Any, west: int, row: int, column: int) -> float:
    column -= west + 1
    if column == values.shape[1]:
        column = 0
    return float(values[row - 1, column]) - threshold[min(row, len(threshold)) - 1, column]


@njit(cache=True, nogil=True, error_model="numpy")
def _walk(
    mask: Any, values: Any, threshold: Any, west: int, row: int, column: int, points: Any, used: int
) -> Any:
    """Trace the ring through a cell's west side, in the mask's columns and rows."""
    code, first, start_row, start_column = mask[row, column], used, row, column
    side, cut = 0, False
    corner_row = corner_column = last_share = 0.0
    last_edge = convex = straight = pinched = False
    while True:
        down, right = _DOWN[side], _RIGHT[side]
        beside = mask[row + down, column + right]
        cut |= beside == MISSING
        # With no value to interpolate towards, the outline follows the cell's edge.
        edge, share = beside != OUTSIDE, 0.5
        if not edge:
            own = _excess(values, threshold, west, row, column)
            share = own / (own - _excess(values, threshold, west, row + down, column + right))
            share = min(share, 1 - CLEARANCE) if share > CLEARANCE else CLEARANCE
        if used > first and (edge or last_edge) and not (straight and edge and last_edge):
            if convex:
                most = 0.5 - CLEARANCE if pinched else 1.0
                back, out = min(last_share, most), min(share, most)
                corner_row = row + down * out + _DOWN[(side + 3) & 3] * back
                corner_column = column + right * out + _RIGHT[(side + 3) & 3] * back
            points[used, 0], points[used, 1] = corner_column, corner_row
            used += 1
        points[used, 0], points[used, 1] = column + right * share, row + down * share
        used += 1
        if side == 0:
            if row == start_row and column == start_column and used > first + 1:
                return used, cut
            mask[row, column] |= _VISITED
        ahead_down, ahead_right = _DOWN[(side + 1) & 3], _RIGHT[(side + 1) & 3]
        corner_row = row + (down + ahead_down) / 2
        corner_column = column + (right + ahead_right) / 2
        pinched = mask[row + ahead_down + down, column + ahead_right + right] & _CODE == code
        convex = mask[row + ahead_down, column + ahead_right] & _CODE != code
        straight = not convex and not pinched
        last_edge, last_share = edge, share
        if convex:
            side = (side + 1) & 3
        elif straight:
            row, column = row + ahead_down, column + ahead_right
        else:
            row, column, side = (
                row + ahead_down + down,
                column + ahead_right + right,
                (side + 3) & 3,
            )


@njit(cache=True, nogil=True, inline="always")
def _put(data: Any, at: int, number: int) -> int:
    for byte in range(4):
        data[at + byte] = (number >> 8 * byte) & 255
    return at + 4


@njit(cache=True, nogil=True, inline="always")
def _put_header(data: Any, at: int, kind: int, members: int) -> int:
    word = 1 | kind << 8  # The 1 means little-endian.
    for byte in range(9):
        data[at + byte] = (word >> 8 * byte if byte < 5 else members >> 8 * (byte - 5)) & 255
    return at + 9


@njit(cache=True, nogil=True)
def _to_degrees(rings: Any, points: Any, place: Any, beyond: Any) -> None:
    """In place. Also marks the objects that reach `beyond` 180 degrees."""
    lon, lat, dlon, dlat, limit = place[0], place[1], place[2], place[3], place[4]
    for ring in range(len(rings)):
        for point in range(rings[ring, 2], rings[ring, 3]):
            points[point, 0] = max(-limit, min(lon + dlon * points[point, 0], limit))
            points[point, 1] = max(-90.0, min(lat - dlat * points[point, 1], 90.0))
            if abs(points[point, 0]) > 180:
                beyond[rings[ring, 0]] = True


@njit(cache=True, nogil=True)
def _pack(rings: Any, points: Any, parts: Any, data: Any, offsets: Any) -> None:
    """Fill `data` with WKB from the points' bytes, and `offsets` with where each object ends."""
    at = 0
    for ring in range(len(rings)):
        owner, first, end = rings[ring, 0], rings[ring, 2], rings[ring, 3]
        if parts[owner] > 1 and at == offsets[owner]:
            at = _put_header(data, at, _MULTIPOLYGON, parts[owner])
        if rings[ring, 1]:
            members = 1
            while ring + members < len(rings) and not rings[ring + members, 1]:
                members += 1
            at = _put_header(data, at, _POLYGON, members)
        at = _put(data, at, end - first)
        source, target = points[16 * first : 16 * end], data[at:]
        for byte in range(len(source)):
            target[byte] = source[byte]
        at += len(source)
        offsets[owner + 1] = at
