"""Tracking within a stretch of frames: links, motion, and whose ids each object takes.

Every object takes its track from at most one object, and its storm from at most one. Following
those back ends at an object that starts a new track or storm, or at one in the frame before the
stretch. So stretches are tracked independently, and histories are never united.
"""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from windthrow.engine.grid import Grid
from windthrow.engine.storms.links import NONE, Indices, Links, Places, overlaps
from windthrow.engine.storms.objects import Columns, Objects
from windthrow.engine.storms.settings import (
    CENTRE_SPEED_KMH,
    LOW_REACH_KM,
    SPEED_LIMIT_KMH,
    WIND_REACH_KM,
    Method,
)


@dataclass(frozen=True)
class Tracked:
    """For each object, the objects at the far end of its track and its storm, and its motion."""

    links: Links
    tracks: Indices
    storms: Indices
    motion: Columns


def track(objects: Objects, method: Method, grid: Grid, step_hours: float, first: int) -> Tracked:
    """Objects before step `first` belong to the stretch before, and take no ids here."""
    columns, count = objects.columns, len(objects.columns["step"])
    places = Places(columns["lon"], columns["lat"], columns["step"])
    members = [np.flatnonzero(columns["layer"] == n) for n in range(len(method.layers))]
    is_wind = np.array([layer.kind == "wind" for layer in method.layers])[columns["layer"]]
    lows = members[0] if method.layers[0].kind == "pressure" else members[0][:0]
    to_low = places.nearest(lows, np.flatnonzero(is_wind), 0, np.inf)
    low = to_low.strongest(count)
    low_km = np.full(count, np.nan)
    low_km[to_low.children] = -to_low.strengths
    hosts = np.where(low_km <= LOW_REACH_KM, low, NONE)
    if method.tracking == "paper":
        links, hosts = _by_distance(method, places, members, hosts, step_hours)
    else:
        links, hosts = _by_overlap(method, objects, grid, hosts)
    rivals = links
    if method.tracking == "overlap" and method.divide_lows_hpa:
        rivals = _by_centre(links, columns, is_wind, step_hours)
    continues, strongest = rivals.matched(count), rivals.strongest(count)
    # A low that splits off is a new weather system, while stray patches of wind are not.
    inherits = strongest if method.tracking == "paper" else np.where(is_wind, strongest, continues)
    sources = np.where(columns["step"] < first, NONE, np.where(hosts != NONE, hosts, inherits))
    before = np.where(continues != NONE, continues, strongest)
    motion = _motion(objects, method, places, before, step_hours)
    motion["low_distance_km"] = low_km
    for name in ("speed_kmh", "direction_deg"):
        motion[f"low_{name}"] = np.where(low != NONE, motion[name][low], np.nan)
    return Tracked(links, _roots(continues), _roots(sources), motion)


def _by_overlap(
    method: Method, objects: Objects, grid: Grid, hosts: Indices
) -> tuple[Links, Indices]:
    """A wind object's host is the wider wind object or the low that it shares most area with."""
    areas, count = grid.cell_area_km2, len(hosts)
    links = [overlaps(runs, runs, 1, areas, count) for runs in objects.runs]
    for layer, runs in enumerate(objects.runs):
        for wider in dict.fromkeys((0, method.base)):
            if wider is not None and wider < layer:
                found = overlaps(objects.runs[wider], runs, 0, areas, count).strongest(count)
                hosts = np.where(found != NONE, found, hosts)
    return sum(links[1:], links[0]), hosts


def _by_centre(
    links: Links, columns: Columns, is_wind: NDArray[np.bool_], step_hours: float
) -> Links:
    """A divided low has one centre, so of those that it overlaps it continues the nearest."""
    centres = Places(columns["peak_lon"], columns["peak_lat"], columns["step"])
    km, wind = centres.distance_km(links.parents, links.children), is_wind[links.children]
    kept = wind | (km <= LOW_REACH_KM + CENTRE_SPEED_KMH * step_hours)
    strengths = np.where(wind, links.strengths, -km)
    return Links(links.parents[kept], links.children[kept], strengths[kept])


def _by_distance(
    method: Method, places: Places, members: list[Indices], hosts: Indices, step_hours: float
) -> tuple[Links, Indices]:
    """Tervo et al. (2021). Wind objects near a low get their id first, and the rest in order."""
    count, links = len(hosts), []
    ranks = np.arange(count, dtype=np.float64) + count * (hosts == NONE)
    for layer, objects in zip(method.layers, members, strict=True):
        links.append(places.nearest(objects, objects, 1, SPEED_LIMIT_KMH[layer.kind] * step_hours))
        if layer.kind == "wind":
            beside = places.nearest_earlier(objects, ranks, WIND_REACH_KM).strongest(count)
            hosts = np.where(hosts != NONE, hosts, beside)
    return sum(links[1:], links[0]), hosts


def _motion(
    objects: Objects, method: Method, places: Places, before: Indices, step_hours: float
) -> Columns:
    """A new object's area change is its whole area, unless the frame before it is unknown."""
    columns, here = objects.columns, np.arange(len(before))
    area, moved = columns["area_km2"], before != NONE
    distance = np.where(moved, places.distance_km(before, here), np.nan)
    seen_before = np.zeros(len(before), dtype=bool)
    for index, layer in enumerate(method.layers):
        known = np.isin(columns["step"] - 1, objects.observed[layer.field])
        seen_before |= known & (columns["layer"] == index)
    return {
        "speed_kmh": distance / step_hours,
        "direction_deg": np.where(distance > 1e-6, places.bearing_deg(before, here), np.nan),
        "area_change_km2": np.where(seen_before, area - np.where(moved, area[before], 0), np.nan),
    }


def _roots(sources: Indices) -> Indices:
    roots = np.where(sources == NONE, np.arange(len(sources)), sources)
    while not np.array_equal(further := roots[roots], roots):
        roots = further
    return roots
