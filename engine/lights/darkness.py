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

from windthrow.engine.lights.baselines import BASELINE_NIGHTS, Baselines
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
# The reasons of an area that was held against its normal, and so could have been called dark.
TESTED = [_NORMAL, _LOSS, _UNCERTAIN, _BRIGHT]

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
_FEWEST_NIGHTS, _PAST_SNOW_LOSS = 3, 2 / 3
_SHORT_REACH = -np.log(1 - _PAST_SNOW_LOSS)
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
        self._baselines = Baselines(len(places.size))
        self._fallen = np.zeros(len(places.size), bool)

    def observe(
        self,
        step: int,
        radiance: NDArray[np.float32],
        coverage: NDArray[np.float32],
        *,
        learn: bool = True,
    ) -> Verdicts:
        """Judge a night. `radiance` is NaN where masked. Only with `learn` can it become normal."""
        floor, count = np.float32(self._floor), self._baselines.count
        self._baselines.expire(step - self._horizon)
        centre, dim, squares = self._baselines.summary()
        clear = self._around.total(self._size * coverage) >= CLEAR_AROUND * self._visible
        radiance = np.maximum(radiance, 0)
        seen = np.where(clear, radiance, np.float32(np.nan))
        level = np.log(seen + floor)
        reach = _reach(centre - np.log(floor), squares, count, self._size_class)
        bright = self._bright(level - centre)
        normal = np.maximum(np.exp(centre) - floor, 0)
        loss, low, high, sensitive = _losses(seen, normal, np.exp(reach), floor)
        # Unflagged snow may fill half of a short baseline, so a dim night of it must agree.
        # A baseline too scattered to call the area lit may be melting snow, even on that night.
        least = np.maximum(~sensitive * np.float32(_PAST_SNOW_LOSS), self._dark_loss)
        below = radiance <= (1 - least) * (np.exp(dim) - floor)
        dark = (low > 0) & below & (normal >= floor)
        reason = np.full(len(count), _UNCERTAIN, np.int8)
        for code, holds in (
            (_NORMAL, sensitive & (high < RULED_OUT_LOSS)),
            (_BRIGHT, bright),
            (_LOSS, dark),
            (_UNLIT, normal < floor),
            (_NO_BASELINE, count == 0),
            (_CLOUD_NEARBY, ~clear),
            (_NOT_SEEN, np.isnan(radiance)),
        ):
            np.copyto(reason, code, where=holds)
        self._fallen = dark | (self._fallen & ~(loss < RESTORED_LOSS) & (count > 0))
        if learn:
            # A record may start on a dim night, so a short baseline takes bright nights too.
            usual = ~np.isnan(level) & ~self._fallen & ~(bright & (count >= _FEWEST_NIGHTS))
            self._baselines.admit(usual, level, step)
        return Verdicts(normal, loss, low, high, np.minimum(reason, np.int8(UNOBSERVED)), reason)

    def _bright(self, excess: NDArray[np.float32]) -> NDArray[np.bool_]:
        over = excess - np.float32(np.log(BRIGHT_RATIO))
        return self._around.total(np.where(np.isnan(over), np.float32(0), over)) > 0


@njit(cache=True, nogil=True, error_model="numpy")
def _losses(radiance, normal, factor, floor):  # type: ignore[no-untyped-def]
    """The loss, its interval, and whether that is narrow enough to show the loss to rule out.

    The interval multiplies and divides radiance + floor by `factor`.
    """
    loss, low, high = np.empty_like(normal), np.empty_like(normal), np.empty_like(normal)
    for area in range(len(normal)):
        usual = normal[area] if normal[area] > 1e-3 * floor else np.float32(np.nan)
        level = radiance[area] + floor
        loss[area] = 1 - radiance[area] / usual
        low[area] = 1 - (level * factor[area] - floor) / usual
        high[area] = 1 - (level / factor[area] - floor) / usual
    sensitive = ((1 - RULED_OUT_LOSS) * normal + floor) * factor < normal + floor
    return loss, low, np.minimum(high, np.float32(1)), sensitive


@njit(cache=True, nogil=True, error_model="numpy")
def _reach(above_floor, squares, count, size_class):  # type: ignore[no-untyped-def]
    """Half the width of a Student's t prediction interval, in log units.

    The variance is that of areas alike in size and brightness, drawn towards the area's own as
    its nights add up.
    """
    group = size_class.copy()
    pooled, pooled_degrees = np.zeros((2, size_class.max() + _BRIGHTNESS_CLASSES))
    for area, n in enumerate(count):
        if n:
            group[area] += min(max(int(above_floor[area] / np.log(2)), 0), _BRIGHTNESS_CLASSES - 1)
            pooled[group[area]] += squares[area]
            pooled_degrees[group[area]] += n - 1
    pooled /= np.maximum(pooled_degrees, 1)
    reach = np.empty(len(count), np.float32)
    for area, n in enumerate(count):
        degrees = max(n - 1, 0)
        own = degrees / (degrees + BASELINE_NIGHTS)
        seen = own * squares[area] + (1 - own) * degrees * pooled[group[area]]
        variance = (seen + _PRIOR_DEGREES * _PRIOR_SPREAD**2) / (degrees + _PRIOR_DEGREES)
        spread = np.sqrt(variance * (1 + 1 / max(n, 1)))
        reach[area] = max(_QUANTILES[n] * spread, _SHORT_REACH if n < _FEWEST_NIGHTS else 0.0)
    return reach
