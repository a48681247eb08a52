"""Polygons and lines cut by the cells of a grid. Cells are numbered row by row."""

from collections.abc import Iterator
from typing import Any

import numpy as np
import shapely
from exactextract import exact_extract
from exactextract.feature import Feature, FeatureSource
from exactextract.raster import NumPyRasterSource
from exactextract.writer import Writer
from numpy.typing import NDArray

from windthrow.engine.grid import EARTH_RADIUS_KM, Grid

# Edges are straight in lon and lat. Cut this short, they are straight on an equal-area map too.
_EDGE_DEGREES = 0.05


def polygon_cells(polygons: NDArray[Any], grid: Grid) -> tuple[NDArray[Any], ...]:
    """The polygon, the cell and the share of the cell, for each cell that a polygon reaches."""
    # Zeros, because exactextract leaves NaN cells out. Broadcast, they take no memory.
    zeros = NumPyRasterSource(np.broadcast_to(np.int8(0), grid.shape), *grid.bounds)
    found = exact_extract(zeros, _Polygons(polygons), ["cell_id", "coverage"], output=_Cells())
    owner = np.repeat(np.arange(len(polygons)), [len(cells) for cells in found["cell_id"]])
    return owner, np.concatenate(found["cell_id"]), np.concatenate(found["coverage"])


def line_cells(lines: NDArray[Any], grid: Grid) -> tuple[NDArray[Any], ...]:
    """The line, the cell and the length in km, for each cell that a line passes through."""
    owner, start, end = _segments(lines)
    west, _, _, north = grid.bounds
    a, b = ((points - (west, north)) / (grid.dlon, -grid.dlat) for points in (start, end))
    every = np.arange(len(owner))
    segments, stops = [every, every], [np.zeros(len(every)), np.ones(len(every))]
    for u, v in zip(a.T, b.T, strict=True):
        low = np.floor(np.minimum(u, v))
        counts = (np.floor(np.maximum(u, v)) - low).astype(np.int64)
        crosser = np.repeat(every, counts)
        edge = low[crosser] + 1 + np.arange(len(crosser)) - (np.cumsum(counts) - counts)[crosser]
        segments.append(crosser)
        stops.append((edge - u[crosser]) / (v - u)[crosser])
    segment, stop = np.concatenate(segments), np.concatenate(stops)
    order = np.lexsort((stop, segment))
    segment, stop = segment[order], stop[order]
    part = np.flatnonzero(segment[1:] == segment[:-1])
    segment, middle = segment[part], (stop[part] + stop[part + 1]) / 2
    column, row = np.floor(a[segment] + middle[:, None] * (b - a)[segment]).astype(np.int64).T
    km = (stop[part + 1] - stop[part]) * _lengths_km(start, end)[segment]
    on_grid = (row >= 0) & (row < grid.rows) & (column >= 0) & (column < grid.columns)
    pairs = (owner[segment] * grid.rows + row) * grid.columns + column
    pairs, place = np.unique(pairs[on_grid], return_inverse=True)
    return *np.divmod(pairs, grid.rows * grid.columns), np.bincount(place, km[on_grid])


def true_size(shapes: NDArray[Any], dimensions: NDArray[Any]) -> NDArray[np.float64]:
    """The km2 of each shape whose dimension is given as 2, and the km of any other."""
    size = np.zeros(len(shapes))
    flat = dimensions == 2
    dense = shapely.segmentize(shapes[flat], _EDGE_DEGREES)
    size[flat] = shapely.area(shapely.transform(dense, _equal_area, interleaved=False))
    owner, start, end = _segments(shapes[~flat])
    size[~flat] = np.bincount(owner, _lengths_km(start, end), np.count_nonzero(~flat))
    return size


def _equal_area(lon: NDArray[Any], lat: NDArray[Any]) -> tuple[NDArray[Any], NDArray[Any]]:
    return EARTH_RADIUS_KM * np.radians(lon), EARTH_RADIUS_KM * np.sin(np.radians(lat))


def _segments(lines: NDArray[Any]) -> tuple[NDArray[Any], ...]:
    parts, owner = shapely.get_parts(shapely.segmentize(lines, _EDGE_DEGREES), return_index=True)
    points, part = shapely.get_coordinates(parts, return_index=True)
    first = np.flatnonzero(part[1:] == part[:-1])
    return owner[part[first]], points[first], points[first + 1]


def _lengths_km(start: NDArray[Any], end: NDArray[Any]) -> NDArray[np.float64]:
    east, north = np.radians(end - start).T
    return EARTH_RADIUS_KM * np.hypot(east * np.cos(np.radians(start + end)[:, 1] / 2), north)


class _Polygon(Feature):
    def __init__(self, wkb: bytes) -> None:
        super().__init__()
        self._wkb = wkb

    def geometry(self) -> bytes:
        return self._wkb

    def fields(self) -> list[str]:
        return []


class _Polygons(FeatureSource):
    """Hands exactextract WKB, which is several times faster than its GeoDataFrame source."""

    def __init__(self, polygons: NDArray[Any]) -> None:
        super().__init__()
        self._wkb = shapely.to_wkb(polygons, output_dimension=2)

    def count(self) -> int:
        return len(self._wkb)

    def __iter__(self) -> Iterator[_Polygon]:
        return map(_Polygon, self._wkb)

    def srs_wkt(self) -> None:
        return None


class _Results(Feature):
    """Gathers the arrays of every feature that is copied to it."""

    def __init__(self) -> None:
        super().__init__()
        self.arrays: dict[str, list[NDArray[Any]]] = {"cell_id": [], "coverage": []}

    def set(self, name: str, value: NDArray[Any]) -> None:
        self.arrays[name].append(value)

    def set_geometry(self, _: Any) -> None:
        pass

    def set_geometry_format(self) -> str:
        return "wkb"


class _Cells(Writer):
    def __init__(self) -> None:
        super().__init__()
        self._results = _Results()

    def write(self, feature: Any) -> None:
        feature.copy_to(self._results)

    def features(self) -> dict[str, list[NDArray[Any]]]:
        return self._results.arrays
