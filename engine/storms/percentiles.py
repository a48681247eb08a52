"""Each cell's own gust percentile over any length of record, in bounded memory.

Three passes each count the values in 16 bins and narrow to the bin that holds the rank. Counts
of separate stretches add up, so a pass runs in parallel.
"""

from collections.abc import Callable
from typing import Any

import numpy as np
from numba import njit
from numpy.typing import NDArray

BINS = 16
WIDTHS_MS = (8.0, 0.5, 1 / 32)
Counts = NDArray[np.uint32]


@njit(cache=True, nogil=True)
def count(frames: Any, floors: Any, width: float, counts: Any) -> None:
    """Add to each cell's `counts`. The end bins also take what lies beyond them."""
    for row in range(frames.shape[1]):
        for frame in range(len(frames)):
            for column in range(frames.shape[2]):
                place = (frames[frame, row, column] - floors[row, column]) / width
                if place == place:
                    counts[row, column, int(max(0.0, min(place, BINS - 1.0)))] += 1


def percentile(
    level: float, shape: tuple[int, int], counter: Callable[[NDArray[np.float64], float], Counts]
) -> NDArray[np.float32]:
    """The nearest-rank percentile, rounded down to 1/32 m/s. NaN where a cell has no value.

    `counter(floors, width)` applies `count` to the whole record.
    """
    floors = np.zeros(shape)
    for width in WIDTHS_MS:
        below = counter(floors, width).cumsum(axis=-1, dtype=np.uint32)
        total = below[..., -1]
        rank = np.ceil(np.round(total * (level / 100), 6))
        floors = floors + width * (below < rank[..., None]).sum(axis=-1)
    return np.where(total > 0, np.maximum(floors, WIDTHS_MS[-1]), np.nan).astype(np.float32)
