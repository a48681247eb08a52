"""Connected cells, found as runs: stretches of one row whose cells all pass the threshold.

Frames are first turned into a mask with a border. On a grid that wraps, the mask repeats the
columns beyond the seam, so that outlines can be traced on a plane. A part is what hangs together
on that plane, and an object is one part or several that meet across the seam.
"""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numba import njit
from numpy.typing import NDArray

from windthrow.engine.grid import Grid

# The codes of a mask. Cells that pass hold INSIDE plus their zone. OPEN is the border at a seam
# or a pole, where nothing is cut off.
OUTSIDE, MISSING, OPEN, INSIDE = 0, 1, 2, 3
MAX_ZONES = 2**15 - INSIDE - 1

# The columns of an array of runs. A run covers START up to but not including STOP.
FRAME, ROW, START, STOP, OWNER, PART = range(6)

Runs = NDArray[np.int32]


@dataclass(frozen=True)
class Labelled:
    """Objects are numbered by frame and then by first cell, and runs come in that order too.

    `traced` are the runs in the mask's own columns, with their part. `observed` says which frames
    have any value.
    """

    runs: Runs
    first_runs: NDArray[np.int32]
    observed: NDArray[np.bool_]
    mask: NDArray[np.uint16]
    traced: Runs


def ghost_columns(grid: Grid) -> tuple[int, int]:
    """How many columns the mask repeats to the west and to the east."""
    return int(grid.wraps and grid.lon0 != -180), int(grid.wraps)


def label(
    frames: NDArray[np.float32],
    threshold: NDArray[np.float32],
    sign: int,
    grid: Grid,
    zones: NDArray[np.uint16] | None = None,
) -> Labelled:
    """Find the sets of cells that share edges, pass the threshold and lie in one zone.

    `threshold` has one row for all rows, or one for each.
    """
    west, east = ghost_columns(grid)
    mask = np.empty((len(frames), grid.rows + 2, west + grid.columns + east + 2), np.uint16)
    observed = _classify(frames, threshold, np.float32(sign), west, mask)
    if zones is not None:
        cells = mask[:, 1:-1, 1 + west : 1 + west + grid.columns]
        np.add(cells, zones, out=cells, where=cells == INSIDE)
    if west:
        mask[:, :, 1] = mask[:, :, -3]
    if east:
        mask[:, :, -2] = mask[:, :, 1 + west]
    _, south, _, north = grid.bounds
    mask[:, 0] = OPEN if north >= 90 - 1e-9 else MISSING
    mask[:, -1] = OPEN if south <= -90 + 1e-9 else MISSING
    mask[:, :, 0] = mask[:, :, -1] = OPEN if grid.wraps else MISSING
    # Room for the most runs that there can be costs only the pages that get used.
    traced = np.empty((mask.size, 6), np.int32)
    changes = np.zeros(-(-mask.shape[2] // 8), np.uint64)
    traced = traced[: _find_runs(mask, changes.view(np.uint8), changes, traced)]
    lines = traced[:, FRAME] * np.int64(mask.shape[1]) + traced[:, ROW]
    parents = np.arange(len(traced))
    _connect(traced, lines, mask, grid.columns, parents)
    runs, first_runs = _number(traced, parents, west, grid.columns)
    return Labelled(runs, first_runs, observed, mask, traced)


def paint(runs: Runs, shape: tuple[int, ...]) -> NDArray[np.int32]:
    """An image of the objects' numbers plus one, with 0 outside them."""
    image = np.zeros(shape, np.int32)
    for frame, row, start, stop, owner in runs.tolist():
        image[frame, row, start:stop] = owner + 1
    return image


@njit(cache=True, nogil=True)
def _classify(frames: Any, threshold: Any, sign: Any, west: int, mask: Any) -> Any:
    count, rows, columns = frames.shape
    observed = np.zeros(count, np.bool_)
    for frame in range(count):
        missing = 0
        for row in range(rows):
            values, limits = frames[frame, row], threshold[row % len(threshold)]
            codes = mask[frame, row + 1, west + 1 :]
            for column in range(columns):
                excess = sign * (values[column] - limits[column])
                unknown = excess != excess
                codes[column] = INSIDE * (excess >= 0) + MISSING * unknown
                missing += unknown
        observed[frame] = missing < rows * columns
    return observed


@njit(cache=True, nogil=True)
def _find_runs(mask: Any, changes: Any, words: Any, runs: Any) -> int:
    """Fill `runs`, and give their number. `changes` and `words` are one row of scratch memory."""
    count, rows, width = mask.shape
    found = 0
    for frame in range(count):
        for row in range(1, rows - 1):
            before, after = mask[frame, row], mask[frame, row, 1:]
            for column in range(width - 1):
                changes[column] = before[column] != after[column]
            start = 0
            # Most cells are like their neighbour, so changes are skipped eight at a time.
            for word in range(len(words)):
                if words[word] == 0:
                    continue
                for column in range(8 * word, 8 * word + 8):
                    if changes[column]:
                        if before[column] >= INSIDE:
                            runs[found, FRAME], runs[found, ROW] = frame, row - 1
                            runs[found, START], runs[found, STOP] = start, column
                            found += 1
                        start = column
    return found


@njit(cache=True, nogil=True)
def _root(parents: Any, run: int) -> int:
    while parents[run] != run:
        parents[run] = parents[parents[run]]
        run = parents[run]
    return run


@njit(cache=True, nogil=True)
def _unite(parents: Any, one: int, other: int) -> None:
    one, other = _root(parents, one), _root(parents, other)
    parents[max(one, other)] = min(one, other)


@njit(cache=True, nogil=True)
def _connect(traced: Any, lines: Any, mask: Any, columns: int, parents: Any) -> None:
    """Unite the runs of each part, note their part, then unite the parts that meet at the seam."""
    width, above = mask.shape[2] - 2, 0
    for run in range(len(traced)):
        frame, row = traced[run, FRAME], traced[run, ROW]
        start, stop = traced[run, START], traced[run, STOP]
        while lines[above] < lines[run] - 1 or (
            lines[above] == lines[run] - 1 and traced[above, STOP] <= start
        ):
            above += 1
        other = above
        while lines[other] == lines[run] - 1 and traced[other, START] < stop:
            if mask[frame, row, traced[other, START] + 1] == mask[frame, row + 1, start + 1]:
                _unite(parents, run, other)
            other += 1
    for run in range(len(traced)):
        traced[run, PART] = _root(parents, run)
    for run in range(len(traced)):
        for ghost in range(traced[run, START], min(traced[run, STOP], width - columns)):
            twin = run
            while traced[twin, STOP] <= ghost + columns:
                twin += 1
            _unite(parents, run, twin)


@njit(cache=True, nogil=True)
def _number(traced: Any, parents: Any, west: int, columns: int) -> Any:
    """Fill in each run's owner. Gives the runs in the grid's columns, and each object's first."""
    runs = np.empty((len(traced), 5), np.int32)
    first_runs = np.empty(len(traced), np.int32)
    owners = np.full(len(traced), -1, np.int32)
    kept = objects = 0
    for run in range(len(traced)):
        start, stop = max(traced[run, START] - west, 0), min(traced[run, STOP] - west, columns)
        if start < stop:
            root = _root(parents, run)
            if owners[root] < 0:
                owners[root], first_runs[objects] = objects, kept
                objects += 1
            runs[kept, FRAME], runs[kept, ROW] = traced[run, FRAME], traced[run, ROW]
            runs[kept, START], runs[kept, STOP], runs[kept, OWNER] = start, stop, owners[root]
            kept += 1
    for run in range(len(traced)):
        traced[run, OWNER] = owners[_root(parents, run)]
    return runs[:kept], first_runs[:objects]
