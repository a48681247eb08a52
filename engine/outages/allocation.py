"""Each area's share of an outage's shape (the tract paper's equation 1)."""

from collections.abc import Callable
from typing import Any

import numpy as np
import pandas as pd
import shapely
from numpy.typing import NDArray

from windthrow.engine.outages.overlap import outlines, overlaps

Shapes = NDArray[np.object_]
# A smaller share is rounding, where a shape only touches an area.
_SLIVER = 1e-9
_POLYGONAL = (shapely.GeometryType.POLYGON, shapely.GeometryType.MULTIPOLYGON)
# A record needs this many outages before their extent says where the utility is not.
TERRITORY_OUTAGES = 100
TERRITORY_MARGIN_DEGREES = 0.1


def shares(
    shapes: Shapes, areas: Shapes, people: Callable[[Shapes], NDArray[Any]] | None = None
) -> pd.DataFrame:
    """Rows `shape`, `area` (positions) and `share`, for shapes and areas in degrees.

    A polygon is split by true area, or by the `people` in each part if it holds any. Any other
    shape goes whole to the first area that holds a point of it. A shape's shares never sum to
    more than 1, even where areas overlap; the rest lies outside all areas.
    """
    polygons = np.flatnonzero(shapely.get_dimensions(shapes) == 2)
    repaired = _repaired(shapes[polygons])
    solid = shapely.area(repaired) > 0
    split = _polygon_shares(repaired[solid], areas, people)
    split["shape"] = polygons[solid][split["shape"]]
    rest = np.delete(np.arange(len(shapes)), polygons[solid])
    area, point = shapely.STRtree(_anchors(shapes[rest])).query(areas, predicate="intersects")
    placed = pd.DataFrame({"shape": rest[point], "area": area, "share": 1.0})
    return pd.concat([split, placed.drop_duplicates("shape")], ignore_index=True)


def _anchors(shapes: Shapes) -> Shapes:
    anchors = shapes.copy()
    other = shapely.get_type_id(shapes) != shapely.GeometryType.POINT
    anchors[other] = shapely.centroid(shapes[other])
    return anchors


def _polygon_shares(
    shapes: Shapes, areas: Shapes, people: Callable[[Shapes], NDArray[Any]] | None
) -> pd.DataFrame:
    shape, area = shapely.STRtree(areas).query(shapes)
    edges = outlines(shapes)
    share = overlaps(edges, outlines(areas), shape, area) / np.maximum(edges.size[shape], _SLIVER)
    met = share > _SLIVER
    shape, area, share = shape[met], area[met], np.where(share > 1 - _SLIVER, 1, share)[met]
    if people is not None and (cut := share < 1).any():
        whole, owner = np.unique(shape[cut], return_inverse=True)
        parts = _solid(shapely.intersection(shapes[shape[cut]], areas[area[cut]]))
        counted = people(np.r_[shapes[whole], parts])
        total, part = counted[: len(whole)][owner], counted[len(whole) :]
        share[cut] = np.divide(part, total, out=share[cut], where=total > 0)
    share /= np.maximum(np.bincount(shape, share, len(shapes)), 1)[shape]
    return pd.DataFrame({"shape": shape, "area": area, "share": share})[share > 0]


def _solid(shapes: Shapes) -> Shapes:
    """Without the lines and points that an intersection leaves where shapes only touch."""
    mixed = ~np.isin(shapely.get_type_id(shapes), _POLYGONAL)
    shapes[mixed] = shapely.buffer(shapes[mixed], 0)
    return shapes


def _repaired(shapes: Shapes) -> Shapes:
    invalid = ~shapely.is_valid(shapes)
    shapes[invalid] = shapely.make_valid(shapes[invalid], method="structure", keep_collapsed=False)
    return shapes


def beyond_territory(areas: Shapes, affected: NDArray[np.bool_], outages: int) -> NDArray[np.bool_]:
    """Areas well outside the convex hull of all affected areas of a long record."""
    if outages < TERRITORY_OUTAGES or affected.all():
        return np.zeros(len(areas), bool)
    hull = shapely.convex_hull(shapely.geometrycollections(shapely.envelope(areas[affected])))
    # The fewer the outages, the further their hull falls short of the territory's edge.
    spacing = 2 * shapely.minimum_bounding_radius(hull) / np.sqrt(outages)
    territory = shapely.buffer(hull, TERRITORY_MARGIN_DEGREES + spacing)
    shapely.prepare(territory)
    return ~shapely.intersects(territory, areas)
