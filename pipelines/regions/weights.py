"""The weights of a user's areas on a store's grid."""

import numpy as np
import shapely

from windthrow.engine.errors import InputError
from windthrow.engine.zonal import Weights, area_weights
from windthrow.pipelines.runtime import summary
from windthrow.storage.areas import Areas
from windthrow.storage.cube import Cube


def weights_on(cube: Cube, areas: Areas, *, stage: str) -> Weights:
    """Refuses areas that all miss the grid, and counts them where only some do."""
    weights = area_weights(areas.geometry, cube.layout.grid)
    if not weights.inside.any():
        west, south, east, north = shapely.total_bounds(areas.geometry)
        raise InputError(
            f"The areas (lat {south:g} to {north:g}, lon {west:g} to {east:g}) lie outside "
            f"{cube}, which has {cube.layout.grid}. Check the areas' coordinate system, or "
            "ingest data that covers them."
        )
    summary.count(stage, "areas outside the raster", int(np.count_nonzero(~weights.inside)))
    return weights
