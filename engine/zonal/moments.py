"""Weighted statistics of frames over areas. Missing cells are skipped and lower the coverage."""

from typing import Any, NamedTuple

import numpy as np
from numba import njit
from numpy.typing import ArrayLike, NDArray

from windthrow.engine.zonal.weights import Weights

# Frames taken together for each area: its runs then stay in the cache and the branch predictor.
_TILE = 16


class Statistics(NamedTuple):
    """Arrays of (frame, area). With no valid cell, `coverage` is 0 and the others are NaN.

    `std` is the population form, and `coverage` is the valid share of the whole area.
    """

    mean: NDArray[np.float32]
    std: NDArray[np.float32]
    min: NDArray[np.float32]
    max: NDArray[np.float32]
    coverage: NDArray[np.float32]

    @classmethod
    def empty(cls, frames: int, areas: int) -> Statistics:
        unknown = np.full((4, frames, areas), np.nan, np.float32)
        return cls._make([*unknown, np.zeros((frames, areas), np.float32)])

    def frames(self, start: int, stop: int) -> Statistics:
        """A view of some frames, to pass as `into`."""
        return Statistics(*(values[start:stop] for values in self))


STATISTICS = Statistics._fields


def statistics(
    weights: Weights,
    frames: ArrayLike,
    *,
    valid: ArrayLike | None = None,
    first_row: int = 0,
    into: Statistics | None = None,
) -> Statistics:
    """Statistics of frames of (time, lat, lon), leaving out NaN and cells that are not `valid`.

    The frames may be a band of rows that starts at `first_row`. To take a grid band by band,
    pass the result so far as `into`: it is updated in place.
    """
    values = _as_frames(weights, frames, first_row)
    if valid is not None:
        values = np.where(np.asarray(valid, bool), values, np.float32(np.nan))
    result = Statistics.empty(len(values), len(weights)) if into is None else into
    if result.mean.shape != (len(values), len(weights)):
        raise ValueError(f"`into` is {result.mean.shape}, for {len(values)} x {len(weights)}")
    runs = weights.offsets, weights.row, weights.column, weights.length, weights.weight
    _accumulate(values, first_row, *runs, weights.size, *result)
    return result


def means(
    weights: Weights, frames: ArrayLike, *, first_row: int = 0, min_coverage: float = 0.0
) -> NDArray[np.float32]:
    """The mean alone, as (frame, area), and NaN where coverage is under `min_coverage`.

    It is several times faster than `statistics`. A band of rows must hold all of `weights.rows`.
    """
    values = _as_frames(weights, frames, first_row)
    count, height, width = values.shape
    if (
        weights.rows
        and not first_row <= weights.rows.start <= weights.rows[-1] < first_row + height
    ):
        raise ValueError(f"{height} rows from {first_row} do not hold {weights.rows}")
    result = np.empty((count, len(weights)), np.float32)
    needed = weights.size * (min_coverage * (1 - 1e-9))
    _average(
        values.reshape(count, height * width), first_row * width, *weights.cells, needed, result
    )
    return result


def sums(weights: Weights, frames: ArrayLike, *, first_row: int = 0) -> NDArray[np.float64]:
    """Totals of a count per cell, such as people, by each polygon's share of each cell.

    An area with no valid cell is NaN.
    """
    values = _as_frames(weights, frames, first_row)
    cell_km2 = weights.grid.cell_area_km2[first_row:][: values.shape[1], None]
    density = statistics(weights, values / cell_km2.astype(np.float32), first_row=first_row)
    return density.mean * (density.coverage * weights.size)


def _as_frames(weights: Weights, frames: ArrayLike, first_row: int) -> NDArray[np.float32]:
    values = np.ascontiguousarray(frames, np.float32)
    grid = weights.grid
    fits = values.ndim == 3 and 0 <= first_row <= grid.rows - values.shape[1]
    if not fits or values.shape[2] != grid.columns:
        raise ValueError(f"Frames of {values.shape} from row {first_row} do not fit {grid}")
    return values


@njit(cache=True, nogil=True)
def _in_band(row: Any, first: int, last: int, top: int, bottom: int) -> tuple[int, int]:
    if first == last or row[first] >= bottom or row[last - 1] < top:
        return first, first
    while row[first] < top:
        first += 1
    while last > first and row[last - 1] >= bottom:
        last -= 1
    return first, last


@njit(cache=True, nogil=True, error_model="numpy")
def _accumulate(  # type: ignore[no-untyped-def]
    frames, top, offsets, row, column, length, weight, size, mean, std, low, high, coverage
):
    count, height, width = frames.shape
    cells = frames.reshape(count, height * width)
    for tile in range(0, count, _TILE):
        for area in range(len(size)):
            first, last = _in_band(row, offsets[area], offsets[area + 1], top, top + height)
            if first == last:
                continue
            for t in range(tile, min(tile + _TILE, count)):
                total = linear = square = 0.0
                least, most = np.float32(np.inf), np.float32(-np.inf)
                for run in range(np.uint64(first), np.uint64(last)):
                    start = np.uint64((row[run] - top) * width + column[run])
                    w = np.float64(weight[run])
                    for cell in range(start, start + np.uint64(length[run])):
                        value = cells[t, cell]
                        if value == value:
                            total += w
                            linear += w * value
                            square += w * value * value
                            least, most = min(least, value), max(most, value)
                if total == 0:
                    continue
                share, earlier = total / size[area], coverage[t, area]
                centre = linear / total
                variance = square / total - centre * centre
                if earlier > 0:  # Chan's rule joins this band to the bands before it.
                    old, shift = earlier / (share + earlier), mean[t, area] - centre
                    spread = np.float64(std[t, area]) ** 2 + (1 - old) * shift * shift
                    variance = (1 - old) * variance + old * spread
                    centre += old * shift
                    least = min(least, np.float32(low[t, area]))
                    most = max(most, np.float32(high[t, area]))
                mean[t, area] = centre
                std[t, area] = np.sqrt(max(variance, 0.0)) if most > least else 0.0
                low[t, area] = least
                high[t, area] = most
                coverage[t, area] = min(share + earlier, 1.0)


@njit(cache=True, nogil=True, error_model="numpy")
def _average(frames, origin, offsets, cell, weight, needed, mean):  # type: ignore[no-untyped-def]
    """Four frames at a time and with no test for NaN, then again wherever the sum shows one."""
    count = len(frames)
    for t0 in range(0, count, 4):
        t1, t2, t3 = min(t0 + 1, count - 1), min(t0 + 2, count - 1), min(t0 + 3, count - 1)
        f0, f1, f2, f3 = frames[t0], frames[t1], frames[t2], frames[t3]
        for area in range(len(needed)):
            first, last = np.uint64(offsets[area]), np.uint64(offsets[area + 1])
            whole = a = b = c = d = 0.0
            for k in range(first, last):
                place, w = np.uint64(cell[k] - origin), np.float64(weight[k])
                whole += w
                a += w * f0[place]
                b += w * f1[place]
                c += w * f2[place]
                d += w * f3[place]
            if whole >= needed[area] and not np.isnan(a + b + c + d):
                scale = 1 / whole
                mean[t0, area], mean[t1, area] = a * scale, b * scale
                mean[t2, area], mean[t3, area] = c * scale, d * scale
                continue
            for t in range(t0, t3 + 1):
                total = linear = 0.0
                for k in range(first, last):
                    value, w = frames[t, cell[k] - origin], np.float64(weight[k])
                    if value == value:
                        total += w
                        linear += w * value
                mean[t, area] = linear * (1 / total) if total >= needed[area] else np.nan
