"""The night-light features of Zhu and Quiring (2025), Remote Sensing 17, 2347, Table 1."""

from collections.abc import Mapping

import numpy as np
from numpy.typing import NDArray

from windthrow.engine.zonal import Weights, means, statistics

FEATURES = ("POP", "MTIR", "MVIS", "SVIS", "MLI", "PNL", "FNL", "VSR", "VSD", "LAT", "LON")
# The paper keeps an area-night when over 90 % of it is clear.
MIN_CLEAR = 0.9
Cells = NDArray[np.float32]


def clear_enough(coverage: NDArray[np.float32], min_clear: float) -> NDArray[np.bool_]:
    """Strictly over the limit, whatever the rounding. A limit of 1 asks for the whole area."""
    return coverage > min(min_clear + 1e-6, 1 - 1e-6)


def night_features(
    weights: Weights, layers: Mapping[str, Cells], full: Cells, percent: Cells, *, first_row: int
) -> dict[str, NDArray[np.float32]]:
    """One night's features by area, and its `coverage`.

    `layers` are masked. `full` is each cell's usual light (FNL) and `percent` how often it is
    detected (PNL). VSR is the mean of VIS / FNL over cells with FNL > 0, VSD of FNL - VIS.
    """
    visible = layers["radiance"]
    light = statistics(weights, visible[None], first_row=first_row)
    cells = {
        "MTIR": layers.get("thermal"),
        "MLI": layers.get("lunar"),
        "PNL": percent,
        "FNL": full,
        "VSR": visible / np.where(full > 0, full, np.float32(np.nan)),
        "VSD": full - visible,
        "pass_hour": layers.get("pass_hour"),
    }
    return {"MVIS": light.mean[0], "SVIS": light.std[0], "coverage": light.coverage[0]} | {
        name: means(weights, values[None], first_row=first_row)[0]
        for name, values in cells.items()
        if values is not None
    }


def usual_light(nights: Cells, *, floor: float) -> tuple[Cells, Cells]:
    """The counterparts of FNL and PNL from masked nights of (time, lat, lon), which it sorts.

    FNL is the median clear radiance, or 0 where that is under the noise `floor`. PNL is the
    percentage of clear nights that reach the floor.
    """
    clear = np.count_nonzero(~np.isnan(nights), axis=0)[None]
    nights.sort(axis=0)
    lower, upper = (np.take_along_axis(nights, n // 2, 0)[0] for n in ((clear - 1).clip(0), clear))
    median = (lower + upper) / 2
    percent = 100 * np.count_nonzero(nights >= floor, axis=0) / np.where(clear, clear, np.nan)[0]
    return np.where(median < floor, np.float32(0), median), percent.astype(np.float32)
