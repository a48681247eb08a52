"""The storm objects that passed over each area."""

from typing import Any

import numpy as np
import shapely
from numpy.typing import NDArray


class Cover:
    """An object covers an area when its outline holds the area's centre."""

    def __init__(self, lon: NDArray[np.float64], lat: NDArray[np.float64]) -> None:
        self._order = np.argsort(lon, kind="stable")
        self._lon, self._lat = lon[self._order], lat[self._order]

    def reduce(
        self, outlines: NDArray[Any], times: NDArray[Any], values: NDArray[Any]
    ) -> tuple[NDArray[np.int64], NDArray[np.float32]]:
        """For each area, the number of times it was covered and the largest of each value.

        Objects come in order of time, with `values` of (object, quantity). An area that nothing
        covered gets zeros.
        """
        steps = np.zeros(len(self._order), np.int64)
        latest = np.full(len(self._order), -1)
        largest = np.zeros((len(self._order), values.shape[1]), np.float32)
        moments = np.unique(times, return_inverse=True)[1]
        west, south, east, north = shapely.bounds(outlines).T
        first, last = self._lon.searchsorted(west), self._lon.searchsorted(east, "right")
        near = (first < last) & (south <= self._lat.max()) & (north >= self._lat.min())
        for n in np.flatnonzero(near):
            lat = self._lat[first[n] : last[n]]
            boxed = first[n] + np.flatnonzero((lat >= south[n]) & (lat <= north[n]))
            shapely.prepare(outlines[n])
            inside = shapely.intersects_xy(outlines[n], self._lon[boxed], self._lat[boxed])
            areas = self._order[boxed[inside]]
            steps[areas] += latest[areas] != moments[n]  # Nested thresholds count once.
            latest[areas] = moments[n]
            largest[areas] = np.fmax(largest[areas], values[n])
        return steps, largest
