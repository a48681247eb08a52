"""What one source of point weather holds, in stored names and units."""

from dataclasses import dataclass, field

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike, NDArray

from windthrow.engine.errors import InputError
from windthrow.engine.stations.hours import HOUR_S, LONGEST_STEP_S, Reduction, Reports, spacing
from windthrow.engine.weather.fields import Meaning
from windthrow.storage.tables import refuse, to_numbers

MAX_VALUES = 100_000_000
LON, LAT = ("lon", "longitude", "lng", "long"), ("lat", "latitude")
_REDUCTIONS: dict[str, Reduction] = {"maximum": "max", "minimum": "min", "sum": "sum"}
# A little past the world records. Anything beyond is a code for "no value", or a fault.
_POSSIBLE = {
    "gust": (0, 135),
    "wind_speed": (0, 135),
    "wind_u": (-135, 135),
    "wind_v": (-135, 135),
    "pressure": (850, 1100),
    "surface_pressure": (300, 1100),
    "temperature": (-95, 65),
    "dewpoint": (-95, 45),
}
_POSSIBLE_SUM, _POSSIBLE_OTHER = (-0.1, 900), (-998, 1e30)


@dataclass(frozen=True, kw_only=True)
class Field:
    """`corrected` reports may repeat a site and time with another value; the later one holds."""

    units: str
    statistic: str
    reduction: Reduction
    reports: Reports
    corrected: bool = False


@dataclass(kw_only=True)
class Observed:
    """`site` and `time` describe the source's rows. `sites` has `lon` and `lat`, by site id.

    `by_area` says that the site ids are the ids of areas.
    """

    source: str
    sites: pd.DataFrame
    site: NDArray[np.int32]
    time: NDArray[np.int64]
    by_area: bool = False
    step: NDArray[np.int32] | None = None
    fields: dict[str, Field] = field(default_factory=dict)
    skipped: list[str] = field(default_factory=list)
    impossible: int = 0

    def __post_init__(self) -> None:
        if not len(self.time):
            raise InputError(f"{self.source} has no rows of weather. Fetch it again.")

    def convert(self, meaning: Meaning, given: ArrayLike) -> NDArray[np.float32]:
        """The values in stored units, with NaN for those that cannot be."""
        values = meaning.conversion.apply(np.array(given, np.float64)).astype(np.float32)
        other = _POSSIBLE_SUM if meaning.statistic == "sum" else _POSSIBLE_OTHER
        low, high = _POSSIBLE.get(meaning.field, other)
        wrong = (values < low) | (values > high)
        if wrong.any() and wrong.sum() == (~np.isnan(values)).sum() and np.ptp(values[wrong]):
            raise InputError(
                f"{self.source}: no value of {meaning.field} is possible, such as "
                f"{values[wrong][0]:g} {meaning.units}. Check the column's units."
            )
        self.impossible += int(wrong.sum())
        values[wrong] = np.nan
        # Totals that were differenced from running ones come out a little below zero.
        return np.maximum(values, 0) if meaning.statistic == "sum" else values

    def add(
        self,
        meaning: Meaning,
        values: NDArray[np.float32],
        *,
        time: NDArray[np.int64] | None = None,
        reduction: Reduction | None = None,
        corrected: bool = False,
    ) -> None:
        """Take values in stored units as a field."""
        if meaning.field in self.fields:
            raise InputError(f"{self.source} has two columns of {meaning.field}. Remove one.")
        if self.step is None:
            self.step = spacing(self.site, self.time)
            if np.median(self.step) > LONGEST_STEP_S:
                raise InputError(
                    f"{self.source} has a row every {np.median(self.step) / HOUR_S:g} hours. "
                    f"Give weather at steps of {LONGEST_STEP_S // HOUR_S} hours or less."
                )
            self.step[self.step > LONGEST_STEP_S] = HOUR_S
        time = self.time if time is None else time
        reports = Reports(site=self.site, time=time, value=values, step=self.step)
        self.fields[meaning.field] = Field(
            units=meaning.units,
            statistic=meaning.statistic,
            reduction=reduction or _REDUCTIONS.get(meaning.statistic, "last"),
            reports=reports,
            corrected=corrected,
        )


def check_values(rows: int, *, fields: int, source: str) -> None:
    if rows * fields > MAX_VALUES:
        raise InputError(
            f"{source} holds over {MAX_VALUES:,} values (rows times fields), which is the limit. "
            "Give a shorter period or fewer sites, or use gridded weather."
        )


def seconds(times: pd.Series, cells: pd.Series, *, source: str) -> NDArray[np.int64]:
    refuse(cells, times.isna(), source=source, problem="is no time. Give every row one.")
    return times.dt.tz_convert(None).to_numpy().astype("M8[s]").astype(np.int64)


def positions(frame: pd.DataFrame, *, source: str) -> pd.DataFrame:
    """The columns `lon` and `lat` as checked numbers; NaN where the table lacks them."""
    if not {"lon", "lat"} <= set(frame):
        return pd.DataFrame({"lon": np.nan, "lat": np.nan}, index=frame.index)
    lon, lat = (to_numbers(frame[name], source=source, missing=["M"]) for name in ("lon", "lat"))
    refuse(lat, lat.abs() > 90, source=source, problem="is no latitude. Give degrees north.")
    refuse(lon, lon.abs() > 360, source=source, problem="is no longitude. Give degrees east.")
    lon = lon.mask(lon > 180, lon - 360).mask(lat.isna())
    return pd.DataFrame({"lon": lon, "lat": lat})


def sites_of(
    ids: pd.Series, frame: pd.DataFrame, *, source: str
) -> tuple[pd.DataFrame, NDArray[np.int32]]:
    """The distinct sites with their first stated position, and each row's site."""
    refuse(ids, ids.isna(), source=source, problem="names no site. Give every row one.")
    codes, names = pd.factorize(ids)
    sites = pd.DataFrame({"lon": np.nan, "lat": np.nan}, index=range(len(names)))
    if "lon" in frame:
        sites = positions(frame, source=source).groupby(codes).first()
    return sites.set_axis(pd.Index(names, dtype="str")), codes.astype(np.int32)
