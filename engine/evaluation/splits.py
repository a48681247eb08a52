"""Which rows each fold holds out. No split looks at a label."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from windthrow.engine.errors import InputError
from windthrow.engine.grid import EARTH_RADIUS_KM
from windthrow.engine.models.rows import Array
from windthrow.engine.times import Instant, Period

SPLITS = {
    "event": "leave one event out",
    "groups": "folds of whole events",
    "period": "a held-out period",
    "blocks": "spatial blocks (optimistic for new storms: training saw the same ones)",
    "random": "random rows (optimistic: training saw the same storms and their neighbours)",
}
OPTIMISTIC = ("blocks", "random")
# With more events than this, holding them out one at a time must be asked for.
MOST_SINGLE_EVENTS = 20
NEVER_HELD = -1


class SingleEventError(InputError):
    """The table has one event, and the split holds out whole events."""


@dataclass(frozen=True, kw_only=True)
class Split:
    """Without a `kind`: a period if one is given, else events, singly or in `folds` groups."""

    kind: str | None = None
    folds: int | None = None
    start: str | None = None
    end: str | None = None
    block_km: float | None = None

    @classmethod
    def of(
        cls,
        kind: str | None,
        folds: int | None,
        start: Instant | None,
        end: Instant | None,
        block_km: float | None,
    ) -> Split:
        first, last = (None if time is None else str(time) for time in (start, end))
        return cls(
            kind=kind and kind.lower(), folds=folds, start=first, end=last, block_km=block_km
        )

    def __post_init__(self) -> None:
        if self.kind not in (None, *SPLITS):
            raise InputError(f"No split is named '{self.kind}'. Use {', '.join(SPLITS)}.")
        if self.folds is not None and self.folds < 2:
            raise InputError(f"folds is {self.folds}. Give 2 or more.")
        if self.block_km is not None and not self.block_km > 0:
            raise InputError(f"block_km is {self.block_km}. Give a width above 0.")
        dated, kind = bool(self.start or self.end), self.kind_for(0)
        if dated != (kind == "period"):
            raise InputError("The period split, and no other, needs a test start or a test end.")
        if self.block_km and kind != "blocks":
            raise InputError("A block width is only for the blocks split. Leave one of them out.")
        if self.folds and kind in ("event", "period"):
            raise InputError(f"The {kind} split takes no number of folds. Leave it out.")
        Period.of(self.start, self.end)

    def kind_for(self, events: int) -> str:
        if self.kind:
            return self.kind
        if self.start or self.end:
            return "period"
        if self.block_km:
            return "blocks"
        return "groups" if self.folds or events > MOST_SINGLE_EVENTS else "event"

    def assign(self, places: pd.DataFrame, event: Array, *, classes: bool) -> Array:
        """Each row's fold. `event` numbers the events; `places` has what the split needs."""
        kind = self.kind_for(event.max() + 1)
        if kind == "period":
            return self._period(places["time"], event)
        if kind == "random":
            order = np.random.default_rng(0).permutation(len(event))
            if classes and not self.folds:  # The storm paper tests on a quarter of the rows.
                return np.where(order % 4 == 0, 0, NEVER_HELD)
            return order % (self.folds or 5)
        group = self._blocks(places) if kind == "blocks" else event
        if group.max() == 0 and kind == "blocks":
            raise InputError("All rows are in one block, so none can be held out. Make it smaller.")
        if group.max() == 0:
            raise SingleEventError(
                "All labelled rows are in one event, so none can be held out. "
                "Add another, or use the blocks split, which is optimistic."
            )
        if kind == "event":
            return group
        return np.random.default_rng(0).permutation(group.max() + 1)[group] % (self.folds or 10)

    def _period(self, times: pd.Series, event: Array) -> Array:
        """An event goes by its first time, so none is on both sides."""
        first = times.groupby(event).transform("min").dt.tz_convert(None).to_numpy()
        if np.isnat(first).any():
            raise InputError("Some events have no time, so their period is unknown. Fill it in.")
        held = Period.of(self.start, self.end).holds(first)
        if held.all() or not held.any():
            days = np.datetime_as_string(np.array([first.min(), first.max()]), "D")
            raise InputError(
                f"The test period holds {'every' if held.any() else 'no'} event. "
                f"Choose a part of {days[0]} to {days[1]}."
            )
        return np.where(held, 0, NEVER_HELD)

    def _blocks(self, places: pd.DataFrame) -> Array:
        lon, lat = np.radians(places[["lon", "lat"]].to_numpy(np.float64).T)
        if np.isnan(lon + lat).any():
            raise InputError("Some rows have no lon or lat, so their block is unknown. Fill it in.")
        step = (self.block_km or 50) / EARTH_RADIUS_KM
        band = np.floor(lat / step)
        column = np.floor(lon * np.cos((band + 0.5) * step) / step)
        return np.unique(band + 1j * column, return_inverse=True)[1]
