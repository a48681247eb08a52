"""The five classes of duration."""

import numpy as np
from numpy.typing import NDArray

CLASS_COLUMNS = ["p_under_30min", "p_30min_to_1h", "p_1h_to_3h", "p_3h_to_6h", "p_over_6h"]
CLASS_LABELS = ["under 30 min", "30 min to 1 h", "1 to 3 h", "3 to 6 h", "over 6 h"]
CLASSES = len(CLASS_COLUMNS)
UNKNOWN = -1
LONG_S = 6 * 3600
# The first second of each class. The paper's last class is "greater than 6 hours".
_STARTS_S = np.array([1800, 3600, 3 * 3600, LONG_S + 1])


def classify(
    start: NDArray[np.int64], end: NDArray[np.int64], still_out: NDArray[np.bool_], until: int
) -> NDArray[np.intp]:
    """Each outage's class, as far as it was known at `until`. Times are in seconds.

    One that is `still_out` at `end` has a class only once it is over 6 hours old. No outage of the
    last 6 hours has one, since among them only the short ones could.
    """
    found = np.searchsorted(_STARTS_S, end - start, side="right")
    unsure = (still_out & (found < CLASSES - 1)) | (until - start <= LONG_S)
    return np.where(unsure, UNKNOWN, found)


def frequencies(labels: NDArray[np.intp], classes: int = CLASSES) -> NDArray[np.float64]:
    """The share of each class, with half an outage added so that none is impossible."""
    counts = np.bincount(labels, minlength=classes) + 0.5
    return counts / counts.sum()
