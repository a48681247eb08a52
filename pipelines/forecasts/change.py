"""The change since the previous run."""

from dataclasses import dataclass
from typing import Self

import pandas as pd

from windthrow.engine.errors import DamagedError
from windthrow.pipelines.forecasts.tables import Tables
from windthrow.storage.forecasts import FORECAST, Forecast
from windthrow.storage.location import Source
from windthrow.storage.publishing import Output, key_of

_KEYS = {"areas": ["area"], "totals": ["region"], "levels": ["region", "customers_out"]}
_FIGURES = ("probability", "expected", "lower_bound")


@dataclass(frozen=True)
class Previous:
    """The keys of an earlier forecast's tables, with its figures as `previous_*`."""

    issued: str
    end: str
    model_digest: str
    tables: Tables

    @classmethod
    def find(
        cls, given: Source | Forecast | None, folder: Source | None, issued: str, start: str
    ) -> Self | None:
        """The one given, or else the earlier run in the folder, if it reaches this one's start.

        A folder that already holds this run keeps what that was compared with.
        """
        if given is not None:
            return cls._of(given if isinstance(given, Forecast) else Forecast.open(given), "")
        output = None if folder is None else Output.find(folder, FORECAST)
        if output is None or not output.state.finished:
            return None
        try:
            held = Forecast.open(output.folder.root)
        except DamagedError:  # This run repairs it.
            return None
        prefix = "previous_" if held.card["issued"] == issued else ""
        earlier, end = held.card[f"{prefix}issued"], held.card[f"{prefix}end"]
        return cls._of(held, prefix) if earlier and earlier < issued and end >= start else None

    @classmethod
    def _of(cls, held: Forecast, prefix: str) -> Self:
        names = {f"{prefix}{name}": f"previous_{name}" for name in _FIGURES}
        tables = {
            name: pd.DataFrame(held.table(name).filter([*keys, *names])).drop_duplicates(keys)
            for name, keys in _KEYS.items()
            if name in held.tables
        }
        renamed = {name: table.rename(columns=names) for name, table in tables.items()}
        card = held.card
        return cls(card[f"{prefix}issued"], card[f"{prefix}end"], card["model_digest"], renamed)

    @property
    def key(self) -> str:
        return key_of(self.issued, float(self.tables["totals"]["previous_expected"].iloc[0]))

    def added_to(self, tables: Tables) -> Tables:
        """A total has no change unless both runs cover the same areas of it."""
        joined = dict(tables)
        for name in tables.keys() & self.tables.keys():
            table = tables[name].merge(self.tables[name], how="left", on=_KEYS[name])
            if "previous_expected" in table:
                table["change"] = table["expected"] - table["previous_expected"]
            joined[name] = table.astype(dict.fromkeys(table.filter(like="_lower_"), "boolean"))
        areas, totals = joined["areas"], joined["totals"]
        if len(odd := areas[areas["expected"].isna() != areas["previous_expected"].isna()]):
            unlike = totals["region"].isna() | totals["region"].isin(odd.get("region", []))
            totals["change"] = totals["change"].mask(unlike)
        return joined
