"""Weather features by name, and their values over one window."""

import re
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple, Protocol, cast

import numpy as np
from numpy.typing import NDArray

from windthrow.engine.features.tally import Reduction, Tally
from windthrow.engine.times import Period

_SHORT = {
    "precip": "precipitation",
    "temp": "temperature",
    "snow": "snowfall",
    "wind": "wind_speed",
}
_FREEZING_RAIN_CODE = 3  # WMO code table 4.201.
# Fields that are worked out cell by cell, before any averaging: their inputs and formula.
DERIVED: dict[str, tuple[tuple[str, ...], Callable[..., NDArray[Any]]]] = {
    "wind_speed": (("wind_u", "wind_v"), np.hypot),
    "freezing_rain_share": (
        ("precipitation_type",),
        lambda code: np.where(np.isnan(code), code, code == _FREEZING_RAIN_CODE),
    ),
}


@dataclass(frozen=True)
class Measure:
    """A reduction of an area's mean of a field, over the window or over `days_before` it."""

    field: str
    reduction: Reduction
    threshold: float = 0.0
    days_before: int = 0

    @classmethod
    def named(cls, name: str) -> Measure | None:
        """`<field>_max`, `_min`, `_mean`, `_sum`, `_hours_<threshold>` or `_before_<days>d`."""
        if name == "freezing_rain_hours":
            return cls("freezing_rain_share", "hours_over", 0.5)
        ending = r"(max|min|mean|sum)|hours_(\d+(?:\.\d+)?)|before_([1-9]\d{0,2})d"
        if (match := re.fullmatch(rf"(\w+?)_(?:{ending})", name)) is None:
            return None
        stem, reduction, threshold, days = match.groups()
        field = _SHORT.get(stem, stem)
        if days:
            return cls(field, "sum", days_before=int(days))
        if threshold:
            return cls(field, "hours_over", float(threshold))
        return cls(field, cast(Reduction, reduction))

    def span(self, window: Period) -> Period:
        if not self.days_before or window.start is None:
            return window
        days, second = np.timedelta64(self.days_before, "D"), np.timedelta64(1, "s")
        return Period(window.start - days, window.start - second)

    def units(self, of_field: str) -> str:
        return "h" if self.reduction == "hours_over" else of_field


class Frames(NamedTuple):
    """`values` are (frame, area), and `hours` is how long each frame lasts, or all of them."""

    times: NDArray[np.datetime64]
    hours: NDArray[Any] | float
    values: NDArray[np.float32]


class Series(Protocol):
    """Weather as the mean of each area through time: from a grid, stations or a forecast."""

    def frames(self, field: str, span: Period) -> Iterable[Frames]:
        """The frames in the span, in groups of any size."""

    def hours(self, field: str, span: Period) -> float:
        """How long the span's frames would last if none were missing."""


class Reduced(NamedTuple):
    """Each measure for each area, and the share of its hours that the least complete one had."""

    measures: dict[Measure, NDArray[np.float32]]
    coverage: NDArray[np.float32]


def reduce_window(
    series: Series, measures: Sequence[Measure], window: Period, *, areas: int, min_coverage: float
) -> Reduced:
    """A field is read once for each span, and no more than a group of its frames is held."""
    groups: dict[tuple[str, Period], list[Measure]] = {}
    for measure in measures:
        groups.setdefault((measure.field, measure.span(window)), []).append(measure)
    found, coverage = {}, np.ones(areas, np.float32)
    for (field, span), group in groups.items():
        tally = Tally(areas, [(measure.reduction, measure.threshold) for measure in group])
        for _, lasting, values in series.frames(field, span):
            tally.add(values, lasting)
        hours = series.hours(field, span)
        np.minimum(coverage, tally.hours / (hours or 1), out=coverage)
        for m in group:
            found[m] = tally.value(m.reduction, m.threshold, hours=hours, min_coverage=min_coverage)
    return Reduced(found, coverage)
