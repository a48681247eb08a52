"""Tables inside our outputs: folders of Parquet files, read through the records."""

import json
from collections.abc import Sequence
from itertools import accumulate
from typing import TYPE_CHECKING, Any

import pyarrow as pa
import pyarrow.parquet as pq

from windthrow.engine.errors import InputError
from windthrow.storage.publishing import Format, Output, StoredFile

if TYPE_CHECKING:
    import dask.dataframe as dd
    import pandas as pd

TIME = pa.timestamp("us", tz="UTC")


def encode(
    table: pa.Table, form: Format, settings: dict[str, Any] | None = None, **options: Any
) -> memoryview:
    """Parquet bytes that carry the format's version and the settings. `options` go to pyarrow."""
    stamp = {"format": form.name, "version": form.version, "settings": settings or {}}
    metadata = (table.schema.metadata or {}) | {b"windthrow": json.dumps(stamp, sort_keys=True)}
    sink = pa.BufferOutputStream()
    pq.write_table(table.replace_schema_metadata(metadata), sink, **options)
    return memoryview(sink.getvalue()).cast("B")


def decode(file: StoredFile, columns: Sequence[str] | None = None) -> pa.Table:
    source = pq.ParquetFile(pa.BufferReader(pa.py_buffer(file.read())))
    return source.read(columns=columns, use_threads=False)


def to_frame(table: pa.Table) -> "pd.DataFrame":
    """A DataFrame, or a GeoDataFrame where the table has a `geometry` column."""
    frame = table.to_pandas()
    if "geometry" not in frame:
        return frame
    import geopandas as gpd

    return gpd.GeoDataFrame(
        frame.assign(geometry=gpd.GeoSeries.from_wkb(frame["geometry"], crs="EPSG:4326"))
    )


def read(output: Output, name: str, columns: Sequence[str] | None = None) -> "pd.DataFrame":
    """The whole of one table of an output."""
    return _partition(_files(output, name), columns)


def read_lazily(output: Output, name: str, *, partition_bytes: int = 1) -> "dd.DataFrame":
    """One table of an output. A partition holds whole files, about `partition_bytes` of them."""
    import dask.dataframe as dd

    files = _files(output, name)
    meta = to_frame(decode(files[0]).slice(0, 0))
    if "geometry" in meta:
        import dask_geopandas  # noqa: F401  Registers GeoDataFrame partitions with Dask.
    groups: dict[int, list[StoredFile]] = {}
    for file, end in zip(files, accumulate(file.size for file in files), strict=True):
        groups.setdefault(end // partition_bytes, []).append(file)
    return dd.from_map(_partition, list(groups.values()), meta=meta, label=f"read-{name}")


def _partition(files: list[StoredFile], columns: Sequence[str] | None = None) -> "pd.DataFrame":
    return to_frame(pa.concat_tables(decode(file, columns) for file in files))


def _files(output: Output, name: str) -> list[StoredFile]:
    files = output.files(f"{name}/")
    if not files:
        raise InputError(
            f"{output.folder.root} has no table '{name}'. Run "
            f"`windthrow {output.folder.form.command}` with the inputs that it needs."
        )
    return files
