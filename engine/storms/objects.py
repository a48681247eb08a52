"""The objects of a stretch of frames, with their outlines and what lies under them.

Frames arrive as streams of a few at a time, and each field is read once.
"""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from windthrow.engine.grid import Grid
from windthrow.engine.storms import footprints, lows, outlines, runs, statistics
from windthrow.engine.storms.runs import FRAME, OWNER, ROW, START, Runs
from windthrow.engine.storms.settings import Method
from windthrow.engine.storms.statistics import STATISTICS, StaticRaster

Frames = NDArray[np.float32]
# Gives a field's frames, as a first step and the frames from it. All fields are cut alike.
Stream = Callable[[str], Iterator[tuple[int, Frames]]]
Columns = dict[str, NDArray[Any]]
WIND = ("wind_u", "wind_v")


@dataclass(frozen=True, kw_only=True)
class Setup:
    """All that is the same for every stretch. `percentiles` holds an image for each such layer."""

    grid: Grid
    method: Method
    fields: Sequence[str]
    percentiles: Mapping[str, Frames] = field(default_factory=dict)
    static: Mapping[str, StaticRaster] = field(default_factory=dict)

    def threshold(self, layer: int) -> Frames:
        spec = self.method.layers[layer]
        if spec.is_percentile:
            return self.percentiles[spec.threshold]
        return np.full((1, self.grid.columns), spec.level, np.float32)


@dataclass(frozen=True)
class Objects:
    """Objects in no set order, those of the frame before the stretch included.

    `columns` has `step`, `layer` and `cell` (the first), then the descriptions. `runs` holds each
    layer's runs, with steps for frames and rows of `columns` for owners. `gusts` are the values
    under the first wind layer's runs. `observed` lists the steps at which each field has a value.
    """

    columns: Columns
    outlines: pa.ChunkedArray
    runs: list[Runs]
    gusts: Frames
    observed: dict[str, list[int]]


@dataclass
class _Group:
    """The objects of one layer in the frames that arrived together."""

    first: int
    layer: int
    runs: Runs
    count: int
    columns: Columns
    outlines: pa.Array
    gusts: Frames
    summaries: dict[str, Frames] = field(default_factory=dict)


def find(setup: Setup, stream: Stream, before: tuple[int, dict[str, Frames]] | None) -> Objects:
    """`before` is the step ahead of the stream with its frame of each field that makes objects."""
    areas, names = setup.grid.cell_area_km2, setup.method.fields
    observed: dict[str, list[int]] = {name: [] for name in names}
    ahead = [] if before is None else _detect(setup, *before, observed)
    groups: dict[int, list[_Group]] = {}
    for parts in zip(*map(stream, names), strict=True):
        first, frames = (
            parts[0][0],
            {name: part[1] for name, part in zip(names, parts, strict=True)},
        )
        groups[first] = _detect(setup, first, frames, observed)
        _summarise(groups[first], frames, areas)
    others = [name for name in setup.fields if name not in names]
    if any(group.count for found in groups.values() for group in found):
        if set(WIND) <= set(others):
            _summarise_wind(groups, stream, areas)
            others = [name for name in others if name not in (*WIND, "wind_speed")]
        for name in others:
            for first, values in stream(name):
                _summarise(groups[first], {name: values}, areas)
    return _join(setup, ahead + [group for found in groups.values() for group in found], observed)


def _detect(
    setup: Setup, first: int, frames: dict[str, Frames], observed: dict[str, list[int]]
) -> list[_Group]:
    grid, method, groups = setup.grid, setup.method, []
    areas = grid.cell_area_km2
    seen: Columns = {}
    for index, layer in enumerate(method.layers):
        values, threshold, zones = frames[layer.field], setup.threshold(index), None
        if layer.kind == "pressure" and method.divide_lows_hpa:
            zones = lows.basins(values, layer.level, method.divide_lows_hpa, grid)
        found = runs.label(values, threshold, layer.sign, grid, zones)
        count, heads = len(found.first_runs), found.runs[found.first_runs]
        shapes, truncated = outlines.trace(found, values, threshold, grid)
        peak, severity = statistics.peaks(values, threshold, layer.sign, found.runs, count, areas)
        columns: Columns = {
            "step": heads[:, FRAME] + np.int64(first),
            "layer": np.full(count, index),
            "cell": heads[:, ROW] * np.int64(grid.columns) + heads[:, START],
            "truncated": truncated,
            "peak": peak,
            "severity": severity,
        }
        gusts = footprints.gather(values, found.runs if index == method.base else found.runs[:0])
        groups.append(_Group(first, index, found.runs, count, columns, shapes, gusts))
        seen.setdefault(layer.field, found.observed)
    for name, steps in seen.items():
        observed[name] += (first + np.flatnonzero(steps)).tolist()
    return groups


def _summarise(groups: list[_Group], frames: dict[str, Frames], areas: NDArray[Any]) -> None:
    for name, values in frames.items():
        for group in groups:
            group.summaries[name] = statistics.summarise(values, group.runs, group.count, areas)


def _summarise_wind(groups: dict[int, list[_Group]], stream: Stream, areas: NDArray[Any]) -> None:
    scratch = np.empty((3, 0), np.float32)
    for (first, u), (_, v) in zip(*map(stream, WIND), strict=True):
        _summarise(groups[first], dict(zip(WIND, (u, v), strict=True)), areas)
        if scratch.shape[1] < len(u):
            scratch = np.empty((3, *u.shape), np.float32)
        for group in groups[first]:
            statistics.wind_components(u, v, group.runs, scratch)
            derived = dict(zip(("wind_speed", "_east", "_north"), scratch, strict=True))
            _summarise([group], derived, areas)


def _join(setup: Setup, groups: list[_Group], observed: dict[str, list[int]]) -> Objects:
    grid, count = setup.grid, 0
    for group in groups:
        group.runs[:, FRAME] += group.first
        group.runs[:, OWNER] += count
        count += group.count
    by_layer = [
        np.concatenate([group.runs for group in groups if group.layer == layer])
        for layer in range(len(setup.method.layers))
    ]
    every = np.concatenate(by_layer)
    columns = {
        name: np.concatenate([group.columns[name] for group in groups])
        for name in groups[0].columns
    }
    row, column = np.divmod(columns.pop("peak"), grid.columns)
    columns |= statistics.shapes(every, count, grid)
    columns |= {"peak_lon": (grid.lons[column] + 180) % 360 - 180, "peak_lat": grid.lats[row]}

    def summary(name: str) -> Frames:
        parts = [
            group.summaries[name]
            if name in group.summaries
            else np.full((len(STATISTICS), group.count), np.nan, np.float32)
            for group in groups
        ]
        return np.concatenate(parts, axis=1)

    has_wind = set(WIND) <= set(setup.fields)
    summaries = {name: summary(name) for name in [*setup.fields, *["wind_speed"] * has_wind]}
    for name, raster in setup.static.items():
        summaries[name] = raster.summarise(every, count, grid.cell_area_km2)
    for name, rows in summaries.items():
        columns |= {f"{name}_{kind}": row for kind, row in zip(STATISTICS, rows, strict=True)}
    if has_wind:
        mean = STATISTICS.index("mean")
        direction = statistics.circular(summary("_east")[mean], summary("_north")[mean])
        columns["wind_direction_mean"], columns["wind_direction_std"] = direction
    shapes = pa.chunked_array([group.outlines for group in groups])
    return Objects(columns, shapes, by_layer, np.concatenate([g.gusts for g in groups]), observed)
