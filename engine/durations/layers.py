"""The layers between areas. Each area chooses a few links, so no layer grows with their square."""

from typing import NamedTuple, Self

import numpy as np
import shapely
from scipy import sparse
from scipy.spatial import cKDTree

from windthrow.engine.models.rows import Array


class Layer(NamedTuple):
    """Weighted edges, each listed once in either direction."""

    source: Array
    target: Array
    weight: Array

    @classmethod
    def undirected(cls, source: Array, target: Array, weight: Array) -> Self:
        apart = source != target
        source, target = source[apart].astype(np.int64), target[apart].astype(np.int64)
        both = np.concatenate([source << 32 | target, target << 32 | source])
        pairs, first = np.unique(both, return_index=True)
        return cls(pairs >> 32, pairs & 0xFFFFFFFF, np.tile(weight[apart], 2)[first].astype(float))


def _nearest(points: Array, members: Array, neighbours: int) -> tuple[Array, Array, Array]:
    """Each member, each of its nearest members, and their distance."""
    count = min(neighbours + 1, len(members))
    if count < 2:
        return members[:0], members[:0], np.zeros(0)
    distance, found = cKDTree(points[members]).query(points[members], count)
    return members.repeat(count), members[found.ravel()], distance.ravel()


def similar(vectors: Array, neighbours: int) -> Layer:
    """Links to the most alike areas, weighted 1 / (1 + Euclidean distance).

    `vectors` are standardised. A missing value counts as usual; an area with none has no link.
    """
    members = np.flatnonzero(~np.isnan(vectors).all(axis=1))
    source, target, distance = _nearest(np.nan_to_num(vectors), members, neighbours)
    return Layer.undirected(source, target, 1 / (1 + distance))


def shared(counts: Array, positions: Array, neighbours: int) -> Layer:
    """Links to the nearest areas that also have a count, weighted by the smaller of the two."""
    source, target, _ = _nearest(positions, np.flatnonzero(counts > 0), neighbours)
    return Layer.undirected(source, target, np.minimum(counts[source], counts[target]))


def crossed(areas: Array, lines: Array) -> Layer:
    """Links between areas, weighted by how many lines reach both."""
    line, area = shapely.STRtree(areas).query(lines, predicate="intersects")
    reach = sparse.csr_array((np.ones(len(area)), (line, area)), shape=(len(lines), len(areas)))
    pairs = (reach.T @ reach).tocoo()
    return Layer.undirected(pairs.row, pairs.col, pairs.data)


def on_sphere(lon: Array, lat: Array) -> Array:
    """Unit vectors, whose distances rank as those on the globe do."""
    lon, lat = np.radians(lon), np.radians(lat)
    return np.column_stack([np.cos(lat) * np.cos(lon), np.cos(lat) * np.sin(lon), np.sin(lat)])
