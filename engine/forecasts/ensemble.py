"""A member's storms, and the outcome over all members with the model's own error."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np
import pandas as pd

from windthrow.engine.features.windows import Times, WindRule
from windthrow.engine.models.outlook import QUANTILES, Outlook
from windthrow.engine.models.rows import Array
from windthrow.engine.times import Period

_DRAWS, _FEWEST_DRAWS, _DRAWN_VALUES = 2000, 400, 1 << 25


def storm_windows(rule: WindRule, times: Times, wind: Array, span: Period) -> list[Period]:
    """The windy spells, cut to the span. A calm member has the window of its strongest wind."""
    starts, ends = rule.spells(times, wind)
    if not len(starts):
        starts, ends = rule.around(times[[np.nanargmax(wind)]], times, wind)
    first, last = np.array([span.start, span.end], "M8[s]")
    return [Period(max(a, first), min(b, last)) for a, b in zip(starts, ends, strict=True)]


def draws_a_member(members: int, areas: int) -> int:
    return -(-int(np.clip(_DRAWN_VALUES // areas, _FEWEST_DRAWS, _DRAWS)) // members)


@dataclass(frozen=True, kw_only=True)
class Outcome:
    """One entry an area, and `draws` of (draw, area). `exact` quantiles need no draws."""

    probability: Array
    expected: Array
    outside_range: Array
    draws: Array
    exact: dict[str, Array] | None = None

    @classmethod
    def of_storms(cls, storms: Sequence[Outlook], draws: int, seed: int) -> Self:
        """One member's storms, added up. The areas err together within each."""
        rng, first = np.random.default_rng(seed), storms[0]
        one_storm = np.zeros(len(first.expected), np.int8)
        drawn = first.draws(one_storm, draws, rng)
        probability = first.probability
        for storm in storms[1:]:
            drawn += storm.draws(one_storm, draws, rng)
            probability = 1 - (1 - probability) * (1 - storm.probability)
        exact = len(storms) == 1
        return cls(
            probability=probability,
            expected=np.sum([storm.expected for storm in storms], axis=0),
            outside_range=np.any([storm.outside_range for storm in storms], axis=0),
            draws=drawn,
            exact={name: first.quantile(q) for name, q in QUANTILES.items()} if exact else None,
        )

    @classmethod
    def of_members(cls, members: Sequence[Outcome]) -> Self:
        """Each member is equally likely. An area that one of them lacks is unknown."""
        means = {
            name: np.mean([getattr(member, name) for member in members], axis=0)
            for name in ("probability", "expected", "outside_range")
        }
        draws = np.concatenate([member.draws for member in members])
        return cls(**means, draws=draws, exact=members[0].exact if len(members) == 1 else None)

    def frame(self) -> pd.DataFrame:
        quantiles = self.exact or _quantiles(self.draws)
        point = {"probability": self.probability, "expected": self.expected}
        return pd.DataFrame(point | quantiles | {"outside_range": self.outside_range})

    def total(self, areas: Array) -> tuple[dict[str, float], Array]:
        """The sum over those of the areas that are known, and its draws."""
        known = areas[~np.isnan(self.expected[areas])]
        sizes = {"areas": len(known), "areas_unknown": len(areas) - len(known)}
        drawn = self.draws[:, known].sum(axis=1, dtype=np.float64)
        # Draws miss a chance that is too small for them, and no sum is safer than its parts.
        chance = max(np.mean(drawn > 0), self.probability[known].max(initial=0))
        figures = {"probability": chance, "expected": self.expected[known].sum()}
        figures |= _quantiles(drawn)
        if not len(known):
            return sizes | dict.fromkeys(figures, np.nan), drawn * np.nan
        return sizes | {name: float(value) for name, value in figures.items()}, drawn


def _quantiles(draws: Array) -> dict[str, Array]:
    ranks = [int(level * len(draws)) for level in QUANTILES.values()]
    ordered = np.sort(np.ascontiguousarray(draws.T))[..., ranks]
    unknown = np.isnan(draws).any(axis=0)
    return {name: np.where(unknown, np.nan, ordered[..., n]) for n, name in enumerate(QUANTILES)}


def worst_time(peaks: Array, times: Times) -> Times:
    """For (member, place), the median time of the peak in the windier half of the members."""
    windier = np.argsort(-peaks, axis=0, kind="stable")[: -(-len(peaks) // 2)]
    ordered = np.sort(np.take_along_axis(times, windier, axis=0), axis=0)
    middle = ordered[(len(ordered) - 1) // 2]
    return np.where(np.isnan(peaks).all(axis=0), np.datetime64("NaT", "s"), middle)
