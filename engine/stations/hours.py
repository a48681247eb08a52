"""Reports at any times, as one value for each site and hour. An hour is named by its end."""

from dataclasses import dataclass
from typing import Literal

import numpy as np
from numpy.typing import NDArray

HOUR_S = 3600
LONGEST_STEP_S = 6 * HOUR_S
Reduction = Literal["last", "max", "min", "sum"]


@dataclass(frozen=True, kw_only=True)
class Reports:
    """Values of one field. `time` is in seconds since 1970, and `step` is each site's spacing."""

    site: NDArray[np.int32]
    time: NDArray[np.int64]
    value: NDArray[np.float32]
    step: NDArray[np.int32]

    def __len__(self) -> int:
        return len(self.value)

    def take(self, rows: NDArray[np.generic] | slice) -> Reports:
        return Reports(**{name: column[rows] for name, column in vars(self).items()})

    def in_order(self) -> Reports:
        """By site, then time. Reports at one site and time keep their order."""
        key = (self.site.astype(np.int64) << 34) + self.time
        return self if (key[1:] >= key[:-1]).all() else self.take(np.argsort(key, kind="stable"))

    @property
    def repeats(self) -> NDArray[np.bool_]:
        """For reports in order: whether each has the site and time of the one before."""
        same = np.zeros(len(self), bool)
        same[1:] = (self.site[1:] == self.site[:-1]) & (self.time[1:] == self.time[:-1])
        return same


def spacing(site: NDArray[np.int32], time: NDArray[np.int64]) -> NDArray[np.int32]:
    """For each report, the median gap between its site's reports; an hour for a lone one."""
    order = np.argsort(site, kind="stable")
    steps = np.full(site.max(initial=0) + 1, HOUR_S, np.int32)
    for rows in np.split(order, np.flatnonzero(np.diff(site[order])) + 1):
        gaps = np.diff(np.sort(time[rows], kind="stable"))
        if len(gaps := gaps[gaps > 0]):
            middle = (len(gaps) - 1) // 2
            steps[site[rows[0]]] = min(np.partition(gaps, middle)[middle], 2**30)
    return steps[site]


def hourly(reports: Reports, reduction: Reduction) -> Reports:
    """Reduce reports, which are in order, to whole hours.

    A report of several hours stands for each of them, and a sum is shared out. A sum of shorter
    reports is left out unless they fill the hour.
    """
    end = -(-reports.time // HOUR_S) * HOUR_S
    site, value, step = reports.site, reports.value, reports.step
    first = np.ones(len(site), bool)
    first[1:] = (site[1:] != site[:-1]) | (end[1:] != end[:-1])
    if not first.all() or (step < HOUR_S).any():
        starts = np.flatnonzero(first)
        if reduction == "last":
            value = value[np.append(starts[1:], len(site)) - 1]
        else:
            join = {"max": np.maximum, "min": np.minimum, "sum": np.add}[reduction]
            value = join.reduceat(value, starts)
        whole = (np.add.reduceat(step, starts) >= HOUR_S) | (reduction != "sum")
        starts, value = starts[whole], value[whole]
        site, end, step = site[starts], end[starts], step[starts]
    span = np.maximum((step + HOUR_S // 2) // HOUR_S, 1)
    if (span > 1).any():
        since = np.where(site[1:] == site[:-1], np.diff(end) // HOUR_S, span[1:])
        span[1:] = np.minimum(span[1:], since)
        if reduction == "sum":
            value = (value / span).astype(np.float32)
        row = np.repeat(np.arange(len(site)), span)
        before = np.cumsum(span)[row] - 1 - np.arange(len(row))
        site, end, value = site[row], end[row] - before * HOUR_S, value[row]
    return Reports(
        site=site, time=end, value=value, step=np.broadcast_to(np.int32(HOUR_S), len(end))
    )


def routine_hours(site: NDArray[np.int32], time: NDArray[np.int64]) -> NDArray[np.int64]:
    """The hour to which each ASOS running total belongs.

    A station's total starts again after its routine report, late in each hour. That minute is the
    station's commonest from 45 on; five-minute reports tie with it, and give way.
    """
    minute = time % HOUR_S // 60
    counts = np.zeros((site.max(initial=0) + 1, 60))
    np.add.at(counts, (site, minute), 1)
    late = np.arange(45, 60)
    scores = counts[:, late] * np.where(late % 5, 2, 1 + late / 1000)
    routine = np.where(scores.any(axis=1), late[scores.argmax(axis=1)], 60)
    return -(-(time - time % 60 + (60 - routine[site]) * 60) // HOUR_S) * HOUR_S
