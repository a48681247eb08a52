"""The columns of an outage table, by role, as checked values."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from windthrow.engine.errors import InputError
from windthrow.engine.outages import causes
from windthrow.storage.outages.columns import Reading
from windthrow.storage.tables import (
    TableSource,
    describe,
    read_header,
    read_table,
    refuse,
    to_numbers,
    to_text,
    to_times,
)

_TEXT_ROLES = ("area", "line", "event", "id")


@dataclass(frozen=True)
class Cells:
    frame: pd.DataFrame
    roles: dict[str, str]
    source: str
    reading: Reading

    @classmethod
    def read(
        cls, source: TableSource, reading: Reading, headers: Sequence[str] | None = None
    ) -> Cells:
        headers = headers or read_header(source, expected=reading.expected)
        roles = reading.require(headers, describe(source))
        text = [roles[role] for role in _TEXT_ROLES if role in roles]
        frame = read_table(source, text=text, required=list(roles.values()))
        if frame.empty:
            raise InputError(f"{describe(source)} has no rows. Leave it out.")
        cells = cls(frame, roles, describe(source), reading)
        if "customers" in cells and cells["customers"].isna().all():
            raise InputError(
                f"{cells.source} has no value in '{roles['customers']}'. "
                "Name the column of customers out with --column customers=NAME."
            )
        return cells

    def __contains__(self, role: str) -> bool:
        return role in self.roles

    def __getitem__(self, role: str) -> pd.Series:
        if role not in self.roles:
            self.reading.require(list(self.frame.columns), self.source, role)
        return self.frame[self.roles[role]]

    def refuse(self, role: str, bad: Any, problem: str) -> None:
        refuse(self[role], bad, source=self.source, problem=problem)

    def text(self, role: str) -> pd.Series:
        """Empty where the table has no such column."""
        if role in self:
            return to_text(self[role]).astype("str")
        return pd.Series(index=self.frame.index, dtype="str")

    def amounts(self, role: str, missing: Sequence[str] = ()) -> pd.Series:
        numbers = to_numbers(self[role], source=self.source, missing=missing)
        self.refuse(role, numbers < 0, "is negative. Leave unknown values empty.")
        return numbers

    def times(self, role: str, *, required: bool = True, **options: Any) -> pd.Series:
        zone, order = self.reading.timezone, self.reading.date_order
        times = to_times(self[role], source=self.source, timezone=zone, date_order=order, **options)
        if required:
            self.refuse(role, times.isna(), "is no time. Give one, or remove the row.")
        return times

    def points(self) -> dict[str, pd.Series]:
        lon, lat = (to_numbers(self[role], source=self.source) for role in ("lon", "lat"))
        self.refuse("lon", (lon < -180) | (lon > 360), "is no longitude. Give degrees.")
        self.refuse("lat", lat.abs() > 90, "is no latitude. Give degrees.")
        return {"lon": lon.where(lon <= 180, lon - 360), "lat": lat}

    def planned(self) -> NDArray[np.bool_]:
        kind = self.text("planned")
        flagged = causes.is_planned(kind)
        if "planned" in self and "type" not in self.roles["planned"].lower():
            flagged |= causes.is_yes(kind)
        return flagged | causes.is_planned(self.text("cause"))

    def storm(self) -> pd.Series:
        """Missing where the table has no storm flag."""
        if "storm" not in self:
            return pd.Series(index=self.frame.index, dtype="boolean")
        flag = self.text("storm")
        raised = causes.mentions(flag, r"^storm\b") | causes.is_yes(flag)
        return pd.Series(raised, index=flag.index, dtype="boolean")

    def row_keys(self, columns: Sequence[str] | None = None) -> NDArray[np.uint64]:
        """Equal for rows with the same id or, lacking one, with the same cells."""
        ids = self.text("id")
        keys = pd.util.hash_pandas_object(ids, index=False).to_numpy(copy=True)
        if (nameless := ids.isna().to_numpy()).any():
            cells = self.frame[list(columns or self.frame.columns)][nameless]
            keys[nameless] = pd.util.hash_pandas_object(cells, index=False).to_numpy()
        return keys
