"""Dates and times as people and programs write them, as instants in UTC."""

import re
from collections.abc import Callable
from contextlib import suppress
from datetime import timedelta, tzinfo
from datetime import timezone as fixed_zone
from typing import Any, Literal
from zoneinfo import ZoneInfo, available_timezones

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from windthrow.engine.errors import InputError
from windthrow.storage.tables.values import distinct, refuse, tidy

DateOrder = Literal["dmy", "mdy"]
Repeated = Literal["first", "second"]
_Times = NDArray[np.datetime64]
_Check = Callable[[Any, str], None]
_NEVER = np.datetime64("NaT", "us")
_MONTHS = ("jan", "feb", "mar", "apr", "may", "jun", "jul", "aug", "sep", "oct", "nov", "dec")
_STAMP = (
    r"^(?:(?:mon|tue|wed|thu|fri|sat|sun)[a-z]*,? )?"
    r"(?P<a>\d{1,4}|[a-z]{3,9})(?P<mark>[-/. ]+)(?P<b>\d{1,2}|[a-z]{3,9})[-/., ]+(?P<c>\d{1,4})"
    r"(?:[t, ]+(?P<hour>\d{1,2})(?::(?P<minute>[0-5]\d)(?::(?P<second>[0-5]\d(?:\.\d+)?))?)?"
    r" ?(?P<half>[ap]m)?"
    r" ?(?P<utc>z|utc|gmt)? ?(?:(?P<sign>[-+])(?P<dh>[01]?\d)(?::?(?P<dm>[0-5]\d))?)?)?$"
)
_NOT_A_TIME = "is not a time. Write it like 2024-01-31 18:00 or 2024-01-31T18:00-05:00."


def to_times(
    series: pd.Series,
    *,
    source: object,
    timezone: str | None = None,
    date_order: DateOrder | None = None,
    within: pd.Series | None = None,
    repeated: Repeated | None = None,
) -> pd.Series:
    """Times in UTC, with NaT for empty cells.

    A time without its own offset is clock time in `timezone`, and is refused without one.
    When clocks go back, an hour comes twice. Its times are told apart by row order where each
    appears twice `within` its series, such as a station; otherwise `repeated` must choose.
    """
    zone = None if timezone is None else _zone(timezone)
    if date_order not in (None, "dmy", "mdy"):
        raise InputError(f"The date order '{date_order}' is unknown. Give dmy or mdy.")
    if isinstance(series.dtype, pd.DatetimeTZDtype):
        return series.dt.tz_convert("UTC").dt.as_unit("us")
    codes, values = distinct(series)

    def check(bad: Any, problem: str) -> None:
        if np.any(bad):
            refuse(series, np.append(bad, False)[codes], source=source, problem=problem)

    times, zoned = _read(values, date_order, check)
    check((times < np.datetime64("1900")) | (times >= np.datetime64("2100")), _NOT_A_TIME)
    clock = ~zoned & ~np.isnat(times)
    if zone is None:
        check(clock, "has no time zone. Give the timezone, such as UTC or America/Detroit.")
    first, second = times.copy(), times.copy()
    if zone is not None and clock.any():
        first[clock], second[clock] = (_in_utc(times[clock], zone, dst) for dst in (True, False))
        check(clock & np.isnat(first), f"is skipped by daylight saving in {zone}. Check the zone.")
        first, second = np.minimum(first, second), np.maximum(first, second)
    result = np.append(first, _NEVER)[codes]
    if (twice := clock & (first != second)).any():
        rows = np.flatnonzero(np.append(twice, False)[codes])
        keys = [codes[rows], *([] if within is None else [within.iloc[rows].to_numpy()])]
        groups = pd.Series(rows).groupby(keys, dropna=False)
        paired = (groups.transform("size") == 2).to_numpy() & (within is not None)
        if repeated is None:
            problem = f"comes twice in {zone}, as clocks go back. Add its UTC offset."
            refuse(series.iloc[rows], ~paired, source=source, problem=problem)
        later = rows[np.where(paired, groups.cumcount() == 1, repeated == "second")]
        result[later] = second[codes[later]]
    stamps = pd.DatetimeIndex(result, copy=False).tz_localize("UTC")
    return pd.Series(stamps, index=series.index, name=series.name, copy=False)


def _zone(name: str) -> tzinfo:
    if offset := re.fullmatch(r"(?:UTC|GMT)?([-+])([01]?\d)(?::?([0-5]\d))?", name.upper()):
        span = timedelta(hours=int(offset[2]), minutes=int(offset[3] or 0))
        return fixed_zone(span if offset[1] == "+" else -span)
    # The database has EST and MST as fixed offsets, which is seldom what their user means.
    if name.upper() not in ("EST", "MST"):
        with suppress(KeyError, ValueError, OSError):
            return ZoneInfo(name)
        for known in available_timezones():
            if known.lower() == name.lower().replace(" ", "_"):
                return ZoneInfo(known)
    raise InputError(
        f"The time zone '{name}' is unknown or ambiguous. "
        "Give a name such as America/Detroit or UTC, or a fixed offset such as -05:00."
    )


def _in_utc(clock: _Times, zone: tzinfo, dst: bool) -> _Times:
    choice = np.full(len(clock), dst)
    local = pd.DatetimeIndex(clock).tz_localize(zone, ambiguous=choice, nonexistent="NaT")
    return local.tz_convert(None).to_numpy()


def _read(
    values: pd.Series, order: DateOrder | None, check: _Check
) -> tuple[_Times, NDArray[np.bool_]]:
    """The times, and which of them are in UTC rather than on some clock."""
    if isinstance(values.dtype, np.dtype) and values.dtype.kind == "M":
        return values.to_numpy().astype("M8[us]"), np.zeros(len(values), bool)
    text = tidy(values)
    cells = pa.array(text, pa.large_string())
    for zone in ("UTC", None):
        with suppress(pa.ArrowInvalid):
            times = pc.cast(cells, pa.timestamp("us", zone)).to_numpy(zero_copy_only=False)
            return np.array(times), np.full(len(values), zone is not None)
    if text.dropna().str.fullmatch(r"\d+(?:[.,]\d+)?(?:[eE]\+?\d+)?").all():
        return _from_numbers(text.str.replace(",", ".").astype(float), check)
    return _from_words(text, order, check)


def _from_numbers(numbers: pd.Series, check: _Check) -> tuple[_Times, NDArray[np.bool_]]:
    """20240131, 202401311800, spreadsheets' day numbers, and seconds or ms since 1970."""
    check(numbers > 1e14, _NOT_A_TIME)
    digits, given = numbers.round().astype("Int64").astype("str"), numbers.notna()
    on_a_clock = np.zeros(len(numbers), bool)
    for length, form in ((8, "%Y%m%d"), (10, "%Y%m%d%H"), (12, "%Y%m%d%H%M"), (14, "%Y%m%d%H%M%S")):
        if digits[given].str.fullmatch(rf"(?:19|20)\d{{{length - 2}}}").all():
            times = pd.to_datetime(digits, format=form, errors="coerce").to_numpy("M8[us]")
            check(given & np.isnat(times), _NOT_A_TIME)
            return times, on_a_clock
    if numbers.median() < 1e5:
        check(~numbers.between(1e4, 1e5) & given, _NOT_A_TIME)
        seconds = pd.to_timedelta((numbers * 86400).round(), unit="s")
        return (pd.Timestamp("1899-12-30") + seconds).to_numpy("M8[us]"), on_a_clock
    scale = 1e3 if numbers.median() > 1e11 else 1.0
    check(~(numbers / scale).between(1e8, 4e9) & given, _NOT_A_TIME)
    return (numbers * (1e6 / scale)).round().to_numpy().astype("M8[us]"), ~on_a_clock


def _from_words(
    text: pd.Series, order: DateOrder | None, check: _Check
) -> tuple[_Times, NDArray[np.bool_]]:
    given = text.notna().to_numpy()
    text = text.str.lower().str.replace(r"\s+", " ", regex=True)
    compact = r"^(\d{4})(\d\d)(\d\d)t(\d\d)(\d\d)(\d\d)"
    text = text.str.replace(compact, r"\1-\2-\3t\4:\5:\6", regex=True)
    found = pc.extract_regex(pa.array(text, pa.large_string()), _STAMP)
    check(given & found.is_null().to_numpy(zero_copy_only=False), _NOT_A_TIME)
    parts = pa.table(found.flatten(), names=[f.name for f in found.type]).to_pandas()
    parts = parts.mask(parts == "")
    year, month, day = _calendar(parts, order, check)
    hour, minute, second, dh, dm = (
        parts[name].astype(float).fillna(0) for name in ("hour", "minute", "second", "dh", "dm")
    )
    twelve = parts["half"].notna()
    bad_clock = (twelve & (hour > 12)) | (hour * 3600 + minute * 60 + second > 86400)
    hour = hour.mask(twelve, hour % 12 + 12 * (parts["half"] == "pm"))
    offset = (dh * 60 + dm) * np.where(parts["sign"] == "-", -1, 1)
    months = ((year - 1970) * 12 + month - 1).to_numpy().astype("M8[M]")
    dates = months.astype("M8[D]") + (day - 1).to_numpy().astype("m8[D]")
    bad_date = ~month.between(1, 12) | (dates.astype("M8[M]") != months)
    check(given & (bad_date | bad_clock), _NOT_A_TIME)
    elapsed = (((hour * 60 + minute - offset) * 60 + second) * 1e6).round()
    zoned = parts["utc"].notna() | parts["sign"].notna()
    return dates + elapsed.to_numpy().astype("m8[us]"), zoned.to_numpy()


def _calendar(
    parts: pd.DataFrame, order: DateOrder | None, check: _Check
) -> tuple[pd.Series, pd.Series, pd.Series]:
    """Year, month and day, from a date's three parts in the order written."""
    names = {name: float(number) for number, name in enumerate(_MONTHS, 1)}
    named_a, named_b = (parts[key].str[:3].map(names).astype(float) for key in "ab")
    a, b, c = (parts[key].where(parts[key].str.isdigit()).astype(float) for key in "abc")
    year_first = parts["a"].str.fullmatch(r"\d{4}")
    numeric = a.notna() & b.notna() & ~year_first
    short = ~year_first & (parts["c"].str.len() == 2)
    check(numeric & short & (parts["mark"] == "-"), "has no clear year. Write the year in full.")
    if order is None:
        day_first, month_first = numeric & ((a > 12) | (parts["mark"] == ".")), numeric & (b > 12)
        if day_first.any():
            check(month_first, "has the month first, and other rows the day. Write 2024-01-31.")
        elif not month_first.any():
            problem = "may have the day or the month first. Give the date order, dmy or mdy."
            check(numeric & (a != b), problem)
        order = "dmy" if day_first.any() else "mdy"
    swapped = named_a.notna() | (numeric & (order == "mdy"))
    a, b = a.fillna(named_a), b.fillna(named_b)
    year = c.mask(short, c + np.where(c < 50, 2000, 1900)).mask(year_first, a)
    return year, b.mask(swapped, a), a.mask(swapped, b).mask(year_first, c)
