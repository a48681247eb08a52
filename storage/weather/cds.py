"""Requests to the Copernicus Climate Data Store for the ERA5 hours that a store lacks."""

import os
import time
import warnings
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from typing import Any

import numpy as np

from windthrow.engine.errors import InputError, MissingExtraError
from windthrow.engine.weather.fields import FIELDS, plain_name
from windthrow.engine.weather.placement import place
from windthrow.storage.cube import FINAL, PRELIMINARY, Cube
from windthrow.storage.cube.health import lost_blocks
from windthrow.storage.location import Location, redact
from windthrow.storage.publishing import key_of
from windthrow.storage.weather import era5
from windthrow.storage.weather.series import Selection
from windthrow.storage.weather.store import statuses_along

DATASET = "reanalysis-era5-single-levels"
API_URL = "https://cds.climate.copernicus.eu/api"
POLL_S = 1.0
_LONGEST_POLL_S = 60.0
_OFFERED = [name for name, known in FIELDS.items() if known.era5]
_PUBLISHED_AFTER, _FINAL_AFTER = np.timedelta64(6, "D"), np.timedelta64(60, "D")
# Gusts and sums come from forecasts, the first of which starts at 06 UTC.
_FIRST_FORECAST_HOUR = np.datetime64("1940-01-01T07")


@dataclass(frozen=True)
class Request:
    inputs: dict[str, Any]
    repairs: bool

    def __str__(self) -> str:
        return f"The CDS request for {self.inputs['year'][0]}-{self.inputs['month'][0]}"


class Needs:
    """`lacking` marks, for each CDS variable, those of `times` that are absent or can be final."""

    def __init__(
        self,
        stored: Cube | None,
        selection: Selection,
        damaged: list[str],
        *,
        everything: bool = False,
    ) -> None:
        period, today = selection.period, np.datetime64("today")
        if period.start is None:
            raise InputError("The CDS holds ERA5 from 1940. Give a start, and a bbox if you like.")
        self.grid = place(era5.GRID.lats, era5.GRID.lons, selection.bbox).grid
        hours = era5.AXIS.times(np.arange(int(era5.AXIS.floor(today - _PUBLISHED_AFTER)) + 24))
        self.times = hours[period.holds(hours)]
        if not len(self.times):
            raise InputError(f"ERA5 runs from 1940 to about {hours[-1]}. Ask within that.")
        best = np.where(self.times < today - _FINAL_AFTER, FINAL, PRELIMINARY)
        self._lost, self._damaged = lost_blocks(damaged), np.zeros(len(self.times), bool)
        self.lacking, names = {}, selection.fields or era5.DEFAULT_FIELDS
        held = self._held(stored, list(map(plain_name, names))) if stored and not everything else {}
        for name in names:
            field = plain_name(name)
            if field not in _OFFERED:
                raise InputError(
                    f"'{name}' is not fetched from the CDS. Choose from {', '.join(_OFFERED)}, "
                    "or download it yourself and ingest the file."
                )
            lacking = held.get(field, 0) < best
            if FIELDS[field].statistic != "instant":
                lacking &= self.times >= _FIRST_FORECAST_HOUR
            self.lacking[era5.archive_name(name)] = lacking

    def _held(self, stored: Cube, fields: list[str]) -> dict[str, Any]:
        """Each field's status in the store at the times."""
        axis, lost = stored.layout.axis, [n for name in fields for n in self._lost.get(name, ())]
        positions, on_axis = axis.floor(self.times).clip(0), axis.holds(self.times)
        self._damaged |= np.isin(positions // stored.layout.block_steps, lost)
        statuses = statuses_along(stored, fields, lost=self._lost)
        return {name: status[positions] * on_axis for name, status in statuses.items()}

    def requests(self) -> Iterator[Request]:
        """The lists of a request are crossed, so each stays within a month."""
        months, firsts = np.unique(self.times.astype("M8[M]"), return_index=True)
        west, east, lats = self.grid.lon0, float(self.grid.lons[-1]), self.grid.lats
        area = {} if self.grid == era5.GRID else {"area": [lats[0], west, lats[-1], east]}
        for month, first, stop in zip(months, firsts, [*firsts[1:], None], strict=True):
            lacking = {name: some[first:stop] for name, some in self.lacking.items()}
            times = self.times[first:stop][np.any(list(lacking.values()), axis=0)]
            if not len(times):
                continue
            days = np.unique(times.astype("M8[D]") - month).astype(int) + 1
            inputs = {
                "product_type": ["reanalysis"],
                "variable": [name for name, some in lacking.items() if some.any()],
                "year": [str(month)[:4]],
                "month": [str(month)[5:]],
                "day": [f"{day:02d}" for day in days],
                "time": [f"{hour:02d}:00" for hour in range(24)],
                "data_format": "grib",
                "download_format": "unarchived",
            }
            yield Request(inputs | area, bool(self._damaged[first:stop].any()))


class Queue:
    """Submitted requests and their downloads, kept in `folder` so that a rerun resumes them."""

    def __init__(self, folder: Location) -> None:
        self._folder = folder
        self._jobs: dict[str, Any] = {}
        self._client = _client()

    def submit(self, request: Request) -> None:
        name = key_of(request.inputs)
        if name in self._jobs or (self._folder / name).exists():
            return
        with self._explained(request):
            if (job := self._earlier_job(name)) is None:
                job = self._client.submit(DATASET, request.inputs)
                (self._folder / f"{name}.job").write(job.request_id.encode())
        self._jobs[name] = job

    def _earlier_job(self, name: str) -> Any:
        """None if there is none, or if the CDS has since failed or forgotten it."""
        from ecmwf.datastores.processing import ProcessingFailedError
        from requests import HTTPError

        with suppress(FileNotFoundError, HTTPError, ProcessingFailedError):
            job = self._client.get_remote((self._folder / f"{name}.job").read().decode())
            if job.status in ("accepted", "running") or job.get_results():
                return job
        return None

    def fetch(self, request: Request) -> Location:
        """Wait for a submitted request, and download its result."""
        from windthrow.storage.download import download

        name = key_of(request.inputs)
        if (target := self._folder / name).exists():
            return target
        with self._explained(request):
            job, wait_s = self._jobs[name], POLL_S
            while not job.results_ready:
                time.sleep(wait_s)
                wait_s = min(wait_s * 1.5, _LONGEST_POLL_S)
            results = job.get_results()
        return download(results.location, target, size=results.content_length)

    def forget(self, requests: list[Request]) -> None:
        for name in (key_of(request.inputs) for request in requests):
            self._jobs.pop(name, None)
            self._folder.remove([f"{name}.job", name])

    @contextmanager
    def _explained(self, request: Request) -> Iterator[None]:
        from ecmwf.datastores.processing import ProcessingFailedError
        from requests import RequestException

        from windthrow.storage.download import DownloadError

        try:
            yield
        except (RequestException, ProcessingFailedError) as error:
            cause = " ".join(redact(str(error)).replace(self._client.key, "***").split())[:300]
            remedy = "Run again later; finished months are kept"
            if "cost limit" in cause.lower():
                remedy = "Ask for fewer fields at a time"
            elif cause.startswith(("401", "403")):
                remedy = "Check the key, and accept the ERA5 licence on the CDS website"
            raise DownloadError(f"{request} failed ({cause}). {remedy}.") from None


def _client() -> Any:
    """Takes the settings of ecmwf-datastores-client, or else those of cdsapi."""
    try:
        from ecmwf.datastores import Client, config
    except ImportError:
        raise MissingExtraError("Ingesting from the CDS", "cds") from None
    from windthrow.storage import download

    for prefix, file in (
        ("ECMWF_DATASTORES", None),
        ("CDSAPI", os.getenv("CDSAPI_RC", "~/.cdsapirc")),
    ):
        settings: dict[str, str] = {}
        with suppress(FileNotFoundError):
            settings = config.read_config(file)
        if key := os.getenv(f"{prefix}_KEY") or settings.get("key"):
            url = os.getenv(f"{prefix}_URL") or settings.get("url", API_URL)
            retries: dict[str, Any] = {
                "maximum_tries": download.ATTEMPTS,
                "retry_after": download.FIRST_WAIT_S * 10,
            }
            with warnings.catch_warnings(action="ignore"):  # Failures show at the first request.
                return Client(url=url, key=key, progress=False, **retries)
    raise InputError(
        "No key for the Climate Data Store was found. Set ECMWF_DATASTORES_KEY to the token on "
        "your CDS profile page, or put it in ~/.ecmwfdatastoresrc or ~/.cdsapirc."
    )
