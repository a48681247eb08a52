"""What each column of a table means to a model, and the table as arrays."""

import re
from collections.abc import Iterable
from dataclasses import dataclass, field
from functools import cache

import numpy as np
import pandas as pd

from windthrow.engine.errors import InputError
from windthrow.engine.models.rows import Array, Rows

CLASS_LABEL = "damage_class"
OBJECT_COUNT = "outages"
_WIND = re.compile(r"gust|wind(?!ow)|hours over|\b(wspd|i?10fg\d*|fg10)\b")
_WATER = re.compile(r"precip|\brain|snowfall|\b(tp|prcp)\b")
# Words that make a name describe the weather without measuring its force.
_NO_FORCE = re.compile(
    r"\b(dir|direction|angle|bearing|deg|degrees|sin|cos|[uv]\d*|std|sd|coverage|valid|missing"
    r"|dist|distance|time|hour|since|until|chill|flag|type|id)\b|km$"
)


@cache
def _words(name: str) -> str:
    return re.sub(r"[\W_]+", " ", re.sub(r"([a-z])([A-Z])", r"\1 \2", name)).lower()


def hazards(names: Iterable[str]) -> list[str]:
    """The names that measure wind or precipitation, wind first."""
    words = {name: _words(name) for name in names if not _NO_FORCE.search(_words(name))}
    found = (name for kind in (_WIND, _WATER) for name in words if kind.search(words[name]))
    return list(dict.fromkeys(found))


@dataclass(frozen=True, kw_only=True)
class Columns:
    """`levels` lists the values of each text column; each value becomes a 0 or 1 feature.

    `rising` features never lower the default model's prediction. `keys` maps each key's name in
    our outputs to its spelling in the training table. With `classes`, the label is the damage
    class, or the count that each fit derives the classes from.
    """

    keys: dict[str, str] = field(default_factory=dict)
    label: str
    classes: bool = False
    event: str
    exposure: str | None = None
    numbers: list[str]
    levels: dict[str, list[str]] = field(default_factory=dict)
    rising: list[str] = field(default_factory=list)
    units: dict[str, str] = field(default_factory=dict)

    @property
    def inputs(self) -> list[str]:
        """The columns that a prediction needs."""
        return [*self.numbers, *self.levels]

    @property
    def features(self) -> list[str]:
        levels = (f"{name}={value}" for name, values in self.levels.items() for value in values)
        return [*self.numbers, *levels]

    @property
    def weather(self) -> list[str]:
        """A row needs one of these: wind if the table has any, else rain, else any feature."""
        found = hazards(self.numbers)
        winds = [name for name in found if _WIND.search(_words(name))]
        others = [name for name in self.features if name != self.exposure]
        return winds or found or self.rising or others or self.features

    def among(self, names: Iterable[str | None]) -> Array:
        """For each feature, whether it is one of `names`."""
        wanted = set(names)
        return np.array([name in wanted for name in self.features])

    def has_weather(self, rows: Rows) -> Array:
        return np.any(~np.isnan(rows.x[:, self.among(self.weather)]), axis=1)

    def rows(self, frame: pd.DataFrame, *, labelled: bool = False) -> Rows:
        """The frame as arrays. Unless `labelled`, its label and event are not read."""
        if absent := [name for name in self.inputs if name not in frame]:
            raise InputError(
                f"The table lacks {', '.join(absent)}, which the model was trained on. "
                "Add them, or train a model without them."
            )
        x = np.empty((len(self.features), len(frame)), np.float32)
        for position, name in enumerate(self.numbers):
            x[position] = _numbers(frame[name], signed=name != self.exposure)
        indicators = (
            np.where(frame[name].isna(), np.nan, frame[name] == value)
            for name, values in self.levels.items()
            for value in values
        )
        for position, indicator in enumerate(indicators, start=len(self.numbers)):
            x[position] = indicator
        ones = np.ones(len(frame), np.float32)
        exposure = x[self.numbers.index(self.exposure)].copy() if self.exposure else ones
        y, event = ones * np.nan, np.zeros(len(frame), np.uint64)
        if labelled:
            y, event = _numbers(frame[self.label], signed=False), _hashes(frame[self.event])
            if self.label == CLASS_LABEL and not np.isin(y[~np.isnan(y)], (0, 1, 2)).all():
                raise InputError(
                    f"The column '{CLASS_LABEL}' may hold only 0, 1 and 2. Correct it."
                )
        return Rows(np.ascontiguousarray(x.T), y, exposure, event, ones)


def _numbers(column: pd.Series, *, signed: bool) -> Array:
    with np.errstate(over="ignore"):
        values = column.to_numpy(np.float32, na_value=np.nan)
    wrong = np.isinf(values) if signed else np.isinf(values) | (values < 0)
    if wrong.any():
        raise InputError(
            f"The column '{column.name}' holds {column.iloc[wrong.argmax()]}, which is "
            f"{'infinite' if signed else 'no count'}. Correct it, or leave it empty if unknown."
        )
    return values


def _hashes(column: pd.Series) -> Array:
    codes, names = pd.factorize(column)
    if (codes < 0).any():
        raise InputError(f"The column '{column.name}' is empty in some rows. Name every event.")
    return pd.util.hash_array(np.asarray(names.astype(str), dtype=object))[codes]
