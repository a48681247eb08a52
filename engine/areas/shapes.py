"""Shapes in longitude and latitude: the antimeridian, repairs and true sizes."""

from typing import Any

import numpy as np
import shapely
from numpy.typing import NDArray

Shapes = NDArray[np.object_]


def normalise(shapes: Shapes) -> tuple[Shapes, int]:
    """Valid flat shapes within -180 to 180, cut at the antimeridian, and how many were invalid."""
    shapes = np.array(shapes, dtype=object)
    raised = shapely.get_coordinate_dimension(shapes) > 2
    shapes[raised] = shapely.force_2d(shapes[raised])
    west, _, east, _ = shapely.bounds(shapes).T
    for n in np.flatnonzero(east - west > 180):
        shapes[n] = _unwrapped(shapes[n])
    invalid = ~shapely.is_valid(shapes)
    shapes[invalid] = shapely.make_valid(shapes[invalid], method="structure", keep_collapsed=False)
    for n in np.flatnonzero(shapely.get_type_id(shapes) == shapely.GeometryType.GEOMETRYCOLLECTION):
        shapes[n] = _joined(shapely.get_parts(shapes[n]), shapely.get_dimensions(shapes[n]))
    west, _, east, _ = shapely.bounds(shapes).T
    for n in np.flatnonzero((west < -180) | (east > 180)):
        shapes[n] = _cut(shapes[n])
    return shapes, int(invalid.sum())


def _unwrapped(shape: Any) -> Any:
    """Take each edge the short way round, so that a step from 179 to -179 ends at 181."""

    def eastward(points: NDArray[np.float64]) -> NDArray[np.float64]:
        return points + np.where(points[:, :1] < 0, [360.0, 0.0], 0.0)

    def crosses(part: Any) -> bool:
        outline = part.exterior if part.geom_type == "Polygon" else part
        lon = shapely.get_coordinates(outline)[:, 0]
        # An edge from -180 to 180 is the side of a band or cap that goes round the globe.
        steps = np.abs(np.diff(lon))
        jumps = (steps > 180) & (steps < 360)
        return bool(jumps.any()) and np.ptp(lon % 360) < 180

    parts = shapely.get_parts(shape)
    crossing = np.array([crosses(part) for part in parts])
    if not crossing.any():
        return shape
    parts[crossing] = shapely.transform(parts[crossing], eastward)
    return parts[0] if len(parts) == 1 else shapely.geometrycollections(parts)


def _cut(shape: Any) -> Any:
    pieces = [
        shapely.transform(
            shapely.intersection(shape, shapely.box(shift - 180, -90, shift + 180, 90)),
            lambda points, shift=shift: points - [shift, 0],
        )
        for shift in (-360, 0, 360)
    ]
    return _joined(shapely.get_parts(pieces), shapely.get_dimensions(shape))


def _joined(parts: Shapes, dimension: int) -> Any:
    return shapely.union_all(parts[shapely.get_dimensions(parts) == dimension])


def centres(shapes: Shapes) -> tuple[NDArray[np.float64], NDArray[np.float64]]:
    """Longitude and latitude of each centroid, also for a shape cut at the antimeridian."""
    shapes = np.array(shapes, dtype=object)
    west, _, east, _ = shapely.bounds(shapes).T
    cut = east - west > 180
    shapes[cut] = shapely.transform(
        shapes[cut], lambda points: np.column_stack([points[:, 0] % 360, points[:, 1]])
    )
    lon, lat = shapely.get_coordinates(shapely.centroid(shapes)).T
    return np.where(lon > 180, lon - 360, lon), lat
