"""What outage files hold, in the few forms that all their formats come down to."""

from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass, field, fields
from typing import Any

import pandas as pd
from numpy.typing import NDArray

from windthrow.engine.outages.readings import Readings


@dataclass(frozen=True)
class Sightings:
    """Outages as snapshots show them. `places` holds distinct shapes, or area ids.

    A row is in every snapshot from `first` to `last` (seconds). Its other columns are `place`
    (a position, or -1), `customers`, `outage` (a key), `incident`, `start`, `cause`, `planned`
    and `storm`.
    """

    rows: pd.DataFrame
    places: NDArray[Any]


@dataclass(kw_only=True)
class Records:
    """The content of some files.

    `snapshots` have `time` (seconds) and `whole`; `served` have `area` and `customers`.
    `begins` are the times from which logs are complete, where their format says.
    `unreadable` has a sentence for each snapshot that failed, and `remarks` say how tables
    were understood.
    """

    readings: list[Readings] = field(default_factory=list)
    sightings: list[Sightings] = field(default_factory=list)
    incidents: list[pd.DataFrame] = field(default_factory=list)
    totals: list[pd.DataFrame] = field(default_factory=list)
    snapshots: list[pd.DataFrame] = field(default_factory=list)
    served: list[pd.DataFrame] = field(default_factory=list)
    begins: list[int] = field(default_factory=list)
    unreadable: list[str] = field(default_factory=list)
    remarks: list[str] = field(default_factory=list)
    dropped: Counter[str] = field(default_factory=Counter)

    @classmethod
    def join(cls, parts: Iterable[Records]) -> Records:
        joined = cls()
        for part in parts:
            for name in (item.name for item in fields(cls)):
                whole = getattr(joined, name)
                whole += getattr(part, name)
        return joined
