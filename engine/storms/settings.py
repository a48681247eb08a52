"""What counts as an object, and how objects are joined into tracks and storms."""

from collections.abc import Sequence
from dataclasses import dataclass
from numbers import Real
from typing import Literal, get_args

import numpy as np

from windthrow.engine.errors import InputError

Tracking = Literal["overlap", "paper"]
MAX_GUST_THRESHOLDS = 15

# The limits of Tervo et al. (2021), section 3.1.
LOW_REACH_KM = 500.0
WIND_REACH_KM = 200.0
SPEED_LIMIT_KMH = {"wind": 200.0, "pressure": 45.0}
# The centre of a fast cyclone. It may also jump by LOW_REACH_KM within a flat low.
CENTRE_SPEED_KMH = 100.0


@dataclass(frozen=True)
class Layer:
    """One kind of object at one threshold, which is a value or each cell's own percentile."""

    kind: Literal["wind", "pressure"]
    level: float
    is_percentile: bool = False

    @property
    def field(self) -> str:
        return "gust" if self.kind == "wind" else "pressure"

    @property
    def sign(self) -> int:
        """1 where cells pass at or above the threshold, and -1 at or below."""
        return 1 if self.kind == "wind" else -1

    @property
    def threshold(self) -> str:
        return f"{'p' if self.is_percentile else ''}{self.level:g}"


def gust_layers(thresholds: float | str | Sequence[float | str]) -> list[Layer]:
    """Layers for thresholds such as 15 or "p98": values from the lowest up, then percentiles."""
    listed = np.ravel(np.array(thresholds, dtype=object))
    layers = {_gust_layer(part) for item in listed for part in str(item).split(",")}
    if not 1 <= len(layers) <= MAX_GUST_THRESHOLDS:
        raise InputError(f"{len(layers)} gust thresholds given. Give 1 to {MAX_GUST_THRESHOLDS}.")
    return sorted(layers, key=lambda layer: (layer.is_percentile, layer.level))


def _gust_layer(text: str) -> Layer:
    text = text.strip().lower()
    try:
        level = float(f"{float(text.removeprefix('p')):g}")
    except ValueError:
        level = 0.0
    # A low percentile is far likelier to be a quantile, such as p0.98, than to be meant.
    if not (50 if text.startswith("p") else 1) <= level < 100:
        raise InputError(
            f"The gust threshold '{text}' is not usable. Give m/s from 1 to under 100, such as 15, "
            "or a local percentile from p50 up, such as p98."
        )
    return Layer("wind", level, text.startswith("p"))


def pressure_layer(threshold_hpa: float) -> Layer:
    if not (isinstance(threshold_hpa, Real) and 850 <= threshold_hpa <= 1100):
        raise InputError(
            f"The pressure threshold {threshold_hpa!r} is not usable. Give hPa, such as 1000."
        )
    return Layer("pressure", float(threshold_hpa))


@dataclass(frozen=True, kw_only=True)
class Method:
    """`layers` has pressure first, if present. The first wind layer gives the footprints."""

    layers: tuple[Layer, ...]
    tracking: Tracking = "overlap"
    divide_lows_hpa: float | None = None

    def __post_init__(self) -> None:
        if self.tracking not in get_args(Tracking):
            raise InputError(f"No tracking is named '{self.tracking}'. Choose overlap or paper.")
        if self.divide_lows_hpa is not None and not 0 < self.divide_lows_hpa <= 50:
            raise InputError("The depth that divides lows must be above 0, up to 50 hPa. Try 2.")

    @property
    def fields(self) -> list[str]:
        return list(dict.fromkeys(layer.field for layer in self.layers))

    @property
    def base(self) -> int | None:
        """The index of the first wind layer."""
        return next((n for n, layer in enumerate(self.layers) if layer.kind == "wind"), None)
