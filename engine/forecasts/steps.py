"""A forecast's uneven steps and running totals, as the even steps that a model learnt from."""

from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass
from typing import Self

import numpy as np
from numpy.typing import NDArray

from windthrow.engine.features.measures import Frames
from windthrow.engine.times import Period
from windthrow.engine.weather.timing import DAY_S, HOUR_S

Times = NDArray[np.datetime64]
Values = NDArray[np.float32]
# Packing makes a running total fall by up to this much.
_NOISE_MM = 0.1
# GEFS starts its totals again every six hours, and some centres every day.
_RESTARTS_S = (6 * HOUR_S, DAY_S)


@dataclass(frozen=True, kw_only=True)
class Steps:
    """A field's frames. Each covers the `intervals_s` that end at its time; 0 for an instant."""

    units: str
    statistic: str
    times: Times
    intervals_s: NDArray[np.int64]

    def lasting_s(self, step_s: int) -> NDArray[np.int64]:
        """How long each frame stands for: the step that leads up to it.

        A forecast's steps never shorten, so one that is longer than a later one holds a gap.
        A total stands only for what it covers.
        """
        steps = np.diff(self.times).astype(np.int64)
        usual = np.minimum.accumulate(steps[::-1])[::-1] * (self.statistic != "sum")
        later = np.minimum(steps, np.maximum(usual, self.intervals_s[1:]))
        return np.r_[self.intervals_s[0] or step_s, later]


def restarts(totals: Values, leads_s: NDArray[np.int64], *, usual: bool) -> NDArray[np.bool_]:
    """Which frames start a new total, where the file does not say.

    The amounts of single steps shrink somewhere at nearly every step, and a running total only
    where it starts again. Totals that never change count as running where that is `usual`.
    """
    change = np.diff(totals, axis=0).reshape(len(totals) - 1, totals[0].size)
    falls = np.fmin.reduce(change, axis=1) < -_NOISE_MM
    if usual or (np.fmax.reduce(change, axis=1) > _NOISE_MM).any():
        options = [leads_s[:-1] % every == 0 for every in _RESTARTS_S]
        for fresh in (np.zeros(len(falls), bool), *reversed(options)):
            if not (falls & ~fresh).any():
                return np.r_[True, fresh]
    return np.ones(len(totals), bool)


def step_amounts(totals: Values, fresh: NDArray[np.bool_]) -> Values:
    """What fell in each step, given which frames start a new total."""
    if fresh.all():
        return totals
    amounts, carried = totals.copy(), np.flatnonzero(~fresh)
    amounts[carried] = np.maximum(totals[carried] - totals[carried - 1], 0)
    return amounts


def common_step_s(fields: Iterable[Steps], training_step_s: int) -> int:
    """The training step, or the longest part of it on which every frame starts and ends."""
    listed = list(fields)
    spans = [np.r_[(f.times - listed[0].times[0]).astype(np.int64), f.intervals_s] for f in listed]
    return int(np.gcd.reduce(np.concatenate(spans), initial=training_step_s))


@dataclass(frozen=True)
class Timeline:
    """The even `times` that a field covers, the `frame` of each, and its `share` of a total.

    Each time is at a `place`, from 1, among the `count` of its frame. `taper` is 1 where the frame
    is the maximum of them all, and falls to 0 where it is a sample of one. `beside` has the frames
    before and after, or the same frame at an end or a gap.
    """

    times: Times
    frame: NDArray[np.intp]
    share: Values
    place: Values
    count: Values
    taper: Values
    beside: NDArray[np.intp]

    @classmethod
    def of(cls, steps: Steps, step_s: int) -> Self:
        lasting_s = steps.lasting_s(step_s)
        counts = lasting_s // step_s
        frame = np.repeat(np.arange(len(counts)), counts)
        before = np.cumsum(counts)[frame] - 1 - np.arange(len(frame))
        share = step_s / steps.intervals_s if steps.statistic == "sum" else np.ones(len(counts))
        seen = np.clip(steps.intervals_s // step_s, 1, counts) * (steps.statistic == "maximum")
        taper = np.maximum(seen - 1, 0) / np.maximum(counts - 1, 1)
        joined = np.diff(steps.times).astype(np.int64) == lasting_s[1:]
        return cls(
            times=steps.times[frame] - (before * step_s).astype("m8[s]"),
            frame=frame,
            share=share[frame].astype("f4"),
            place=(counts[frame] - before).astype("f4"),
            count=counts[frame].astype("f4"),
            taper=taper[frame].astype("f4"),
            beside=np.c_[frame - np.r_[False, joined][frame], frame + np.r_[joined, False][frame]],
        )

    def __getitem__(self, some: slice | NDArray[np.bool_]) -> Timeline:
        return Timeline(**{name: column[some] for name, column in vars(self).items()})

    def within(self, span: Period) -> Timeline:
        return self[span.holds(self.times)]

    def spread(self, values: Values) -> Values:
        """Values of (frame, ...) as (time, ...)."""
        flat = values.reshape(len(values), -1)
        even = flat[self.frame] * self.share[:, None]
        if (long := self.taper > 0).any():
            even[long] -= self[long]._under_maximum(flat)
        return even.reshape(-1, *values.shape[1:])

    def _under_maximum(self, values: Values) -> Values:
        """How far each time is under its frame's maximum, which only one of them reaches.

        A lower neighbour most likely had its own maximum at the time next to this frame. So the
        values rise straight from the one and fall straight to the other, about equally fast.
        """
        own, place, count = values[self.frame], self.place[:, None], self.count[:, None]
        rise, fall = (np.fmax(own - values[other], 0) for other in self.beside.T)
        top = np.rint((count + 1) * rise / np.maximum(rise + fall, 1e-6)).clip(1, count)
        under = np.maximum(rise * (top - place) / top, fall * (place - top) / (count + 1 - top))
        return under * self.taper[:, None]


@dataclass(frozen=True)
class MemberSeries:
    """One member's area means, which the features of training can be taken from.

    `times` are all the even steps of the forecast, whether or not a field covers them.
    """

    times: Times
    step_s: int
    timelines: Mapping[str, Timeline]
    values: Mapping[str, Values]

    def hours(self, field: str, span: Period) -> float:
        return np.count_nonzero(span.holds(self.times)) * self.step_s / HOUR_S

    def frames(self, field: str, span: Period) -> Iterator[Frames]:
        line = self.timelines[field].within(span)
        yield Frames(line.times, self.step_s / HOUR_S, line.spread(self.values[field]))

    def lacking(self, span: Period, min_coverage: float) -> str | None:
        """A field that no area has for enough of the span."""
        needed = min_coverage * (1 - 1e-6) * np.count_nonzero(span.holds(self.times))
        for field, values in self.values.items():
            held = np.asarray(~np.isnan(values).all(axis=1))
            if np.count_nonzero(held[self.timelines[field].within(span).frame]) < needed:
                return field
        return None
