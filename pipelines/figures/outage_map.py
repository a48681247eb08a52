"""Maps of predicted and observed outages, with the storms' tracks."""

from collections.abc import Mapping
from typing import Any

import matplotlib as mpl
import numpy as np
import pandas as pd
import shapely
from matplotlib import patheffects
from matplotlib.axes import Axes
from matplotlib.cm import ScalarMappable
from matplotlib.collections import PathCollection
from matplotlib.colors import Normalize, SymLogNorm
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.patches import Patch
from matplotlib.path import Path
from matplotlib.ticker import StrMethodFormatter
from numpy.typing import NDArray

from windthrow.pipelines.figures.shapes import strokes, unwrapped
from windthrow.storage.areas import Areas

_COLOURS = mpl.colormaps["YlOrRd"]
_MISSING: dict[str, Any] = {"facecolor": "#c9cdd2", "edgecolor": "#5c636b", "hatch": "/////"}
_TRACK = {"pressure": ("#08306b", "track of a low"), "wind": ("#00838f", "centre of a wind object")}
_PANEL_INCHES = 4.0
_MARGIN = 0.18
_OUTLINED_AREAS = 1500


def outage_map(
    areas: Areas,
    values: pd.DataFrame,
    rows: Mapping[str, str],
    *,
    label: str = "Customers out",
    counts: bool = True,
    tracks: pd.DataFrame | None = None,
    title: str = "",
) -> Figure:
    """A column of maps for each event in `values`, which has rows by `area` and `event`.

    `rows` gives the columns to draw and their headings. `counts` are totalled and drawn on a
    log scale. `tracks` has `event`, `track_id`, `kind`, `lon` and `lat`, in order of time.
    """
    events = list(dict.fromkeys(values["event"]))
    shapes, east_of = unwrapped(areas.geometry)
    paths, lines = _paths(shapes), shapely.get_dimensions(shapes) == 1
    west, south, east, north = shapely.total_bounds(shapes)
    squeeze = max(np.cos(np.radians((south + north) / 2)), 0.1)
    pad = _MARGIN * max((east - west) * squeeze, north - south)
    limits = {
        "xlim": (west - pad / squeeze, east + pad / squeeze),
        "ylim": (south - pad, north + pad),
    }
    tall = np.clip((north - south + 2 * pad) / ((east - west) * squeeze + 2 * pad), 0.4, 1.3)
    size = max(_PANEL_INCHES * len(events), 6) + 1.4, (_PANEL_INCHES * tall + 0.4) * len(rows) + 1
    figure = Figure(figsize=size, layout="constrained")
    grid = figure.subplots(len(rows), len(events), squeeze=False, sharex=True, sharey=True)
    top = max(np.fmax.reduce(values[list(rows)].to_numpy(float).ravel(), initial=0), 10)
    norm = SymLogNorm(max(top / 1000, 1), 0.3, 0, top) if counts else Normalize(0, top)
    for event, column in zip(events, grid.T, strict=True):
        own = values[values["event"] == event].set_index("area").reindex(areas.ids)
        for (name, heading), axes in zip(rows.items(), column, strict=True):
            shown = own[name].to_numpy(float)
            _fill(axes, paths, lines, shown, norm)
            if tracks is not None and axes is column[0]:
                _draw_tracks(axes, tracks[tracks["event"] == event], east_of)
            total = f": {np.nansum(shown):,.0f}" if counts and not np.isnan(shown).all() else ""
            axes.set_title(f"{event}\n{heading}{total}", fontsize=10, parse_math=False)
            axes.set(aspect=1 / squeeze, facecolor="#dde9f2", **limits)
    _annotate(figure, grid, norm, label, [] if tracks is None else list(tracks["kind"].unique()))
    figure.suptitle(title, fontweight="bold", parse_math=False)
    return figure


def _paths(shapes: NDArray[Any]) -> NDArray[Any]:
    """One path for each shape."""
    lines, owner, _ = strokes(shapes)
    points, stroke = shapely.get_coordinates(lines, return_index=True)
    codes = np.where(np.diff(stroke, prepend=-1), Path.MOVETO, Path.LINETO).astype(Path.code_type)
    cuts = np.searchsorted(owner[stroke], np.arange(1, len(shapes)))
    pieces = map(Path, np.split(points, cuts), np.split(codes, cuts), strict=True)
    return np.fromiter(pieces, object, len(shapes))


def _fill(
    axes: Axes, paths: NDArray[Any], lines: NDArray[Any], values: NDArray[Any], norm: Normalize
) -> None:
    known, colours = ~np.isnan(values), _COLOURS(norm(np.nan_to_num(values)))
    # Among thousands of small areas, outlines would hide the colours.
    edge = {"edgecolor": "#6b5b3e" if len(paths) < _OUTLINED_AREAS else "face", "lw": 0.25}
    layers: list[tuple[Any, dict[str, Any]]] = [
        (known & ~lines, edge | {"facecolor": colours[known & ~lines]}),
        (~known & ~lines, _MISSING | {"lw": 0}),
        (known & lines, {"facecolor": "none", "edgecolor": "#6b5b3e", "lw": 2.2}),
        (known & lines, {"facecolor": "none", "edgecolor": colours[known & lines], "lw": 1.6}),
        (~known & lines, {"facecolor": "none", "edgecolor": _MISSING["edgecolor"], "ls": ":"}),
    ]
    for chosen, style in layers:
        if chosen.any():
            axes.add_collection(PathCollection(list(paths[chosen]), **style), autolim=False)


def _draw_tracks(axes: Axes, tracks: pd.DataFrame, east_of: float) -> None:
    halo = [patheffects.withStroke(linewidth=3.2, foreground="white")]
    for _, track in tracks.groupby("track_id"):
        lon = np.unwrap((track["lon"].to_numpy() - east_of) % 360 + east_of, period=360)
        lat, colour = track["lat"].to_numpy(), _TRACK[track["kind"].iloc[0]][0]
        axes.plot(lon, lat, color=colour, lw=1.5, path_effects=halo)
        step = max(len(lon) // 8, 1)
        for n in range(step, len(lon), step):
            arrow = {"arrowstyle": "-|>", "color": colour, "lw": 0, "shrinkA": 0, "shrinkB": 0}
            tip, tail = (lon[n], lat[n]), (lon[n - 1], lat[n - 1])
            axes.annotate("", tip, tail, arrowprops=arrow | {"mutation_scale": 14})


def _annotate(
    figure: Figure, grid: NDArray[Any], norm: Normalize, label: str, kinds: list[str]
) -> None:
    for axes in grid.flat:
        axes.tick_params(labelsize=8)
        axes.xaxis.set_major_formatter(lambda lon, _: _degrees((lon + 180) % 360 - 180, "EW"))
        axes.yaxis.set_major_formatter(lambda lat, _: _degrees(lat, "NS"))
        axes.locator_params(nbins=4)
    scale = ScalarMappable(norm, _COLOURS)
    figure.colorbar(scale, ax=grid, label=label, shrink=0.7, format=StrMethodFormatter("{x:,.0f}"))
    keys: list[Any] = [Patch(label="unknown", lw=0, **_MISSING)]
    keys += [Line2D([], [], color=_TRACK[kind][0], label=_TRACK[kind][1]) for kind in kinds]
    figure.legend(handles=keys, loc="outside lower center", ncols=len(keys), frameon=False)


def _degrees(value: float, sides: str) -> str:
    return f"{round(abs(value), 6):g}°{sides[int(value < 0)]}"
