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
) -> memoryview:
    """One Parquet part, in order of time, from columns that are arrays of (time, area)."""
    names = pa.array(ids, pa.string())
    keys = {
        "area": pa.chunked_array([names] * len(times), pa.string()),
        "time": pa.array(np.repeat(times.astype("M8[us]"), len(names)), TIME),
    }
    numbers = {name: pa.array(values.ravel(), from_pandas=True) for name, values in columns.items()}
    # Measured values hardly repeat, so a dictionary or statistics would only cost time.
    repeating = [*keys, *(name for name in numbers if name.endswith("_coverage"))]
    return encode(
        pa.table(keys | numbers),
        form,
        settings,
        use_dictionary=repeating,
        write_statistics=["time"],
        compression="lz4",
    )
