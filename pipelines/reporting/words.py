"""Numbers, times and names as a page writes them."""

import os
from pathlib import PurePath
from typing import Any

import pandas as pd

from windthrow.storage.location import redact

UNKNOWN = "\N{EN DASH}"
_UNITS = {"customer_hours": "customer-hours out"}


def unit_of(label: str) -> str:
    return _UNITS.get(label, label.replace("_", " "))


def summed_peaks(label: str) -> list[str]:
    """What must be said beside a total, if the label is a peak."""
    text = "A total is the sum of each area's own peak, so fewer are out at any one moment."
    return [text] if label == "customers_out" else []


def at_least(text: str) -> str:
    """A written count, range or chance, as a lower bound."""
    return f"at least {text.replace('<1', '0').replace('>', '')}"


def covered(total: Any) -> str:
    """How many of a total's areas are in it."""
    return f"{total['areas']:,} of {total['areas'] + total['areas_unknown']:,}"


def count(value: float) -> str:
    return UNKNOWN if pd.isna(value) else f"{round(value):,}"


def signed(value: float) -> str:
    return f"{round(value):+,}" if round(value) else "0"


def tenths(value: float) -> str:
    return f"{value:,.1f}"


def percent(share: float) -> str:
    """Rounding never turns a chance into a certainty."""
    if pd.isna(share):
        return UNKNOWN
    if 0 < share < 0.01 or 0.99 < share < 1:
        return "<1 %" if share < 0.5 else ">99 %"
    return f"{100 * share:.0f} %"


def chance(probability: float) -> str:
    """A share of draws can be 0 or 1, but no forecast is certain."""
    return percent(min(max(probability, 0.001), 0.999))


def day(time: Any) -> str:
    return f"{pd.Timestamp(time):%Y-%m-%d}"


def minute(time: Any) -> str:
    return f"{pd.Timestamp(time):%Y-%m-%d %H:%M}"


def weekday(time: Any) -> str:
    return f"{pd.Timestamp(time):%a %d %b %H:%M}"


def ranges(frame: pd.DataFrame, low: str, high: str, write: Any = count) -> pd.Series:
    """Each row's range, which is missing where either end is."""
    ends = frame.reindex(columns=[low, high]).dropna()
    texts = [f"{write(a)} to {write(b)}" for a, b in ends.itertuples(index=False)]
    return pd.Series(texts, ends.index, "str")


def area_names(areas: pd.DataFrame) -> pd.Series:
    """The id, after the column `name` where there is one."""
    if "name" not in areas:
        return areas["area"]
    names = areas["name"].astype("str")
    return (names + " (" + areas["area"] + ")").mask(names == areas["area"]).fillna(areas["area"])


def without_places(settings: Any) -> Any:
    """A report is handed on, so it names files without their folders, hosts or credentials."""
    if isinstance(settings, dict):
        return {name: without_places(value) for name, value in settings.items()}
    if isinstance(settings, list):
        return [without_places(value) for value in settings]
    if isinstance(settings, str) and ("://" in settings or os.path.isabs(settings)):
        return PurePath(redact(settings)).name
    return settings
