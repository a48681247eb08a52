"""A regular grid as areas."""

from collections.abc import Sequence

import geopandas as gpd

from windthrow.engine.areas import cells
from windthrow.engine.areas.shapes import normalise
from windthrow.engine.errors import InputError
from windthrow.storage.areas.value import Areas


def grid_areas(
    cell_km: float | Sequence[float], *, bbox: cells.Box | None = None, over: Areas | None = None
) -> Areas:
    """Cells of one size, or of a width and a height, that cover a box or other areas."""
    sizes = list(cell_km) if isinstance(cell_km, Sequence) else [cell_km]
    if len(sizes) not in (1, 2):
        raise InputError(f"The cell size is {cell_km}. Give one size, or a width and a height.")
    if bbox is None and over is not None:
        bbox = cells.extent(over.geometry)
    if bbox is None:
        raise InputError("A grid needs a place. Give a box, or areas for it to cover.")
    ids, boxes = cells.regular_cells(bbox, sizes[0], sizes[-1])
    shapes, _ = normalise(boxes)
    frame = gpd.GeoDataFrame({"area": ids}, geometry=shapes, crs="EPSG:4326")
    if over is not None:
        frame = frame.iloc[cells.overlapping(shapes, over.geometry)].reset_index(drop=True)
        if frame.empty:
            raise InputError("The areas lie outside the grid's box. Check its order: W S E N.")
    return Areas(frame)
