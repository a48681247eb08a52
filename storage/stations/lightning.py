"""NOAA's daily counts of cloud-to-ground strikes, on tiles of 0.1 degree."""

from dataclasses import dataclass
from functools import partial

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from windthrow.engine.errors import InputError
from windthrow.engine.grid import Grid
from windthrow.storage import tables
from windthrow.storage.stations.observed import check_values

# The reach of the National Lightning Detection Network. Beyond it, no count is not no lightning.
GRID = Grid(lat0=55.0, lon0=-130.0, dlat=0.1, dlon=0.1, rows=351, columns=701)
COLUMNS = ["ZDAY", "CENTERLON", "CENTERLAT", "TOTAL_COUNT"]
UNITS = "strikes/km2"


@dataclass(frozen=True, kw_only=True)
class Strikes:
    """Counts in order of `day` (UTC, since 1970), by `cell` of `GRID`, and the `days` covered."""

    day: NDArray[np.int32]
    cell: NDArray[np.int32]
    count: NDArray[np.float32]
    days: NDArray[np.int32]

    def within(self, first: int, last: int) -> Strikes:
        rows = slice(*np.searchsorted(self.day, [first, last + 1]))
        days = self.days[(self.days >= first) & (self.days <= last)]
        return Strikes(day=self.day[rows], cell=self.cell[rows], count=self.count[rows], days=days)

    def density(self, day: int) -> NDArray[np.float32]:
        """One day's strikes per km2 on the grid."""
        counts, today = np.zeros(GRID.shape, np.float32), self.within(day, day)
        counts.flat[today.cell] = today.count
        return np.divide(counts, GRID.cell_area_km2[:, None], dtype=np.float32)


def read_strikes(source: tables.TableSource, *, date_order: tables.DateOrder | None) -> Strikes:
    """A tile without a row had no strike, from the file's first day to its last."""
    name = tables.describe(source)
    check = partial(check_values, fields=1, source=name)
    frame = tables.read_table(source, required=COLUMNS, only=True, check_rows=check)
    times = tables.to_times(frame["ZDAY"], source=name, timezone="UTC", date_order=date_order)
    lon, lat, count = (tables.to_numbers(frame[column], source=name) for column in COLUMNS[1:])
    row, column = (GRID.lat0 - lat) / GRID.dlat, (lon - GRID.lon0) / GRID.dlon
    for cells, bad, problem in (
        ("ZDAY", times.isna(), "is no day."),
        ("CENTERLAT", ~((row - row.round()).abs() < 0.01), "is not a multiple of 0.1."),
        ("CENTERLON", ~((column - column.round()).abs() < 0.01), "is not a multiple of 0.1."),
        ("TOTAL_COUNT", ~(count >= 0), "is no count."),
    ):
        problem += " Use the file as NOAA publishes it."
        tables.refuse(frame[cells], bad, source=name, problem=problem)
    day = times.dt.tz_convert(None).to_numpy().astype("M8[D]").astype(np.int32)
    row, column = row.round().to_numpy(np.int32), column.round().to_numpy(np.int32)
    kept = (row >= 0) & (row < GRID.rows) & (column >= 0) & (column < GRID.columns)
    return Strikes(
        day=day[kept],
        cell=(row * GRID.columns + column)[kept],
        count=count.to_numpy(np.float32)[kept],
        days=np.arange(day.min(), day.max() + 1, dtype=np.int32) if len(day) else day,
    )


def join_strikes(files: list[Strikes]) -> Strikes:
    """A tile and day in several files, such as a month's and its year's, counts once."""
    rows = pd.concat(pd.DataFrame({"day": f.day, "cell": f.cell, "count": f.count}) for f in files)
    days = np.unique(np.concatenate([file.days for file in files]))
    if not len(days):
        raise InputError("The lightning files hold no rows. Give a year from 1987 on.")
    rows = rows.groupby(["day", "cell"], as_index=False).max()
    return Strikes(**{name: rows[name].to_numpy() for name in rows}, days=days)
