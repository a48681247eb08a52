"""One run of a weather forecast: its members, and each field's uneven steps."""

from dataclasses import dataclass
from typing import Protocol

import numpy as np

from windthrow.engine.forecasts.steps import Steps, Values
from windthrow.engine.grid import Grid


class Member(Protocol):
    """Small enough to send to a task."""

    @property
    def number(self) -> int: ...

    def read(self, field: str) -> Values:
        """(frame, lat, lon) at the field's times: NaN where absent, and sums of single steps."""


@dataclass(frozen=True, kw_only=True)
class Run:
    """`key` changes when the content may have."""

    name: str
    key: str
    issued: np.datetime64
    grid: Grid
    fields: dict[str, Steps]
    members: list[Member]
