"""Averages over the areas within some 10 to 20 km of each area."""

import numpy as np
from numpy.typing import NDArray

_BIN_DEGREES = 0.1
_BINS_AROUND = round(360 / _BIN_DEGREES)


class Surroundings:
    """An area's surroundings are the areas centred in its own 0.1 degree bin and the 8 beside."""

    def __init__(self, lon: NDArray[np.float64], lat: NDArray[np.float64]) -> None:
        column, row = (np.floor(degrees / _BIN_DEGREES).astype(np.int64) for degrees in (lon, lat))
        bins, self._bin = np.unique(row * _BINS_AROUND + column % _BINS_AROUND, return_inverse=True)
        row, column = np.divmod(bins, _BINS_AROUND)
        down, across = np.mgrid[-1:2, -1:2].reshape(2, -1, 1)
        wanted = (row + down) * _BINS_AROUND + (column + across) % _BINS_AROUND
        found = np.searchsorted(bins, wanted).clip(max=len(bins) - 1)
        # A bin without areas points past the last, at a total of zero.
        self._beside = np.where(bins[found] == wanted, found, len(bins))

    def total(self, values: NDArray[np.floating]) -> NDArray[np.float64]:
        by_bin = np.bincount(self._bin, values, self._beside.shape[1] + 1)
        return by_bin[self._beside].sum(axis=0)[self._bin]
