"""Damage classes of storm objects (Tervo et al. 2021, section 3.3)."""

import numpy as np
from numpy.typing import ArrayLike, NDArray

LOW_DAMAGE_SHARE = 0.8


def class_limit(counts: ArrayLike) -> float:
    """The count at which class 2 starts: the lowest that leaves 80 % of damaging objects below."""
    values = np.asarray(counts, dtype=np.float64)
    damaging = values[values > 0]
    if not len(damaging):
        return np.inf
    highest_low = np.quantile(damaging, LOW_DAMAGE_SHARE, method="inverted_cdf")
    return float(np.floor(highest_low) + 1)


def damage_classes(counts: ArrayLike, limit: float) -> NDArray[np.int8]:
    """0 for no outage, 2 for `limit` or more, and 1 between."""
    values = np.asarray(counts)
    return np.where(values >= limit, 2, values > 0).astype(np.int8)
