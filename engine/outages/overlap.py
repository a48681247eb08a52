"""The true area that two polygons share, without building their intersection.

A polygon is a signed sum of the trapezoids under its edges. The overlap of two is then a signed
sum, over pairs of edges, of the area under the lower edge. That needs no topology, and is many
times faster than a general overlay.
"""

from typing import Any, NamedTuple

import numba
import numpy as np
import shapely
from numpy.typing import NDArray
from pyproj import Transformer

# Areas in this projection are true on the WGS 84 ellipsoid.
EQUAL_AREA = "EPSG:6933"
# Edges are passed over this many at a time, so that a long coastline stays cheap.
_BLOCK = 16


class Outlines(NamedTuple):
    """Polygon `n` owns edges `offsets[n]` to `offsets[n + 1]`, and has the area `size[n]`.

    An edge is west x and y, east x and y, and 1 where the polygon lies below it or else -1.
    """

    offsets: NDArray[np.int64]
    edges: NDArray[np.float64]
    size: NDArray[Any]


def outlines(polygons: NDArray[Any]) -> Outlines:
    """From valid polygons in longitude and latitude."""
    parts, owner = shapely.get_parts(polygons, return_index=True)
    rings, part = shapely.get_rings(parts, return_index=True)
    points, ring = shapely.get_coordinates(rings, return_index=True)
    x, y = Transformer.from_crs("EPSG:4326", EQUAL_AREA, always_xy=True).transform(*points.T)
    start = np.flatnonzero((ring[1:] == ring[:-1]) & (x[1:] != x[:-1]))
    floor = y[np.searchsorted(ring, np.arange(len(rings)))]
    ring, width = ring[start], x[start + 1] - x[start]
    under = width * ((y[start] - floor[ring]) + (y[start + 1] - floor[ring])) / 2
    clockwise = np.bincount(ring, under, len(rings))
    solid = np.where(np.diff(part, prepend=-1) > 0, 1.0, -1.0)
    west, east = start + (width < 0), start + (width > 0)
    sign = np.sign(width) * (np.sign(clockwise) * solid)[ring]
    return Outlines(
        offsets=np.searchsorted(owner[part][ring], np.arange(len(polygons) + 1)),
        edges=np.column_stack([x[west], y[west], x[east], y[east], sign]),
        size=np.bincount(owner[part], np.abs(clockwise) * solid, len(polygons)),
    )


def overlaps(
    small: Outlines, large: Outlines, of_small: NDArray[Any], of_large: NDArray[Any]
) -> NDArray[np.float64]:
    """The square metres that each pair of polygons has in common."""
    if not len(of_small) or not len(large.edges):
        return np.zeros(len(of_small))
    blocks = np.arange(0, len(large.edges), _BLOCK)
    wests = np.minimum.reduceat(large.edges[:, 0], blocks)
    easts = np.maximum.reduceat(large.edges[:, 2], blocks)
    pairs = np.column_stack([of_small, of_large]).astype(np.int64)
    return _overlaps(small.offsets, small.edges, large.offsets, large.edges, wests, easts, pairs)


@numba.njit(cache=True, nogil=True)
def _overlaps(
    starts: Any, edges: Any, offsets: Any, others: Any, wests: Any, easts: Any, pairs: Any
) -> Any:
    shared = np.zeros(len(pairs))
    for pair in range(len(pairs)):
        own = range(starts[pairs[pair, 0]], starts[pairs[pair, 0] + 1])
        first, stop = offsets[pairs[pair, 1]], offsets[pairs[pair, 1] + 1]
        west, east, floor = np.inf, -np.inf, np.inf
        for a in own:
            west, east = min(west, edges[a, 0]), max(east, edges[a, 2])
            floor = min(floor, edges[a, 1], edges[a, 3])
        for block in range(first // _BLOCK, (stop + _BLOCK - 1) // _BLOCK):
            if wests[block] >= east or easts[block] <= west:
                continue
            for b in range(max(block * _BLOCK, first), min((block + 1) * _BLOCK, stop)):
                # An edge below the whole small polygon adds as much as it takes away.
                below = max(others[b, 1], others[b, 3]) <= floor
                if others[b, 0] < east and others[b, 2] > west and not below:
                    for a in own:
                        shared[pair] += _under_both(edges[a], others[b], floor)
    return shared


@numba.njit(cache=True, nogil=True, inline="always")
def _under_both(a: Any, b: Any, floor: float) -> float:
    west, east = max(a[0], b[0]), min(a[2], b[2])
    if west >= east:
        return 0.0
    slope_a, slope_b = (a[3] - a[1]) / (a[2] - a[0]), (b[3] - b[1]) / (b[2] - b[0])
    a0, a1 = a[1] - floor + slope_a * (west - a[0]), a[1] - floor + slope_a * (east - a[0])
    b0, b1 = b[1] - floor + slope_b * (west - b[0]), b[1] - floor + slope_b * (east - b[0])
    low0, low1 = min(a0, b0), min(a1, b1)
    height = (low0 + low1) / 2
    if (a0 - b0) * (a1 - b1) < 0:
        cross = (a0 - b0) / ((a0 - b0) - (a1 - b1))
        middle = a0 + cross * (a1 - a0)
        height = (cross * (low0 + middle) + (1 - cross) * (middle + low1)) / 2
    return a[4] * b[4] * height * (east - west)
