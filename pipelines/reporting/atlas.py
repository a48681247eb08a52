"""Shapes, values and colours for a page's maps, kept within a budget of size."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from itertools import pairwise
from typing import Any, Literal

import matplotlib as mpl
import numpy as np
import pandas as pd
import shapely
from matplotlib.colors import to_hex
from matplotlib.ticker import MaxNLocator
from numpy.typing import NDArray

from windthrow.pipelines.figures.shapes import strokes, unwrapped
from windthrow.pipelines.reporting.page import Block, Map, Text
from windthrow.pipelines.reporting.words import area_names

MOST_OUTLINED_AREAS = 30_000
_AREA_POINTS = 350_000
# Coordinates are whole numbers of this share of the map's width.
_STEP = 2.0**-16
_CLASSES = 7
_ROUND = np.outer(10.0 ** np.arange(12), [1, 3]).ravel()


@dataclass(frozen=True)
class Layer:
    """A column to map. All `count` layers of a map share their classes.

    A `detail` appears only in tooltips.
    """

    column: str
    title: str
    unit: str
    scale: Literal["count", "difference", "share", "measure"] = "count"
    detail: bool = False


@dataclass(frozen=True)
class View:
    """One choice on a map: rows by `area`, and the storms over them."""

    name: str
    rows: pd.DataFrame | None = None
    note: str = ""
    storms: dict[str, Any] = field(default_factory=dict)


class Atlas:
    """The frame of a page's maps: around the `areas`, or else around `extent`, a shape."""

    def __init__(self, areas: pd.DataFrame | None, extent: Any = None) -> None:
        self._areas = areas
        given = np.array([extent]) if areas is None else np.asarray(areas["geometry"].array)
        self._shapes, _ = unwrapped(given)
        self.bounds = shapely.total_bounds(self._shapes)
        self.span = max(*(self.bounds[2:] - self.bounds[:2]), 1e-3)
        self.remarks: list[str] = []

    def __len__(self) -> int:
        return 0 if self._areas is None else len(self._areas)

    @cached_property
    def shapes(self) -> dict[str, Any]:
        frame = {"bounds": self.bounds.tolist(), "step": self.span * _STEP, "names": []}
        if self._areas is None:
            return frame
        frame["names"] = area_names(self._areas).tolist()
        shapes = None
        if len(self) <= MOST_OUTLINED_AREAS:
            shapes = self.simplified(self._shapes, _AREA_POINTS)
        if shapes is None:
            self.remarks.append(f"To keep this file small, the {len(self):,} areas are dots.")
            return frame | {"dots": self.points(shapely.centroid(self._shapes))}
        if shapes is not self._shapes:
            self.remarks.append("To keep this file small, the areas' outlines are simplified.")
        is_line = shapely.get_dimensions(self._shapes) == 1
        return frame | {"outlines": self.outlines(shapes), "lines": np.flatnonzero(is_line)}

    def simplified(self, shapes: NDArray[Any], most_points: int) -> NDArray[Any] | None:
        """The shapes in no more points, unless they would be past recognition."""
        simple, tolerance = shapes, self.span / 8000
        while shapely.get_num_coordinates(simple).sum() > most_points:
            if tolerance > self.span / 20:
                return None
            simple = shapely.simplify(simple, tolerance, preserve_topology=False)
            lost = shapely.is_empty(simple)
            simple[lost] = shapely.envelope(shapes[lost])
            tolerance *= 2
        return simple

    def placed(self, shapes: NDArray[Any]) -> NDArray[Any]:
        """Small shapes, moved by whole turns to lie nearest the map's centre."""
        xy, owner = shapely.get_coordinates(shapes, return_index=True)
        middles = shapely.bounds(shapes)[:, ::2].mean(axis=1)
        xy[:, 0] += 360 * np.round((self.bounds[::2].mean() - middles[owner]) / 360)
        return shapely.set_coordinates(shapes.copy(), xy)

    def points(self, shapes: NDArray[Any]) -> NDArray[np.int64]:
        """x and y in turn, each as its distance in steps from the point before."""
        steps = (shapely.get_coordinates(shapes) - self.bounds[:2]) / (self.span * _STEP)
        return np.diff(np.rint(steps).astype(np.int64), axis=0, prepend=0).ravel()

    def outlines(self, shapes: NDArray[Any]) -> dict[str, Any]:
        lines, owner, is_hole = strokes(shapes)
        return {
            "points": self.points(lines),
            "lengths": shapely.get_num_coordinates(lines),
            "strokes": np.bincount(owner, minlength=len(shapes)),
            "holes": np.flatnonzero(is_hole),
        }

    def room(self, layers: int, most_values: int) -> int:
        """How many views fit."""
        return max(most_values // max(len(self) * layers, 1), 1)

    def map(self, chooser: str, layers: Sequence[Layer], views: Sequence[View]) -> list[Block]:
        """Of those layers that hold any value."""
        values = [self._values(view, layers) for view in views]
        known = {
            layer: found[~np.isnan(found)]
            for layer in layers
            for found in [np.concatenate([[], *(v.get(layer.column, []) for v in values)])]
            if not np.isnan(found).all()
        }
        counts = [v for layer, v in known.items() if layer.scale == "count" and not layer.detail]
        content = {
            "layers": [
                vars(layer)
                | _classes(layer, np.concatenate([[], *counts]) if layer.scale == "count" else own)
                for layer, own in known.items()
            ],
            "views": [
                {"name": view.name, "note": view.note, "values": _compact(own, list(known))}
                | view.storms
                for view, own in zip(views, values, strict=True)
            ],
        }
        assert self.shapes
        return [Map(chooser, content), *(Text(remark, "note") for remark in self.remarks)]

    def _values(self, view: View, layers: Sequence[Layer]) -> dict[str, NDArray[np.float64]]:
        if view.rows is None or self._areas is None:
            return {}
        rows = view.rows.set_index("area").reindex(self._areas["area"])
        return {
            layer.column: rows[layer.column].to_numpy(float, na_value=np.nan)
            * (100 if layer.scale == "share" else 1)
            for layer in layers
            if layer.column in rows
        }


def _compact(values: Mapping[str, NDArray[Any]], layers: Sequence[Layer]) -> dict[str, list[Any]]:
    """Whole tenths, which JSON writes briefly. Unknown is null."""
    return {
        layer.column: pd.array(np.rint(10 * values[layer.column]), "Int64")
        .to_numpy(object, na_value=None)
        .tolist()
        for layer in layers
        if layer.column in values
    }


def _classes(layer: Layer, values: NDArray[np.float64]) -> dict[str, Any]:
    """The lower edge of each class but the first, and each class's colour and label."""
    rounds = _ROUND[: max(np.searchsorted(_ROUND, np.abs(values).max(initial=0), "right"), 2)]
    ramp = mpl.colormaps["YlOrRd"]
    if layer.scale == "count":
        # The first edge always parts no outage from some.
        edges = np.unique(np.r_[1, (rounds if len(rounds) <= 8 else rounds[::2])[-_CLASSES:]])
    elif layer.scale == "difference":
        above = (rounds if len(rounds) < 5 else rounds[::2])[-3:]
        edges, ramp = np.r_[-above[::-1], above], mpl.colormaps["RdBu_r"]
    elif layer.scale == "share":
        edges = np.array([1, 5, 10, 25, 50, 75])
    else:
        ticks = MaxNLocator(_CLASSES, steps=[1, 2, 5, 10], integer=True)
        edges = np.array(ticks.tick_values(values.min(), max(values.max(), values.min() + 3)))[1:-1]
        ramp = mpl.colormaps["YlGnBu"]
    names = [f"{edge:,.10g}" for edge in edges]
    labels = [f"under {names[0]}", *(f"{a} to {b}" for a, b in pairwise(names))]
    # The darkest red and blue are hard to tell apart.
    margin = 0.08 if layer.scale == "difference" else 0
    shades = np.linspace(margin, 1 - margin, len(edges) + 1)
    return {
        "edges": edges.tolist(),
        "labels": [*labels, f"{names[-1]} or more"],
        "colours": [to_hex(ramp(shade)) for shade in shades],
    }
