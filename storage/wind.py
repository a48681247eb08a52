"""A territory's wind through time, from which events and their windows are found."""

from typing import Any

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from windthrow.storage import parquet
from windthrow.storage.publishing import Format, StoredFile

WIND = Format(name="wind", version=1, owns=("values",), command="run")
Wind = tuple[NDArray[np.datetime64], NDArray[np.float32]]


def encode_wind(wind: Wind, settings: dict[str, Any]) -> memoryview:
    times, gust = wind
    table = pa.table({"time": pa.array(times.astype("M8[us]"), parquet.TIME), "gust": gust})
    return parquet.encode(table, WIND, settings)


def decode_wind(file: StoredFile) -> Wind:
    table = parquet.decode(file)
    return table["time"].to_numpy().astype("M8[s]"), table["gust"].to_numpy()
