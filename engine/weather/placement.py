"""From a file's latitudes and longitudes to a `Grid`, and the cells to take for it."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike, NDArray

from windthrow.engine.errors import InputError
from windthrow.engine.grid import SAME_PLACE_CELLS, Grid

# The rounding of a longitude near 360 that was stored as float32.
_FLOAT32_DEGREES = 3e-5
_DENOMINATORS = (1, 10, 100, 120, 240, 1000, 3600, 10_000)
# Over four times ERA5-Land's globe. A task holds at least one whole frame of each field.
MAX_CELLS = 30_000_000
Box = tuple[float, float, float, float]


@dataclass(frozen=True)
class Placement:
    """`rows` and `columns` give, for each of the grid's, its position in the file."""

    grid: Grid
    rows: NDArray[np.intp]
    columns: NDArray[np.intp]

    @property
    def window(self) -> tuple[slice, slice]:
        """The smallest part of the file's frame that holds the grid."""
        rows, columns = self.rows, self.columns
        return slice(rows.min(), rows.max() + 1), slice(columns.min(), columns.max() + 1)

    def arrange(self, frames: NDArray[np.float32]) -> NDArray[np.float32]:
        """Frames of the `window`, in the grid's order. A view, unless cells must be moved."""
        for axis, positions in ((1, self.rows), (2, self.columns)):
            steps = np.diff(positions)
            if (steps == -1).all():
                frames = np.flip(frames, axis)
            elif not (steps == 1).all():
                within = positions - positions.min()
                runs = np.split(within, np.flatnonzero(steps != 1) + 1)
                parts = [frames.swapaxes(0, axis)[run[0] : run[-1] + 1] for run in runs]
                frames = np.concatenate([part.swapaxes(0, axis) for part in parts], axis)
        return frames


def checked_box(bbox: Sequence[float] | None) -> Box | None:
    if bbox is None:
        return None
    if len(bbox) == 4 and np.isfinite(bbox).all():
        west, south, east, north = map(float, bbox)
        if -90 <= south < north <= 90 and max(abs(west), abs(east)) <= 360 and west != east:
            return west, south, east, north
    raise InputError(
        f"The bbox {list(bbox)} is not a box. Give west, south, east and north, in degrees."
    )


def place(lats: ArrayLike, lons: ArrayLike, bbox: Box | None = None) -> Placement:
    """Keep the cells whose centres lie in the box, edges included. West > east crosses 180."""
    lat, lon = np.asarray(lats, np.float64), np.asarray(lons, np.float64)
    if min(len(lat), len(lon)) < 2:
        raise InputError("It has a single row or column of cells. Give a grid of at least 2 x 2.")
    if not (np.abs(lat).max() <= 90 + _FLOAT32_DEGREES and np.abs(lon).max() <= 720):
        raise InputError("Its coordinates are not degrees. Regrid it to latitude and longitude.")
    rows = np.argsort(-lat, kind="stable")
    columns, eastward = _eastward(lon)
    lat0, dlat = _regular(lat[rows], "latitudes")
    lon0, dlon = _regular(eastward, "longitudes")
    whole = Grid(lat0=lat0, lon0=lon0, dlat=-dlat, dlon=dlon, rows=len(rows), columns=len(columns))
    kept_rows, kept_columns = _inside(whole, bbox or (-180, -90, 180, 90))
    if len(kept_rows) * len(kept_columns) > MAX_CELLS:
        raise InputError(
            f"Its grid has {len(kept_rows):,} x {len(kept_columns):,} cells, and the limit is "
            f"{MAX_CELLS:,}. Give a bbox, or coarsen it."
        )
    grid = Grid(
        lat0=float(whole.lats[kept_rows[0]]),
        lon0=round((float(whole.lons[kept_columns[0]]) + 180) % 360 - 180, 10),
        dlat=whole.dlat,
        dlon=whole.dlon,
        rows=len(kept_rows),
        columns=len(kept_columns),
    )
    return Placement(grid, rows[kept_rows], columns[kept_columns])


def _eastward(lon: NDArray[np.float64]) -> tuple[NDArray[np.intp], NDArray[np.float64]]:
    """Positions from west to east, less a column that repeats at 360, and their longitudes."""
    turned = (lon + 180 + _FLOAT32_DEGREES) % 360 - 180 - _FLOAT32_DEGREES
    order = np.argsort(turned, kind="stable")
    order = order[np.diff(turned[order], prepend=-np.inf) > 2 * _FLOAT32_DEGREES]
    gaps = np.diff(turned[order], prepend=turned[order[-1]] - 360)
    first = int(gaps.argmax()) if gaps.max() > 1.5 * gaps[0] else 0
    eastward = np.roll(turned[order], -first)
    eastward[len(order) - first :] += 360
    return np.roll(order, -first), eastward


def _regular(centres: NDArray[np.float64], name: str) -> tuple[float, float]:
    """The first centre and the step, as the round numbers that the file stands for."""
    gaps = max(len(centres) - 1, 1)
    step = (centres[-1] - centres[0]) / gaps
    error = np.abs(centres - centres[0] - step * np.arange(len(centres))).max()
    if step == 0 or error > SAME_PLACE_CELLS * abs(step) + _FLOAT32_DEGREES:
        raise InputError(f"Its {name} are not evenly spaced. Regrid it to a regular grid.")
    return _snap(centres[0], _FLOAT32_DEGREES / 2), _snap(step, _FLOAT32_DEGREES / gaps)


def _snap(value: float, tolerance: float) -> float:
    rounded = (round(value * parts) / parts for parts in _DENOMINATORS)
    return next((near for near in rounded if abs(near - value) <= tolerance), float(value))


def _inside(grid: Grid, bbox: Box) -> tuple[NDArray[np.intp], NDArray[np.intp]]:
    west, south, east, north = bbox
    slack = _FLOAT32_DEGREES
    rows = np.flatnonzero((grid.lats >= south - slack) & (grid.lats <= north + slack))
    width = east - west if east > west else east - west + 360
    offsets = (grid.lons - west + slack) % 360
    columns = np.flatnonzero(offsets <= width + 2 * slack)
    if len(columns) < grid.columns and grid.wraps:
        columns = columns[np.argsort(offsets[columns])]
    elif (np.diff(columns) > 1).any():
        raise InputError(f"The bbox cuts its grid ({grid}) in two. Check west and east.")
    if not (len(rows) and len(columns)):
        raise InputError(
            f"The bbox holds no cell of its grid ({grid}). Give weather that covers the place, "
            "or check the box's west, south, east and north."
        )
    return rows, columns
