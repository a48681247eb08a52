"""Expected annual losses and return levels, with intervals. No tail is fitted or extrapolated."""

from typing import Any, NamedTuple

import numpy as np
from numba import njit
from numpy.typing import ArrayLike, NDArray

from windthrow.engine.risk.record import RESAMPLES, Record, Times

CONFIDENCE = 0.9
_TAIL = (1 - CONFIDENCE) / 2
# Resampling fewer years than this says nothing of how their mean varies.
FEWEST_YEARS = 5
# The share of the storms in which a place must be known.
_LEAST_KNOWN = 0.9


class Interval(NamedTuple):
    value: NDArray[np.float64]
    low: NDArray[np.float64]
    high: NDArray[np.float64]


class Losses(NamedTuple):
    """The outcomes above 0, among `draws` equally likely ones of each storm at each place."""

    place: NDArray[Any]
    storm: NDArray[Any]
    size: NDArray[np.float32]
    draws: int


def known_share(record: Record, times: Times, expected: NDArray[Any]) -> NDArray[np.float64]:
    """For losses of (storm, place), the share of storms known there, or NaN if it is too small."""
    weights = record.weights(times)
    missed = np.einsum("s,sp->p", weights, np.isnan(expected))
    share = 1 - missed / (weights.sum() or 1)
    return np.where(share >= _LEAST_KNOWN, share, np.nan)


def annual_loss(record: Record, times: Times, expected: NDArray[Any]) -> Interval:
    """The mean loss a year of each place, from losses of (storm, place)."""
    unknown = np.full(expected.shape[1], np.nan)
    if not record.years:
        return Interval(unknown, unknown, unknown)
    known, losses = known_share(record, times, expected), np.nan_to_num(expected)
    value = np.einsum("s,sp->p", record.weights(times), losses) / known
    if record.years < FEWEST_YEARS:
        return Interval(value, unknown, unknown)
    resampled = losses.T @ record.weights(times, record.resamples).astype(np.float32)
    low, high = np.quantile(resampled, [_TAIL, 1 - _TAIL], axis=1) / known
    return Interval(value, low, high)


def return_levels(
    record: Record, times: Times, losses: Losses, known: NDArray[np.float64], periods: ArrayLike
) -> Interval:
    """The loss that one storm reaches once in each of the rising `periods`, as (place, period).

    The upper end resamples the record with one more storm, worse than any in it. That makes the
    interval the exact one for independent storms (Garwood, 1936), and infinite where the record
    is too short to bound the level. The level is NaN where the period is longer than the record.
    """
    years = np.asarray(periods, float)
    bits = losses.size.astype(np.float32, copy=False).view(np.uint32)
    order = np.argsort(losses.place.astype(np.uint64) << np.uint64(32) | ~bits)
    offsets = np.r_[0, np.cumsum(np.bincount(losses.place, minlength=len(known)))]
    unseen = -np.log((np.arange(RESAMPLES) + 0.5) / RESAMPLES) / record.years
    found = np.zeros((3, len(known), len(years)))
    _walk(
        offsets,
        losses.storm[order].astype(np.int32, copy=False),
        losses.size[order].astype(np.float32, copy=False),
        record.weights(times) / losses.draws,
        record.place(times)[0],
        record.resamples,
        unseen.astype(np.float32),
        np.outer(np.nan_to_num(known, nan=1), (1 - 1e-6) / years[::-1]),
        round(_TAIL * RESAMPLES),
        found,
    )
    found[:, np.isnan(known)] = np.nan
    value, low, high = found[:, :, ::-1]
    value[:, years > record.years * (1 + 1e-9)] = np.nan
    return Interval(value, np.fmin(low, value), high)


@njit(cache=True, nogil=True)
def _walk(offsets, storm, size, weight, year, resamples, unseen, rates, few, found):  # type: ignore[no-untyped-def]
    """Go down each place's losses, adding up how often they occur, and note each rate passed."""
    count, periods = len(unseen), rates.shape[1]
    for place in range(len(rates)):
        total, resampled = 0.0, np.zeros(count, np.float32)
        point = low = high = 0
        loss = np.inf
        for entry in range(offsets[place], offsets[place + 1] + 1):
            while point < periods and total >= rates[place, point]:
                found[0, place, point], point = loss, point + 1
            while high < periods and _passing(resampled, unseen, 1, rates[place, high]) > few:
                found[2, place, high], high = loss, high + 1
            while (
                low < periods and _passing(resampled, unseen, 0, rates[place, low]) >= count - few
            ):
                found[1, place, low], low = loss, low + 1
            if entry == offsets[place + 1] or min(point, low) == periods:
                break
            loss, often = size[entry], weight[storm[entry]]
            total += often
            of_year, narrow = resamples[year[storm[entry]]], np.float32(often)
            for n in range(count):
                resampled[n] += narrow * of_year[n]


@njit(cache=True, nogil=True)
def _passing(resampled: Any, unseen: Any, storms: int, rate: float) -> int:
    passing, added, limit = 0, np.float32(storms), np.float32(rate)
    for n in range(len(resampled)):
        passing += resampled[n] + added * unseen[n] >= limit
    return passing
