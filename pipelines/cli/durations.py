"""Commands: duration, predict-duration."""

from typing import Annotated, Any

from typer import Argument, Option

from windthrow.pipelines.cli.app import app
from windthrow.pipelines.cli.options import (
    AreaId,
    Areas,
    End,
    SchedulerAddress,
    Start,
    ToFolder,
    Workers,
    pairs,
)


def _option(metavar: str, text: str, *names: str) -> Any:
    return Option(*names, metavar=metavar, help=text, show_default=False)


Weather = Annotated[list[str], _option("DIR", "The output of zonal or stations. Repeat for both.")]
Forecast = Annotated[str | None, _option("FILE", "A table of area, time, issued and fields.")]
Lead = Annotated[
    float | None, _option("H", "The least lead of a forecast that has no column 'issued'.")
]
Posts = Annotated[
    str | None, _option("FILE", "A table of time, place, platform, and text or embedding.")
]
Zone = Annotated[str | None, _option("ZONE", "The zone of times without an offset, as UTC.")]
Order = Annotated[str | None, _option("dmy|mdy", "How to read 01/02/2024.")]


@app.command()
def duration(
    outages: Annotated[str, Argument(metavar="OUTAGES", help="The output of `outages`.")],
    weather: Weather,
    areas: Areas,
    to: ToFolder,
    id: AreaId = "area",
    model: Annotated[
        str | None, _option("NAME", "xgboost (the default), or hmn: the paper's networks.")
    ] = None,
    experiments: Annotated[
        list[str] | None,
        _option("NAME", "Also run baselines, ablations, horizons or seasons.", "--experiment"),
    ] = None,
    lines: Annotated[str | None, _option("FILE", "Transmission lines, a feature each.")] = None,
    land_cover: Annotated[
        str | None, _option("FILE", "The output of `attributes`, or a table by area.")
    ] = None,
    cover_columns: Annotated[
        list[str] | None, _option("NAME", "A column of the land cover.", "--cover-column")
    ] = None,
    forecast: Forecast = None,
    forecast_lead_hours: Lead = None,
    posts: Posts = None,
    encoders: Annotated[
        list[str] | None,
        _option(
            "PLATFORM=NAME", "A Hugging Face name or folder. Default: BERT(weet).", "--encoder"
        ),
    ] = None,
    causes: Annotated[
        list[str] | None,
        _option("WORD", "Count outages of this cause, or 'all'. Default: weather.", "--cause"),
    ] = None,
    fields: Annotated[
        list[str] | None, _option("NAME", "A weather field to use. Default: all.", "--field")
    ] = None,
    validation_start: Annotated[
        str | None, _option("TIME", "Default: after 60 % of the outages.")
    ] = None,
    test_start: Annotated[str | None, _option("TIME", "Default: after 80 % of them.")] = None,
    horizon_hours: Annotated[
        float | None, _option("H", "How far ahead to predict. Default: 3.")
    ] = None,
    window_hours: Annotated[
        int | None, _option("H", "The span in which an outage may start. Default: 6.")
    ] = None,
    history_hours: Annotated[
        int | None, _option("H", "How much weather before the cut-off to read. Default: 12.")
    ] = None,
    alpha: Annotated[
        float | None, _option("W", "A walk's weight in its layer. Default: 0.8.")
    ] = None,
    beta: Annotated[float | None, _option("W", "Its weight in the others. Default: 0.2.")] = None,
    neighbours: Annotated[
        int | None, _option("N", "Links that an area chooses in a layer. Default: 8.")
    ] = None,
    dimensions: Annotated[int | None, _option("N", "Of an area's embedding. Default: 16.")] = None,
    text_dimensions: Annotated[
        int | None, _option("N", "Principal axes kept of the pooled posts. Default: 16.")
    ] = None,
    timezone: Zone = None,
    date_order: Order = None,
    start: Start = None,
    end: End = None,
    workers: Workers = None,
    scheduler: SchedulerAddress = None,
) -> None:
    """Model whether an outage starts, and how long it lasts."""
    given: dict[str, Any] = locals() | {"encoders": pairs(encoders, "--encoder", "reddit=NAME")}
    from windthrow.pipelines import duration

    duration(**given)


@app.command()
def predict_duration(
    model: Annotated[str, Argument(metavar="MODEL", help="The output of `duration`.")],
    weather: Weather,
    to: Annotated[str, _option("FILE", "The .parquet or .csv file to write.")],
    outages: Annotated[str | None, _option("DIR", "The output of `outages`, up to now.")] = None,
    forecast: Forecast = None,
    forecast_lead_hours: Lead = None,
    posts: Posts = None,
    areas: Annotated[str | None, _option("FILE", "The areas, for posts with lon and lat.")] = None,
    id: AreaId = "area",
    start: Annotated[
        str | None, _option("TIME", "The first window, in UTC. Default: only the latest.")
    ] = None,
    end: End = None,
    timezone: Zone = None,
    date_order: Order = None,
    workers: Workers = None,
    scheduler: SchedulerAddress = None,
) -> None:
    """Give each area's chance of an outage and of each duration."""
    given: dict[str, Any] = dict(locals())
    from windthrow.pipelines import predict_duration

    predict_duration(**given)
