"""What lies under each object, weighted by true cell area. Missing cells are skipped."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numba import njit
from numpy.typing import NDArray

from windthrow.engine.grid import Grid
from windthrow.engine.storms.runs import FRAME, OWNER, ROW, START, STOP, Runs

STATISTICS = ("min", "max", "mean", "std")
# Sums may be reordered, so that they vectorise. NaN keeps its meaning.
_REORDER = {"reassoc", "contract", "nsz"}
_MAGNITUDE = np.int32(2**31 - 1)


def shapes(runs: Runs, count: int, grid: Grid) -> dict[str, NDArray[Any]]:
    """Cells, area, and the centroid on the sphere, which needs no care at a seam or a pole."""
    row, owner = runs[:, ROW], runs[:, OWNER]
    cells = runs[:, STOP] - runs[:, START]
    lats, lons, area = np.radians(grid.lats), np.radians(grid.lons), grid.cell_area_km2
    level = (area * np.cos(lats))[row]
    x = np.bincount(owner, level * _along(np.cos(lons)[None], runs), count)
    y = np.bincount(owner, level * _along(np.sin(lons)[None], runs), count)
    z = np.bincount(owner, (area * np.sin(lats))[row] * cells, count)
    return {
        "cells": np.bincount(owner, cells, count).astype(np.int32),
        "area_km2": np.bincount(owner, area[row] * cells, count).astype(np.float64),
        "lon": np.degrees(np.arctan2(y, x)),
        "lat": np.degrees(np.arctan2(z, np.hypot(x, y))),
    }


def _along(values: NDArray[np.float64], runs: Runs) -> NDArray[np.float64]:
    """The sum over each run of an image with one row for all rows, or one for each."""
    sums = np.zeros((len(values), values.shape[1] + 1))
    np.cumsum(values, axis=1, out=sums[:, 1:])
    row = runs[:, ROW] if len(values) > 1 else 0
    return sums[row, runs[:, STOP]] - sums[row, runs[:, START]]


def summarise(
    frames: NDArray[np.float32], runs: Runs, count: int, areas: NDArray[np.float64]
) -> NDArray[np.float32]:
    """The STATISTICS of float32 frames, as rows. A single frame serves for all frames."""
    result, sums = np.empty((4, count), np.float32), np.zeros((count, 3))
    _summarise(frames, frames.view(np.int32), runs, areas, sums, result, result.view(np.int32))
    return result


@njit(cache=True, nogil=True, fastmath=_REORDER, error_model="numpy")
def _summarise(
    frames: Any, bits: Any, runs: Any, areas: Any, sums: Any, result: Any, ranks: Any
) -> None:
    """Floats compare as integer ranks once magnitudes are flipped below zero, which vectorises."""
    # Sums are taken around one of the object's values, which keeps float32 lanes accurate.
    origins, count = result[2], len(sums)
    for owner in range(count):
        ranks[0, owner], ranks[1, owner], origins[owner] = _MAGNITUDE, -_MAGNITUDE, np.nan
    for run in range(len(runs)):
        frame, row, owner = min(runs[run, FRAME], len(frames) - 1), runs[run, ROW], runs[run, OWNER]
        start, stop = np.uint64(runs[run, START]), np.uint64(runs[run, STOP])
        if origins[owner] != origins[owner]:
            for column in range(start, stop):
                if frames[frame, row, column] == frames[frame, row, column]:
                    origins[owner] = frames[frame, row, column]
                    break
        origin, low, high = origins[owner], ranks[0, owner], ranks[1, owner]
        total = squares = valid = np.float32(0)
        for column in range(start, stop):
            value, rank = frames[frame, row, column], _rank(bits[frame, row, column])
            known = value == value
            difference = value - origin if known else np.float32(0)
            valid += np.float32(1) if known else np.float32(0)
            total += difference
            squares += difference * difference
            low = min(low, rank if known else _MAGNITUDE)
            high = max(high, rank if known else np.int32(-_MAGNITUDE))
        ranks[0, owner], ranks[1, owner] = low, high
        sums[owner, 0] += areas[row] * valid
        sums[owner, 1] += areas[row] * total
        sums[owner, 2] += areas[row] * squares
    for owner in range(count):
        # The initial ranks of an object with no value turn back into NaN.
        ranks[0, owner], ranks[1, owner] = _rank(ranks[0, owner]), _rank(ranks[1, owner])
        mean = sums[owner, 1] / sums[owner, 0]
        variance = sums[owner, 2] / sums[owner, 0] - mean * mean
        result[2, owner] = origins[owner] + mean
        result[3, owner] = 0 if variance < 0 else np.sqrt(variance)


@njit(cache=True, nogil=True)
def _rank(bits: Any) -> Any:
    return np.int32(bits ^ ((bits >> 31) & _MAGNITUDE))


@njit(cache=True, nogil=True, fastmath=_REORDER, error_model="numpy")
def wind_components(u: Any, v: Any, runs: Any, out: Any) -> None:
    """Under the runs, fill `out` with the speed and the unit vector of where wind comes from."""
    for run in range(len(runs)):
        frame, row = runs[run, FRAME], runs[run, ROW]
        for column in range(np.uint64(runs[run, START]), np.uint64(runs[run, STOP])):
            east, north = u[frame, row, column], v[frame, row, column]
            speed = np.sqrt(east * east + north * north)
            back = np.float32(-1) / speed  # A calm cell has no direction, and becomes NaN.
            out[0, frame, row, column] = speed
            out[1, frame, row, column] = east * back
            out[2, frame, row, column] = north * back


def circular(east: NDArray[Any], north: NDArray[Any]) -> tuple[NDArray[Any], NDArray[Any]]:
    """The mean bearing and circular deviation, sqrt(-2 ln R), of mean unit vectors, in degrees."""
    length = np.clip(np.hypot(east, north, dtype=np.float64), 1e-12, 1)
    bearing = np.degrees(np.arctan2(east, north)) % 360 % 360  # Twice: the first can round to 360.
    return bearing, np.degrees(np.sqrt(np.abs(2 * np.log(length)))).astype(np.float32)


@njit(cache=True, nogil=True, error_model="numpy")
def peaks(frames: Any, threshold: Any, sign: int, runs: Any, count: int, areas: Any) -> Any:
    """Each object's most extreme cell (the first of equals), and its severity.

    Severity is the sum of area x (value / threshold - 1) ** 3 (Leckebusch et al. 2008).
    """
    cells, severity = np.zeros(count, np.int64), np.zeros(count)
    extremes = np.full(count, -np.inf, np.float32)
    for run in range(len(runs)):
        frame, row, owner = runs[run, FRAME], runs[run, ROW], runs[run, OWNER]
        start, stop = runs[run, START], runs[run, STOP]
        values = frames[frame, row, start:stop]
        limits = threshold[min(row, len(threshold) - 1), start:stop]
        extreme, total = extremes[owner], 0.0
        for column in range(len(values)):
            if np.float32(sign) * values[column] > extreme:
                extreme = np.float32(sign) * values[column]
                cells[owner] = row * frames.shape[2] + start + column
        if sign > 0:
            total = _cubes(values, limits)
        extremes[owner] = extreme
        severity[owner] += areas[row] * total if sign > 0 else np.nan
    return cells, severity


@njit(cache=True, nogil=True, fastmath=_REORDER, error_model="numpy")
def _cubes(values: Any, limits: Any) -> float:
    total = np.float32(0)
    for column in range(len(values)):
        excess = (values[column] - limits[column]) / limits[column]
        total += excess * excess * excess
    return float(total)


@dataclass(frozen=True)
class StaticRaster:
    """A finer raster reduced to each weather cell. `share` is the valid part of the cell."""

    share: NDArray[np.float64]
    mean: NDArray[np.float64]
    mean_square: NDArray[np.float64]
    low: NDArray[np.float32]
    high: NDArray[np.float32]

    def summarise(self, runs: Runs, count: int, areas: NDArray[np.float64]) -> NDArray[np.float32]:
        """The STATISTICS of the raster's own pixels under each object."""
        share, total, squares = (
            np.bincount(runs[:, OWNER], areas[runs[:, ROW]] * _along(image, runs), count)
            for image in np.nan_to_num(
                [self.share, self.share * self.mean, self.share * self.mean_square]
            )
        )
        low = summarise(self.low[None], runs, count, areas)[0]
        high = summarise(self.high[None], runs, count, areas)[1]
        with np.errstate(invalid="ignore", divide="ignore"):
            mean = np.clip(total / share, low, high)
            deviation = np.sqrt(np.maximum(squares / share - mean**2, 0)) * (low < high)
        return np.array([low, high, mean, deviation], dtype=np.float32)
