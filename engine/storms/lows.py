"""Dividing a sprawling pressure object among its lows."""

import numpy as np
from numpy.typing import NDArray

from windthrow.engine.errors import InputError
from windthrow.engine.grid import Grid
from windthrow.engine.storms import runs


def basins(
    pressure: NDArray[np.float32], threshold_hpa: float, depth_hpa: float, grid: Grid
) -> NDArray[np.uint16]:
    """For each frame, the low that each cell at or below the threshold drains to.

    A low counts when it lies `depth_hpa` below the col to any deeper one. An object without such
    a low stays whole, as zone 0.
    """
    from skimage.morphology import local_minima, reconstruction
    from skimage.segmentation import watershed

    margin = grid.columns // 4 if grid.wraps else 0
    pad, crop = ((0, 0), (margin, margin)), np.s_[:, margin : margin + grid.columns]
    zones = np.zeros(pressure.shape, np.uint16)
    for zone, frame in zip(zones, pressure, strict=True):
        frame = np.pad(frame, pad, mode="wrap")
        inside = frame <= np.float32(threshold_hpa)
        if not inside.any():
            continue
        relief = np.where(inside, frame, np.float32(threshold_hpa + 2 * depth_hpa))
        edges = np.array([[0, 1, 0], [1, 1, 1], [0, 1, 0]], dtype=bool)
        filled = reconstruction(relief + depth_hpa, relief, method="erosion", footprint=edges)
        lows = (local_minima(filled, connectivity=1) & inside)[crop]
        half = np.full((1, grid.columns), 0.5, np.float32)
        found = runs.label(lows[None].astype(np.float32), half, 1, grid)
        if len(found.first_runs) > runs.MAX_ZONES:
            raise InputError(
                f"A frame has over {runs.MAX_ZONES:,} lows. Divide at more than {depth_hpa:g} hPa."
            )
        markers = np.pad(runs.paint(found.runs, (1, *grid.shape))[0], pad, mode="wrap")
        zone[:] = watershed(relief, markers, mask=inside)[crop]
    return zones
