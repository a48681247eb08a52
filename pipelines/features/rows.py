"""The rows of the area x event table, for one event at a time."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
from numpy.typing import NDArray

from windthrow.engine.features.cover import Cover
from windthrow.engine.features.measures import Series, reduce_window
from windthrow.engine.features.neighbours import Neighbours
from windthrow.engine.features.selection import OBJECTS, Selection
from windthrow.engine.times import Period
from windthrow.pipelines.features.objects import StormObjects
from windthrow.storage.parquet import TIME

Columns = dict[str, NDArray[Any]]
COVERAGE = "weather_coverage"


@dataclass(frozen=True, kw_only=True)
class Event:
    """`known` has the label and the night lights, by the position of the area."""

    name: str
    window: Period
    known: pd.DataFrame


class Rows:
    """Holds what is the same for every event. `static` has `lon`, `lat` and the attributes."""

    def __init__(
        self,
        ids: NDArray[Any],
        static: Columns,
        selection: Selection,
        *,
        near_km: float,
        min_coverage: float,
    ) -> None:
        self.ids, self.static, self.selection = pa.array(ids, pa.string()), static, selection
        self._min_coverage = min_coverage
        self._cover = Cover(static["lon"], static["lat"])
        self._neighbours = Neighbours(static["lon"], static["lat"], near_km)

    def weather(self, window: Period, series: Series, storms: StormObjects | None) -> Columns:
        """The features that come from the weather and its storm objects, and their coverage."""
        selection, areas = self.selection, len(self.ids)
        measured, coverage = reduce_window(
            series, selection.measures, window, areas=areas, min_coverage=self._min_coverage
        )
        columns = {
            name: getattr(self._neighbours, near)(measured[measure]) if near else measured[measure]
            for name, (measure, near) in selection.weather.items()
        }
        if storms and selection.kinds:
            for kind, name, values in storms.features(window, selection.kinds, self._cover):
                if name in selection.units:
                    unseen = np.isnan(measured[OBJECTS[kind].observed])
                    columns[name] = np.where(unseen, np.float32(np.nan), values)
        return columns | ({COVERAGE: coverage} if columns else {})

    def table(self, event: Event, columns: Columns, names: list[str]) -> pa.Table:
        """The keys, then the `names`, from the event's own `columns` or the static ones."""
        count = len(self.ids)
        keys = {"area": self.ids, "event": pa.repeat(pa.scalar(event.name), count)}
        for name, time in (("start", event.window.start), ("end", event.window.end)):
            keys[name] = pa.repeat(pa.scalar(None if time is None else time.item(), TIME), count)
        values = self.static | columns
        return pa.table(keys | {name: pa.array(values[name], from_pandas=True) for name in names})

    def spread(self, known: pd.DataFrame) -> Columns:
        """Columns over all areas, missing where an area has no row."""
        values = np.full((known.shape[1], len(self.ids)), np.nan)
        values[:, known.index] = known.to_numpy(float).T
        return dict(zip(known.columns, values, strict=True))
