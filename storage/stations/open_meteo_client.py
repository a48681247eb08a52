"""ERA5 at points from Open-Meteo's archive API, within its limits and asked for once."""

import os
import time
from collections.abc import Iterator
from dataclasses import dataclass
from functools import partial

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from windthrow.engine.errors import InputError
from windthrow.engine.times import DAY, MONTH, Period
from windthrow.storage import replies
from windthrow.storage.download import DownloadError
from windthrow.storage.location import Location, redact
from windthrow.storage.stations.observed import Observed
from windthrow.storage.stations.open_meteo import from_json

KEY_VARIABLE = "OPEN_METEO_API_KEY"
FREE_URL = "https://archive-api.open-meteo.com/v1/archive"
PAID_URL = "https://customer-archive-api.open-meteo.com/v1/archive"
# The free tier's calls in a minute and in an hour, by seconds; and in a day.
LIMITS, DAILY_LIMIT = {60: 600, 3600: 5000}, 10_000
VARIABLES = (
    "wind_gusts_10m",
    "wind_speed_10m",
    "temperature_2m",
    "precipitation",
    "snowfall",
    "pressure_msl",
    "soil_moisture_0_to_7cm",
    "weather_code",
)
CELL_DEGREES = 0.25
PLACES_PER_REQUEST = 50
_DAYS_PER_CALL = 14
# ERA5 arrives about five days late, and until then the reply holds nulls.
_SETTLED = np.timedelta64(10, "D")


@dataclass(frozen=True, kw_only=True)
class Query:
    """Some ERA5 cells in one month. `kept` is None while the archive may still fill in."""

    url: str
    places: pd.DataFrame
    params: dict[str, str]
    calls: float
    kept: Location | None


def queries(
    lon: NDArray[np.float64],
    lat: NDArray[np.float64],
    period: Period,
    *,
    cache: Location,
    url: str | None,
) -> list[Query]:
    """The requests for the ERA5 cells that hold the points. Points in one cell share it."""
    if period.start is None or period.end is None:
        raise InputError("Fetching from Open-Meteo needs a start and an end. Give both.")
    address = url or (PAID_URL if api_key() else FREE_URL)
    nodes = np.unique(np.round(np.column_stack([lat, lon]) / CELL_DEGREES), axis=0)
    cells = pd.DataFrame(nodes * CELL_DEGREES + 0.0, columns=["lat", "lon"])
    today = np.datetime64("today")
    first, last = period.start.astype("M8[D]"), min(period.end.astype("M8[D]"), today)
    if first > last:
        raise InputError(f"The start, {first}, is in the future. The archive holds only the past.")
    found = []
    for month in np.arange(first.astype("M8[M]"), last.astype("M8[M]") + MONTH, MONTH):
        start, end = (
            max(month.astype("M8[D]"), first),
            min((month + MONTH).astype("M8[D]") - DAY, last),
        )
        for offset in range(0, len(cells), PLACES_PER_REQUEST):
            places = cells.iloc[offset : offset + PLACES_PER_REQUEST]
            params = {
                "latitude": ",".join(f"{value:g}" for value in places["lat"]),
                "longitude": ",".join(f"{value:g}" for value in places["lon"]),
                "start_date": str(start),
                "end_date": str(end),
                "hourly": ",".join(VARIABLES),
                "models": "era5",
                "wind_speed_unit": "ms",
                "timezone": "GMT",
            }
            calls = len(places) * max(int((end - start).astype(int) + 1) / _DAYS_PER_CALL, 1)
            kept = replies.reply_file(cache, url or FREE_URL, params)
            settled = kept if end <= today - _SETTLED else None
            found.append(
                Query(url=address, places=places, params=params, calls=calls, kept=settled)
            )
    return found


def fetch_all(wanted: list[Query]) -> Iterator[tuple[Observed, bool]]:
    """Each reply, and whether it came over the network."""
    key, allowance = api_key(), Allowance()
    for query in wanted:
        source = f"{redact(query.url)} from {query.params['start_date']}"
        parse = partial(from_json, source=source, at=query.places)
        if query.kept is not None and query.kept.exists():
            yield parse(replies.read_json(query.kept)), False
            continue
        if not key:
            allowance.spend(query.calls)
        observed = replies.ask(
            query.url,
            query.params,
            secrets={"apikey": key} if key else {},
            parse=parse,
            keep=query.kept,
            advice="Check the address.",
        )
        yield observed, True


def api_key() -> str:
    return os.environ.get(KEY_VARIABLE, "").strip()


class Allowance:
    """Waits until a request fits the free tier's limits."""

    def __init__(self) -> None:
        self._spent: list[tuple[float, float]] = []

    def spend(self, calls: float) -> None:
        if sum(count for _, count in self._spent) + calls > DAILY_LIMIT:
            raise DownloadError(
                f"Open-Meteo's free tier allows {DAILY_LIMIT:,} calls a day, and they are used. "
                f"Replies so far are kept: run again tomorrow, or put a key in {KEY_VARIABLE}."
            )
        ready = time.monotonic()
        for window_s, limit in LIMITS.items():
            total = calls
            for moment, count in reversed(self._spent):
                if (total := total + count) > limit:
                    ready = max(ready, moment + window_s)
                    break
        time.sleep(max(ready - time.monotonic(), 0))
        self._spent.append((time.monotonic(), calls))
