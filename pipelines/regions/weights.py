"""The weights of a user's areas on a store's grid."""

import numpy as np
import shapely

from windthrow.engine.errors import InputError
from windthrow.engine.grid import Grid
from windthrow.engine.zonal.weights import Weights, area_weights, near_grid
from windthrow.pipelines.runtime import summary
from windthrow.storage.areas import Areas
from windthrow.storage.cube import Cube


def weights_on(cube: Cube, areas: Areas, *, stage: str) -> Weights:
    """Refuses areas that all miss the grid, and counts them where only some do."""
    weights = area_weights(areas.geometry, cube.layout.grid)
    if not weights.inside.any():
        raise outside(areas, cube.layout.grid, str(cube))
    summary.count(stage, "areas outside the raster", int(np.count_nonzero(~weights.inside)))
    return weights


def require_overlap(areas: Areas, grid: Grid, raster: str) -> None:
    """A quick test by bounding boxes, for before the raster is stored."""
    if not near_grid(areas.geometry, grid):
        raise outside(areas, grid, raster)


def outside(areas: Areas, grid: Grid, raster: str) -> InputError:
    west, south, east, north = shapely.total_bounds(areas.geometry)
    return InputError(
        f"The areas (lat {south:g} to {north:g}, lon {west:g} to {east:g}) lie outside {raster}, "
        f"which has {grid}. Check the areas' coordinate system, or ingest data that covers them."
    )
