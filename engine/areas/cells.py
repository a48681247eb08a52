"""Regular grids of cells as areas."""

import math

import numpy as np
import shapely
from numpy.typing import NDArray

from windthrow.engine.areas.shapes import Shapes
from windthrow.engine.errors import InputError
from windthrow.engine.grid import EARTH_RADIUS_KM

Box = tuple[float, float, float, float]
MAX_CELLS = 2_000_000
_KM_PER_DEGREE = math.radians(EARTH_RADIUS_KM)
_SLIVER = 1e-9


def extent(shapes: Shapes) -> Box:
    """The narrowest box round the shapes. Across the antimeridian, east is past 180."""
    west, south, east, north = shapely.bounds(shapely.get_parts(shapes)).T
    turn = np.where(west < 0, 360, 0)
    if (east + turn).max() - (west + turn).min() < east.max() - west.min() - _SLIVER:
        west, east = west + turn, east + turn
    return west.min(), south.min(), east.max(), north.max()


def regular_cells(box: Box, width_km: float, height_km: float) -> tuple[list[str], Shapes]:
    """Ids and rectangles that cover the box from its north-west corner, row by row.

    Cells are equal in degrees, and have the given size at the middle latitude of the box.
    """
    west, south, east, north = box
    if east < west:
        east += 360
    if not (-90 <= south < north <= 90 and -180 <= west < east <= min(west + 360, 540)):
        raise InputError(f"The box {tuple(box)} is not west, south, east, north in degrees.")
    if not (0 < width_km < math.inf and 0 < height_km < math.inf):
        raise InputError(f"The cell size is {width_km} x {height_km} km. Give sizes above 0.")
    dlat = height_km / _KM_PER_DEGREE
    dlon = width_km / (_KM_PER_DEGREE * math.cos(math.radians((south + north) / 2)))
    rows = max(math.ceil((north - south) / dlat - _SLIVER), 1)
    columns = max(math.ceil((east - west) / dlon - _SLIVER), 1)
    if rows * columns > MAX_CELLS:
        raise InputError(
            f"The grid would have {rows * columns:,} cells, over the limit of {MAX_CELLS:,}. "
            "Give larger cells or a smaller box."
        )
    lons = np.minimum(west + dlon * np.arange(columns + 1), west + 360)
    lats = np.maximum(north - dlat * np.arange(rows + 1), -90)
    row, column = np.divmod(np.arange(rows * columns), columns)
    digits = len(str(max(rows, columns) - 1))
    ids = [f"r{r:0{digits}}c{c:0{digits}}" for r in range(rows) for c in range(columns)]
    return ids, shapely.box(lons[column], lats[row + 1], lons[column + 1], lats[row])


def overlapping(cells: Shapes, shapes: Shapes) -> NDArray[np.intp]:
    """The positions of the cells that hold some of the shapes, and do not merely touch them."""
    inner = shapely.buffer(cells, -_SLIVER, join_style="mitre")
    lines = shapely.get_dimensions(shapes) < 2
    hits = [
        shapely.STRtree(candidates).query(shapes[chosen], predicate="intersects")[1]
        for candidates, chosen in ((inner, ~lines), (cells, lines))
    ]
    return np.unique(np.concatenate(hits))
