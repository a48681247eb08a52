"""When a satellite passed, and which of a night's passes a cell keeps."""

from collections.abc import Mapping
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from windthrow.engine.lights.masks import Tables, apply_masks

_VIIRS_SOLAR_HOUR = 1.5


def nominal_hour(lon: ArrayLike) -> NDArray[np.float64]:
    """The UTC hour at which VIIRS passes at night: about 01:30 local solar time."""
    return (_VIIRS_SOLAR_HOUR - np.asarray(lon) / 15) % 24


def night_of(moment: np.datetime64, lon: float) -> np.datetime64:
    """The date of the morning that ends the night, which runs from solar noon to solar noon."""
    return (moment + np.timedelta64(round(lon * 240) + 12 * 3600, "s")).astype("M8[D]")


def preferred(
    new: Mapping[str, NDArray[Any]], held: Mapping[str, NDArray[Any]], tables: Tables
) -> NDArray[np.bool_]:
    """The cells in which a pass displaces the one held.

    A clear view beats a masked one, which beats none. Among equals the earliest pass wins, then
    the newer satellite. That is a total order, so the order of arrival does not matter.
    """
    ours, theirs = _standing(new, tables), _standing(held, tables)
    same_time = new["pass_hour"] == held["pass_hour"]
    first = np.where(
        same_time, new["satellite"] >= held["satellite"], new["pass_hour"] < held["pass_hour"]
    )
    return (ours > theirs) | ((ours == theirs) & (ours > 0) & first)


def _standing(layers: Mapping[str, NDArray[Any]], tables: Tables) -> NDArray[np.int8]:
    masked = layers["radiance"][None].copy()
    apply_masks(masked, {name: layers[name][None] for name in tables}, tables)
    return np.isfinite(layers["radiance"]).astype(np.int8) + np.isfinite(masked[0])
