"""Simulated centuries of losses, whose true return levels are known."""

import numpy as np

from windthrow.engine.risk.levels import Losses, return_levels
from windthrow.engine.risk.record import Record

STORMS_A_YEAR, TAIL, PERIODS = 6, 1.5, np.array([10, 50])
DAYS = np.arange("1940", "2040", dtype="M8[D]").astype("M8[s]")


def true_levels():
    """Losses are Pareto, from 1,000 customers up."""
    return 1000 * (STORMS_A_YEAR * PERIODS) ** (1 / TAIL)


def intervals(centuries, *, clustered=False, gaps=False):
    """The level, low and high of (century, period).

    `clustered` storms come in stormy and quiet years. With `gaps`, storms come in winter, and a
    third of the winter months are missing.
    """
    found, month = [], DAYS.astype("M8[M]").astype(int)
    winter = np.isin(month % 12, (0, 1, 10, 11))
    for seed in range(centuries):
        random = np.random.default_rng(seed)
        chance = winter / winter.sum() if gaps else np.full(len(DAYS), 1 / len(DAYS))
        if clustered:
            chance = chance * random.gamma(3, 1 / 3, 100)[month // 12 + 30]
        times = DAYS.repeat(random.poisson(100 * STORMS_A_YEAR * chance))
        lost = winter & (random.random(1200) < gaps / 3)[month + 360]
        times = times[~lost[DAYS.searchsorted(times)]]
        sizes = (1000 * (1 + random.pareto(TAIL, len(times)))).astype("f4")
        record = Record.of(DAYS[~lost], 86400, set_aside=DAYS[:0])
        losses = Losses(np.zeros(len(times), int), np.arange(len(times)), sizes, 1)
        found.append(return_levels(record, times, losses, np.ones(1), PERIODS))
    return np.array(found)[:, :, 0].swapaxes(0, 1)


def coverage(found):
    _, low, high = found
    return ((low <= true_levels()) & (true_levels() <= high)).mean(axis=0)
