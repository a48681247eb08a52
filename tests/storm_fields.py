"""Random fields, and a plain reference, for the tests of storm objects."""

import numpy as np
import pandas as pd
import shapely
from scipy import ndimage
from skimage import measure

from windthrow.engine.grid import Grid
from windthrow.engine.storms import objects
from windthrow.engine.storms.settings import Layer, Method

REGION = Grid(lat0=60, lon0=-3, dlat=0.5, dlon=0.5, rows=17, columns=23)
GLOBE = Grid(lat0=90, lon0=-180, dlat=15, dlon=15, rows=13, columns=24)


def rough(seed, grid, steps, *, smooth=1.0, holes=0.0):
    """Values around 15, rounded so that many equal it exactly."""
    random = np.random.default_rng(seed)
    noise = ndimage.gaussian_filter(random.normal(size=(steps, *grid.shape)), smooth, mode="wrap")
    values = np.round(14 + 4 * noise / noise.std()).astype("f4")
    values[random.random(values.shape) < holes] = np.nan
    return values


def reference_labels(passing, grid):
    """scikit-image's labels, joined across the seam and numbered by first cell."""
    labels = measure.label(passing, connectivity=1)
    for row in range(grid.rows if grid.wraps else 0):
        west, east = labels[row, 0], labels[row, -1]
        if west and east:
            labels[labels == max(west, east)] = min(west, east)
    return np.searchsorted(np.union1d(labels, 0), labels)


def find_objects(grid, *, divide_lows_hpa=None, **fields):
    layers = (Layer("wind", 15),) if "gust" in fields else (Layer("pressure", 1000),)
    method = Method(layers=layers, divide_lows_hpa=divide_lows_hpa)
    setup = objects.Setup(grid=grid, method=method, fields=list(fields))
    found = objects.find(setup, lambda name: iter([(0, fields[name])]), None)
    return pd.DataFrame(found.columns | {"geometry": shapely.from_wkb(found.outlines.to_numpy())})
