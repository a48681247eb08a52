"""Stored weather as each area's mean through time, from a grid or from stations."""

from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from windthrow.engine.features.measures import DERIVED, Frames
from windthrow.engine.times import Period, TimeAxis
from windthrow.engine.zonal import Weights, means
from windthrow.storage import parquet
from windthrow.storage.areas import Areas
from windthrow.storage.cube import Block, Cube
from windthrow.storage.location import Location
from windthrow.storage.publishing import Output, StoredFile
from windthrow.storage.weather.store import WEATHER

# An area's mean stands for it only where at least this share of it has a value.
MIN_AREA_COVERAGE = 0.5
_HOUR_S = 3600
_SECOND = np.timedelta64(1, "s")


def stored_weather(folder: Location) -> Cube | None:
    """A study's weather, if it has any yet."""
    output = Output.find(folder / "weather.zarr", WEATHER)
    cube = Cube(output) if output and "layout" in output.settings else None
    return cube if cube and cube.blocks() else None


def _positions(axis: TimeAxis, *periods: Period) -> range:
    """The steps that lie in all the periods."""
    starts = [int(axis.floor(p.start - _SECOND)) + 1 for p in periods if p.start is not None]
    stops = [int(axis.floor(p.end)) + 1 for p in periods if p.end is not None]
    return range(max([0, *starts]), min([len(axis), *stops]))


class GridSeries:
    """Frames outside the `period` count as absent, whether or not the store holds them."""

    def __init__(self, cube: Cube, weights: Weights | None, period: Period) -> None:
        """A plan reads no frames, and so needs no `weights`."""
        self.cube, self.weights, self.period, self.axis = cube, weights, period, cube.layout.axis
        self.identity = cube.layout.to_json()
        stored = [name for name in cube.fields if self._is_complete(name)]
        self.inputs: dict[str, tuple[str, ...]] = {name: (name,) for name in stored}
        self.units = {name: cube.fields[name].attrs.get("units", "") for name in self.inputs}
        for name, (inputs, _) in DERIVED.items():
            if name not in self.inputs and set(inputs) <= self.inputs.keys():
                self.inputs[name], self.units[name] = inputs, self.units[inputs[0]]

    def _is_complete(self, field: str) -> bool:
        """Totals over some other interval than the step do not add up to a window's total."""
        attrs = self.cube.fields[field].attrs
        tiles = attrs.get("statistic") != "sum" or attrs.get("interval_s") in (None, self.axis.step)
        return self.axis.unit == "s" and tiles

    def hours(self, field: str, span: Period) -> float:
        return len(_positions(self.axis, span)) * self.axis.step / _HOUR_S

    def digests(self, field: str, span: Period) -> list[Any]:
        parts = self._parts(span)
        return [(b.index, s.start, s.stop, b.digests(self.inputs[field])) for b, s in parts]

    def frames(self, field: str, span: Period) -> Iterator[Frames]:
        assert self.weights is not None
        rows, inputs = self.weights.rows, self.inputs[field]
        for block, steps in self._parts(span):
            times = block.times
            streams = [block.stream(name, steps=steps, rows=rows) for name in inputs]
            for group in zip(*streams, strict=True):
                first, cells = group[0]
                if inputs != (field,):
                    cells = DERIVED[field][1](*(frames for _, frames in group))
                values = means(
                    self.weights, cells, first_row=rows.start, min_coverage=MIN_AREA_COVERAGE
                )
                yield Frames(times[first:][: len(values)], self.axis.step / _HOUR_S, values)

    def held(self) -> list[Period]:
        """Spans outside which there are no frames."""
        return [Period(*block.times[[0, -1]]) for block in self.cube.blocks(self.period)]

    def _parts(self, span: Period) -> Iterator[tuple[Block, range]]:
        wanted, length = _positions(self.axis, span, self.period), self.cube.layout.block_steps
        for index in range(wanted.start // length, -(-wanted.stop // length)) if wanted else ():
            if (block := self.cube.block(index)).piece:
                origin = index * length
                yield block, range(max(wanted.start - origin, 0), min(wanted.stop - origin, length))


class StationSeries:
    """An hourly `values` table whose pieces record their first and last time."""

    axis, identity = TimeAxis(step=_HOUR_S), "stations"

    def __init__(self, output: Output, areas: Areas, period: Period) -> None:
        self.period, self._ids = period, pa.array(areas.ids, pa.string())
        self.units = dict(output.settings["units"])
        self._files = [
            (Period.of(piece.meta["start"], piece.meta["end"]), output.folder.file(piece, path))
            for piece in output.pieces.values()
            for path in piece.files
            if path.startswith("values/")
        ]

    def hours(self, field: str, span: Period) -> float:
        return len(_positions(self.axis, span))

    def digests(self, field: str, span: Period) -> list[Any]:
        wanted = _positions(self.axis, span, self.period)
        return [wanted.start, wanted.stop, [file.digest for file in self._within(span)]]

    def frames(self, field: str, span: Period) -> Iterator[Frames]:
        wanted = _positions(self.axis, span, self.period)
        for file in self._within(span):
            table = parquet.decode(file, ["area", "time", f"{field}_mean"])
            steps = self.axis.floor(table["time"].to_numpy())
            inside = (steps >= wanted.start) & (steps < wanted.stop)
            table = table.filter(inside)
            held, frame = np.unique(steps[inside], return_inverse=True)
            area = pc.index_in(table["area"].cast(pa.string()), self._ids).to_numpy()
            values = np.full((len(held), len(self._ids)), np.nan, np.float32)
            values[frame, area] = table[f"{field}_mean"].to_numpy()
            yield Frames(self.axis.times(held), 1.0, values)

    def _within(self, span: Period) -> list[StoredFile]:
        return [
            file for held, file in self._files if _positions(self.axis, span, held, self.period)
        ]

    def held(self) -> list[Period]:
        return [held for held, _ in self._files]


class Weather:
    """Each field from the first source that has it."""

    def __init__(self, sources: Sequence[GridSeries | StationSeries]) -> None:
        self.sources = {name: source for source in reversed(sources) for name in source.units}
        self.units = {name: source.units[name] for name, source in sorted(self.sources.items())}

    @property
    def description(self) -> dict[str, Any]:
        """The step, grid and kind of gust, which a model keeps so that forecasts can match them."""
        grids = [source for source in self.sources.values() if isinstance(source, GridSeries)]
        if not grids:
            return {}
        cube = grids[0].cube
        gust = cube.fields["gust"].attrs.get("statistic") if "gust" in cube.fields else None
        return {"step_s": cube.layout.axis.step, "grid": vars(cube.layout.grid), "gust": gust}

    def hours(self, field: str, span: Period) -> float:
        return self.sources[field].hours(field, span)

    def frames(self, field: str, span: Period) -> Iterator[Frames]:
        return self.sources[field].frames(field, span)

    def digests(self, field: str, span: Period) -> list[Any]:
        return [self.sources[field].identity, self.sources[field].digests(field, span)]
