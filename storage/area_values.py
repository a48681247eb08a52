"""The `values` table: one row for each area and time."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from windthrow.storage.parquet import TIME, encode
from windthrow.storage.publishing import Format

ZONAL = Format(name="zonal", version=1, owns=("values",), command="zonal")


def encode_values(
    ids: Sequence[str] | NDArray[Any],
    times: NDArray[np.datetime64],
    columns: Mapping[str, NDArray[Any]],
    form: Format,
    settings: dict[str, Any],
    *,
    codes: Mapping[str, Sequence[str]] | None = None,
) -> memoryview:
    """One Parquet part, in order of time, from columns that are arrays of (time, area).

    NaN becomes null. A column named in `codes` holds positions in that list of words.
    """
    codes, names = codes or {}, pa.array(ids, pa.string())
    arrays = {
        "area": pa.chunked_array([names] * len(times), pa.string()),
        "time": pa.array(np.repeat(times.astype("M8[us]"), len(names)), TIME),
    }
    for name, values in columns.items():
        arrays[name] = _nullable(values.ravel())
        if name in codes:
            arrays[name] = pa.DictionaryArray.from_arrays(arrays[name], list(codes[name]))
    # Measured values hardly repeat, so a dictionary or statistics would only cost time.
    options = {"use_dictionary": ["area", "time", *codes], "write_statistics": ["time"]}
    return encode(pa.table(arrays), form, settings, compression="lz4", **options)


def _nullable(values: NDArray[Any]) -> pa.Array:
    """As `pa.array(values, from_pandas=True)`, which is over ten times slower."""
    buffers = [np.packbits(~np.isnan(values), bitorder="little"), values]
    kind = pa.from_numpy_dtype(values.dtype)
    return pa.Array.from_buffers(kind, len(values), [pa.py_buffer(part) for part in buffers])
