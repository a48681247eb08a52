"""A member's storm objects: for the features of areas, and for their own damage classes."""

import tempfile
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import shapely

from windthrow.engine.forecasts.steps import Timeline, Times, Values
from windthrow.engine.grid import Grid
from windthrow.engine.storms import objects
from windthrow.engine.storms.features import object_features
from windthrow.engine.storms.settings import Method
from windthrow.engine.times import Period
from windthrow.pipelines.features.objects import StormObjects
from windthrow.storage.models import Model

_FRAMES_AT_ONCE = 24
_KEYS = ["object_id", "time", "storm_id", "lon", "lat", "area_km2", "gust_max"]


class MemberObjects(StormObjects):
    """Found in memory and not tracked. An object lasts for the steps that share its values."""

    def __init__(
        self,
        method: Method,
        grid: Grid,
        cells: Mapping[str, Values],
        timelines: Mapping[str, Timeline],
        step_s: int,
    ) -> None:
        self._method, self._grid, self._cells, self._timelines = method, grid, cells, timelines
        self._step_hours = step_s / 3600

    def _read(self, window: Period, columns: list[str]) -> pa.Table:
        tables = [self._find(field, window) for field in self._method.fields]
        return pa.concat_tables(tables, promote_options="default").sort_by("time")

    def _find(self, field: str, window: Period) -> pa.Table:
        line = self._timelines[field].within(window)
        cells, tapers = self._cells[field], line.taper.any()
        shown = np.arange(len(line.frame)) if tapers else line.frame - line.frame[0]
        held = cells[line.frame[0] : line.frame[-1] + 1]

        def frames(first: int) -> Values:
            some = slice(first, first + _FRAMES_AT_ONCE)
            return line[some].spread(cells) if tapers else held[some]

        layers = tuple(layer for layer in self._method.layers if layer.field == field)
        method = Method(layers=layers, divide_lows_hpa=self._method.divide_lows_hpa)
        starts = range(0, shown[-1] + 1, _FRAMES_AT_ONCE)
        found = objects.find(
            objects.Setup(grid=self._grid, method=method, fields=[field]),
            lambda _: ((first, frames(first)) for first in starts),
            None,
        )
        columns = found.columns
        step, row = np.nonzero(shown[:, None] == columns["step"])
        described = {n: columns[n][row] for n in ("area_km2", f"{field}_max", f"{field}_min")}
        keys = {
            "time": line.times[step],
            "kind": pa.repeat(layers[0].kind, len(row)),
            "threshold": np.array([layer.level for layer in layers])[columns["layer"][row]],
        }
        return pa.table(keys | described | {"geometry": found.outlines.take(row)})


@dataclass(frozen=True)
class Damage:
    """A model of damage classes, with the options of the catalogue that it learnt from."""

    model: Model
    options: dict[str, Any]
    network: Any

    def classify(self, grid: Grid, times: Times, fields: Mapping[str, Any]) -> pd.DataFrame:
        """The wind objects over the network. `fields` are xarray variables over the `times`."""
        import xarray as xr

        coordinates = {"time": times, "lat": grid.lats, "lon": grid.lons}
        weather = xr.Dataset(fields, coordinates)
        # A catalogue has even steps, so each stretch of them is tracked by itself.
        steps = np.diff(times).astype(np.int64)
        stretches = np.split(np.arange(len(times)), np.flatnonzero(np.diff(steps)) + 2)
        found = pd.concat([self._objects(weather.isel(time=some)) for some in stretches])
        found = found.reset_index(drop=True)
        static = self.options.get("static") or ()
        rows = self.model.columns.rows(object_features(found, static, extended=True))
        classes = self.model.fitted.predict(rows)
        outlines = shapely.to_wkb(found["geometry"].to_numpy())
        return pd.concat([found[_KEYS], classes], axis=1).assign(geometry=outlines)

    def _objects(self, weather: Any) -> pd.DataFrame:
        import contextvars

        from windthrow.pipelines import storms

        with tempfile.TemporaryDirectory(prefix="windthrow-") as folder:
            # In a context of its own, the catalogue's counts stay out of the summary.
            catalogue = contextvars.Context().run(
                storms, weather, to=folder, workers=1, **self.options
            )
            found, tracks = pd.DataFrame(catalogue.objects), catalogue.tracks
        found = found[found["kind"] == "wind"].merge(tracks.drop(columns="time"), on="object_id")
        over = shapely.STRtree(self.network).query(found["geometry"].to_numpy(), "intersects")[0]
        return found.iloc[np.unique(over)]
