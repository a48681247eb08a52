"""The storm catalogue's format, and reading one."""

import json
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from windthrow.engine.errors import InputError
from windthrow.engine.grid import Grid
from windthrow.storage import parquet
from windthrow.storage.cube.metadata import COORDINATE_ATTRS
from windthrow.storage.location import Source
from windthrow.storage.publishing import Format, Output, StoredFile

if TYPE_CHECKING:
    import dask.dataframe as dd
    import geopandas as gpd
    import pandas as pd
    import xarray as xr

TABLES = ("objects", "tracks", "links", "storms", "footprints", "gaps", "thresholds")
# What the pass over the ids needs of each block. It is no table for users.
WORKING_FOLDER = "_lineage"
CATALOGUE = Format(name="storms", version=1, owns=(*TABLES, WORKING_FOLDER), command="storms")
_PARTITION_BYTES = 32 * 2**20


def as_geoparquet(table: pa.Table) -> pa.Table:
    """Mark the column `geometry` as WKB in longitude and latitude."""
    column = {"encoding": "WKB", "geometry_types": [], "crs": _WGS84}
    geo = {"version": "1.1.0", "primary_column": "geometry", "columns": {"geometry": column}}
    return table.replace_schema_metadata({"geo": json.dumps(geo)})


def encode(table: pa.Table, settings: dict[str, Any], **options: Any) -> memoryview:
    """Parquet, or GeoParquet where there is a `geometry` column."""
    if "geometry" in table.column_names:
        table = as_geoparquet(table)
    names = table.column_names
    # Measured floats hardly compress, and readers filter on time and place alone.
    text = [field.name for field in table.schema if pa.types.is_string(field.type)]
    defaults = {
        "compression": {name: "snappy" if name in text else "none" for name in names},
        "use_dictionary": [name for name in ("kind", "threshold", "time") if name in names],
        "write_statistics": [name for name in ("time", "start", "end", "kind") if name in names],
    }
    return parquet.encode(table, CATALOGUE, settings, **defaults | options)


# Spelled out, since a reader that finds no CRS takes it for OGC:CRS84 and then warns of a mismatch.
_WGS84 = {
    "type": "GeographicCRS",
    "name": "WGS 84",
    "datum": {
        "type": "GeodeticReferenceFrame",
        "name": "World Geodetic System 1984",
        "ellipsoid": {
            "name": "WGS 84",
            "semi_major_axis": 6378137,
            "inverse_flattening": 298.257223563,
        },
    },
    "coordinate_system": {
        "subtype": "ellipsoidal",
        "axis": [
            {
                "name": "Geodetic latitude",
                "abbreviation": "Lat",
                "direction": "north",
                "unit": "degree",
            },
            {
                "name": "Geodetic longitude",
                "abbreviation": "Lon",
                "direction": "east",
                "unit": "degree",
            },
        ],
    },
    "id": {"authority": "EPSG", "code": 4326},
}


def encode_arrays(arrays: dict[str, NDArray[Any]]) -> memoryview:
    """Arrays of any lengths, as one row of an Arrow file."""
    lists = {
        name: pa.LargeListArray.from_arrays([0, len(array)], array)
        for name, array in arrays.items()
    }
    table, sink = pa.table(lists), pa.BufferOutputStream()
    with pa.ipc.new_file(sink, table.schema) as writer:
        writer.write_table(table)
    return memoryview(sink.getvalue()).cast("B")


def decode_arrays(file: StoredFile) -> dict[str, NDArray[Any]]:
    row = pa.ipc.open_file(pa.py_buffer(file.read())).get_batch(0)
    return {
        name: row[name].values.to_numpy(zero_copy_only=False, writable=True)
        for name in row.column_names
    }


class Catalogue:
    """A finished catalogue. Each table is read, and checked, when it is first used."""

    def __init__(self, source: Source | Output) -> None:
        self.output = source if isinstance(source, Output) else Output.open(source, CATALOGUE)

    def __repr__(self) -> str:
        counts = ", ".join(f"{n:,} {name}" for name, n in self.output.meta["counts"].items())
        return f"<Catalogue at {self.output.folder.root}: {counts}>"

    @property
    def grid(self) -> Grid:
        return Grid(**self.output.meta["grid"])

    @cached_property
    def objects(self) -> "gpd.GeoDataFrame":
        return parquet.read(self.output, "objects")

    @cached_property
    def tracks(self) -> "pd.DataFrame":
        return parquet.read(self.output, "tracks")

    @cached_property
    def links(self) -> "pd.DataFrame":
        return parquet.read(self.output, "links")

    @cached_property
    def storms(self) -> "gpd.GeoDataFrame":
        storms = parquet.read(self.output, "storms")
        return storms.sort_values(["start", "storm_id"], ignore_index=True)

    @cached_property
    def footprints(self) -> "pd.DataFrame":
        return parquet.read(self.output, "footprints")

    @cached_property
    def gaps(self) -> "pd.DataFrame":
        return parquet.read(self.output, "gaps")

    def to_dask(self, table: str) -> "dd.DataFrame":
        """A table too large for memory, in partitions that follow time."""
        if table not in TABLES:
            raise InputError(
                f"A catalogue has no table '{table}'. Choose from {', '.join(TABLES)}."
            )
        return parquet.read_lazily(self.output, table, partition_bytes=_PARTITION_BYTES)

    def footprint(self, storm_id: str) -> "xr.DataArray":
        """The storm's peak gust on the weather's grid; NaN where its wind objects never were.

        It is georeferenced, so `.rio.to_raster("storm.tif")` saves it for a GIS.
        """
        import rioxarray  # noqa: F401  Adds the `rio` accessor.
        import xarray as xr

        ends = self.storms.loc[self.storms["storm_id"] == storm_id, "end"]
        if ends.empty:
            raise InputError(f"{self.output.folder.root} has no storm '{storm_id}'. See `storms`.")
        # A storm is filed under the block in which it ends, and files are named by their start.
        name = f"footprints/{ends.iloc[0]:%Y%m%dT%H%M}.parquet"
        files = [file for file in self.output.files("footprints/") if file.path <= name]
        cells = parquet.to_frame(parquet.decode(files[-1]))
        cells = cells[cells["storm_id"] == storm_id]
        grid = self.grid
        rows = np.rint((grid.lat0 - cells["lat"]) / grid.dlat).astype(int)
        columns = np.rint((cells["lon"] - grid.lon0 + grid.dlon) % 360 / grid.dlon - 1).astype(int)
        image = np.full(grid.shape, np.nan, np.float32)
        image[rows, columns] = cells["gust_max"]
        coordinates = {"lat": grid.lats, "lon": grid.lons}
        footprint = xr.DataArray(image, coordinates, name="gust_max", attrs={"units": "m s-1"})
        footprint["lat"].attrs, footprint["lon"].attrs = (
            COORDINATE_ATTRS["lat"],
            COORDINATE_ATTRS["lon"],
        )
        return footprint.rio.write_crs("EPSG:4326").rio.write_nodata(np.nan)
