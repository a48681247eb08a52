"""Which sites speak for each area."""

from dataclasses import dataclass

import numpy as np
import shapely
from numpy.typing import NDArray

from windthrow.engine.areas.shapes import Shapes, centres
from windthrow.engine.grid import EARTH_RADIUS_KM
from windthrow.engine.zonal import Statistics

NEAREST_SITES = 8


@dataclass(frozen=True, kw_only=True)
class Placement:
    """`area` and `site` pair each area, in order, with its own sites.

    `nearest` is (area, rank): the sites to fall back on, nearest first, and -1 past the last.
    """

    area: NDArray[np.intp]
    site: NDArray[np.intp]
    nearest: NDArray[np.intp]

    @property
    def served(self) -> NDArray[np.bool_]:
        served = self.nearest[:, 0] >= 0
        served[self.area] = True
        return served

    def statistics(self, values: NDArray[np.float32]) -> Statistics:
        """From values of (hour, site): over an area's own sites, else its nearest that reported."""
        result = Statistics.empty(len(values), len(self.nearest))
        areas, starts = np.unique(self.area, return_index=True)
        own = values[:, self.site]
        if len(areas) == len(self.area):
            for column in (result.mean, result.min, result.max):
                column[:, areas] = own
            result.std[:, areas] = own * 0
        else:
            seen = ~np.isnan(own)
            count = np.add.reduceat(seen, starts, axis=1, dtype=np.float64)
            count[count == 0] = np.nan
            mean = np.add.reduceat(np.where(seen, own, 0), starts, axis=1, dtype=np.float64) / count
            spread = np.where(seen, own - mean[:, np.searchsorted(areas, self.area)], 0) ** 2
            result.mean[:, areas] = mean
            result.std[:, areas] = np.sqrt(np.add.reduceat(spread, starts, axis=1) / count)
            result.min[:, areas] = np.fmin.reduceat(own, starts, axis=1)
            result.max[:, areas] = np.fmax.reduceat(own, starts, axis=1)
        borrowed = np.isnan(result.mean)
        for sites in self.nearest.T:
            if not (gaps := np.isnan(result.mean) & (sites >= 0)).any():
                break
            np.copyto(result.mean, values[:, sites], where=gaps)
        for column, value in ((result.min, result.mean), (result.max, result.mean)):
            np.copyto(column, value, where=borrowed)
        np.copyto(result.std, result.mean * 0, where=borrowed)
        np.abs(result.std, out=result.std)
        result.coverage[:] = ~np.isnan(result.mean)
        return result


def place(
    shapes: Shapes,
    lon: NDArray[np.float64],
    lat: NDArray[np.float64],
    named: NDArray[np.intp],
    *,
    max_distance_km: float,
) -> Placement:
    """A site belongs to the area that it is `named` after (-1 for none), or else that holds it.

    Sites with a position also serve the areas whose centroid is within the distance.
    """
    located = np.flatnonzero(~np.isnan(lon) & (named < 0))
    points = shapely.points(lon[located], lat[located])
    area, inside = shapely.STRtree(points).query(shapes, predicate="intersects")
    area = np.concatenate([area, named[named >= 0]])
    site = np.concatenate([located[inside], np.flatnonzero(named >= 0)])
    nearest = np.full((len(shapes), 1), -1)
    if len(located):
        from scipy.spatial import KDTree

        chord = 2 * np.sin(min(max_distance_km / EARTH_RADIUS_KM, np.pi) / 2)
        ranks = list(range(1, min(NEAREST_SITES, len(located)) + 1))
        tree = KDTree(_on_sphere(lon[located], lat[located]))
        _, found = tree.query(_on_sphere(*centres(shapes)), k=ranks, distance_upper_bound=chord)
        nearest = np.append(located, -1)[found]
    order = np.lexsort((site, area))
    return Placement(area=area[order], site=site[order], nearest=nearest)


def _on_sphere(lon: NDArray[np.float64], lat: NDArray[np.float64]) -> NDArray[np.float64]:
    lon, lat = np.radians(lon), np.radians(lat)
    return np.column_stack([np.cos(lat) * np.cos(lon), np.cos(lat) * np.sin(lon), np.sin(lat)])
