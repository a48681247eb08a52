"""Shapes as the strokes that draw them."""

from typing import Any, NamedTuple

import numpy as np
import shapely
from numpy.typing import NDArray


class Strokes(NamedTuple):
    """Rings and lines in order of `owner`, the position of their shape."""

    lines: NDArray[Any]
    owner: NDArray[np.intp]
    is_hole: NDArray[np.bool_]


def strokes(shapes: NDArray[Any]) -> Strokes:
    """Holes run the other way round, so that they stay empty."""
    parts, owner = shapely.get_parts(shapely.orient_polygons(shapes), return_index=True)
    flat = shapely.get_dimensions(parts) == 2
    rings, part = shapely.get_rings(parts[flat], return_index=True)
    lines, owner = np.r_[rings, parts[~flat]], np.r_[owner[flat][part], owner[~flat]]
    is_hole = np.r_[np.diff(part, prepend=-1) == 0, np.zeros((~flat).sum(), bool)]
    order = np.argsort(owner, kind="stable")
    return Strokes(lines[order], owner[order], is_hole[order])


def unwrapped(shapes: NDArray[Any]) -> tuple[NDArray[Any], float]:
    """The shapes in one piece where they straddle 180, and the longitude at which maps start."""
    lon = shapely.get_coordinates(shapes)[:, 0]
    if np.ptp(lon % 360) < np.ptp(lon) - 1:
        return shapely.transform(shapes, lambda xy: np.c_[xy[:, 0] % 360, xy[:, 1]]), 0.0
    return shapes, -180.0
