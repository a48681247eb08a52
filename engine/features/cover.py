"""The storm objects that passed over each area."""

from typing import Any

import numpy as np
import shapely
from numba import njit
from numpy.typing import NDArray

_INSIDE, _ON_EDGE = 1, 2


class Cover:
    """An object covers an area when its outline holds the area's centre, or passes through it."""

    def __init__(self, lon: NDArray[np.float64], lat: NDArray[np.float64]) -> None:
        self._order = np.argsort(lat, kind="stable")
        self._lon, self._lat = (np.asarray(values, float)[self._order] for values in (lon, lat))

    def reduce(
        self, outlines: NDArray[Any], times: NDArray[Any], values: NDArray[Any]
    ) -> tuple[NDArray[np.int64], NDArray[np.float32]]:
        """For each area, the number of times it was covered and the largest of each value.

        Objects come in order of time, with `values` of (object, quantity). An area that nothing
        covered gets zeros.
        """
        steps = np.zeros(len(self._order), np.int64)
        largest = np.zeros((len(self._order), values.shape[1]), np.float32)
        west, south, east, north = shapely.bounds(outlines).T
        near = (east >= self._lon.min()) & (west <= self._lon.max())
        near &= (north >= self._lat[0]) & (south <= self._lat[-1])
        parts, owner = shapely.get_parts(outlines[near], return_index=True)
        rings, part = shapely.get_rings(parts, return_index=True)
        points, ring = shapely.get_coordinates(rings, return_index=True)
        x, y = np.ascontiguousarray(points.T)
        below, above = self._lat.searchsorted(y), self._lat.searchsorted(y, "right")
        starts = owner[part[ring]].searchsorted(np.arange(near.sum() + 1))
        moments = np.unique(times[near], return_inverse=True)[1]
        _sweep(
            (x, y, ring, below, above),
            (starts, moments, np.ascontiguousarray(values[near], np.float32)),
            (self._lon, self._lat, np.zeros(len(steps), np.uint8), np.full(len(steps), -1)),
            steps,
            largest,
        )
        steps[self._order], largest[self._order] = steps.copy(), largest.copy()
        return steps, largest


@njit(cache=True, nogil=True)
def _sweep(vertices: Any, objects: Any, centres: Any, steps: Any, largest: Any) -> None:
    """The even-odd rule. Centres are in order of latitude, so each edge meets one run of them."""
    x, y, ring, below, above = vertices
    starts, moments, values = objects
    lon, lat, state, latest = centres
    for n in range(len(moments)):
        first, last = len(lon), 0
        for edge in range(starts[n], starts[n + 1] - 1):
            if ring[edge] != ring[edge + 1]:
                continue
            a, b = (edge, edge + 1) if y[edge] < y[edge + 1] else (edge + 1, edge)
            first, last = min(first, below[a]), max(last, above[b])
            for k in range(below[a], above[b]):
                side = (x[b] - x[a]) * (lat[k] - y[a]) - (y[b] - y[a]) * (lon[k] - x[a])
                if side == 0 and (lon[k] - x[a]) * (lon[k] - x[b]) <= 0:
                    state[k] |= _ON_EDGE
                state[k] ^= _INSIDE * ((side > 0) & (k < below[b]))
        for k in range(first, last):
            if state[k]:
                state[k] = 0
                steps[k] += latest[k] != moments[n]  # Nested thresholds count once.
                latest[k] = moments[n]
                for quantity in range(values.shape[1]):
                    if values[n, quantity] > largest[k, quantity]:
                        largest[k, quantity] = values[n, quantity]
