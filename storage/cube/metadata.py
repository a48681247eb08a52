"""The Zarr v3 documents and coordinates that let plain xarray open a cube."""

import base64
import json
from functools import cache
from typing import Any

import numpy as np
from numpy.typing import NDArray

from windthrow.engine.times import FIRST_YEAR, TimeAxis
from windthrow.storage.cube import shards
from windthrow.storage.cube.layout import Field, Layout
from windthrow.storage.publishing.pieces import CONTROL_FOLDER

COORDINATE_ATTRS = {
    "lat": {"standard_name": "latitude", "units": "degrees_north", "axis": "Y"},
    "lon": {"standard_name": "longitude", "units": "degrees_east", "axis": "X"},
}
_TIME_ATTRS = {
    "standard_name": "time",
    "units": f"seconds since {FIRST_YEAR}-01-01 00:00:00",
    "calendar": "proleptic_gregorian",
}
_GROUP = {"zarr_format": 3, "node_type": "group"}


def coordinate_files(layout: Layout) -> dict[str, bytes]:
    return {
        "time/c.0": _compressed_times(layout.axis),
        "lat/c.0": shards.compress(layout.grid.lats),
        "lon/c.0": shards.compress(layout.grid.lons),
    }


@cache
def _compressed_times(axis: TimeAxis) -> bytes:
    return shards.compress(_elapsed_s(axis.times(np.arange(len(axis)))))


def _elapsed_s(times: NDArray[np.datetime64]) -> NDArray[np.int64]:
    return (times - np.datetime64(str(FIRST_YEAR), "s")).astype(np.int64)


def documents(layout: Layout, fields: dict[str, Field], attrs: dict[str, Any]) -> dict[str, bytes]:
    return _documents(_arrays(layout, fields, len(layout.axis)), attrs)


def ensemble_files(
    layout: Layout,
    fields: dict[str, Field],
    attrs: dict[str, Any],
    members: NDArray[np.int64],
    times: NDArray[np.datetime64],
) -> dict[str, bytes]:
    """The documents and coordinates of a store in which each member is one block of `times`."""
    arrays = _arrays(layout, fields, len(times))
    for name in fields:
        array = arrays[name]
        array["dimension_names"].insert(0, "member")
        array["shape"].insert(0, len(members))
        for part in (array["chunk_grid"], array["codecs"][0]):
            part["configuration"]["chunk_shape"] = [1, *part["configuration"]["chunk_shape"]]
    arrays["member"] = _coordinate(
        "member", len(members), "int64", {"standard_name": "realization"}
    )
    grid = layout.grid
    axes: dict[str, Any] = {
        "member": members,
        "time": _elapsed_s(times),
        "lat": grid.lats,
        "lon": grid.lons,
    }
    chunks = {f"{name}/c.0": shards.compress(values) for name, values in axes.items()}
    return _documents(arrays, attrs) | chunks


def _arrays(layout: Layout, fields: dict[str, Field], steps: int) -> dict[str, Any]:
    return {
        "time": _coordinate("time", steps, "int64", _TIME_ATTRS),
        "lat": _coordinate("lat", layout.grid.rows, "float64", COORDINATE_ATTRS["lat"]),
        "lon": _coordinate("lon", layout.grid.columns, "float64", COORDINATE_ATTRS["lon"]),
    } | {name: _field(layout, field, steps) for name, field in sorted(fields.items())}


def _documents(arrays: dict[str, Any], attrs: dict[str, Any]) -> dict[str, bytes]:
    consolidated = {"kind": "inline", "must_understand": False, "metadata": arrays}
    nodes = {f"{name}/zarr.json": array for name, array in arrays.items()}
    # Marked as a group, so that Zarr readers which list the store pass over it quietly.
    nodes[f"{CONTROL_FOLDER}/zarr.json"] = _GROUP
    nodes["zarr.json"] = _GROUP | {"attributes": attrs, "consolidated_metadata": consolidated}
    return {
        path: json.dumps(node, indent=1, sort_keys=True).encode() for path, node in nodes.items()
    }


def _coordinate(name: str, size: int, dtype: str, attrs: dict[str, str]) -> dict[str, Any]:
    fill = "NaN" if dtype == "float64" else -1
    return _array([name], [size], [size], dtype, fill, shards.codecs(dtype), attrs)


def _field(layout: Layout, field: Field, steps: int) -> dict[str, Any]:
    nan: NDArray[np.float64] = np.array(np.nan, "<f8")
    # xarray takes the value to mask from this attribute, and spells floats there in base64.
    masked = base64.b64encode(nan.tobytes()).decode() if field.fill is None else field.fill
    return _array(
        ["time", "lat", "lon"],
        [steps, *layout.grid.shape],
        [layout.block_steps, layout.bands * layout.chunk_rows, layout.grid.columns],
        field.dtype,
        "NaN" if field.fill is None else field.fill,
        shards.shard_codecs(layout, field),
        field.attrs | {"_FillValue": masked},
    )


def _array(
    dimensions: list[str],
    shape: list[int],
    chunks: list[int],
    dtype: str,
    fill: str | int,
    codecs: list[dict[str, Any]],
    attrs: dict[str, Any],
) -> dict[str, Any]:
    return {
        "zarr_format": 3,
        "node_type": "array",
        "dimension_names": dimensions,
        "shape": shape,
        "data_type": dtype,
        "chunk_grid": {"name": "regular", "configuration": {"chunk_shape": chunks}},
        "chunk_key_encoding": {"name": "default", "configuration": {"separator": "."}},
        "fill_value": fill,
        "codecs": codecs,
        "attributes": attrs,
    }
