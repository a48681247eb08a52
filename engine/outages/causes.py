"""Choosing outages by their stated cause."""

import re
from collections.abc import Sequence

import numpy as np
import pandas as pd
from numpy.typing import NDArray

# What the cause "weather" stands for. A tree that was cut fell on a calm day.
_WEATHER = (
    r"weather|storm|lightning|wind|ice\b|icing|snow|tree(?!s? (?:cut|trim))|gallop|tornado"
    r"|hurricane|typhoon|flood"
)
_PLANNED = r"\b(?:plan|planned|scheduled)\b"
_UNPLANNED = r"\b(?:un|non|not)[-_ ]*(?:plan|scheduled)"
_YES = r"^(?:true|yes|y|1|1\.0)$"


def mentions(text: pd.Series, pattern: str) -> NDArray[np.bool_]:
    codes, values = pd.factorize(text)
    search = re.compile(pattern, re.IGNORECASE).search
    found = [search(str(value).replace("_", " ").strip()) is not None for value in values]
    return np.array([*found, False])[codes]


def is_planned(text: pd.Series) -> NDArray[np.bool_]:
    """Whether a cause, a type of outage or a yes-or-no flag says that the outage was planned."""
    return mentions(text, _PLANNED) & ~mentions(text, _UNPLANNED)


def is_yes(text: pd.Series) -> NDArray[np.bool_]:
    return mentions(text, _YES)


def has_cause(text: pd.Series, causes: Sequence[str]) -> NDArray[np.bool_]:
    """Whether any word of the cause starts with one of `causes`, in any letter case."""
    terms = (_WEATHER if cause.lower() == "weather" else re.escape(cause) for cause in causes)
    return mentions(text, rf"(?<!\w)(?:{'|'.join(terms)})")
