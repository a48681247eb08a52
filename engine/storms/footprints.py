"""Footprints: the peak gust in each cell that a storm's wind objects covered."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numba import njit
from numpy.typing import NDArray

from windthrow.engine.grid import Grid
from windthrow.engine.storms.runs import FRAME, OWNER, ROW, START, STOP, Runs


@dataclass(frozen=True)
class Footprints:
    """Runs of cells, as flat `starts` and `lengths`, of the `storms`, with the gusts under them."""

    storms: NDArray[np.int64]
    starts: NDArray[np.int64]
    lengths: NDArray[np.int64]
    gusts: NDArray[np.float32]

    @classmethod
    def of(
        cls, runs: Runs, gusts: NDArray[np.float32], storms: NDArray[np.int64], grid: Grid
    ) -> Footprints:
        """From objects' runs, the gusts that `gather` gave for them, and each object's storm."""
        starts = runs[:, ROW] * np.int64(grid.columns) + runs[:, START]
        lengths = (runs[:, STOP] - runs[:, START]).astype(np.int64)
        return cls(storms[runs[:, OWNER]], starts, lengths, gusts).merged(grid)

    def __add__(self, other: Footprints) -> Footprints:
        pairs = zip(vars(self).values(), vars(other).values(), strict=True)
        return Footprints(*(np.concatenate(pair) for pair in pairs))

    def select(self, wanted: NDArray[np.bool_]) -> Footprints:
        gusts = self.gusts[np.repeat(wanted, self.lengths)]
        return Footprints(self.storms[wanted], self.starts[wanted], self.lengths[wanted], gusts)

    def merged(self, grid: Grid) -> Footprints:
        """With each cell of a storm once, at its peak, in order of storm and cell."""
        order = np.argsort(self.storms, kind="stable")
        return Footprints(
            *_merge(self.storms, self.starts, self.lengths, self.gusts, order, *grid.shape)
        )

    def cells(self) -> NDArray[np.int64]:
        ends = np.cumsum(self.lengths)
        return np.repeat(self.starts - ends + self.lengths, self.lengths) + np.arange(
            len(self.gusts)
        )


def gather(frames: NDArray[np.float32], runs: Runs) -> NDArray[np.float32]:
    """The values under the runs, one run after another."""
    values = np.empty((runs[:, STOP] - runs[:, START]).sum(), np.float32)
    _gather(frames, runs, values)
    return values


@njit(cache=True, nogil=True)
def _gather(frames: Any, runs: Any, values: Any) -> None:
    at = 0
    for run in range(len(runs)):
        source = frames[runs[run, FRAME], runs[run, ROW], runs[run, START] : runs[run, STOP]]
        target = values[at:]
        for cell in range(len(source)):
            target[cell] = source[cell]
        at += len(source)


@njit(cache=True, nogil=True)
def _merge(
    storms: Any, starts: Any, lengths: Any, gusts: Any, order: Any, rows: int, columns: int
) -> Any:
    places = np.cumsum(lengths) - lengths
    canvas = np.zeros(rows * columns, np.float32)  # A gust in an object is above zero.
    west, east = np.full(rows, columns), np.zeros(rows, np.int64)
    runs, peaks = np.empty((3, len(order)), np.int64), np.empty(len(gusts), np.float32)
    found = used = 0
    top, bottom = rows, 0
    for place in range(len(order)):
        run = order[place]
        source, target = gusts[places[run] : places[run] + lengths[run]], canvas[starts[run] :]
        for cell in range(len(source)):
            target[cell] = max(target[cell], source[cell])
        row, column = divmod(starts[run], columns)
        west[row], east[row] = min(west[row], column), max(east[row], column + lengths[run])
        top, bottom = min(top, row), max(bottom, row + 1)
        if place + 1 < len(order) and storms[order[place + 1]] == storms[run]:
            continue
        for row in range(top, bottom):
            inside = False
            for cell in range(row * columns + west[row], row * columns + east[row]):
                if canvas[cell] > 0:
                    if not inside:
                        runs[0, found], runs[1, found], runs[2, found] = storms[run], cell, 0
                        found += 1
                    runs[2, found - 1] += 1
                    peaks[used] = canvas[cell]
                    used += 1
                inside, canvas[cell] = canvas[cell] > 0, 0
            west[row], east[row] = columns, 0
        top, bottom = rows, 0
    return runs[0, :found], runs[1, :found], runs[2, :found], peaks[:used]
