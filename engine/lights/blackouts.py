"""From nightly verdicts to events: which nights belong to one, and what it did to each area."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from windthrow.engine.lights.darkness import DARK, LIT, UNOBSERVED

# A storm's own nights are mostly cloud, so the nights just after it speak for it too.
AFTERMATH = np.timedelta64(3, "D")
# A blackout darkens this share of the areas, and lasts while half as many stay dark.
BLACKOUT_SHARE = 0.1
# A night that judged fewer than this share of what the best night did can end no blackout.
_WELL_SEEN = 0.25


@dataclass(frozen=True)
class Nights:
    """The time that each frame stands for: an instant for a pass, a span for a composite."""

    first: NDArray[np.datetime64]
    last: NDArray[np.datetime64]

    def within(self, start: np.datetime64, end: np.datetime64) -> NDArray[np.bool_]:
        return (self.last >= start) & (self.first <= end)


@dataclass(frozen=True)
class Tally:
    """For each frame: its place on the time axis, and its counts of dark and of judged areas."""

    steps: NDArray[np.int64]
    dark: NDArray[np.int64]
    judged: NDArray[np.int64]

    @property
    def well_seen(self) -> NDArray[np.bool_]:
        return self.judged >= max(_WELL_SEEN * self.judged.max(), 1)

    @property
    def share(self) -> NDArray[np.float64]:
        """The share that is dark. A few areas seen through a hole do not speak for the rest."""
        return self.dark / np.maximum(self.judged, max(_WELL_SEEN * self.judged.max(), 1))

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
