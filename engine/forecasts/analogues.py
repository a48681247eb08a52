"""How alike two storms' footprints are."""

import numpy as np
from numpy.typing import NDArray

# The share of the territory that both footprints must cover.
_LEAST_SHARED = 0.8


def likeness(
    footprint: NDArray[np.floating], other: NDArray[np.floating], weight: NDArray[np.floating]
) -> tuple[float, float]:
    """The weighted root mean square difference and correlation of two peak gusts an area.

    Both are NaN where the other covers too little of the footprint.
    """
    weight = np.where(np.isnan(footprint), 0, weight)
    both = (weight > 0) & ~np.isnan(other)
    if not both.any() or weight[both].sum() < _LEAST_SHARED * weight.sum():
        return np.nan, np.nan
    share = weight[both] / weight[both].sum()
    a, b = footprint[both].astype(float), other[both].astype(float)
    difference = np.sqrt(share @ (a - b) ** 2)
    a, b = a - share @ a, b - share @ b
    scale = np.sqrt((share @ a**2) * (share @ b**2))
    return float(difference), float(share @ (a * b) / scale) if scale > 1e-12 else np.nan
