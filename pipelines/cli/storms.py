"""Commands of the storm catalogue."""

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


@app.command()
def storms(
    store: Annotated[str, Argument(metavar="STORE", help="A store made by `ingest weather`.")],
    to: ToFolder,
    gust: Annotated[
        list[str] | None,
        Option(
            metavar="M/S",
            help="Threshold of wind objects, or a local percentile such as p98. "
            "Repeat it for several. Default: 15.",
        ),
    ] = None,
    pressure: Annotated[float, Option(metavar="HPA", help="Threshold of pressure objects.")] = 1000,
    tracking: Annotated[
        str, Option(metavar="NAME", help="overlap, or paper for the rules of Tervo et al. (2021).")
    ] = "overlap",
    divide_lows: Annotated[
        float | None,
        Option(metavar="HPA", help="Divide pressure objects among lows at least this deep."),
    ] = None,
    static: Annotated[
        list[str] | None,
        Option(metavar="NAME=FILE", help="A raster to summarise under each object. Repeatable."),
    ] = None,
    reference: Annotated[
        tuple[str, str] | None,
        Option(metavar="START END", help="The period behind percentile thresholds."),
    ] = None,
    start: Start = None,
    end: End = None,
    workers: Workers = None,
    scheduler: SchedulerAddress = None,
) -> None:
    """Find, outline and track storm objects in stored weather."""
    from windthrow.pipelines.catalogue.stage import storms

    method: dict[str, Any] = {"tracking": tracking, "divide_lows_hpa": divide_lows}
    storms(
        store,
        to=to,
        gust=gust or 15,
        pressure=pressure,
        static=pairs(static, "--static", "forest_age=age.tif"),
        reference=reference,
        start=start,
        end=end,
        workers=workers,
        scheduler=scheduler,
        **method,
    )


@app.command()
def label(
    storms: Annotated[str, Argument(metavar="STORMS", help="A catalogue made by `storms`.")],
    outages: Annotated[
        str, Argument(metavar="OUTAGES", help="Incidents with a start, and a point or an area.")
    ],
    areas: Areas,
    id: AreaId,
    to: ToFolder,
    gust: Annotated[
        str | None, Option(metavar="M/S", help="The threshold to label. Default: the first.")
    ] = None,
    class_limit: Annotated[
        float | None,
        Option(metavar="N", help="The count at which class 2 starts. Default: the 80 % rule."),
    ] = None,
    count_customers: Annotated[
        bool, Option("--count-customers", help="Sum the incidents' customers, not their number.")
    ] = False,
    all_features: Annotated[
        bool, Option("--all-features", help="Add the features that the paper does not train on.")
    ] = False,
    start: Annotated[
        str | None,
        Option(metavar="TIME", help="When the record begins. Default: its first outage."),
    ] = None,
    end: Annotated[
        str | None, Option(metavar="TIME", help="When the record ends. Default: its last outage.")
    ] = None,
    timezone: Annotated[
        str | None, Option(metavar="ZONE", help="The zone of times without one, such as UTC.")
    ] = None,
    date_order: Annotated[
        str | None, Option(metavar="ORDER", help="mdy or dmy, for dates like 01/02/2024.")
    ] = None,
    column: Annotated[
        list[str] | None, Option(metavar="ROLE=NAME", help="Name a column, as for `outages`.")
    ] = None,
    cause: Annotated[
        list[str] | None, Option(metavar="TEXT", help="Keep only these causes. Repeatable.")
    ] = None,
    workers: Workers = None,
    scheduler: SchedulerAddress = None,
) -> None:
    """Make a training table of wind objects with their outages and damage classes."""
    from windthrow.pipelines.catalogue.labelling import label

    reading: dict[str, Any] = {"timezone": timezone, "date_order": date_order, "causes": cause}
    label(
        storms,
        outages,
        areas=areas,
        id=id,
        to=to,
        gust=gust,
        class_limit=class_limit,
        count_customers=count_customers,
        all_features=all_features,
        start=start,
        end=end,
        columns=pairs(column, "--column", "start=began"),
        workers=workers,
        scheduler=scheduler,
        **reading,
    )
