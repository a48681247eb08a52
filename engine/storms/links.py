"""Which objects belong together: by the cells they share, or by the distance of centroids."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numba import njit
from numpy.typing import NDArray

from windthrow.engine.grid import EARTH_RADIUS_KM
from windthrow.engine.storms.runs import FRAME, OWNER, ROW, START, STOP, Runs

Indices = NDArray[np.int64]
Floats = NDArray[np.float64]
NONE = -1


@dataclass(frozen=True)
class Links:
    """Pairs of objects. Where several compete, the stronger wins, and then the earlier."""

    parents: Indices
    children: Indices
    strengths: Floats

    def __add__(self, other: Links) -> Links:
        pairs = zip(vars(self).values(), vars(other).values(), strict=True)
        return Links(*(np.concatenate(pair) for pair in pairs))

    def _ranked(self) -> tuple[Indices, Indices]:
        order = np.lexsort((self.children, self.parents, -self.strengths))
        return self.parents[order], self.children[order]

    def strongest(self, count: int) -> Indices:
        """For each of `count` objects, its strongest parent or NONE."""
        parents, children = self._ranked()
        best = np.full(count, NONE)
        linked, first = np.unique(children, return_index=True)
        best[linked] = parents[first]
        return best

    def matched(self, count: int) -> Indices:
        """For each object, the parent that it alone continues or NONE: strongest pairs first."""
        return _match(*self._ranked(), count)


@njit(cache=True, nogil=True)
def _match(parents: Any, children: Any, count: int) -> Any:
    continues, taken = np.full(count, NONE), np.zeros(count, np.bool_)
    for link in range(len(parents)):
        if continues[children[link]] == NONE and not taken[parents[link]]:
            continues[children[link]], taken[parents[link]] = parents[link], True
    return continues


def overlaps(parents: Runs, children: Runs, lag: int, areas: Floats, count: int) -> Links:
    """The objects that share cells `lag` frames apart, with the shared area in km2."""
    pairs, shared = _overlaps(parents, children, lag, areas, count)
    pairs, which = np.unique(pairs, return_inverse=True)
    return Links(*np.divmod(pairs, max(count, 1)), np.bincount(which, shared).astype(np.float64))


@njit(cache=True, nogil=True)
def _overlaps(parents: Any, children: Any, lag: int, areas: Any, count: int) -> Any:
    pairs = np.empty(len(parents) + len(children), np.int64)
    shared = np.zeros(len(pairs))
    latest = np.full(count, NONE)  # Rows mostly repeat a child's last pair, which saves sorting.
    one = other = found = 0
    while one < len(parents) and other < len(children):
        row = children[other, ROW]
        ahead = (parents[one, FRAME] + lag - children[other, FRAME]) * len(areas)
        ahead += parents[one, ROW] - row
        if ahead == 0:
            start = max(parents[one, START], children[other, START])
            cells = min(parents[one, STOP], children[other, STOP]) - start
            if cells > 0:
                child = children[other, OWNER]
                pair = parents[one, OWNER] * count + child
                if latest[child] == NONE or pairs[latest[child]] != pair:
                    pairs[found], latest[child] = pair, found
                    found += 1
                shared[latest[child]] += cells * areas[row]
            ahead = parents[one, STOP] - children[other, STOP]
        if ahead < 0:
            one += 1
        else:
            other += 1
    return pairs[:found], shared[:found]


class Places:
    """Points on the sphere, each at a step of time."""

    def __init__(self, lon: Floats, lat: Floats, steps: Indices) -> None:
        self.lon, self.lat, self.steps = np.radians(lon), np.radians(lat), steps
        level = np.cos(self.lat)
        self._xyz = np.column_stack(
            [level * np.cos(self.lon), level * np.sin(self.lon), np.sin(self.lat)]
        )

    def distance_km(self, one: Indices, other: Indices) -> Floats:
        chord = np.linalg.norm(self._xyz[one] - self._xyz[other], axis=1)
        return 2 * EARTH_RADIUS_KM * np.arcsin(np.minimum(chord / 2, 1))

    def bearing_deg(self, start: Indices, end: Indices) -> Floats:
        """Clockwise from north, along the great circle."""
        turn, lat0, lat1 = self.lon[end] - self.lon[start], self.lat[start], self.lat[end]
        north = np.cos(lat0) * np.sin(lat1) - np.sin(lat0) * np.cos(lat1) * np.cos(turn)
        return np.degrees(np.arctan2(np.sin(turn) * np.cos(lat1), north)) % 360 % 360

    def nearest(self, parents: Indices, children: Indices, lag: int, reach_km: float) -> Links:
        """Each child's nearest parent `lag` steps before, within reach. Strength is minus km.

        Both lists are in order of step.
        """
        steps = self.steps[parents]
        wanted = self.steps[children] - lag
        ranges = np.searchsorted(steps, wanted), np.searchsorted(steps, wanted, side="right")
        order = np.lexsort((self._xyz[parents, 2], steps))
        found = _nearest(self._xyz, parents[order], children, *ranges, np.zeros(len(self.steps)), 1)
        return self._within(found, children, reach_km)

    def nearest_earlier(self, objects: Indices, ranks: Floats, reach_km: float) -> Links:
        """Each object's nearest other of its own step with a lower rank, within reach."""
        steps = self.steps[objects]
        ranges = np.searchsorted(steps, steps), np.searchsorted(steps, steps, side="right")
        order = np.lexsort((self._xyz[objects, 2], steps))
        found = _nearest(self._xyz, objects[order], objects, *ranges, ranks, 0)
        return self._within(found, objects, reach_km)

    def _within(self, parents: Indices, children: Indices, reach_km: float) -> Links:
        distances = self.distance_km(parents, children)
        near = (parents != NONE) & (distances <= reach_km)
        return Links(parents[near], children[near], -distances[near])


@njit(cache=True, nogil=True)
def _nearest(
    xyz: Any, candidates: Any, children: Any, starts: Any, stops: Any, ranks: Any, slack: int
) -> Any:
    """Search outwards from each child's latitude, until no candidate can be nearer."""
    heights = xyz[:, 2][candidates]
    nearest = np.full(len(children), NONE)
    for n, child in enumerate(children):
        x, y, z = xyz[child, 0], xyz[child, 1], xyz[child, 2]
        middle = starts[n] + np.searchsorted(heights[starts[n] : stops[n]], z)
        best = np.inf
        for place, end, step in ((middle, stops[n], 1), (middle - 1, starts[n] - 1, -1)):
            while place != end and (heights[place] - z) ** 2 <= best:
                other = candidates[place]
                gap = (
                    (xyz[other, 0] - x) ** 2 + (xyz[other, 1] - y) ** 2 + (heights[place] - z) ** 2
                )
                closer = gap < best or (gap == best and other < nearest[n])
                if closer and ranks[other] < ranks[child] + slack:
                    best, nearest[n] = gap, other
                place += step
    return nearest
