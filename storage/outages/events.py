"""A user's list of events."""

import pandas as pd

from windthrow.engine.errors import InputError
from windthrow.storage.tables import (
    DateOrder,
    TableSource,
    describe,
    read_table,
    refuse,
    to_times,
)
from windthrow.storage.tables.workbook import WORKBOOK_SUFFIXES

MAX_EVENTS = 100_000
_COLUMNS = (
    ("event", "name", "event_name", "event_id", "storm"),
    ("start", "start_time", "start_utc", "start_date"),
    ("end", "end_time", "end_utc", "end_date"),
)


def read_events(
    source: TableSource, *, timezone: str | None = None, date_order: DateOrder | None = None
) -> pd.DataFrame:
    """`event`, `start` and `end` in UTC, in order of start. A window includes both its ends.

    Times without an offset are in `timezone`, by default UTC. An end that is a date includes
    its whole day.
    """
    name = describe(source)
    table = read_table(source, text=_COLUMNS[:1], required=_COLUMNS, only=True)
    if not 0 < len(table) <= MAX_EVENTS:
        raise InputError(f"{name} lists {len(table):,} events. Give from 1 to {MAX_EVENTS:,}.")
    events = pd.DataFrame({"event": table["event"].astype("str")})
    zone = timezone or "UTC"
    for column in ("start", "end"):
        events[column] = to_times(table[column], source=name, timezone=zone, date_order=date_order)
    if (dates := _dates(table["end"], name)).any():
        days = to_times(table["end"], source=name, timezone="UTC", date_order=date_order)
        dates &= days == days.dt.floor("D")
        last = days[dates].dt.tz_localize(None) + pd.Timedelta(days=1, seconds=-1)
        events.loc[dates, "end"] = to_times(last, source=name, timezone=zone, repeated="second")
    for column in events:
        problem = f"is no {'name' if column == 'event' else 'time'}. Give every event one."
        refuse(table[column], events[column].isna(), source=name, problem=problem)
    problem = "is before the event's start. Correct one of them."
    refuse(table["end"], events["end"] < events["start"], source=name, problem=problem)
    events = events.drop_duplicates()
    problem = "names an earlier event too. Give each event its own name."
    refuse(events["event"], events["event"].duplicated(), source=name, problem=problem)
    events.attrs = {}
    return events.sort_values(["start", "event"], ignore_index=True)


def _dates(cells: pd.Series, name: str) -> pd.Series:
    """The cells without a time of day. Among a workbook's times, such a cell is a midnight."""
    dates = ~cells.astype("str").str.contains(r":|\d{9}") & (cells.dtype.kind != "M")
    return dates & (dates.all() or not name.lower().endswith(WORKBOOK_SUFFIXES))
