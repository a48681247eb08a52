"""The past storms of a training table: their footprints, and what they did."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from windthrow.engine.forecasts.analogues import likeness
from windthrow.engine.forecasts.steps import Values
from windthrow.pipelines.forecasts.territory import Territory, utc
from windthrow.storage.publishing import Output
from windthrow.storage.training_table import TABLE
from windthrow.storage.training_table.parts import Table, TableLike, open_table

ANALOGUES = 5
_FOOTPRINT = "gust_max"


@dataclass(frozen=True)
class History:
    table: Table
    territory: Territory

    @classmethod
    def of(cls, source: TableLike | None, territory: Territory) -> History | None:
        """By default the study's table, if it has one with dated events."""
        if source is None:
            source = territory.output("table")
            if source is None or Output.find(source, TABLE) is None:
                return None
        table = open_table(source, text=["area", "event"])
        table.require("area"), table.require("event")
        return cls(table, territory)

    def _parts(self, *wanted: str) -> Iterator[pd.DataFrame]:
        """The rows of today's areas, whose positions are in `place`."""
        spelt = {"customers_out": self.territory.model.columns.label}
        names = {n: self.table.find(spelt.get(n, n)) for n in ("area", "event", *wanted)}
        found = {name: column for name, column in names.items() if column}
        numbers, ids = [_FOOTPRINT, "customers_out"], pd.Index(self.territory.areas.ids)
        read = self.table.reader(found, numbers=numbers, text=["area", "event"])
        for part in self.table.parts:
            frame = read(part).reindex(columns=list(names))
            frame["place"] = ids.get_indexer(frame["area"])
            yield frame[frame["place"] >= 0]

    def totals(self) -> pd.DataFrame:
        """Each event's `start`, `end` and `customers_out`, over its `areas_labelled`."""
        sums = {"start": "first", "end": "first", "customers_out": "sum", "areas_labelled": "sum"}
        parts = [
            part.assign(areas_labelled=part["customers_out"].notna()).groupby("event").agg(sums)
            for part in self._parts("start", "end", "customers_out")
        ]
        totals = pd.concat(parts).groupby("event").agg(sums)
        for name in ("start", "end"):
            totals[name] = pd.to_datetime(totals[name], utc=True, errors="coerce").dt.as_unit("us")
        totals["customers_out"] = totals["customers_out"].where(totals["areas_labelled"] > 0)
        return totals

    def analogues(self, footprint: Values, before: np.datetime64) -> pd.DataFrame | None:
        """The likest of the storms that had ended by then. Those with known outages come first."""
        if not self.table.find(_FOOTPRINT):
            return None
        customers = self.territory.static.get("customers", np.ones(len(footprint)))
        weight = np.nan_to_num(customers)
        rows = {
            event: (*likeness(footprint, gust, weight), np.fmax.reduce(gust))
            for event, gust in self._footprints().items()
        }
        names = ["difference_ms", "correlation", "gust_ms"]
        alike = pd.DataFrame(rows.values(), list(rows), names, float).dropna(subset=names[0])
        found = self.totals().join(alike, how="inner").rename_axis("event").reset_index()
        found = found[~(found["end"] >= utc([before])[0])].sort_values([names[0], "event"])
        labelled = found[found["areas_labelled"] > 0]
        best = (labelled if len(labelled) else found).head(ANALOGUES)
        columns = ["event", "start", *names, "customers_out", "areas_labelled"]
        return best[columns].reset_index(drop=True) if len(best) else None

    def _footprints(self) -> dict[Any, Values]:
        footprints: dict[Any, Values] = {}
        blank = np.full(len(self.territory.areas), np.nan, np.float32)
        for part in self._parts(_FOOTPRINT):
            places, gusts = part["place"].to_numpy(), part[_FOOTPRINT].to_numpy(np.float32)
            for event, rows in part.groupby("event").indices.items():
                footprints.setdefault(event, blank.copy())[places[rows]] = gusts[rows]
        return footprints
