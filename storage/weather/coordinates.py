"""Where and when the frames of an xarray variable are, in the layouts that weather comes in."""

import re
from collections.abc import Hashable
from functools import lru_cache
from typing import Any

import numpy as np
import pandas as pd
import xarray as xr
from numpy.typing import NDArray

from windthrow.engine.errors import InputError
from windthrow.engine.weather.fields import MONTHLY
from windthrow.engine.weather.placement import Box, Placement, place
from windthrow.storage.cube import FINAL, PRELIMINARY

_PRELIMINARY_VERSION = 5
_LEADS = ("step", "forecast_hour", "forecast_period", "lead_time", "prediction_timedelta")
_MEMBERS = ("number", "member", "realization", "ensemble_member")
_LEVEL_UNITS = ("hpa", "pa", "millibar", "millibars", "mb")
_SECONDS = {"s": 1, "m": 60, "h": 3600, "d": 86400}


def horizontal(dataset: xr.Dataset) -> tuple[xr.Variable, xr.Variable]:
    """The latitudes and longitudes."""
    if "date" in dataset.dims and dataset["date"].dtype.kind in "iu":
        raise InputError(MONTHLY)
    lat, lon = _axis(dataset, "latitude", "n", "y"), _axis(dataset, "longitude", "e", "x")
    if lat is None or lon is None or lat.dims == lon.dims:
        raise InputError(
            "It has no one-dimensional latitude and longitude. Regrid it to a regular grid."
        )
    return lat, lon


def _axis(dataset: xr.Dataset, name: str, direction: str, letter: str) -> xr.Variable | None:
    crs = dataset.variables.get("spatial_ref")
    geographic = crs is not None and crs.attrs.get("grid_mapping_name") == "latitude_longitude"
    names = (name, name[:3], name[:4], *([letter] if geographic else []))
    for own, variable in dataset.variables.items():
        units = str(variable.attrs.get("units", "")).lower()
        marked = variable.attrs.get("standard_name") == name
        marked = marked or bool(re.match(f"degrees?_?{direction}", units))
        if variable.ndim == 1 and (marked or str(own).lower() in names):
            return variable
    return None


def placement(lat: xr.Variable, lon: xr.Variable, bbox: Box | None) -> Placement:
    return _placement(*(axis.to_numpy().astype(np.float64).tobytes() for axis in (lat, lon)), bbox)


@lru_cache(maxsize=8)
def _placement(lats: bytes, lons: bytes, bbox: Box | None) -> Placement:
    """Thousands of files share one."""
    return place(np.frombuffer(lats), np.frombuffer(lons), bbox)


class FrameAxes:
    """The dimensions of a variable other than its rows and columns, flattened into frames.

    `unusable` says why the variable is no field through time, if it is not.
    """

    def __init__(self, dataset: xr.Dataset, leading: list[Hashable]) -> None:
        self._dataset = dataset
        self._known = {
            str(name).lower(): variable
            for name, variable in dataset.variables.items()
            if set(variable.dims) <= set(leading)
        }
        self._clock = self._find_clock()
        timed = [axis for axis in (self._clock, self._first(_LEADS)) if axis is not None]
        in_time = [dim for axis in timed for dim in axis.dims]
        self.dims = list(dict.fromkeys([*in_time, *leading]))
        labels = (self._first(_MEMBERS), self._known.get("expver"))
        explained = {*in_time, *(dim for axis in labels if axis is not None for dim in axis.dims)}
        explained |= set(_MEMBERS)
        levels = [dim for dim in leading if dim not in explained and self._is_level(dim)]
        self.unusable = (
            "has no time"
            if self._clock is None
            else f"has a '{levels[0]}' axis"
            if levels
            else None
        )

    def _find_clock(self) -> xr.Variable | None:
        clocks = {name: axis for name, axis in self._known.items() if axis.dtype.kind == "M"}
        ranked = sorted(clocks, key=lambda n: (n != "valid_time", -clocks[n].ndim, n != "time"))
        if not ranked and {"time", "valid_time"} & self._known.keys():
            raise InputError(
                "Its times are not dates of the standard calendar. "
                "Give them units such as 'hours since 2020-01-01'."
            )
        return clocks[ranked[0]] if ranked else None

    def _first(self, names: tuple[str, ...]) -> xr.Variable | None:
        return next((self._known[name] for name in names if name in self._known), None)

    def _is_level(self, dim: Hashable) -> bool:
        axis = self._dataset.variables.get(dim)
        aloft = axis is not None and str(axis.attrs.get("units")).lower() in _LEVEL_UNITS
        return aloft or self._dataset.sizes[dim] > 1

    def _spread(self, axis: xr.Variable, values: NDArray[Any]) -> NDArray[Any]:
        sizes = {dim: self._dataset.sizes[dim] for dim in self.dims}
        return xr.Variable(axis.dims, values.reshape(axis.shape)).set_dims(sizes).values.ravel()

    def _constant(self, value: Any, dtype: Any) -> NDArray[Any]:
        count = np.prod([self._dataset.sizes[dim] for dim in self.dims], dtype=int)
        return np.broadcast_to(np.array(value, dtype), count)

    def leads_s(self) -> NDArray[np.int64]:
        lead = self._first(_LEADS)
        if lead is None:
            return self._constant(0, np.int64)
        if lead.dtype.kind == "m":
            seconds = lead.values / np.timedelta64(1, "s")
        else:
            seconds = lead.values * float(_SECONDS.get(str(lead.attrs.get("units"))[:1], 3600))
        return self._spread(lead, np.asarray(seconds).astype(np.int64))

    def times(self) -> NDArray[np.datetime64]:
        """Valid times in UTC."""
        clock, lead = self._clock, self._first(_LEADS)
        assert clock is not None
        stamps = pd.to_datetime(np.ravel(clock.values), utc=True).tz_convert(None).to_numpy()
        times = self._spread(clock, stamps.astype("M8[s]"))
        is_start = clock.attrs.get("standard_name") == "forecast_reference_time" or (
            lead is not None and not set(lead.dims) <= set(clock.dims)
        )
        if is_start and clock is not self._known.get("valid_time"):
            return times + self.leads_s().astype("m8[s]")
        return times

    def bounds(self) -> tuple[NDArray[np.datetime64], NDArray[np.datetime64]] | None:
        """The start and end of each frame's interval, where the file states them."""
        clock = self._clock
        assert clock is not None
        bounds = self._dataset.variables.get((clock.attrs | clock.encoding).get("bounds"))
        if bounds is None or bounds.dtype.kind != "M":
            return None
        edges = bounds.transpose(*clock.dims, ...).values.astype("M8[s]")
        return self._spread(clock, edges.min(axis=-1)), self._spread(clock, edges.max(axis=-1))

    def members(self) -> NDArray[np.int64]:
        dim = next((dim for dim in self.dims if dim in _MEMBERS), None)
        axis = self._first(_MEMBERS)
        if axis is not None and axis.dtype.kind in "iuf":
            return self._spread(axis, axis.values.astype(np.int64))
        if dim is None:
            return self._constant(0, np.int64)
        numbers = np.arange(self._dataset.sizes[dim])
        return self._spread(xr.Variable([dim], numbers), numbers)

    def status(self) -> NDArray[np.uint8]:
        version = self._known.get("expver")
        if version is None:
            return self._constant(FINAL, np.uint8)
        numbers = pd.to_numeric(np.ravel(version.values).astype(str), errors="coerce")
        status = np.where(numbers == _PRELIMINARY_VERSION, PRELIMINARY, FINAL)
        return self._spread(version, status.astype(np.uint8))
