"""Polygons in Google's encoded polyline format."""

from typing import Any

import numpy as np
import pandas as pd
import shapely
from numpy.typing import NDArray

from windthrow.engine.errors import InputError

_DEGREES = 1e-5
_FIRST_CHARACTER, _CONTINUES = 63, 0x20
_MAX_CHARACTERS = 7


def decode_polygons(texts: pd.Index, *, source: object) -> NDArray[Any]:
    """A polygon for each text, whose rings are separated by a space. None if it has no ring.

    A ring inside another is a hole.
    """
    rings = pd.Series(texts).str.split().explode().dropna()
    shapes = np.full(len(texts), None, object)
    if rings.empty:
        return shapes
    ring, points = _points(rings.tolist(), source)
    sizes = np.bincount(ring, minlength=len(rings))
    closed = sizes[ring] >= 3
    outlines = shapely.linearrings(points[closed], indices=np.cumsum(sizes >= 3)[ring[closed]] - 1)
    owner, parts = rings.index.to_numpy()[sizes >= 3], shapely.polygons(outlines)
    shapes[owner] = parts
    for later in np.flatnonzero(owner[1:] == owner[:-1]) + 1:
        first = later == 1 or owner[later - 2] != owner[later]
        so_far = parts[later - 1] if first else shapes[owner[later]]
        pair = shapely.make_valid([so_far, parts[later]], method="structure", keep_collapsed=False)
        shapes[owner[later]] = shapely.symmetric_difference(*pair)
    return shapes


def _points(rings: list[str], source: object) -> tuple[NDArray[Any], NDArray[np.float64]]:
    """The ring of each point, and its longitude and latitude."""
    codes = np.frombuffer("".join(rings).encode(), np.uint8).astype(np.int64) - _FIRST_CHARACTER
    ends = np.flatnonzero(codes < _CONTINUES)
    widths = np.diff(ends, prepend=-1)
    ring_ends = np.cumsum([len(ring) for ring in rings]) - 1
    if (
        ((codes < 0) | (codes >= 2 * _CONTINUES)).any()
        or not np.isin(ring_ends, ends[1::2]).all()
        or widths.max() > _MAX_CHARACTERS
    ):
        raise InputError(f"{source} has a shape that is not an encoded polyline. Check the file.")
    starts = ends - widths + 1
    shifts = 5 * (np.arange(len(codes)) - np.repeat(starts, widths))
    numbers = np.add.reduceat((codes & 0x1F) << shifts, starts)
    moves = np.where(numbers & 1, ~(numbers >> 1), numbers >> 1).reshape(-1, 2)
    ring = np.searchsorted(ring_ends, ends[1::2])
    walked = moves.cumsum(axis=0)
    origins = (walked - moves)[np.searchsorted(ring, ring)]
    return ring, (walked - origins)[:, ::-1] * _DEGREES
