"""Commands: outages."""

from typing import Annotated, Any

from typer import Argument, Option

from windthrow.pipelines.cli.app import app
from windthrow.pipelines.cli.options import (
    AreaId,
    End,
    SchedulerAddress,
    Start,
    ToFolder,
    Workers,
    pairs,
)


def _option(metavar: str, text: str, *names: str) -> Any:
    return Option(*names, metavar=metavar, help=text, show_default=False)


@app.command()
def outages(
    files: Annotated[
        list[str], Argument(metavar="FILE...", help="Snapshots, tables, archives or folders.")
    ],
    to: ToFolder,
    areas: Annotated[
        str | None, _option("FILE", "The areas. Without them, each id in a table is an area.")
    ] = None,
    id: AreaId = "area",
    events: Annotated[str | None, _option("FILE", "A table of event, start and end.")] = None,
    weather: Annotated[str | None, _option("STORE", "Take windy spells as the events.")] = None,
    gust_ms: Annotated[
        float | None, _option("M/S", "The gust that makes a spell windy. Default: 15.", "--gust")
    ] = None,
    threshold_customers: Annotated[
        float | None,
        _option("N", "An event is when this many customers are out.", "--threshold"),
    ] = None,
    merge_hours: Annotated[
        float | None, _option("H", "A calm of up to this does not end an event. Default: 3.")
    ] = None,
    bridge_hours: Annotated[
        float | None, _option("H", "Nor do missing snapshots, up to this. Default: 48.")
    ] = None,
    timezone: Annotated[
        str | None, _option("ZONE", "The zone of times without an offset, as America/Detroit.")
    ] = None,
    date_order: Annotated[str | None, _option("dmy|mdy", "How to read 01/02/2024.")] = None,
    columns: Annotated[
        list[str] | None,
        _option("ROLE=NAME", "Name a column or field, as customers=AFFECTED.", "--column"),
    ] = None,
    causes: Annotated[
        list[str] | None,
        _option("WORD", "Keep outages of this cause; 'weather' covers all weather.", "--cause"),
    ] = None,
    exclude_causes: Annotated[
        list[str] | None, _option("WORD", "Leave out outages of this cause.", "--exclude-cause")
    ] = None,
    lines: Annotated[str | None, _option("FILE", "A table of line and area, for BPA.")] = None,
    population: Annotated[
        str | None, _option("RASTER", "Split polygons by population instead of area.")
    ] = None,
    unlisted: Annotated[
        str | None, _option("zero|missing", "What an area is when the record never lists it.")
    ] = None,
    gap_hours: Annotated[
        float | None, _option("H", "A longer wait is a gap. Default: 4 usual intervals.")
    ] = None,
    stuck_hours: Annotated[
        float | None, _option("H", "A count unchanged for this long is stuck. Default: 24.")
    ] = None,
    min_coverage: Annotated[
        float | None, _option("SHARE", "A label needs this much of its event. Default: 0.5.")
    ] = None,
    start: Start = None,
    end: End = None,
    workers: Workers = None,
    scheduler: SchedulerAddress = None,
) -> None:
    """Turn outage records into customers out by area, events and peaks."""
    arguments: dict[str, Any] = dict(locals())
    from windthrow.pipelines.records.api import write_outages

    arguments["columns"] = pairs(columns, "--column", "customers=AFFECTED")
    write_outages(**arguments)
