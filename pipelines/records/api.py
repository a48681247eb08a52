"""`windthrow.pipelines.outages`."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import TYPE_CHECKING, Any, Literal

import pandas as pd
from pydantic import ValidationError

from windthrow.engine.errors import InputError
from windthrow.engine.times import Instant, Period
from windthrow.pipelines.records.section import Rules
from windthrow.pipelines.records.stage import Request, publish
from windthrow.pipelines.runtime.compute import Scheduler
from windthrow.storage import parquet
from windthrow.storage.location import Location, Source
from windthrow.storage.outages.events import read_events
from windthrow.storage.outages.sources import check_header, find_files
from windthrow.storage.outages.store import OUTAGES
from windthrow.storage.publishing import Output
from windthrow.storage.publishing.pieces import CONTROL_FOLDER
from windthrow.storage.tables import DateOrder, TableSource

if TYPE_CHECKING:
    from windthrow.storage.areas import AreaSource


def outages(
    files: TableSource | Sequence[TableSource],
    *,
    to: Source,
    areas: "AreaSource | None" = None,
    id: str = "area",
    events: TableSource | None = None,
    weather: Any = None,
    gust_ms: float | None = None,
    threshold_customers: float | None = None,
    merge_hours: float | None = None,
    bridge_hours: float | None = None,
    timezone: str | None = None,
    date_order: DateOrder | None = None,
    columns: Mapping[str, str] | None = None,
    causes: str | Sequence[str] | None = None,
    exclude_causes: str | Sequence[str] | None = None,
    lines: TableSource | None = None,
    population: Source | None = None,
    unlisted: Literal["zero", "missing"] | None = None,
    gap_hours: float | None = None,
    stuck_hours: float | None = None,
    min_coverage: float | None = None,
    start: Instant | None = None,
    end: Instant | None = None,
    workers: int | None = None,
    scheduler: Scheduler = None,
) -> pd.DataFrame:
    """Write customers out by area and time, events and their peaks, and return the peaks.

    Events come from the list `events`, from the `weather` store, from `threshold_customers`,
    or else from the feed's storm flag. docs/outages.md gives each setting and its default.
    """
    return parquet.read(write_outages(**locals()), "peaks")


def write_outages(
    files: TableSource | Sequence[TableSource],
    *,
    to: Source,
    areas: "AreaSource | None",
    id: str,
    events: TableSource | None,
    weather: Any,
    gust_ms: float | None,
    lines: TableSource | None,
    population: Source | None,
    start: Instant | None,
    end: Instant | None,
    workers: int | None,
    scheduler: Scheduler,
    **settings: Any,
) -> Output:
    """`outages`, without reading the result."""
    try:
        rules = Rules(**{name: value for name, value in settings.items() if value is not None})
    except ValidationError as error:
        problem = error.errors()[0]
        raise InputError(f"{problem['loc'][0]} is {problem['input']}. {problem['msg']}.") from None
    if sum(given is not None for given in (events, weather, rules.threshold_customers)) > 1:
        raise InputError("Give only one of a list of events, the weather and a threshold.")
    own = [Location.of(to) / name for name in OUTAGES.owns]
    found = find_files(
        files, besides=[areas, events, lines, Location.of(to) / CONTROL_FOLDER, *own]
    )
    period = Period.of(start, end)
    if areas is not None:
        from windthrow.storage.areas import read_areas

        areas = read_areas(areas, id=id)
    if events is not None:
        events = read_events(events, timezone=rules.timezone, date_order=rules.date_order)
    request = Request(
        files=found,
        areas=areas,
        area_id=id,
        rules=rules,
        lines=lines,
        population=population,
        events=events,
        period=period,
    )
    if weather is not None:
        check_header(request.files, request.reading)
        limits = {"start": start, "end": end, "workers": workers, "scheduler": scheduler}
        request = replace(request, events=_windy_spells(weather, areas, gust_ms, limits))
    elif gust_ms is not None:
        raise InputError("A gust was given without the weather. Give the weather store too.")
    return publish(request, to, workers=workers, scheduler=scheduler)


def _windy_spells(
    weather: Any, areas: Any, gust_ms: float | None, limits: dict[str, Any]
) -> pd.DataFrame:
    from windthrow.engine.features.windows import WindRule
    from windthrow.pipelines.features.events import weather_events

    if areas is None:
        raise InputError("Events from the weather need areas. Give them with --areas and --id.")
    rule = WindRule() if gust_ms is None else WindRule(gust_ms=gust_ms)
    return weather_events(weather, areas, rule=rule, **limits)
