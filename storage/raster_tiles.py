"""A raster in any coordinate system, cut into tiles that `engine.zonal` can weigh.

Shapes go to the raster, so no cell is ever resampled. A raster in degrees keeps its own grid.
Any other is laid out as minute cells at the equator, where all cells weigh the same.
"""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pyproj
import shapely
from numpy.typing import NDArray
from rasterio.io import DatasetReader
from rasterio.windows import Window

from windthrow.engine.areas.shapes import Shapes
from windthrow.engine.errors import InputError
from windthrow.engine.grid import Grid

TILE_CELLS = 1024
MAX_TILES = 100_000
_FLAT_DEGREES = 1e-6
_EDGE_DEGREES = 0.02


@dataclass(frozen=True, kw_only=True)
class Tile:
    """A window of the raster, and the shapes that reach it, in the coordinates of `grid`."""

    row: int
    column: int
    grid: Grid
    owners: NDArray[np.intp]
    shapes: Shapes

    def read(self, raster: DatasetReader) -> NDArray[np.float32]:
        """The first band, scaled, with NaN where it has no data."""
        window = Window(self.column, self.row, self.grid.columns, self.grid.rows)
        cells = raster.read(1, window=window, masked=True)
        with np.errstate(over="ignore"):
            values = cells.data.astype(np.float32)
        values[np.ma.getmaskarray(cells) | ~(np.abs(values) < 1e30)] = np.nan
        if (raster.scales[0], raster.offsets[0]) != (1, 0):
            values = values * np.float32(raster.scales[0]) + np.float32(raster.offsets[0])
        return values


def tiles(raster: DatasetReader, shapes: Shapes, *, source: object) -> list[Tile]:
    """The tiles that the shapes reach, each trimmed to them. Shapes are in EPSG:4326."""
    grid, placed = _placed(raster, shapes)
    corners = np.mgrid[: grid.rows : TILE_CELLS, : grid.columns : TILE_CELLS].reshape(2, -1)
    west, _, _, north = grid.bounds
    left, top = west + corners[1] * grid.dlon, north - corners[0] * grid.dlat
    right, bottom = left + TILE_CELLS * grid.dlon, top - TILE_CELLS * grid.dlat
    tree = shapely.STRtree(placed)
    boxes = (shapely.box(left + turn, bottom, right + turn, top) for turn in (0, 360, -360))
    hits = [tree.query(turned, predicate="intersects") for turned in boxes]
    tile, owner = np.unique(np.hstack(hits), axis=1)
    numbers, starts = np.unique(tile, return_index=True)
    if len(numbers) > MAX_TILES:
        raise InputError(
            f"The areas reach over {MAX_TILES:,} tiles of {TILE_CELLS:,} cells a side in {source}, "
            "which is the limit. Give a coarser raster."
        )
    groups = zip(numbers, np.split(owner, starts[1:]), strict=False)
    trim = not (hits[1].size or hits[2].size)
    return [
        tile
        for number, owners in groups
        for tile in _tile(grid, corners[:, number], owners, placed[owners], trim=trim)
    ]


def _tile(
    grid: Grid, corner: NDArray[Any], owners: NDArray[np.intp], shapes: Shapes, *, trim: bool
) -> Iterator[Tile]:
    start, stop = corner, np.minimum(corner + TILE_CELLS, grid.shape)
    if trim:
        west, _, _, north = grid.bounds
        left, bottom, right, top = shapely.total_bounds(shapes)
        first = np.floor([(north - top) / grid.dlat, (left - west) / grid.dlon]) - 1
        last = np.ceil([(north - bottom) / grid.dlat, (right - west) / grid.dlon]) + 1
        start, stop = np.maximum(start, first), np.minimum(stop, last)
    (row, column), (rows, columns) = map(int, start), map(int, stop - start)
    if rows > 0 and columns > 0:
        lat0, lon0 = grid.lat0 - row * grid.dlat, grid.lon0 + column * grid.dlon
        part = replace(grid, lat0=lat0, lon0=(lon0 + 180) % 360 - 180 if lon0 >= 180 else lon0)
        part = replace(part, rows=rows, columns=columns)
        yield Tile(row=row, column=column, grid=part, owners=owners, shapes=shapes)


def _placed(raster: DatasetReader, shapes: Shapes) -> tuple[Grid, Shapes]:
    crs, cells = pyproj.CRS.from_user_input(raster.crs), raster.transform
    if not crs.equals("EPSG:4326", ignore_axis_order=True):
        move = pyproj.Transformer.from_crs("EPSG:4326", crs, always_xy=True).transform
        shapes = shapely.transform(
            shapely.segmentize(shapes, _EDGE_DEGREES), move, interleaved=False
        )
        points, owner = shapely.get_coordinates(shapes, return_index=True)
        shapes[owner[~np.isfinite(points).all(axis=1)]] = None
    if crs.is_geographic and cells.b == cells.d == 0 and cells.a > 0 > cells.e:
        dlon, dlat = cells.a, -cells.e
        lon0, lat0 = cells.c + dlon / 2, cells.f - dlat / 2
    else:
        dlon = dlat = _FLAT_DEGREES
        lon0, lat0 = dlon / 2, -dlat / 2
        flat = np.reshape(~cells, (3, 3))[:2].T * [dlon, -dlat]
        shapes = shapely.transform(shapes, lambda points: points @ flat[:2] + flat[2])
    invalid = ~shapely.is_valid(shapes) & ~shapely.is_missing(shapes)
    shapes = shapes.copy()
    shapes[invalid] = shapely.make_valid(shapes[invalid], method="structure", keep_collapsed=False)
    rows, columns = raster.shape
    return Grid(lat0=lat0, lon0=lon0, dlat=dlat, dlon=dlon, rows=rows, columns=columns), shapes
