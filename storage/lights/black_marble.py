"""Black Marble's daily HDF5 tiles: VNP46A1, VNP46A2 and their VJ146 twins, in both collections."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from typing import Any

import numpy as np
from numpy.typing import NDArray

from windthrow.engine.errors import InputError
from windthrow.engine.grid import Grid
from windthrow.engine.lights.mosaic import Window
from windthrow.storage.lights.names import plain
from windthrow.storage.lights.store import field_of
from windthrow.storage.location import Location

_TILE_DEGREES = 10
_GROUPS = ("VIIRS_Grid_DNB_2d", "VNP_Grid_DNB")
# Each layer's datasets, the preferred first. The gap-filled band is read only when named.
_DATASETS = {
    "radiance": ("DNB_BRDF-Corrected_NTL", "DNB_At_Sensor_Radiance", "DNB_At_Sensor_Radiance_500m"),
    "cloud_mask": ("QF_Cloud_Mask",),
    "quality": ("Mandatory_Quality_Flag",),
    "snow": ("Snow_Flag",),
    "sensor_flags": ("QF_DNB",),
    "solar_zenith": ("Solar_Zenith",),
    "sensor_zenith": ("Sensor_Zenith",),
    "pass_hour": ("UTC_Time",),
    "thermal": ("BrightnessTemperature_M15",),
    "lunar": ("DNB_Lunar_Irradiance", "Moon_Illumination_Fraction"),
}


def known_layers(bands: Sequence[str]) -> dict[str, str]:
    """The bands that bear one of Black Marble's names, by layer."""
    spelled = {plain(band): band for band in bands}
    return {
        layer: spelled[plain(name)]
        for layer, names in _DATASETS.items()
        for name in reversed(names)
        if plain(name) in spelled
    }


def inspect(file: Location, tile: str, band: str | None) -> tuple[Grid, dict[str, str]]:
    """The tile's grid, and the dataset of each layer."""
    with _fields(file) as group:
        names = list(group)
        layers = known_layers(names)
        if band is not None:
            layers["radiance"] = next((n for n in names if plain(n) == plain(band)), "")
        if not layers.get("radiance"):
            raise InputError(
                f"{file} has no {f'band {band!r}' if band else 'radiance band'}. "
                f"Name one with --band: {', '.join(names)}."
            )
        rows, columns = group[layers["radiance"]].shape
    # The tile's own lat and lon may be corners, so centres come from its id.
    west, north = -180 + _TILE_DEGREES * int(tile[1:3]), 90 - _TILE_DEGREES * int(tile[4:])
    dlat, dlon = _TILE_DEGREES / rows, _TILE_DEGREES / columns
    centre = {"lat0": north - dlat / 2, "lon0": west + dlon / 2}
    return Grid(**centre, dlat=dlat, dlon=dlon, rows=rows, columns=columns), layers


def read(file: Location, layers: Mapping[str, str], window: Window) -> dict[str, NDArray[Any]]:
    with _fields(file) as group:
        return {layer: _decode(group[name], layer, window) for layer, name in layers.items()}


def _decode(dataset: Any, layer: str, window: Window) -> NDArray[Any]:
    """By hand, since these files misspell the offset and give the valid range as text."""
    raw, field = dataset[window], field_of(layer)
    if field.fill is not None and layer != "solar_zenith":
        return raw.astype(field.dtype, copy=False)

    def attribute(*names: str, default: float) -> float:
        found = [np.ravel(dataset.attrs[name])[0] for name in names if name in dataset.attrs]
        return float(found[0]) if found else default

    values = raw.astype(np.float32)
    missing = values == np.float32(attribute("_FillValue", default=2**16 - 1))
    values *= attribute("scale_factor", default=1)
    values += attribute("add_offset", "offset", default=0)
    if layer == "sensor_zenith":  # Signed by the side of the scan.
        values = np.abs(values)
    values[missing | (values < 0)] = field.fill_value
    return values.astype(field.dtype, copy=False)


@contextmanager
def _fields(file: Location) -> Iterator[Any]:
    import h5py

    try:
        with (
            file.fs.open(file.path) as stream,
            h5py.File(file.path if file.is_local else stream, "r", locking=False) as tile,
        ):
            paths = (f"HDFEOS/GRIDS/{group}/Data Fields" for group in _GROUPS)
            path = next((path for path in paths if path in tile), None)
            if path is None:
                raise InputError(f"{file} holds no Black Marble grid. Download it again.")
            yield tile[path]
    except OSError:
        raise InputError(
            f"{file} is not a whole HDF5 file. It may be cut short, or a saved login page. "
            "Download it again."
        ) from None
