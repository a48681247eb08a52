"""A static raster, such as forest height, reduced to the cells of a weather grid."""

import math
import warnings

import numpy as np
from numpy.typing import NDArray

from windthrow.engine.errors import InputError
from windthrow.engine.grid import Grid
from windthrow.engine.storms.statistics import StaticRaster
from windthrow.storage.location import Location
from windthrow.storage.rasters import open_raster

# Pixels are first averaged to this many across a weather cell: 1.7 km on ERA5's grid, as in
# Tervo et al. (2021).
SAMPLES = 16
_BAND_SAMPLES = 2**22


def reduce_to_grid(source: Location, grid: Grid) -> StaticRaster:
    """From the first band of a raster in any CRS and at any resolution."""
    from rasterio import Affine
    from rasterio.enums import Resampling
    from rasterio.vrt import WarpedVRT
    from rasterio.warp import transform_bounds

    layers = np.full((5, *grid.shape), np.nan)
    with open_raster(source) as raster:
        west, south, east, north = transform_bounds(raster.crs, "EPSG:4326", *raster.bounds)
        width = (east - west) % 360 or 360
        rows = np.flatnonzero((grid.lats >= south - grid.dlat) & (grid.lats <= north + grid.dlat))
        eastward = (grid.lons - west + grid.dlon) % 360
        columns = np.flatnonzero(eastward <= width + 2 * grid.dlon)
        coarse = width / raster.width > grid.dlon / SAMPLES
        for row_band, column_band in _windows(rows, columns):
            left = grid.lons[column_band[0]] - grid.dlon / 2
            top = grid.lats[row_band[0]] + grid.dlat / 2
            with WarpedVRT(
                raster,
                crs="EPSG:4326",
                transform=Affine(grid.dlon / SAMPLES, 0, left, 0, -grid.dlat / SAMPLES, top),
                height=len(row_band) * SAMPLES,
                width=len(column_band) * SAMPLES,
                resampling=Resampling.nearest if coarse else Resampling.average,
                dtype="float64",
                nodata=math.nan,
            ) as warped:
                samples = warped.read(1) * raster.scales[0] + raster.offsets[0]
            layers[:, row_band[:, None], column_band] = _reduce(samples)
    share, mean, mean_square, low, high = layers
    if not np.nansum(share):
        raise InputError(f"{source} has no value on the weather's grid ({grid}). Check its CRS.")
    return StaticRaster(share, mean, mean_square, low.astype("f4"), high.astype("f4"))


def _windows(
    rows: NDArray[np.intp], columns: NDArray[np.intp]
) -> list[tuple[NDArray[np.intp], NDArray[np.intp]]]:
    if not (len(rows) and len(columns)):
        return []
    bands = min(len(rows), -(-len(rows) * len(columns) * SAMPLES**2 // _BAND_SAMPLES))
    stretches = np.split(columns, np.flatnonzero(np.diff(columns) > 1) + 1)
    return [(band, stretch) for band in np.array_split(rows, bands) for stretch in stretches]


def _reduce(samples: NDArray[np.float64]) -> list[NDArray[np.float64]]:
    cells, within = samples.reshape(len(samples) // SAMPLES, SAMPLES, -1, SAMPLES), (1, 3)
    with warnings.catch_warnings(action="ignore", category=RuntimeWarning):  # Cells with no value.
        return [
            (~np.isnan(cells)).mean(axis=within),
            np.nanmean(cells, axis=within),
            np.nanmean(cells**2, axis=within),
            np.nanmin(cells, axis=within),
            np.nanmax(cells, axis=within),
        ]
