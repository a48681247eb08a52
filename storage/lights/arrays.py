"""xarray rasters as dated clips, so that they are placed, merged and masked as files are."""

from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any

import numpy as np
from rasterio import MemoryFile

from windthrow.engine.errors import InputError
from windthrow.storage.lights.store import DMSP_UNITS
from windthrow.storage.publishing import key_of

if TYPE_CHECKING:
    import xarray as xr

_AXES = (("x", "y"), ("lon", "lat"), ("longitude", "latitude"))


@dataclass(frozen=True)
class Clip:
    """One date as GeoTIFF bytes, which travel to a worker that shares no disk."""

    name: str
    content: bytes = field(repr=False)

    def __str__(self) -> str:
        return self.name

    def stamp(self) -> str:
        return key_of(self.content)


def clips_of(raster: "xr.DataArray | xr.Dataset") -> list[Clip]:
    """Variables are bands. Several dates that all start a month or a year are composites."""
    layers = _north_up(_as_layers(raster))
    if "time" not in layers.coords or layers["time"].dtype.kind != "M":
        raise InputError(
            "The raster has no dates. Give it some, as in "
            'raster.assign_coords(time=numpy.datetime64("2021-02-16")).'
        )
    if "time" not in layers.dims:
        layers = layers.expand_dims("time")
    layers = layers.squeeze([d for d, n in layers.sizes.items() if n == 1 and d == "band"], True)
    if extra := set(layers.dims) - {"time", "y", "x"}:
        raise InputError(
            f"The raster has the further dimension '{extra.pop()}'. Select one of its values, "
            "or make them variables, as `open_rasterio(..., band_as_variable=True)` does."
        )
    days = layers["time"].to_numpy().astype("M8[D]")
    unit = next((u for u in "YM" if len(days) > 1 and (days == days.astype(f"M8[{u}]")).all()), "D")
    units = [part.attrs.get("units") for part in (layers, *layers.data_vars.values())]
    label = "DMSP raster" if DMSP_UNITS in units else "raster"
    return [
        Clip(f"{label} of {day}", _geotiff(layers.isel(time=n)))
        for n, day in enumerate(days.astype(f"M8[{unit}]"))
    ]


def _as_layers(raster: Any) -> "xr.Dataset":
    """With fills as NaN and scales applied, and bands under their descriptions."""
    import xarray as xr

    if isinstance(raster, xr.DataArray):
        raster = raster.to_dataset(name=raster.name or "radiance")
    described = {
        name: str(values.attrs["long_name"])
        for name, values in raster.data_vars.items()
        if str(name).startswith("band_") and "long_name" in values.attrs
    }
    return xr.decode_cf(raster.rename(described), decode_coords="all")


def _north_up(layers: Any) -> Any:
    import rioxarray  # noqa: F401  Adds the `rio` accessor.

    axes = next((pair for pair in _AXES if set(pair) <= set(layers.indexes)), None)
    crs = layers.rio.crs or (None if axes == _AXES[0] else "EPSG:4326")
    if axes is None or crs is None:
        raise InputError(
            "The raster is not placed on the Earth. Give it the coordinates lon and lat, "
            "or x and y with a coordinate system, as in raster.rio.write_crs(4326)."
        )
    layers = layers[[name for name in layers.data_vars if set(axes) <= set(layers[name].dims)]]
    layers = layers.rename({old: new for old, new in zip(axes, "xy", strict=True) if old != new})
    layers = layers.sortby("x").sortby("y", ascending=False)
    for steps in (np.diff(layers[axis]) for axis in "xy"):
        if not len(steps) or not np.allclose(steps, steps.mean(), rtol=0.02, atol=0):
            raise InputError("The raster's coordinates are no regular grid. Resample it to one.")
    return layers.rio.write_crs(crs)


def _geotiff(layers: Any) -> bytes:
    bands = layers.to_dataarray("band").transpose("band", "y", "x")
    count, height, width = bands.shape
    place = {"crs": layers.rio.crs, "transform": layers.rio.transform(recalc=True)}
    with MemoryFile() as memory:
        with memory.open(
            "GTiff", width, height, count, dtype="float32", nodata=np.nan, **place
        ) as file:
            file.write(bands.to_numpy().astype(np.float32))
            file.descriptions = tuple(map(str, layers.data_vars))
        return bytes(memory.getbuffer())
