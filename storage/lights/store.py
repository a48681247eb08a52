"""The formats of the night-light store and of the tables made from it."""

from windthrow.storage.cube import Field, cube_format
from windthrow.storage.publishing import Format

LIGHTS = cube_format("lights", version=1)
NIGHTS = Format(
    name="nights",
    version=1,
    owns=("values", "estimates", "events", "impacts", "recovery", "map.png", "map.parquet"),
    command="lights",
)

VIIRS_UNITS = "nW cm-2 sr-1"
DMSP_UNITS = "DN"
# Layers that `lights` summarises by area, under the radiance's mask.
MEASURED = ("radiance", "thermal", "lunar", "sensor_zenith")

_CODES = {
    "flags": ("uint16", 2**15, "DMSP-OLS flag bits"),
    "cloud_mask": ("uint16", 2**16 - 1, "Black Marble QF_Cloud_Mask"),
    "sensor_flags": ("uint16", 2**16 - 1, "Black Marble QF_DNB"),
    "quality": ("uint8", 255, "Black Marble Mandatory_Quality_Flag"),
    "snow": ("uint8", 255, "Black Marble Snow_Flag"),
    "solar_zenith": ("uint8", 255, "solar zenith angle in whole degrees"),
    "looks": ("uint16", 2**16 - 1, "cloud-free looks in the composite"),
    "satellite": ("uint8", 0, "number of the DMSP satellite"),
}
BIT_LAYERS = ("flags", "cloud_mask", "sensor_flags")
_QUANTITIES = {
    "radiance": (None, "night light"),
    "thermal": ("K", "thermal infrared brightness temperature"),
    "lunar": ("", "moonlight, in the product's own unit"),
    "sensor_zenith": ("degree", "sensor zenith angle"),
    "pass_hour": ("", "UTC hours from the start of the frame's date to the pass"),
    "annual_light": (None, "annual mean detected light times detection frequency"),
    "annual_stable": (None, "annual stable lights"),
    "annual_percent": ("percent", "annual frequency of light detection"),
}


def annual_layer(kind: str, satellite: int) -> str:
    """The layer whose frame of 1 January holds a DMSP satellite's composite of that year."""
    return f"annual_{kind}_F{satellite}"


def field_of(layer: str, radiance_units: str = "") -> Field:
    if layer in _CODES:
        dtype, fill, meaning = _CODES[layer]
        return Field(dtype=dtype, fill=fill, attrs={"long_name": meaning})
    units, meaning = _QUANTITIES[layer.partition("_F")[0]]
    units = radiance_units if units is None else units
    return Field(attrs={"long_name": meaning} | ({"units": units} if units else {}))
