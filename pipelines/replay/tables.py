"""The tables of `risk`, from the replayed storms."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from windthrow.engine.risk.levels import Interval, Losses, annual_loss, known_share, return_levels
from windthrow.engine.risk.record import Record, Times

Tables = dict[str, pd.DataFrame]
_CURVE_POINTS, _CURVE_FROM_YEARS = 40, 0.25


@dataclass(frozen=True, kw_only=True)
class Exposure:
    """`storms` has `event`, `start`, `end`, `replayed` and `gust_ms`; `areas` has their keys."""

    record: Record
    storms: pd.DataFrame
    areas: pd.DataFrame
    periods: Sequence[float]

    @cached_property
    def times(self) -> Times:
        return middles(self.storms)

    def tables(self, scenarios: Iterable[tuple[str, NDArray[np.float32], Losses]]) -> Tables:
        """From each scenario's expected losses of (storm, area) and drawn losses, today's first."""
        parts: list[Tables] = []
        today = None
        for name, of_areas, losses in scenarios:
            total = np.where(
                self.storms["replayed"], np.nansum(of_areas, axis=1, dtype=float), np.nan
            )
            expected = np.c_[of_areas, total.astype(np.float32)]
            annual = _columns("expected_annual", annual_loss(self.record, self.times, expected))
            if today is None:
                today, years = expected, self._years(total)
            else:
                annual |= _columns("change", annual_loss(self.record, self.times, expected - today))
            figures = pd.DataFrame(annual)
            tables = {
                "areas": self.areas.join(figures),
                "totals": figures.iloc[-1:],
                "storms": self._storms(total, np.isnan(of_areas).sum(axis=1)),
                **self._levels(expected, losses),
            }
            parts.append({kind: _named(table, name) for kind, table in tables.items()})
        joined = {kind: pd.concat([p[kind] for p in parts], ignore_index=True) for kind in parts[0]}
        joined["areas"]["geometry"] = joined["areas"].pop("geometry")
        return joined | {"years": years}

    def _storms(self, total: NDArray[Any], unknown: NDArray[Any]) -> pd.DataFrame:
        weights = self.record.weights(self.times)
        table = self.storms.assign(expected=total, areas_unknown=unknown, annual_weight=weights)
        ranked = table.sort_values("expected", ascending=False, kind="stable")
        return ranked.drop(columns="replayed")

    def _years(self, total: NDArray[Any]) -> pd.DataFrame:
        record = self.record
        year, count = record.place(self.times)[0], len(record.coverage)
        counted = record.weights(self.times) > 0
        seen = record.coverage.mean(axis=1)
        losses = np.bincount(year[counted], total[counted], count)
        return pd.DataFrame(
            {
                "year": record.first_year + np.arange(count),
                "coverage": seen,
                "storms": np.bincount(year[counted], minlength=count),
                "expected": np.where(seen > 0, losses, np.nan),
            }
        )

    def _levels(self, expected: NDArray[Any], losses: Losses) -> Tables:
        record, last = self.record, len(self.areas)
        known = known_share(record, self.times, expected)
        levels = self._rows(losses, known, np.array(self.periods if record.years else []))
        ids = np.array([*self.areas["area"], None], object)
        levels.insert(0, "area", pd.array(ids.repeat(len(levels) // len(ids)), "string"))
        whole = losses.place == last
        total = Losses(
            np.zeros(whole.sum(), int), losses.storm[whole], losses.size[whole], losses.draws
        )
        periods: Any = (
            np.geomspace(_CURVE_FROM_YEARS, record.years, _CURVE_POINTS) if record.years else []
        )
        territory_first = levels.sort_values("area", na_position="first", kind="stable")
        return {
            "levels": territory_first,
            "curve": self._rows(total, known[last:], np.array(periods)),
        }

    def _rows(self, losses: Losses, known: NDArray[Any], periods: NDArray[Any]) -> pd.DataFrame:
        value, low, high = np.empty((3, 0))
        if len(periods):
            found = return_levels(self.record, self.times, losses, known, periods)
            value, low, high = (figure.ravel() for figure in found)
        years = np.tile(periods, len(known))
        return pd.DataFrame(
            {
                "return_period_years": years,
                "customers_out": value,
                "low": low,
                "high": np.where(np.isinf(high), np.nan, high),
                "open_above": np.isinf(high),
                "beyond_record": years > self.record.years * (1 + 1e-9),
            }
        )


def middles(windows: pd.DataFrame) -> Times:
    """A storm belongs to the month in which the middle of its window lies."""
    start, end = (windows[e].dt.tz_convert(None).to_numpy("M8[s]") for e in ("start", "end"))
    return start + (end - start) // 2


def _columns(name: str, found: Interval) -> dict[str, NDArray[Any]]:
    return {name: found.value, f"{name}_low": found.low, f"{name}_high": found.high}


def _named(table: pd.DataFrame, scenario: str) -> pd.DataFrame:
    return table.assign(scenario=scenario)[["scenario", *table.columns]]
