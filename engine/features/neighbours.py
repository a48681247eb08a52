"""Values over the areas around each area."""

import numpy as np
from numpy.typing import ArrayLike, NDArray
from scipy.spatial import KDTree

from windthrow.engine.grid import EARTH_RADIUS_KM

# Centres are pooled in boxes of this share of the radius. That bounds the neighbours of each,
# so the work grows with the number of areas and not with its square.
_BOX = 1 / 6


class Neighbours:
    """The areas whose centres lie within about `radius_km` of each centre, itself included."""

    def __init__(self, lon: ArrayLike, lat: ArrayLike, radius_km: float) -> None:
        east, north = np.radians(lon), np.radians(lat)
        unit = np.c_[np.cos(north) * np.cos(east), np.cos(north) * np.sin(east), np.sin(north)]
        points = EARTH_RADIUS_KM * unit
        boxes = np.floor(points / (radius_km * _BOX))
        _, self._box, counts = np.unique(boxes, axis=0, return_inverse=True, return_counts=True)
        self._boxes = len(counts)
        tree = KDTree(np.stack([np.bincount(self._box, x) / counts for x in points.T], axis=1))
        a, b = tree.query_pairs(radius_km, output_type="ndarray").T
        own = np.arange(self._boxes)
        centre, near = np.r_[own, a, b], np.r_[own, b, a]
        order = np.lexsort((near, centre))
        self._near, self._first = near[order], np.searchsorted(centre[order], own)

    def mean(self, values: NDArray[np.floating]) -> NDArray[np.float32]:
        """The mean of the known values, each area counting once. NaN where its own is NaN."""
        known = ~np.isnan(values)
        total, count = (
            np.add.reduceat(np.bincount(self._box, part, self._boxes)[self._near], self._first)
            for part in (np.where(known, values, 0), known)
        )
        return np.where(known, (total / np.maximum(count, 1))[self._box], np.nan).astype("f4")

    def max(self, values: NDArray[np.floating]) -> NDArray[np.float32]:
        """The largest known value. NaN where the area's own is NaN."""
        pooled = np.full(self._boxes, np.nan, values.dtype)
        np.fmax.at(pooled, self._box, values)
        largest = np.fmax.reduceat(pooled[self._near], self._first)[self._box]
        return np.where(np.isnan(values), np.nan, largest).astype("f4")
