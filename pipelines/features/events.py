"""Events and feature windows from the wind over the areas."""

from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from windthrow.engine.errors import InputError
from windthrow.engine.features.windows import WindRule
from windthrow.engine.times import Instant, Period, following
from windthrow.pipelines.features.series import GridSeries, StationSeries
from windthrow.pipelines.regions.weights import weights_on
from windthrow.pipelines.runtime.compute import Compute, Scheduler, connect
from windthrow.pipelines.runtime.jobs import Job, build
from windthrow.pipelines.weather.source import weather_cube
from windthrow.storage.areas import Areas
from windthrow.storage.location import Source
from windthrow.storage.publishing import Folder, Output, Piece, Publisher, key_of
from windthrow.storage.wind import WIND, Wind, decode_wind, encode_wind

_ALGORITHM = 1
Gusts = GridSeries | StationSeries


def weather_events(
    store: Any,
    areas: Areas,
    *,
    rule: WindRule = WindRule(),  # noqa: B008  It is frozen.
    start: Instant | None = None,
    end: Instant | None = None,
    workers: int | None = None,
    scheduler: Scheduler = None,
) -> pd.DataFrame:
    """Every windy spell over the areas: `event`, `start`, `end`. Nothing is written."""
    with weather_cube(store) as cube, connect(workers, scheduler) as compute:
        gusts = GridSeries(cube, weights_on(cube, areas, stage="events"), Period.of(start, end))
        if "gust" not in gusts.units:
            raise InputError(f"{cube} has no gust to find events in. Ingest it, or list events.")
        parts = compute.map(_wind, _months(gusts), label="events", shared=(gusts, rule))
        return spells(rule, _joined(list(parts)))


def spells(rule: WindRule, wind: Wind) -> pd.DataFrame:
    """Events named by their first windy hour."""
    starts, ends = rule.spells(*wind)
    if not len(starts):
        highest = np.fmax.reduce(wind[1], initial=0)
        raise InputError(
            f"No event was found: the gust over {rule.area_share:.0%} of the areas never reaches "
            f"{rule.gust_ms:g} m/s (at most {highest:.1f}). Lower `gust_ms`, or list the events."
        )
    names = pd.DatetimeIndex(starts + rule.margin).strftime("%Y-%m-%dT%H%MZ")
    return _windows(names, starts, ends)


def windows_around(rule: WindRule, events: pd.DataFrame, wind: Wind | None) -> pd.DataFrame:
    """Windows for events that were cut from the outages. Only their starts are looked at."""
    onsets = events["start"].dt.tz_convert(None).to_numpy("M8[s]")
    return _windows(events["event"], *rule.around(onsets, *wind or _joined([])))


def _windows(names: Any, starts: NDArray[Any], ends: NDArray[Any]) -> pd.DataFrame:
    start, end = (pd.to_datetime(times, utc=True).as_unit("us") for times in (starts, ends))
    return pd.DataFrame({"event": list(names), "start": start, "end": end})


def wind_jobs(gusts: Gusts, areas: Areas, rule: WindRule) -> list[Job]:
    common = key_of(_ALGORITHM, areas.digest, gusts.identity, rule.area_share)
    return [
        Job(str(month.start)[:7], key_of(common, gusts.digests("gust", month)), month)
        for month in _months(gusts)
    ]


def publish_wind(
    gusts: Gusts, areas: Areas, rule: WindRule, to: Source, compute: Compute
) -> Output:
    """Store the territory's wind, so that finding events again does not read the archive again."""
    jobs = wind_jobs(gusts, areas, rule)
    with Publisher(to, WIND, {"area_share": rule.area_share}) as publisher:
        build(publisher, compute, _part, jobs, stage="wind", unit="months", shared=(gusts, rule))
        return publisher.finish()


def read_wind(output: Output) -> Wind:
    return _joined([decode_wind(file) for file in output.files("values/")])


def _months(gusts: Gusts) -> list[Period]:
    ends = (np.array([held.start, held.end]).astype("M8[M]") for held in gusts.held())
    months = {month for first, last in ends for month in np.arange(first, following(last))}
    return [Period.of(str(month), str(month)) for month in sorted(months)]


def _wind(month: Period, gusts: Gusts, rule: WindRule) -> Wind:
    return _joined([(part.times, rule.wind(part.values)) for part in gusts.frames("gust", month)])


def _joined(parts: list[Wind]) -> Wind:
    times = np.concatenate([np.empty(0, "M8[s]"), *(times for times, _ in parts)])
    wind = np.concatenate([np.empty(0, np.float32), *(wind for _, wind in parts)])
    order = np.argsort(times, kind="stable")
    return times[order], wind[order]


def _part(job: Job, folder: Folder, gusts: Gusts, rule: WindRule) -> Piece:
    data = encode_wind(_wind(job.item, gusts, rule), {"area_share": rule.area_share})
    return folder.piece(job.name, job.key, {f"values/{job.name}.parquet": data})
