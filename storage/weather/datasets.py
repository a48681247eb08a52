"""Indexing what xarray has opened: NetCDF, Zarr, or a dataset in memory."""

import re
from collections import Counter
from collections.abc import Callable, Hashable
from dataclasses import replace
from typing import Any, get_args

import numpy as np
import xarray as xr

from windthrow.engine.errors import InputError
from windthrow.engine.weather import fields, timing
from windthrow.engine.weather.merging import grade_of
from windthrow.storage.weather import coordinates
from windthrow.storage.weather.arrays import Array, ArrayFrames, MemoryArray
from windthrow.storage.weather.series import Index, Packing, Selection, Series

_STATISTICS: dict[str, Any] = {name: name for name in get_args(fields.Statistic)} | {
    "point": "instant"
}


def index_dataset(
    dataset: xr.Dataset,
    source: str,
    selection: Selection,
    array_of: Callable[[str], Array] | None = None,
) -> Index:
    """`array_of` gives a variable's stored values. Without it they come from the dataset."""
    lat, lon = coordinates.horizontal(dataset)
    plane = (*lat.dims, *lon.dims)
    gridded = {
        str(name): dataset.variables[name]
        for name in dataset.data_vars
        if set(plane) <= set(dataset.variables[name].dims)
    }
    standard = _standard_names(gridded)
    index = Index()
    layouts: dict[tuple[Hashable, ...], tuple[coordinates.FrameAxes, dict[str, Any]]] = {}
    for name in selection.choose({n: fields.plain_name(n, standard[n]) for n in gridded}):
        variable = gridded[name]
        leading = [dim for dim in variable.dims if dim not in plane]
        if variable.dims not in layouts:
            axes = coordinates.FrameAxes(dataset, leading)
            layouts[variable.dims] = axes, {} if axes.unusable else _frames(axes, index)
        axes, frames = layouts[variable.dims]
        if axes.unusable or variable.dtype.kind not in "fiub":
            index.skipped[name] = axes.unusable or "holds no numbers"
            continue
        units = variable.attrs.get("units")
        meaning = fields.meaning(name, units and str(units), standard_name=standard[name])
        if meaning is None:
            index.skipped[name] = "has no units"
            continue
        meaning, frames = _stated(meaning, variable.attrs, axes, frames)
        array = array_of(name) if array_of else MemoryArray(variable, (0,) * variable.ndim)
        order = tuple(variable.dims.index(dim) for dim in (*axes.dims, *plane))
        grade = grade_of(_packing_error(variable) * meaning.conversion.factor)
        series = Series(
            source=source,
            variable=name,
            long_name=str(variable.attrs.get("long_name", name)),
            meaning=meaning,
            placement=coordinates.placement(lat, lon, selection.bbox),
            reader=ArrayFrames(array, variable.shape, order),
            packing=_packing(variable.encoding) if array_of else Packing(),
            span=_span(variable, order),
            grades=np.broadcast_to(np.int8(grade), len(frames["times"])),
            **frames,
        )
        _refuse_monthly_means(series, variable.attrs)
        index.series.append(series)
    return index


def _standard_names(variables: dict[str, xr.Variable]) -> dict[str, str | None]:
    """Each variable's standard name, unless that would make two variables one field."""
    names: dict[str, str | None] = {}
    for name, variable in variables.items():
        names[name] = str(variable.attrs.get("standard_name", ""))
        if re.fullmatch("surface (air )?pressure", str(variable.attrs.get("long_name")).lower()):
            names[name] = "surface_air_pressure"
    claims = Counter(fields.plain_name(name, standard) for name, standard in names.items())
    return {n: s if claims[fields.plain_name(n, s)] == 1 else None for n, s in names.items()}


def _frames(axes: coordinates.FrameAxes, index: Index) -> dict[str, Any]:
    stamps = axes.times()
    if np.isnat(stamps).any():
        raise InputError("Some of its times are missing. Drop those steps.")
    times = timing.snapped(stamps)
    index.snapped += int((times != stamps).sum())
    frames = {"times": times, "status": axes.status(), "positions": np.arange(len(times))}
    frames |= {"members": axes.members(), "leads_s": axes.leads_s()}
    if (times[1:] < times[:-1]).any():
        order = np.argsort(times, kind="stable")
        return {name: values[order] for name, values in frames.items()}
    return frames


def _stated(
    meaning: fields.Meaning, attrs: dict[str, Any], axes: coordinates.FrameAxes, frames: Any
) -> tuple[fields.Meaning, dict[str, Any]]:
    """Let the file's own statistic and interval overrule what the variable's name implies."""
    method = re.search(r"time:\s*(\w+)", str(attrs.get("cell_methods", "")))
    stated = _STATISTICS.get(str(attrs.get("statistic", method and method[1])))
    meaning = fields.with_step_type(meaning, str(attrs.get("GRIB_stepType")))
    if stated is not None:
        meaning = replace(meaning, statistic=stated, interval_s=meaning.interval_s or None)
    if meaning.statistic == "instant":
        return replace(meaning, interval_s=0), frames
    if isinstance(interval_s := attrs.get("interval_s"), int | np.integer) and interval_s > 0:
        return replace(meaning, interval_s=int(interval_s), stated=True), frames
    if (bounds := axes.bounds()) is not None:
        starts, ends = (timing.snapped(edge[frames["positions"]]) for edge in bounds)
        interval_s = fields.one_interval_s(meaning, (ends - starts).astype(np.int64))
        return replace(meaning, interval_s=interval_s, stated=True), frames | {"times": ends}
    if meaning.interval_s is None and (step := timing.own_step_s(frames["times"])):
        meaning = replace(meaning, interval_s=step if step <= timing.DAY_S else None)
    return meaning, frames


def _refuse_monthly_means(series: Series, attrs: dict[str, Any]) -> None:
    """Old CDS files do not say that they are monthly means, except by their times."""
    step_type = str(attrs.get("GRIB_stepType", ""))
    if not step_type and len(series.times) < 12 * 200:
        months = series.times.astype("M8[M]")
        if (months == series.times).all() and len(np.unique(months)) >= 3:
            raise InputError(fields.MONTHLY)


def _packing(encoding: dict[str, Any]) -> Packing:
    fills = [
        fill for key in ("_FillValue", "missing_value") for fill in np.ravel(encoding.get(key, ()))
    ]
    return Packing(
        float(np.squeeze(encoding.get("scale_factor", 1))),
        float(np.squeeze(encoding.get("add_offset", 0))),
        tuple({fill.item() for fill in fills if fill is not None and not np.isnan(fill)}),
        str(encoding.get("_Unsigned")).lower() == "true",
    )


def _packing_error(variable: xr.Variable) -> float:
    """Half a step of the integers that the values were stored as."""
    encoding = variable.encoding
    if "scale_factor" not in encoding or np.dtype(encoding.get("dtype", float)).kind == "f":
        return 0.0
    return abs(float(np.squeeze(encoding["scale_factor"]))) / 2


def _span(variable: xr.Variable, order: tuple[int, ...]) -> int:
    chunks = variable.encoding.get("chunksizes") or variable.encoding.get("chunks")
    if variable.chunks:
        chunks = [max(sizes) for sizes in variable.chunks]
    if not chunks or len(chunks) != variable.ndim or variable.ndim == 2:
        return 1
    first, *inner = order[:-2]
    together = min(chunks[first], variable.shape[first])
    return max(together * int(np.prod([variable.shape[axis] for axis in inner])), 1)
