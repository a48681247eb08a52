"""Small areas and rasters with known answers."""

import geopandas as gpd
import numpy as np
import rasterio
import shapely


def boxes(**bounds):
    """Areas by id, from west, south, east and north."""
    shapes = [shapely.box(*box) for box in bounds.values()]
    return gpd.GeoDataFrame({"area": list(bounds)}, geometry=shapes, crs=4326)


def in_a_row(ids):
    """Half-degree squares, eastward from 84 W, 42 N."""
    return boxes(**{name: (-84 + n / 2, 42, -83.5 + n / 2, 42.5) for n, name in enumerate(ids)})


def area_km2(shapes):
    """On the sphere, by PROJ."""
    return gpd.GeoSeries(shapes, crs=4326).to_crs("+proj=cea +R=6371008.8").area.to_numpy() / 1e6


def write_raster(path, values, transform, crs=4326, **options):
    values = np.asarray(values)
    shape = {"height": values.shape[0], "width": values.shape[1], "dtype": values.dtype.name}
    affine = rasterio.Affine(*transform)
    with rasterio.open(path, "w", count=1, crs=crs, transform=affine, **shape, **options) as file:
        file.write(values, 1)
    return path
