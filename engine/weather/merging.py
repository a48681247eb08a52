"""Merging frames of one field, so that the order of their arrival does not matter."""

import math
from collections import Counter
from dataclasses import dataclass, field

import numpy as np
from numpy.typing import NDArray

# A frame's grade is the power of two that bounds its packing error: the lower, the finer.
EXACT, _COARSEST = -40, 20
# The grade of a frame that was added up from other fields. It yields to any that was read.
DERIVED = _COARSEST + 1
# GRIB holds 16 bits, so even unpacked copies of it differ by this share of a frame's range.
_GRIB_RESOLUTION = 2.0**-15


def grade_of(packing_error: float) -> int:
    if packing_error <= 0:
        return EXACT
    return min(max(math.ceil(math.log2(packing_error)), EXACT), _COARSEST)


class ConflictError(Exception):
    """Two final frames disagree. The arguments are their step and largest difference."""


@dataclass
class Frames:
    """A block of one field. `status` is 0 where absent, and higher the more final a frame is."""

    values: NDArray[np.float32]
    status: NDArray[np.uint8]
    grades: NDArray[np.int8]
    final: int
    counts: Counter[str] = field(default_factory=Counter)

    def merge(
        self,
        steps: NDArray[np.int64],
        frames: NDArray[np.float32],
        status: NDArray[np.uint8],
        grades: NDArray[np.int8],
        *,
        replace: bool = False,
    ) -> None:
        """Take in frames at rising steps. A frame without any value stays absent."""
        filled = ~np.isnan(frames[:, 0, 0])
        filled[~filled] = ~np.isnan(frames[~filled]).all(axis=(1, 2))
        if filled.all() and not self.status[steps].any() and (np.diff(steps) > 0).all():
            self.values[steps], self.status[steps], self.grades[steps] = frames, status, grades
            self.counts["added"] += len(steps)
            return
        for n in np.flatnonzero(filled):
            self._merge_one(int(steps[n]), frames[n], int(status[n]), int(grades[n]), replace)

    def _merge_one(
        self, step: int, frame: NDArray[np.float32], status: int, grade: int, replace: bool
    ) -> None:
        """Take in a frame that holds some data, and count what became of it.

        Higher status wins, and the loser only fills NaN. Of two that agree within their packing,
        the finer wins, or the larger value. Of two that disagree, the later wins if they are
        preliminary or `replace` is set.
        """
        held, held_status = self.values[step], int(self.status[step])
        held_grade = int(self.grades[step])
        if not held_status:
            held[...], self.status[step], self.grades[step] = frame, status, grade
            self.counts["added"] += 1
            return
        outcome, wins = "updated", grade <= held_grade
        if status != held_status:
            outcome, wins = "made final", status > held_status
        elif DERIVED in (grade, held_grade):
            pass
        elif difference := _disagreement(held, frame, 2.0**grade + 2.0**held_grade):
            if status == self.final and not replace:
                raise ConflictError(step, difference)
            outcome, wins = "replaced", True
        elif grade == held_grade:
            frame = np.fmax(held, frame)
        merged = _filled(frame, held) if wins else _filled(held, frame)
        same = np.array_equal(merged, held, equal_nan=True)
        if same and (not wins or (status, grade) == (held_status, held_grade)):
            self.counts["already held"] += 1
            return
        held[...] = merged
        if wins:
            self.status[step], self.grades[step] = status, grade
        self.counts[outcome if wins else "updated"] += 1

    @property
    def changed(self) -> bool:
        return any(outcome != "already held" for outcome in self.counts)


def _filled(winner: NDArray[np.float32], loser: NDArray[np.float32]) -> NDArray[np.float32]:
    return np.where(np.isnan(winner), loser, winner)


def _disagreement(held: NDArray[np.float32], frame: NDArray[np.float32], error: float) -> float:
    """The largest difference, or 0 if packing and float32 explain it."""
    difference = float(np.fmax.reduce(np.abs(held - frame), axis=None, initial=0))
    if difference <= error:
        return 0.0
    low, high = float(np.nanmin(held)), float(np.nanmax(held))
    # Kelvin round at the size of 273 even where degrees Celsius are near zero.
    rounding = 4 * float(np.spacing(np.float32(max(abs(low), abs(high), 273))))
    return difference if difference > error + rounding + (high - low) * _GRIB_RESOLUTION else 0.0
