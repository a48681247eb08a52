"""What the tasks of `lights` share: the areas on the store's grid, and the product's traits."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from windthrow.engine.lights.blackouts import Nights
from windthrow.engine.lights.masks import Tables
from windthrow.engine.lights.passes import nominal_hour
from windthrow.engine.times import TimeAxis
from windthrow.engine.zonal import Weights
from windthrow.storage.lights.store import DMSP_UNITS

# Light under this is noise: about the detection limit of VIIRS, and DMSP's background.
_VIIRS_FLOOR, _DMSP_FLOOR = 0.5, 3.0
_DATE_FORMS = {"s": "%Y-%m-%d", "M": "%Y-%m", "Y": "%Y"}
_STEPS = {"s": "night", "M": "month", "Y": "year"}


@dataclass(frozen=True, kw_only=True)
class Scene:
    """`people` and `customers` are by area, or None where unknown."""

    ids: NDArray[Any]
    lon: NDArray[np.float64]
    lat: NDArray[np.float64]
    people: NDArray[np.float64] | None
    customers: NDArray[np.float64] | None
    weights: Weights
    axis: TimeAxis
    tables: Tables
    settings: dict[str, Any]

    @property
    def floor(self) -> float:
        return _DMSP_FLOOR if self.settings["units"] == DMSP_UNITS else _VIIRS_FLOOR

    @property
    def nightly(self) -> bool:
        return self.axis.unit == "s"

    @property
    def step(self) -> str:
        """The word for a frame."""
        return _STEPS[self.axis.unit]

    @property
    def usual_hour(self) -> float:
        """The hour of a pass whose time is not stored, over the middle area."""
        return float(nominal_hour(np.sort(self.lon)[len(self.lon) // 2]))

    def date(self, time: Any) -> str:
        """A frame's night, month or year."""
        return f"{time:{_DATE_FORMS[self.axis.unit]}}"

    def nights(self, steps: NDArray[np.int64], hours: NDArray[np.float64]) -> Nights:
        times = self.axis.times(steps)
        if self.nightly:
            return Nights(*[after(times, hours)] * 2)
        return Nights(times, self.axis.times(steps + 1) - np.timedelta64(1, "s"))


def after(times: Any, hours: Any) -> NDArray[np.datetime64]:
    return times + np.round(np.asarray(hours, np.float64) * 3600).astype("m8[s]")


def windows(events: pd.DataFrame) -> list[tuple[str, np.datetime64, np.datetime64]]:
    """Each event's name, start and end."""
    start, end = (
        pd.to_datetime(events[name], utc=True).dt.tz_localize(None).to_numpy("M8[s]")
        for name in ("start", "end")
    )
    return list(zip(events["event"], start, end, strict=True))
