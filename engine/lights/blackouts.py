"""From nightly verdicts to events: which nights belong to one, and what it did to each area."""

from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from windthrow.engine.lights.darkness import DARK, LIT, UNOBSERVED

# A storm's own nights are mostly cloud, and what it broke may still be dark for this long.
AFTERMATH = np.timedelta64(3, "D")
# A blackout darkens this share of the areas, and lasts while half as many stay dark.
BLACKOUT_SHARE = 0.1
# A night that judged fewer than this share of what the best night did can end no blackout.
_WELL_SEEN = 0.25
# A night that tested this share of what the best did, with no more dark than false alarms give,
# leaves no room for a blackout to hide.
_WHOLLY_SEEN, _FALSE_ALARMS = 0.9, 0.02


@dataclass(frozen=True)
class Nights:
    """The time that each frame stands for: an instant for a pass, a span for a composite."""

    first: NDArray[np.datetime64]
    last: NDArray[np.datetime64]

    def within(self, start: np.datetime64, end: np.datetime64) -> NDArray[np.bool_]:
        return (self.last >= start) & (self.first <= end)


@dataclass(frozen=True)
class Tally:
    """For each frame: its place on the time axis, and its counts of areas.

    `judged` are dark or lit. `tested` adds those that were held against their normal in vain.
    """

    steps: NDArray[np.int64]
    dark: NDArray[np.int64]
    judged: NDArray[np.int64]
    tested: NDArray[np.int64]

    @cached_property
    def well_seen(self) -> NDArray[np.bool_]:
        return self.judged >= max(_WELL_SEEN * self.judged.max(), 1)

    @cached_property
    def share(self) -> NDArray[np.float64]:
        """The share that is dark. A few areas seen through a hole do not speak for the rest.

        It is of the tested areas, since a poor baseline can give dark verdicts but no lit ones.
        """
        return self.dark / np.maximum(self.tested, max(_WELL_SEEN * self.tested.max(), 1))

    @cached_property
    def all_clear(self) -> NDArray[np.bool_]:
        whole = self.well_seen & (self.tested >= _WHOLLY_SEEN * self.tested.max())
        return whole & (self.share <= _FALSE_ALARMS)

    def recovery(self, frame: int, *, calm: float = BLACKOUT_SHARE / 2) -> int:
        """The first well-seen, calm frame from this one on, or the last before a long gap."""
        ends = (self.well_seen & (self.share < calm)) | np.r_[np.diff(self.steps) > 1, True]
        return frame + int(np.argmax(ends[frame:]))


def find_blackouts(tally: Tally) -> list[tuple[int, int]]:
    """First and last dark frame of each blackout. Where none is widespread, the worst there is."""
    share = tally.share
    calm = min(BLACKOUT_SHARE, share.max()) / 2
    runs: list[tuple[int, int]] = []
    raised = np.flatnonzero((share >= calm) & (share > 0))
    while len(raised):
        inside = raised <= tally.recovery(raised[0], calm=calm)
        runs.append((int(raised[0]), int(raised[inside][-1])))
        raised = raised[~inside]
    return [(first, last) for first, last in runs if share[first : last + 1].max() >= 2 * calm]


def follow(
    tally: Tally, nights: Nights, start: np.datetime64, end: np.datetime64
) -> NDArray[np.int64]:
    """An event's frames: its window, and on until it is seen to be over.

    Within the aftermath that takes a sight of nearly every area, as cloud may hide those hit.
    """
    frames = np.flatnonzero(nights.within(start, end + AFTERMATH))
    if not len(frames):
        return frames
    over = frames[(nights.first[frames] > end) & tally.all_clear[frames]]
    return np.arange(frames[0], (over[0] if len(over) else tally.recovery(frames[-1])) + 1)


def in_time(nights: Nights, start: np.datetime64, end: np.datetime64) -> NDArray[np.bool_]:
    """The frames in which a lit area shows that a storm spared it.

    They are those of its window, and the next, which is the first sight of what its last hours
    did. That one counts only while the damage of its first hours could still be dark.
    """
    found = nights.within(start, end)
    following = np.flatnonzero(nights.first > end)[:1]
    found[following] = nights.first[following] <= start + AFTERMATH
    return found


def impacts(
    nights: Iterable[tuple[np.datetime64, bool, NDArray[np.int8], NDArray[np.float32]]], areas: int
) -> dict[str, NDArray[Any]]:
    """What an event did to each area, from its frames' time, earliness, state and loss.

    `peak_loss` is the worst loss on a dark night. It is 0 only for an area that was seen lit in an
    early frame, since a later sight cannot rule out an outage that was mended meanwhile.
    """
    counts = np.zeros((3, areas), np.int32)
    peak = np.full(areas, np.nan, np.float32)
    first_dark, recovered = np.full((2, areas), np.datetime64("NaT", "s"), "M8[s]")
    for time, early, state, loss in nights:
        counts[state, np.arange(areas)] += 1
        dark, lit = state == DARK, state == LIT
        peak = np.fmax(peak, np.where(dark, loss, np.where(lit & early, np.float32(0), peak)))
        first_dark[dark & np.isnat(first_dark)] = time
        recovered[lit & ~np.isnat(first_dark) & np.isnat(recovered)] = time
        recovered[dark] = np.datetime64("NaT", "s")
    return {
        "nights_dark": counts[DARK],
        "nights_lit": counts[LIT],
        "nights_unobserved": counts[UNOBSERVED],
        "peak_loss": peak,
        "first_dark": first_dark,
        "recovered": recovered,
    }
