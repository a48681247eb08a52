"""One raster summarised over shapes, a tile at a time."""

from dataclasses import dataclass
from typing import Any, Literal

import numpy as np
import shapely
from numpy.typing import ArrayLike, NDArray

from windthrow.engine import zonal
from windthrow.engine.errors import InputError
from windthrow.pipelines.runtime.compute import Compute
from windthrow.storage.location import Location, Source
from windthrow.storage.raster_tiles import Tile, tiles
from windthrow.storage.rasters import open_raster

MIN_COVERAGE = 0.5
# A total is short by whatever lies past the raster's edge, so hardly any of the shape may.
_MIN_INSIDE = 0.99
_TILES_PER_TASK = 8


@dataclass(frozen=True)
class Measure:
    """What a raster gives for a shape.

    `percent` is the mean of the cells from 0 to 100, `classes` the percentage of the shape in
    some classes, and `count` the total of a count per cell.
    """

    kind: Literal["mean", "percent", "classes", "count"]
    classes: tuple[int, ...] = ()

    def prepare(self, values: NDArray[np.float32]) -> NDArray[np.float32]:
        if self.kind == "classes":
            chosen = np.isin(values, self.classes) * np.float32(100)
            return np.where(np.isnan(values), values, chosen)
        if self.kind != "mean":  # NLCD marks cells without a value 254 and 255; GPW, below 0.
            values[(values < 0) | (values > (100 if self.kind == "percent" else np.inf))] = np.nan
        return values


def population_in(
    geometries: ArrayLike, raster: Source, *, compute: Compute | None = None
) -> NDArray[np.float64]:
    """The people in each polygon in EPSG:4326, from a raster of people per cell in any CRS.

    A cell counts by the share of it that the polygon covers. The result is NaN for a polygon
    that reaches past the raster, or whose cells all lack data.
    """
    return summarise(geometries, raster, Measure("count"), compute or Compute(1))


def summarise(
    geometries: ArrayLike, source: Source, measure: Measure, compute: Compute
) -> NDArray[np.float64]:
    """The measure for each shape, or NaN where the raster has too little of it."""
    shapes, file = np.asarray(geometries, dtype=object), Location.of(source)
    if measure.kind == "count" and (shapely.get_dimensions(shapes) == 1).any():
        raise InputError(f"{file} cannot be summed over lines. Buffer them into polygons.")
    with open_raster(file) as raster:
        if raster.count != 1:
            raise InputError(f"{file} has {raster.count} bands. Save the one to use on its own.")
        found = tiles(raster, shapes, source=file)
    if not found:
        raise InputError(f"{file} covers none of the areas. Check its extent and its CRS.")
    size = min(_TILES_PER_TASK, -(-len(found) // compute.workers))
    groups = [found[start : start + size] for start in range(0, len(found), size)]
    sums, largest = np.zeros((3, len(shapes))), 0.0
    results = compute.map(_tally, groups, label=file.name, shared=(file, measure))
    for group, parts in zip(groups, results, strict=True):
        for tile, part in zip(group, parts, strict=True):
            sums[:, tile.owners] += part[:3]
            largest = max(largest, part[3].max())
    if measure.kind == "percent" and 0 < largest <= 1:
        raise InputError(
            f"{file} holds values up to 1, not percentages. Give a map of trees as land cover "
            "with the tree class 1, or fractions as a plain raster."
        )
    total, covered, inside = sums
    if measure.kind == "count":
        return np.where((covered > 0) & (inside >= _MIN_INSIDE), total, np.nan)
    return total / np.where(covered >= MIN_COVERAGE * (1 - 1e-6), covered, np.nan)


def _tally(group: list[Tile], file: Location, measure: Measure) -> list[NDArray[Any]]:
    """By tile and shape: the total, the shares with data and inside the tile, and the maximum."""
    parts = []
    with open_raster(file) as raster:
        for tile in group:
            weights = zonal.area_weights(tile.shapes, tile.grid)
            frames = measure.prepare(tile.read(raster))[None]
            seen = zonal.statistics(weights, frames)
            counted = measure.kind == "count"
            total = zonal.sums(weights, frames) if counted else seen.mean * seen.coverage
            inside = zonal.statistics(weights, np.zeros_like(frames)) if counted else seen
            parts.append(
                np.nan_to_num(np.vstack([total, seen.coverage, inside.coverage, seen.max]))
            )
    return parts
