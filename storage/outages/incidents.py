"""Logs of incidents: a row for each outage, with its start, end and place."""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import replace

import numpy as np
import pandas as pd

from windthrow.engine.errors import InputError
from windthrow.engine.outages.incidents import choose, count_once, join_steps, possible_steps
from windthrow.storage.outages.cells import Cells
from windthrow.storage.outages.columns import NONE, Reading
from windthrow.storage.outages.records import Records
from windthrow.storage.tables import DateOrder, TableSource, describe, header_key, read_table

_STILL_OUT = ("still out", "ongoing", "open")
_DURATIONS = {"duration_minutes": 60, "duration_hours": 3600}
_MAX_DURATION_S = 50 * 366 * 86400
_BPA_ZONE = "America/Los_Angeles"
# A table with such a column holds each outage as it stood at several times.
_VERSION_HEADERS = {
    *("version", "versionno", "versionnumber", "revision", "revisionno", "revisionnumber", "rev"),
    *("updateno", "updatenumber", "updateseq", "asof", "asofdate", "exportdate", "exported"),
}
# Rows that may be steps or repeats matter once they hold this share of a log's customers.
_DOUBTFUL_SHARE = 0.01
_BPA_HEADERS = {"outdatetime", "outagetype"}
_PNNL_HEADERS = {"fips", "starttime", "duration", "maxcustomers"}


def read_incidents(
    source: TableSource,
    *,
    timezone: str | None = None,
    date_order: DateOrder | None = None,
    columns: Mapping[str, str] | None = None,
    causes: Sequence[str] | None = None,
    exclude_causes: Sequence[str] | None = None,
    lines: TableSource | None = None,
) -> pd.DataFrame:
    """Unplanned outages, each once in each of its areas, in order of start.

    The columns are `incident`, `start`, `end` (NaT while `open`), `customers`, `cause`, and
    `area` or else `lon` and `lat`. `attrs["dropped"]` counts the rows left out, by reason.
    """
    reading = Reading(columns=columns or {}, timezone=timezone, date_order=date_order)
    records = incident_records(Cells.read(source, reading))
    rows = count_once(placed(records.incidents[0], lines, records.dropped), records.dropped)
    rows = join_steps(rows).drop(columns="step")
    rows = rows[choose(rows, causes, exclude_causes, records.dropped)]
    rows = rows.drop(columns=["outage", "planned", "storm", "weight"]).reset_index(drop=True)
    rows["open"] = rows["end"].isna()
    rows.attrs = {"dropped": dict(+records.dropped)}
    return rows


def incident_records(cells: Cells) -> Records:
    cells, bpa = _with_known_layout(cells)
    dropped: Counter[str] = Counter()
    start, end = _starts_and_ends(cells, dropped)
    uncounted = cells.reading.columns.get("customers") == NONE or (bpa and "customers" not in cells)
    customers = np.nan if uncounted else cells.amounts("customers")
    if "area" in cells:
        place = {"area": cells.text("area")}
    elif "lon" in cells or "lat" in cells:
        place = cells.points()
    else:
        place = {"line": cells.text("line")} if "line" in cells else {}
    rows = pd.DataFrame({"incident": cells.text("id"), "start": start, "end": end, **place}).assign(
        customers=customers,
        cause=cells.text("cause"),
        outage=cells.row_keys(),
        step=cells.text("step"),
        planned=cells.planned(),
        storm=cells.storm(),
        weight=1.0 if uncounted else customers,
    )
    rows = rows.reset_index(drop=True)
    rows.attrs = {"source": cells.source}
    records = Records(incidents=[rows], dropped=dropped)
    if not (uncounted or "line" in rows):  # The rows of a line are its sections and taps.
        records.remarks += _doubt_about_steps(cells, rows)
    if not {"cause", "planned"} & cells.roles.keys() and "cause" not in cells.reading.columns:
        records.remarks.append(
            "No column of causes was found, so planned outages count too. "
            "If there is one, name it with --column cause=NAME."
        )
    if bpa:  # A year's page repeats older outages that were still open, but only those.
        year = end.min().year if end.notna().any() else start.max().year
        records.begins = [int(pd.Timestamp(year, 1, 1, tz=_BPA_ZONE).timestamp())]
    return records


def needed_roles(headers: Sequence[str], roles: Mapping[str, str], reading: Reading) -> list[str]:
    """What a log must have, apart from a place."""
    keys = set(map(header_key, headers))
    timed = "duration" in keys or _DURATIONS.keys() & roles.keys()
    uncounted = reading.columns.get("customers") == NONE or keys >= _BPA_HEADERS
    return ["start", *["end"] * (not timed), *["customers"] * (not uncounted)]


def duration_roles(headers: Sequence[str], roles: dict[str, str], source: str) -> dict[str, str]:
    """`roles`, with the unit of a column that is just called duration."""
    known = {header_key(name): name for name in headers}
    if known.keys() >= _PNNL_HEADERS:
        return {"duration_hours": known["duration"]} | roles
    if (name := known.get("duration")) and not {"end", *_DURATIONS} & roles.keys():
        raise InputError(
            f"{source} does not give the unit of '{name}'. "
            f"Add --column duration_hours={name} or --column duration_minutes={name}."
        )
    return roles


def _with_known_layout(cells: Cells) -> tuple[Cells, bool]:
    """Fill in what BPA's and PNNL's headers leave unsaid, and tell whether it is BPA's."""
    headers, reading = list(cells.frame.columns), cells.reading
    keys = set(map(header_key, headers))
    if bpa := keys >= _BPA_HEADERS:
        zone, order = reading.timezone or _BPA_ZONE, reading.date_order or "mdy"
        reading = replace(reading, timezone=zone, date_order=order)
    elif keys >= _PNNL_HEADERS:
        reading = replace(reading, timezone=reading.timezone or "UTC")
    roles = duration_roles(headers, cells.roles, cells.source)
    return replace(cells, reading=reading, roles=roles), bpa


def _doubt_about_steps(cells: Cells, rows: pd.DataFrame) -> list[str]:
    """Overlapping rows of one outage with different ends are its steps, or its updates."""
    versions = _VERSION_HEADERS & set(map(header_key, cells.frame.columns))
    if "id" not in cells or "step" in cells.reading.columns or versions:
        return []
    if (gain := possible_steps(rows[rows["step"].isna()])).empty:
        return []
    end = next(cells.roles[role] for role in ("end", *_DURATIONS) if role in cells)
    doubt = (
        f"{cells.source} has rows of one incident with different ends ({gain.idxmax()}"
        f"{f' and {len(gain) - 1:,} more' * (len(gain) > 1)}). If they are steps of restoration, "
        f'which add {gain.sum():,.0f} customers, give --column step="{end}".'
    )
    if gain.sum() > _DOUBTFUL_SHARE * rows["customers"].sum():
        raise InputError(f"{doubt} If they are updates, which count once, give --column step=none.")
    return [f"{doubt} They were counted once, as updates."]


def _starts_and_ends(cells: Cells, dropped: Counter[str]) -> tuple[pd.Series, pd.Series]:
    """A stated duration beats the end, which a change of the clocks can put an hour out."""
    start, late_start = (cells.times("start", repeated=which) for which in ("first", "second"))
    end = late_end = pd.Series(pd.NaT, start.index, start.dtype)
    if "end" in cells:
        stated = cells["end"]
        if pd.api.types.is_string_dtype(stated):
            stated = stated.mask(stated.str.strip().str.lower().isin(_STILL_OUT))
        ends = replace(cells, frame=cells.frame.assign(**{cells.roles["end"]: stated}))
        end, late_end = (ends.times("end", required=False, repeated=n) for n in ("first", "second"))
    unsure = (start != late_start) | (end.notna() & (end != late_end))
    end = end.mask(end < start, late_end)
    if role := next((role for role in _DURATIONS if role in cells), None):
        seconds = (cells.amounts(role, _STILL_OUT) * _DURATIONS[role]).round()
        cells.refuse(role, seconds > _MAX_DURATION_S, "is over 50 years. Check the unit.")
        duration = pd.to_timedelta(seconds, unit="s")
        unsure &= duration.isna() | end.isna() | ((start != late_start) & (end != late_end))
        start = start.mask((late_start + duration == end) & (start + duration != end), late_start)
        end = (start + duration).fillna(end).dt.as_unit("us")
    if "end" in cells:
        cells.refuse("end", end < start, "is before the start. Correct it, or leave it empty.")
    dropped["times in an hour that clocks repeat, read as the earlier"] += int(unsure.sum())
    return start, end


def placed(rows: pd.DataFrame, lines: TableSource | None, dropped: Counter[str]) -> pd.DataFrame:
    """Give incidents on named lines the areas of those lines, dividing their customers."""
    if "line" not in rows:
        if lines is not None:
            raise InputError(
                f"A table of lines was given, but {rows.attrs['source']} places no incident by "
                "its line. Name that column with --column line=NAME, or leave the table out."
            )
        return rows
    if lines is None:
        raise InputError(
            f"{rows.attrs['source']} names lines but no places. "
            "Give a table with the columns line and area through --lines."
        )
    wanted = [("line", "name", "line_name"), ("area", "fips", "fips_code", "county_fips", "county")]
    table = read_table(lines, text=wanted, required=wanted, only=True).dropna()
    table = table.assign(line=_spelling(table["line"])).drop_duplicates(ignore_index=True)
    table["parts"] = table.groupby("line")["area"].transform("size")
    found = rows.assign(line=_spelling(rows["line"])).merge(table, how="left", on="line")
    if found["area"].isna().all():
        raise InputError(
            f"{describe(lines)} lists none of the lines in {rows.attrs['source']}, such as "
            f"'{rows['line'].iloc[0]}'. Spell them as that file does."
        )
    dropped["rows on lines that the line table lacks"] += int(found["area"].isna().sum())
    found = found[found["area"].notna()]
    customers = found["customers"] / found["parts"]
    found = found.assign(customers=customers, weight=customers.fillna(found["weight"]))
    return found.drop(columns=["line", "parts"])


def _spelling(names: pd.Series) -> pd.Series:
    return names.str.casefold().str.replace(r"\s+", " ", regex=True)
