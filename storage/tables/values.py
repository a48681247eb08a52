"""Cells as text and as numbers. Whatever cannot be read is refused by line and value."""

from collections.abc import Collection, Iterable
from contextlib import suppress
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from windthrow.engine.errors import InputError

MISSING = ("", "na", "n/a", "#n/a", "nan", "nat", "null", "none", "-")
# How a formula starts. `write_table` puts an apostrophe before it, and `to_text` takes that off.
FORMULA = r"'*\s*[-=+@]"
_PLAIN = r"[-+]?(?:\d+\.?\d*|\.\d+)(?:[eE][-+]?\d+)?"
_WRITTEN = {
    ".": rf"{_PLAIN}|[-+]?[1-9]\d{{0,2}}(?:[, ']\d{{3}})+(?:\.\d*)?",
    ",": r"[-+]?(?:\d+(?:,\d+)?(?:[eE][-+]?\d+)?|[1-9]\d{0,2}(?:[. ']\d{3})+(?:,\d+)?)",
}
_SAMPLE_ROWS = 1000


def refuse(series: pd.Series, bad: Any, *, source: object, problem: str) -> None:
    """Raise for the first cell where `bad` holds, if any. `problem` follows the cell's value."""
    positions = np.flatnonzero(np.asarray(bad))
    if not len(positions):
        return
    value = series.iloc[positions[0]]
    place = f"{'line' if series.index.name == 'line' else 'row'} {series.index[positions[0]]}"
    column = "" if series.name is None else f", column '{series.name}'"
    more = f" {len(positions) - 1:,} more like it." if len(positions) > 1 else ""
    shown = "an empty cell" if pd.isna(value) else repr(str(value)[:60])
    raise InputError(f"{source}, {place}{column}: {shown} {problem}{more}")


def distinct(series: pd.Series) -> tuple[NDArray[np.integer], pd.Series]:
    """Each row's code, -1 where it is empty, and the values that the codes stand for."""
    if isinstance(series.dtype, pd.CategoricalDtype):
        return series.cat.codes.to_numpy(), pd.Series(series.cat.categories)
    codes, values = pd.factorize(series)
    return codes, pd.Series(values)


def to_text(series: pd.Series) -> pd.Series:
    """Ids and labels: trimmed, missing where empty, and 1001.0 as '1001'."""
    if isinstance(series.dtype, pd.CategoricalDtype):
        codes, values = distinct(series)
        merged, labels = pd.factorize(to_text(values))
        if len(labels) < len(values):
            codes = np.append(merged, -1)[codes]
        cells = pd.Categorical.from_codes(codes, pd.Index(labels, dtype="str"), validate=False)
        return pd.Series(cells, index=series.index, name=series.name)
    text = series.astype("str").str.strip()
    if not _is_ascii(text):
        text = text.str.normalize("NFC").str.replace("\xa0", " ")
    if text.str.startswith("'").any():
        text = text.mask(text.str.match("'" + FORMULA), text.str[1:])
    if text.str.endswith(".0").any() and text.dropna().str.fullmatch(r"-?\d+(?:\.0)?").all():
        text = text.str.removesuffix(".0")
    return text.mask(empty) if (empty := text == "").any() else text


def _is_ascii(text: pd.Series) -> bool:
    return pc.all(pc.string_is_ascii(pa.array(text, pa.large_string()))).as_py() is not False


def tidy(text: pd.Series, missing: Collection[str] = ()) -> pd.Series:
    """Trimmed text in ASCII's digits, signs and spaces, with the marks for 'missing' removed."""
    text = text.astype("str")
    if not _is_ascii(text):
        text = text.str.normalize("NFKC").str.replace("\u2212", "-").str.replace("\u2019", "'")
    text = text.str.strip()
    return text.mask(text.str.lower().isin([*MISSING, *(mark.lower() for mark in missing)]))


def decimal_mark(columns: Iterable[pd.Series], default: str | None) -> str | None:
    """The mark that the table's numbers show, as 12,5 does and 1,250 does not."""
    shown = set()
    for column in columns:
        text = column.iloc[:_SAMPLE_ROWS].astype("str")
        if _any_match(text, r"\d,\d" if default == "." else r"\d[.,]\d"):
            shown |= _marks_shown(tidy(text).dropna(), whole=True)
    if default == ".":  # "1,2" may be a list there, so it only casts doubt on the point.
        return None if shown == {","} else default
    return shown.pop() if len(shown) == 1 else None


def _any_match(text: Any, pattern: str) -> bool:
    cells = pa.array(text) if isinstance(text, pd.Series) else text
    return bool(pc.any(pc.match_substring_regex(cells, pattern)).as_py())


def _marks_shown(text: pd.Series, *, whole: bool = False) -> set[str]:
    point, comma = (text.str.fullmatch(pattern) for pattern in _WRITTEN.values())
    if whole and not (point | comma).all():
        return set()
    return {mark for mark, only in ((".", point & ~comma), (",", comma & ~point)) if only.any()}


def to_numbers(series: pd.Series, *, source: object, missing: Collection[str] = ()) -> pd.Series:
    """float64, with NaN for empty cells, the usual marks for 'missing' and those in `missing`."""
    if series.dtype.kind in "iufb":
        numbers = series.to_numpy(np.float64, na_value=np.nan)
    elif isinstance(series.dtype, pd.CategoricalDtype) or (numbers := _plain(series)) is None:
        codes, values = distinct(series)
        parsed, bad, unsure = _parse(tidy(values, missing), series.attrs.get("decimal", "."))
        for flags, problem in (
            (bad, "is not a number. Correct it, or leave the cell empty."),
            (unsure, "may have decimals or thousands. Write thousands without a separator."),
        ):
            if flags.any():
                refuse(series, np.append(flags, False)[codes], source=source, problem=problem)
        numbers = np.append(parsed, np.nan)[codes]
    problem = "is not a finite number. Correct it, or leave the cell empty."
    refuse(series, np.isinf(numbers), source=source, problem=problem)
    return pd.Series(numbers, index=series.index, name=series.name, copy=False)


def _plain(series: pd.Series) -> Any:
    """The numbers, where all are written as a program writes them; otherwise None."""
    with suppress(pa.ArrowException):
        cells = pa.array(series)
        if series.attrs.get("decimal", ".") == "." or not series.str.contains(r"\.").any():
            return np.array(pc.cast(cells, pa.float64()).to_numpy(zero_copy_only=False))
    return None


def _parse(
    text: pd.Series, mark: str | None
) -> tuple[NDArray[np.float64], NDArray[np.bool_], NDArray[np.bool_]]:
    """The numbers, the cells that are not numbers, and those that could be two numbers."""
    shown = _marks_shown(text.dropna())
    mark = shown.pop() if len(shown) == 1 else mark
    good = text.str.fullmatch(_WRITTEN[mark or "."]).to_numpy(bool)
    unsure = good & text.str.contains("[.,]").to_numpy(bool) & (mark is None)
    digits = text.where(good).str.replace("[. ']" if mark == "," else "[, ']", "", regex=True)
    cells = pa.array(digits.str.replace(",", ".").str.removeprefix("+"), pa.large_string())
    numbers = pc.cast(cells, pa.float64()).to_numpy(zero_copy_only=False)
    return numbers, text.notna().to_numpy() & ~good, unsure


def mostly_numbers(series: pd.Series) -> bool:
    """Whether a column is meant as numbers, so that a stray word is an error, not a category."""
    if series.dtype.kind in "iufb":
        return True
    text = tidy(series.dropna().iloc[:_SAMPLE_ROWS]).dropna()
    amount = r"[-+($]{0,2}\d[\d.,' ]*(?:[eE][-+]?\d+|[.,]\d+ ?[A-Za-z°/]{1,5})?[-)%]?"
    return bool(text.str.fullmatch(amount).sum() >= len(text) / 2)


def infer(series: pd.Series) -> pd.Series:
    """Numbers where every cell is one; text otherwise, and for codes with leading zeros."""
    head = series.iloc[:_SAMPLE_ROWS]
    if _any_match(head, r"[A-Za-z]{5}|\d[:/-]\d") or _has_codes(series):
        return to_text(series)
    try:
        numbers = to_numbers(series, source="")
    except InputError:
        return to_text(series)
    whole = len(numbers) and not _any_match(head, r"[.,]0+$|[eE]")
    return numbers.astype(np.int64) if whole and _are_integers(numbers.to_numpy()) else numbers


def _has_codes(text: pd.Series) -> bool:
    """Whether a number would lose something: leading zeros, or digits past the fifteenth."""
    cells = pa.array(text)
    suspect = pc.or_(pc.less(cells, "1"), pc.greater(pc.binary_length(cells), 15))
    return _any_match(cells.filter(suspect), r"^\s*(?:0\d+|\d{16,})\s*$")


def _are_integers(numbers: NDArray[np.float64]) -> bool:
    return bool(((np.trunc(numbers) == numbers) & (np.abs(numbers) < 2**53)).all())
