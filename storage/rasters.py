"""Opening GeoTIFFs and other rasters, on disk or at any fsspec URL."""

import warnings
from collections.abc import Iterator
from contextlib import contextmanager

import rasterio
from rasterio.errors import NotGeoreferencedWarning, RasterioError
from rasterio.io import DatasetReader

from windthrow.engine.errors import InputError
from windthrow.storage import buckets
from windthrow.storage.buckets.siblings import Siblings
from windthrow.storage.location import Location, Source

# GDAL's default is a share of the machine's memory, which blocks that are read once would fill.
_CACHE_BYTES = 64 << 20


def _opener(file: Location) -> object:
    if file.is_local:
        return None
    names_others = file.name.lower().endswith(".vrt")
    return Siblings(file) if file.protocol in buckets.EXTRAS and not names_others else file.fs


@contextmanager
def open_raster(source: Source) -> Iterator[DatasetReader]:
    """A raster that has a coordinate system. A remote one is read by ranges, not copied."""
    file = Location.of(source).require()
    try:
        with rasterio.Env(GDAL_CACHEMAX=_CACHE_BYTES):
            with warnings.catch_warnings():
                warnings.simplefilter("ignore", NotGeoreferencedWarning)
                raster = rasterio.open(file.path, opener=_opener(file))
            with raster:
                if raster.crs is None:
                    raise InputError(
                        f"{file} has no coordinate system (CRS). Set it with `gdal_edit -a_srs`."
                    )
                yield raster
    except RasterioError as error:
        cause = str(error.__cause__ or error).replace(file.path, file.name).rstrip(".")
        raise InputError(
            f"{file} cannot be read as a raster: {cause}. Give a whole GeoTIFF."
        ) from None
