"""Feature windows from the wind alone, so that a longer outage never gets a longer window."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

Times = NDArray[np.datetime64]


@dataclass(frozen=True, kw_only=True)
class WindRule:
    """A time is windy when `area_share` of the areas have a gust of at least `gust_ms`.

    A window is a spell of windy times with `margin_hours` on either side. Spells whose windows
    would touch are one spell.
    """

    gust_ms: float = 15.0
    area_share: float = 0.1
    margin_hours: int = 12

    @property
    def margin(self) -> np.timedelta64:
        return np.timedelta64(self.margin_hours * 3600, "s")

    def wind(self, gust: NDArray[np.float32]) -> NDArray[np.float32]:
        """For gusts of (time, area), the one that the share of reporting areas reaches."""
        reporting = np.count_nonzero(~np.isnan(gust), axis=1)
        rank = reporting - np.maximum(np.ceil(self.area_share * reporting - 1e-9), 1)
        return np.sort(gust, axis=1)[np.arange(len(gust)), rank.astype(np.int64)]

    def spells(self, times: Times, wind: NDArray[np.float32]) -> tuple[Times, Times]:
        """The start and end of every window, for times in order."""
        windy = times[wind >= self.gust_ms]
        apart = np.diff(windy) > 2 * self.margin
        first, last = np.r_[True, apart][: len(windy)], np.r_[apart, True][: len(windy)]
        return windy[first] - self.margin, windy[last] + self.margin

    def around(self, onsets: Times, times: Times, wind: NDArray[np.float32]) -> tuple[Times, Times]:
        """The window of the strongest wind within the margin of each onset.

        That time counts as windy, so a calm event has a window too. Where the wind is unknown,
        the onset stands for it.
        """
        known = ~np.isnan(wind)
        times, wind = times[known], wind[known]
        starts, ends = self.spells(times, wind)
        first, last = onsets - self.margin, onsets + self.margin
        for n in range(len(onsets)):
            near = slice(times.searchsorted(first[n]), times.searchsorted(last[n], "right"))
            peak = times[near][wind[near].argmax()] if len(wind[near]) else onsets[n]
            touched = (starts <= peak + self.margin) & (ends >= peak - self.margin)
            first[n] = np.r_[starts[touched], peak - self.margin].min()
            last[n] = np.r_[ends[touched], peak + self.margin].max()
        return first, last
