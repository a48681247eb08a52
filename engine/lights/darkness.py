"""Light lost against an area's recent normal level, without any outage record.

Work is on log(radiance + floor), where night-to-night variation is about the same at any
brightness. Nights are taken in order, and a night never enters its own baseline.
"""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from numba import njit
from numpy.typing import NDArray
from scipy.special import stdtrit

from windthrow.engine.lights.surroundings import Surroundings

STATES = ("lit", "dark", "unobserved")
LIT, DARK, UNOBSERVED = range(3)
# Why an area-night has its state. The first two are verdicts, and the others are unobserved.
REASONS = (
    "normal",
    "loss",
    "not_seen",
    "cloud_nearby",
    "no_baseline",
    "uncertain",
    "bright",
    "unlit",
)
_NORMAL, _LOSS, _NOT_SEEN, _CLOUD_NEARBY, _NO_BASELINE, _UNCERTAIN, _BRIGHT, _UNLIT = range(8)

BASELINE_NIGHTS = 12

# Cells flagged clear amid cloud are often dimmed by it, so the surroundings must be clear too.
CLEAR_AROUND = 0.6
# Snow or moonlit haze that brightens the surroundings this much could hide an outage.
BRIGHT_RATIO = 1.5
# An area is lit only if the interval rules out this loss, and is narrow enough to have shown it.
RULED_OUT_LOSS = 0.5
# After a dark night, an area rejoins its baseline once its loss is under this.
RESTORED_LOSS = 0.15
# A few nights say little about the next, whose angle and air all areas share. So the spread
# starts from that of the view angle alone, which counts as this many degrees of freedom.
_PRIOR_SPREAD, _PRIOR_DEGREES = 0.12, 2
# Of a 95 % interval, by the number of nights in the baseline.
_QUANTILES = stdtrit(np.maximum(np.arange(BASELINE_NIGHTS + 1) - 1, 0) + _PRIOR_DEGREES, 0.975)
# One or two nights may all be snow, which doubles the light. They prove only a loss of two thirds.
_FEWEST_NIGHTS, _SHORT_REACH = 3, np.log(3)
_BRIGHTNESS_CLASSES = 32


class Verdicts(NamedTuple):
    """One night, by area. Losses are shares of `normal`, and negative where it is brighter."""

    normal: NDArray[np.float32]
    loss: NDArray[np.float32]
    loss_low: NDArray[np.float32]
    loss_high: NDArray[np.float32]
    state: NDArray[np.int8]
    reason: NDArray[np.int8]


@dataclass(frozen=True, kw_only=True)
class Places:
    """The areas: centre, size, and the most of each that any night saw.

    Sea or the edge of a clip is never seen, and must not count as cloud.
    """

    lon: NDArray[np.float64]
    lat: NDArray[np.float64]
    size: NDArray[np.float64]
    best_coverage: NDArray[np.float32]


class Watch:
    """Follows areas through the nights, and holds the last normal nights of each."""

    def __init__(self, places: Places, *, floor: float, horizon: int, dark_loss: float) -> None:
        """`floor` is the sensor's noise, and `horizon` the steps for which a night stays recent."""
        self._floor, self._horizon, self._dark_loss = floor, horizon, dark_loss
        self._around = Surroundings(places.lon, places.lat)
        self._size = places.size
        self._visible = self._around.total(places.size * places.best_coverage)
        size_class = np.log2(np.maximum(places.size, 1e-3) / 0.75) // 2
        self._size_class = np.unique(size_class, return_inverse=True)[1] * _BRIGHTNESS_CLASSES
        shape = (len(places.size), BASELINE_NIGHTS)
        self._levels, self._steps = np.zeros(shape, np.float32), np.zeros(shape, np.int32)
        self._count = np.zeros(shape[0], np.int64)
        self._fallen = np.zeros(shape[0], bool)

    def observe(
        self,
        step: int,
        radiance: NDArray[np.float32],
        coverage: NDArray[np.float32],
        *,
        learn: bool = True,
    ) -> Verdicts:
        """Judge a night. `radiance` is NaN where masked. Only with `learn` can it become normal."""
        floor = np.float32(self._floor)
        centre, squares = _summarise(self._levels, self._steps, self._count, step - self._horizon)
        clear = self._around.total(self._size * coverage) >= CLEAR_AROUND * self._visible
        radiance = np.maximum(radiance, 0)
        level = np.where(clear, np.log(radiance + floor), np.float32(np.nan))
        reach = self._reach(centre, squares)
        normal = np.maximum(np.exp(centre) - floor, 0)
        divisor = np.where(normal > 1e-3 * floor, normal, np.float32(np.nan))
        loss, low, high = (
            np.minimum(1 - (np.exp(level + shift) - floor) / divisor, 1)
            for shift in (0, reach, -reach)
        )
        # Unflagged snow may fill half of a short baseline, so a dim night of it must agree.
        dim = self._levels[np.arange(len(level)), np.maximum(self._count - 1, 0) // 4]
        below = radiance <= (1 - self._dark_loss) * (np.exp(dim) - floor)
        dark = (low > 0) & below & (normal >= floor)
        sensitive = np.log((1 - RULED_OUT_LOSS) * normal + floor) + reach < centre
        bright = self._bright(level - centre)
        reason = np.where(
            sensitive & (high < RULED_OUT_LOSS), np.int8(_NORMAL), np.int8(_UNCERTAIN)
        )
        reason[bright] = _BRIGHT
        reason[dark] = _LOSS
        reason[normal < floor] = _UNLIT
        reason[self._count == 0] = _NO_BASELINE
        reason[~clear] = _CLOUD_NEARBY
        reason[np.isnan(radiance)] = _NOT_SEEN
        self._fallen = dark | (self._fallen & ~(loss < RESTORED_LOSS) & (self._count > 0))
        if learn:
            # A record may start on a dim night, so a short baseline takes bright nights too.
            usual = ~np.isnan(level) & ~self._fallen & ~(bright & (self._count >= _FEWEST_NIGHTS))
            _admit(self._levels, self._steps, self._count, usual, level, step)
        return Verdicts(normal, loss, low, high, np.minimum(reason, np.int8(UNOBSERVED)), reason)

    def _reach(
        self, centre: NDArray[np.float32], squares: NDArray[np.float32]
    ) -> NDArray[np.float32]:
        """Half the width of a Student's t prediction interval, in log units.

        The variance is that of areas alike in size and brightness, drawn towards the area's own
        as its nights add up.
        """
        degrees = np.maximum(self._count - 1, 0)
        doublings = np.nan_to_num((centre - np.log(self._floor)) / np.log(2))
        group = self._size_class + doublings.clip(0, _BRIGHTNESS_CLASSES - 1).astype(np.int64)
        pooled = np.bincount(group, squares) / np.maximum(np.bincount(group, degrees), 1)
        own = degrees / (degrees + BASELINE_NIGHTS)
        seen = own * squares + (1 - own) * degrees * pooled[group]
        variance = (seen + _PRIOR_DEGREES * _PRIOR_SPREAD**2) / (degrees + _PRIOR_DEGREES)
        spread = np.sqrt(variance * (1 + 1 / np.maximum(self._count, 1)))
        least = np.where(self._count < _FEWEST_NIGHTS, _SHORT_REACH, 0)
        return np.maximum(_QUANTILES[self._count] * spread, least).astype(np.float32)

    def _bright(self, excess: NDArray[np.float32]) -> NDArray[np.bool_]:
        return self._around.total(np.nan_to_num(excess - np.log(BRIGHT_RATIO))) > 0


@njit(cache=True, nogil=True)
def _summarise(levels, steps, count, oldest):  # type: ignore[no-untyped-def]
    """Drop nights before `oldest`, and give each area's median and sum of squares."""
    centre, squares = np.full(len(count), np.nan, np.float32), np.zeros(len(count), np.float32)
    for area in range(len(count)):
        n, total, square = 0, 0.0, 0.0
        for k in range(count[area]):
            if steps[area, k] >= oldest:
                value = levels[area, k]
                levels[area, n], steps[area, n] = value, steps[area, k]
                n, total, square = n + 1, total + value, square + np.float64(value) ** 2
        count[area] = n
        if n:
            centre[area] = (levels[area, (n - 1) // 2] + levels[area, n // 2]) / 2
            squares[area] = max(square - total * total / n, 0.0)
    return centre, squares


@njit(cache=True, nogil=True)
def _admit(levels, steps, count, usual, level, step):  # type: ignore[no-untyped-def]
    """Add a night to baselines, which are sorted by level. A full one loses its oldest night."""
    for area in range(len(count)):
        if not usual[area]:
            continue
        n = count[area]
        if n == BASELINE_NIGHTS:
            n -= 1
            for k in range(np.argmin(steps[area]), n):
                levels[area, k], steps[area, k] = levels[area, k + 1], steps[area, k + 1]
        count[area] = n + 1
        while n and levels[area, n - 1] > level[area]:
            levels[area, n], steps[area, n] = levels[area, n - 1], steps[area, n - 1]
            n -= 1
        levels[area, n], steps[area, n] = level[area], step
