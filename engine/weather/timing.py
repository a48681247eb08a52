"""The time axis that a set of frames lies on, and what their totals cover."""

from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from windthrow.engine.errors import InputError
from windthrow.engine.times import FIRST_YEAR, LAST_YEAR, TimeAxis

HOUR_S, DAY_S = 3600, 86400
# Stamps such as 23:59, and days stored as floats, stand for the nearest multiple of this.
SHORTEST_STEP_S = 300


def snapped(times: NDArray[np.datetime64]) -> NDArray[np.datetime64]:
    """The times on whole multiples of five minutes."""
    seconds = times.astype("M8[s]").astype(np.int64)
    result = ((seconds + SHORTEST_STEP_S // 2) // SHORTEST_STEP_S * SHORTEST_STEP_S).astype("M8[s]")
    if (result != times).any() and len(np.unique(result)) < len(np.unique(times)):
        raise InputError("Its steps are under five minutes. Resample it to longer ones.")
    return result


def check_years(times: NDArray[np.datetime64]) -> None:
    outside = ~TimeAxis(step=SHORTEST_STEP_S).holds(times)
    if outside.any():
        raise InputError(
            f"It holds {times[outside][0]}, and a store runs from {FIRST_YEAR} to {LAST_YEAR}. "
            "Give a start and an end within those years."
        )


def own_step_s(times: NDArray[np.datetime64]) -> int | None:
    """The shortest step between the times, if there are several."""
    steps = np.abs(np.diff(np.sort(times)).astype(np.int64))
    return int(steps[steps > 0].min()) if steps.any() else None


def axis_for(times: Iterable[NDArray[np.datetime64]], *, lone_step_s: int) -> TimeAxis:
    """The coarsest axis that holds all the times and repeats daily.

    One time alone shows no step, and takes `lone_step_s`.
    """
    first, step = None, 0
    for some in times:
        seconds = some.astype("M8[s]", copy=False).view(np.int64)
        if len(seconds):
            first = int(seconds[0]) if first is None else first
            step = int(np.gcd.reduce(seconds - first, initial=step))
    step = int(np.gcd(step or lone_step_s, DAY_S))
    return TimeAxis(step=step, offset=(first or 0) % step)


@dataclass
class Growth:
    """How totals change from frame to frame. Changes within `noise` come from packing.

    A running total shrinks only when it restarts, after six steps or more, whereas the rain of
    single hours shrinks somewhere nearly every hour.
    """

    noise: float
    falls: int = 0
    holds: int = 0
    grows: int = 0
    is_wet: bool = False
    _last: NDArray[np.float32] | None = None

    def add(self, frame: NDArray[np.float32]) -> None:
        wet = bool(np.nanmax(frame) > self.noise)
        if self._last is not None:
            change = frame - self._last
            least, most = np.fmin.reduce(change, axis=None), np.fmax.reduce(change, axis=None)
            if least < -self.noise:
                self.falls += 1
            elif wet:
                self.holds += 1
                # Growth by one amount everywhere is a test pattern, not weather.
                self.grows += bool(most - least > self.noise + most / 2)
        self._last, self.is_wet = frame, self.is_wet or wet

    @property
    def restarts_often(self) -> bool:
        return self.falls >= 4 and self.falls * 4 > self.holds

    def is_running(self, proof: int) -> bool:
        return self.grows >= proof and self.falls * 4 <= self.holds
