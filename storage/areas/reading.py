"""Areas from vector files in any coordinate system."""

import io
import re
import warnings
import zipfile
from itertools import islice
from pathlib import Path
from typing import Any

import geopandas as gpd
import numpy as np
import pandas as pd
import pyogrio
import shapely

from windthrow.engine.areas.shapes import normalise
from windthrow.engine.errors import InputError
from windthrow.storage.areas.value import Areas
from windthrow.storage.location import Location, Source
from windthrow.storage.tables import find_column, refuse, to_numbers, to_text
from windthrow.storage.tables.delimited import COMPRESSION, read_whole
from windthrow.storage.tables.headers import absent_column
from windthrow.storage.tables.reading import PARQUET_SUFFIXES

type AreaSource = Source | gpd.GeoDataFrame | Areas
MAX_AREAS = 2_000_000
MAX_BYTES = 4 << 30
# Edges that are straight in a projection curve in degrees, so long ones get more vertices.
_EDGE_M = 5_000
_GEOMETRY = re.compile(rb'"geometry"\s*:\s*\{')


def read_areas(
    source: AreaSource,
    *,
    id: str | None = "area",
    layer: str | None = None,
    customers: str | None = None,
) -> Areas:
    """Polygons or lines, named by the column `id`. `customers` names the column that holds them.

    With no `id`, only the shapes are kept, numbered from 1.
    """
    if isinstance(source, Areas):
        return source
    if isinstance(source, pd.DataFrame):
        name, frame = "The areas", source
        if not isinstance(frame, gpd.GeoDataFrame) or frame.active_geometry_name is None:
            raise InputError("The areas have no geometry. Give a GeoDataFrame.")
        if frame.index.name is not None and frame.index.name not in frame:
            frame = frame.reset_index()
    else:
        file = Location.of(source).require()
        name, frame = str(file), _read_file(file, layer)
    if not len(frame):
        raise InputError(f"{name} holds 0 areas. Give from 1 to {MAX_AREAS:,}.")
    _check_count(len(frame), name)
    frame = frame.set_axis(pd.RangeIndex(1, len(frame) + 1))
    table = _columns(pd.DataFrame(frame.drop(columns=frame.geometry.name)), name, id, customers)
    shapes, repaired = _shapes(frame.geometry, table["area"], name)
    checked = gpd.GeoDataFrame(table.reset_index(drop=True), geometry=shapes, crs="EPSG:4326")
    return Areas(checked, repaired, id or "area")


def _check_count(areas: int, source: object) -> None:
    if areas > MAX_AREAS:
        raise InputError(
            f"{source} holds more than the limit of {MAX_AREAS:,} areas. "
            "Merge them, or give a smaller territory."
        )


def _columns(table: pd.DataFrame, name: str, id: str | None, customers: str | None) -> pd.DataFrame:
    """`area` first, then the attributes, with `customers` as numbers."""
    table = table.rename(columns=str)
    names = list(table.columns)
    if id is None:
        return pd.DataFrame({"area": table.index.astype("str")}, index=table.index)
    key = find_column(names, id)
    if key is None:
        raise absent_column(name, id, names)
    ids = to_text(table.pop(key)).astype("str")
    refuse(ids, ids.isna(), source=name, problem="is no id. Give every area one.")
    problem = "is the id of an earlier area too. Name a column of unique ids, or merge the shapes."
    refuse(ids, ids.duplicated(), source=name, problem=problem)
    served = find_column(table.columns, customers or "customers")
    if served is None and customers is not None:
        raise absent_column(name, customers, names)
    if served is not None:
        counts = to_numbers(table.pop(served), source=name)
        refuse(counts, counts < 0, source=name, problem="is negative. Leave unknown counts empty.")
        table["customers"] = counts
    table = table.rename(columns={"area": "area_attribute", "geometry": "geometry_attribute"})
    table.insert(0, "area", ids)
    return table


def _shapes(shapes: gpd.GeoSeries, ids: pd.Series, name: str) -> tuple[Any, int]:
    crs = shapes.crs
    if crs is None or not (crs.is_geographic or crs.is_projected):
        raise InputError(
            f"{name} has no coordinate system (CRS). Set it in a GIS or with `set_crs`; "
            "a Shapefile needs its .prj file."
        )
    problem = "has no shape that can be read. Remove the area, or correct its coordinates."
    refuse(ids, shapes.isna() | shapes.is_empty, source=name, problem=problem)
    problem = "is a point. Give polygons or lines."
    refuse(ids, shapely.get_dimensions(shapes.array) == 0, source=name, problem=problem)
    if crs.is_projected:
        edge = _EDGE_M / crs.axis_info[0].unit_conversion_factor
        # Adding vertices to an invalid polygon would change it before it can be counted.
        long = (shapes.length > edge) & (shapes.length < edge * 1e5) & shapes.is_valid
        shapes = shapes.mask(long, shapes[long].segmentize(edge))
    placed = np.asarray(shapes.to_crs("EPSG:4326").array)
    west, south, east, north = shapely.bounds(placed).T
    on_earth = (west >= -360) & (east <= 540) & (south >= -90.001) & (north <= 90.001)
    problem = f"lies off the globe in {crs.name}. Set the file's true coordinate system (CRS)."
    refuse(ids, ~on_earth, source=name, problem=problem)
    placed, repaired = normalise(placed)
    problem = "has no area or length. Remove it, or correct its shape."
    refuse(ids, shapely.is_empty(placed), source=name, problem=problem)
    return placed, repaired


def _read_file(file: Location, layer: str | None) -> gpd.GeoDataFrame:
    name = file.name.lower()
    try:
        if name.endswith(PARQUET_SUFFIXES):
            return _read_parquet(file)
        if name.endswith((".json", ".geojson", *COMPRESSION)):
            return _read_geojson(read_whole(file, MAX_BYTES), file)
        if name.endswith(".shp") and not file.is_local:
            raise InputError(f"{file} is one part of a Shapefile. Zip it with its other parts.")
        with file.local() as path:
            if path.stat().st_size > MAX_BYTES:
                raise _too_large(file)
            return _read_layer(
                _members(path, file) if name.endswith(".zip") else [path], file, layer
            )
    except InputError:
        raise
    except (RuntimeError, ValueError, zipfile.BadZipFile, shapely.errors.ShapelyError) as error:
        cause = str(error).partition(";")[0].rstrip(".")[:200]
        raise InputError(
            f"{file} cannot be read as areas: {cause}. "
            "Give GeoJSON, a GeoPackage, a zipped Shapefile or GeoParquet."
        ) from None


def _too_large(file: Location) -> InputError:
    return InputError(f"{file} is over the limit of {MAX_BYTES >> 30} GiB. Simplify its shapes.")


def _members(path: Path, file: Location) -> list[str]:
    """GDAL's names for the vector files in an archive, at any depth."""
    with zipfile.ZipFile(path) as archive:
        members = archive.infolist()
    if sum(member.file_size for member in members) > MAX_BYTES:
        raise _too_large(file)
    return [
        f"/vsizip/{path}/{member.filename}"
        for member in members
        if member.filename.lower().endswith((".shp", ".gpkg", ".geojson"))
        and not member.filename.startswith("__MACOSX")
    ]


def _read_parquet(file: Location) -> gpd.GeoDataFrame:
    import pyarrow.dataset as ds

    system = None if file.is_local else file.fs
    _check_count(ds.dataset(file.path, filesystem=system, format="parquet").count_rows(), file)
    return gpd.read_parquet(file.path, filesystem=system)


def _read_geojson(content: bytes, file: Location) -> gpd.GeoDataFrame:
    written = sum(1 for _ in islice(_GEOMETRY.finditer(content), MAX_AREAS + 1))
    _check_count(written, file)
    # Ids such as 2024-01-05 must not turn into dates.
    frame = _read(io.BytesIO(content), DATE_AS_STRING="YES")
    # GDAL passes over a feature whose type is misspelt, without a word.
    if written > len(frame):
        raise InputError(
            f"{file} has {written:,} shapes, of which only {len(frame):,} are GeoJSON features. "
            'Give each one "type": "Feature".'
        )
    return frame


def _read_layer(datasets: list[Any], file: Location, layer: str | None) -> gpd.GeoDataFrame:
    found = [(d, name) for d in datasets for name, kind in pyogrio.list_layers(d) if kind]
    chosen = [(dataset, name) for dataset, name in found if layer in (None, name)]
    if len(chosen) != 1:
        raise InputError(
            f"{file} has these layers of shapes: {', '.join(n for _, n in found) or 'none'}. "
            "Give a file with one, or set `layer` to one of them."
        )
    dataset, layer = chosen[0]
    if not str(dataset).lower().endswith(".geojson"):  # GDAL would parse it all to count.
        _check_count(pyogrio.read_info(dataset, layer=layer)["features"], file)
    return _read(dataset, layer=layer)


def _read(dataset: Any, **options: Any) -> gpd.GeoDataFrame:
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")  # GDAL's remarks on rings and ids are checked afterwards.
        return pyogrio.read_dataframe(dataset, on_invalid="fix", **options)
