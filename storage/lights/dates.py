"""The night, month or year that a clip's name gives."""

import re
from datetime import date, timedelta
from typing import Literal

from windthrow.engine.errors import InputError

Step = Literal["D", "M", "Y"]
_MONTHS = [
    "jan(?:uary)?", "feb(?:ruary)?", "mar(?:ch)?", "apr(?:il)?", "may", "june?", "july?",
    "aug(?:ust)?", "sep(?:t|tember)?", "oct(?:ober)?", "nov(?:ember)?", "dec(?:ember)?",
]  # fmt: skip
_YEAR = r"(?P<year>(?:19|20)\d\d)"
_WORD = rf"(?<![a-z])(?P<word>{'|'.join(_MONTHS)})(?![a-z])"
_DAY = r"(?P<day>\d\d?)(?:st|nd|rd|th)?"
# A number with letters after it, as in 10km or 500m, is no part of a date.
_BARE = "(?![a-z])"
# Names are matched with each run of punctuation as one space. The first spelling that fits wins.
_SPELLINGS = [
    re.compile(rf"(?<!\d){pattern}(?!\d)")
    for pattern in (
        rf"{_YEAR} ?(?P<month>0\d|1[0-2]) ?(?P<day>[0-3]\d)(?:\d{{4}}|\d{{6}})?(?!k?m\b)",
        rf"{_YEAR} (?P<month>\d\d?) (?P<day>\d\d?){_BARE}",
        rf"{_YEAR} ?{_WORD} ?{_DAY}{_BARE}",
        rf"(?<![a-z]){_DAY} ?{_WORD} ?{_YEAR}",
        rf"{_DAY}{_WORD}{_YEAR}",
        rf"{_WORD} ?{_DAY} {_YEAR}",
        rf"(?P<first>\d\d?) (?P<second>\d\d?) {_YEAR}",
        rf"(?P<first>\d\d)(?P<second>\d\d){_YEAR}",
        rf"{_YEAR} ?(?:doy ?|day ?|d)?(?P<ordinal>[0-3]\d\d){_BARE}",
        rf"{_YEAR} ?{_WORD}",
        rf"{_WORD} ?{_YEAR}",
        rf"{_YEAR}(?: ?(?=\d\d)| )(?P<month>[01]?\d){_BARE}(?! \d+\b)",
        rf"(?<![a-z])(?P<month>[01]\d) {_YEAR}",
        rf"(?<!\b\d )(?<!\b\d\d ){_YEAR}(?! (?:\d+|[qdmw]\d+|(?:day|doy|week|month) ?\d+)\b)",
    )
]


def date_in(name: str, order: str | None = None) -> tuple[date, Step]:
    """The first day of what the name stands for. `order`, dmy or mdy, settles 01-02-2021."""
    if order not in (None, "dmy", "mdy"):
        raise InputError(f"The date order is '{order}'. Give dmy or mdy.")
    text = re.sub(r"[\W_]+", " ", name.lower())
    for spelling in _SPELLINGS:
        if match := spelling.search(text):
            first, step = _date(name, match, order)
            last = spelling.match(re.sub("^ (to )?", "", text[match.end() :]))
            if step == "D" and last:
                return first, _span(name, first, _date(name, last, order)[0])
            return first, step
    raise InputError(
        f"{name} has no date in its name, with a year of four digits. "
        "Rename it like lights_2021-02-16.tif."
    )


def _date(name: str, match: re.Match[str], order: str | None) -> tuple[date, Step]:
    parts = {part: int(text) for part, text in match.groupdict().items() if part != "word"}
    if word := match.groupdict().get("word"):
        parts["month"] = next(n for n, month in enumerate(_MONTHS, 1) if re.match(month, word))
    if "first" in parts:
        first, second = parts["first"], parts["second"]
        if order is None and first != second and max(first, second) <= 12:
            raise InputError(
                f"{name} may have the day or the month first. Give --date-order dmy or mdy."
            )
        day_first = order == "dmy" if order else first > 12
        parts["day"], parts["month"] = (first, second) if day_first else (second, first)
    try:
        found = date(parts["year"], parts.get("month", 1), parts.get("day", 1))
        found += timedelta(parts.get("ordinal", 1) - 1)
    except ValueError:
        found = None
    if found is None or found.year != parts["year"]:
        raise InputError(f"{name} has '{match[0]}' in its name, which is not a date. Rename it.")
    return found, "D" if parts.keys() & {"day", "ordinal"} else "M" if "month" in parts else "Y"


def _span(name: str, first: date, last: date) -> Step:
    """Exports name a composite by its first day, and by its last or the one after."""
    if 0 <= (last - first).days <= 1:
        return "D"
    for end in (last, last + timedelta(1)):
        months = 12 * (end.year - first.year) + end.month - first.month
        if first.day == end.day == 1 and (months == 1 or (months, first.month) == (12, 1)):
            return "M" if months == 1 else "Y"
    raise InputError(
        f"{name} spans {first} to {last}, which is no night, calendar month or year. "
        "If it is one night, leave only that date in its name."
    )
