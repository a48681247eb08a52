"""Night lights in GeoTIFFs: DMSP segments and composites, monthly composites, and clips."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from typing import Any

import numpy as np
from numpy.typing import NDArray
from rasterio import MemoryFile
from rasterio.enums import Resampling
from rasterio.vrt import WarpedVRT

from windthrow.engine.errors import InputError
from windthrow.engine.grid import Grid
from windthrow.engine.lights.mosaic import Window
from windthrow.storage.lights.arrays import Clip
from windthrow.storage.lights.black_marble import known_layers
from windthrow.storage.lights.names import DMSP_NIGHTLY, Name, plain
from windthrow.storage.lights.store import DMSP_UNITS, field_of
from windthrow.storage.location import Location
from windthrow.storage.rasters import open_raster

# Black Marble's fills, raw and scaled, which clips often keep without declaring them.
_HIGH_FILLS, _LOWEST_RADIANCE = (65535, 6553.5), -90
_OLS_FILL = 255
_TIR_KELVIN_OFFSET, _TIR_KELVIN_SCALE = 190, 0.4706
# Of a clip's further bands, these are read. It does not say how angles and temperatures are scaled.
_BESIDE_RADIANCE = ("flags", "cloud_mask", "quality", "snow", "sensor_flags", "looks", "pass_hour")
File = Location | Clip


def is_gap_filled(band: str) -> bool:
    return "gapfilled" in plain(band)


def inspect(file: File, name: Name, band: str | None) -> tuple[Grid, dict[str, str]]:
    """The file's grid, and the band of each layer."""
    with _lon_lat(file) as raster:
        bands = _bands(raster)
        dlon, _, west, _, dlat, north = raster.transform[:6]
        rows, columns = raster.shape
    centre = {"lat0": north + dlat / 2, "lon0": (west + dlon / 2 + 180) % 360 - 180}
    grid = Grid(**centre, dlat=-dlat, dlon=dlon, rows=rows, columns=columns)
    if name.layer:
        return grid, {name.layer: bands[0]}
    layers = {layer: layer for layer in ("radiance", *_BESIDE_RADIANCE) if layer in bands}
    layers |= known_layers(bands)
    if "cf_cvg" in bands:
        layers["looks"] = "cf_cvg"
    if band is not None:
        chosen = [b for n, b in enumerate(bands, 1) if plain(band) in (plain(b), str(n))]
    elif "radiance" in layers:
        chosen = [layers["radiance"]]
    else:
        chosen = [found for found in bands if found not in layers.values()]
        chosen = [found for found in chosen if not is_gap_filled(found)] or chosen
    if len(chosen) != 1:
        problem = f"has no band '{band}'" if band else "does not say which band is the radiance"
        raise InputError(f"{file} {problem}. Name one with --band: {', '.join(bands)}.")
    beside = {layer: layers[layer] for layer in _BESIDE_RADIANCE if layer in layers}
    return grid, beside | {"radiance": chosen[0]}


def read(
    file: File, name: Name, layers: Mapping[str, str], window: Window
) -> dict[str, NDArray[Any]]:
    with _lon_lat(file) as raster:
        bands = _bands(raster)
        return {
            layer: _decode(raster, bands.index(band), name, layer, window)
            for layer, band in layers.items()
        }


def _decode(raster: Any, index: int, name: Name, layer: str, window: Window) -> NDArray[Any]:
    field = field_of(layer)
    segment = name.product == DMSP_NIGHTLY
    raw = raster.read(index + 1, window=tuple((w.start, w.stop) for w in window), masked=True)
    missing, raw = np.ma.getmaskarray(raw) | ~np.isfinite(raw.data), raw.data
    if segment and layer == "flags":
        return np.nan_to_num(raw, nan=2**15).astype(np.int32).astype(np.uint16)
    if field.fill is not None:
        # Zero is a real code, even where a clipping tool declared it as no data.
        return np.where(missing & (raw != 0), field.fill, np.nan_to_num(raw).astype(field.dtype))
    if segment and layer == "thermal":  # Its no-data value is valid too; the radiance tells.
        return (_TIR_KELVIN_OFFSET + _TIR_KELVIN_SCALE * raw).astype(np.float32)
    if name.units == DMSP_UNITS:
        missing |= (raw < 0) | (raw == _OLS_FILL)
    else:
        missing |= (raw < _LOWEST_RADIANCE) | np.isin(raw, _HIGH_FILLS)
    values = np.where(missing, np.float32(np.nan), raw)
    return (values * raster.scales[index] + raster.offsets[index]).astype(np.float32)


def _bands(raster: Any) -> list[str]:
    return [text or str(number) for number, text in enumerate(raster.descriptions, 1)]


@contextmanager
def _open(file: File) -> Iterator[Any]:
    if isinstance(file, Clip):
        with MemoryFile(file.content) as memory, memory.open() as raster:
            yield raster
    else:
        with open_raster(file) as raster:
            yield raster


@contextmanager
def _lon_lat(file: File) -> Iterator[Any]:
    """The raster north up in longitude and latitude, reprojected by area if it is not."""
    with _open(file) as raster:
        dlon, shear, _, turn, dlat, _ = raster.transform[:6]
        if raster.crs.is_geographic and dlon > 0 > dlat and shear == turn == 0:
            yield raster
            return
        # Flags cannot be averaged, so a file of several bands takes the nearest cell.
        method = Resampling.average if raster.count == 1 else Resampling.nearest
        options = {"nodata": np.nan, "dtype": "float32", "resampling": method}
        with WarpedVRT(raster, crs="EPSG:4326", **options) as warped:
            yield warped
