"""Commands: night lights."""

from typing import Annotated

from typer import Argument, Option

from windthrow.pipelines.cli import options
from windthrow.pipelines.cli.app import app, group, ingest

_BOX = Option(metavar="W S E N", help="The region to keep, in degrees.")
Box = tuple[float, float, float, float]
download = group("Fetch satellite granules into a folder.")
app.add_typer(download, name="download")


@download.command("lights")
def download_lights(
    product: Annotated[
        str, Argument(metavar="PRODUCT", help="VNP46A2, VNP46A1, VJ146A2, VJ146A1 or DMSP.")
    ],
    bbox: Annotated[Box, _BOX],
    start: Annotated[str, Option(metavar="DATE", help="The first night.")],
    end: Annotated[str, Option(metavar="DATE", help="The last night.")],
    to: options.ToFolder,
    endpoint: Annotated[
        str | None, Option(metavar="URL", help="A mirror of NASA's catalogue or of the bucket.")
    ] = None,
    workers: Annotated[
        int | None, Option(metavar="N", help="Transfers at once. Default: 4.")
    ] = None,
    scheduler: options.SchedulerAddress = None,
) -> None:
    """Fetch Black Marble from Earthdata, or DMSP-OLS from Light Every Night."""
    from windthrow.pipelines.nights.downloads import download_lights

    download_lights(
        product,
        bbox=bbox,
        start=start,
        end=end,
        to=to,
        endpoint=endpoint,
        workers=workers,
        scheduler=scheduler,
    )


@ingest.command("lights")
def ingest_lights(
    files: Annotated[
        list[str],
        Argument(metavar="FILE...", help="Granules or GeoTIFFs of one product, or their folders."),
    ],
    to: options.ToStore,
    bbox: Annotated[Box | None, _BOX] = None,
    start: options.Start = None,
    end: options.End = None,
    band: Annotated[
        str | None, Option(metavar="NAME", help="The radiance band, by name or number.")
    ] = None,
    date_order: Annotated[
        str | None, Option(metavar="dmy|mdy", help="How to read 01-02-2021 in a file's name.")
    ] = None,
    replace: Annotated[bool, Option("--replace", help="Overwrite nights that differ.")] = False,
    verify: Annotated[
        bool, Option("--verify", help="Read the whole store in search of damaged chunks.")
    ] = False,
    workers: options.Workers = None,
    scheduler: options.SchedulerAddress = None,
) -> None:
    """Store DMSP-OLS, Black Marble, monthly composites or dated GeoTIFF clips."""
    from windthrow.engine.times import Period
    from windthrow.pipelines.nights.ingest import write_store

    write_store(
        files,
        to=to,
        bbox=bbox,
        period=Period.of(start, end),
        band=band,
        date_order=date_order,
        replace=replace,
        verify=verify,
        workers=workers,
        scheduler=scheduler,
    )


@app.command()
def lights(
    store: Annotated[str, Argument(metavar="STORE", help="A store made by `ingest lights`.")],
    areas: Annotated[
        str,
        Option(metavar="FILE", help="The areas, in any common vector format. `grid` makes some."),
    ],
    to: options.ToFolder,
    id: options.AreaId = "area",
    events: Annotated[
        str | None,
        Option(
            metavar="FILE", help="A table of event, start and end. Default: found in the lights."
        ),
    ] = None,
    outages: Annotated[
        str | None,
        Option(metavar="DIR", help="The output of `outages`, to label the training table with."),
    ] = None,
    population: Annotated[
        str | None,
        Option(
            metavar="FILE|COLUMN", help="A raster of people per cell, or a column of the areas."
        ),
    ] = None,
    attributes: Annotated[
        str | None,
        Option(metavar="DIR", help="The output of `attributes`, for customers and population."),
    ] = None,
    start: options.Start = None,
    end: options.End = None,
    keep: Annotated[
        list[str] | None,
        Option(
            metavar="MASK",
            help="Lift a mask: cloud, unknown_cloud, glare, twilight, poor_quality or snow.",
        ),
    ] = None,
    min_clear: Annotated[
        float, Option(metavar="SHARE", help="Keep an area-night when more than this is clear.")
    ] = 0.9,
    dark_loss: Annotated[
        float, Option(metavar="SHARE", help="The least loss of light that can be called dark.")
    ] = 0.25,
    map_event: Annotated[
        str | None, Option(metavar="NAME", help="The event to draw. Default: the darkest.")
    ] = None,
    values_only: Annotated[
        bool, Option("--values-only", help="Write no estimates and no map.")
    ] = False,
    workers: options.Workers = None,
    scheduler: options.SchedulerAddress = None,
) -> None:
    """Summarise night lights by area, estimate who is in the dark, and map it."""
    from windthrow.engine.times import Period
    from windthrow.pipelines.nights.stage import Request, labelling, write_lights
    from windthrow.storage.areas import read_areas
    from windthrow.storage.location import Location

    request = Request(
        period=Period.of(start, end),
        **labelling(events, outages, Location.of(to) / "table"),
        population=population,
        attributes=attributes,
        keep=keep or (),
        min_clear=min_clear,
        dark_loss=dark_loss,
        map_event=map_event,
        values_only=values_only,
    )
    write_lights(store, read_areas(areas, id=id), to, request, workers=workers, scheduler=scheduler)


@app.command()
def totals(
    predictions: Annotated[str, Argument(metavar="FILE", help="Predictions by area and night.")],
    to: Annotated[str, Option(metavar="FILE", help="The Parquet or CSV file to write.")],
    workers: options.Workers = None,
    scheduler: options.SchedulerAddress = None,
) -> None:
    """Sum nightly predictions to a total for each area and event."""
    from windthrow.pipelines.nights.totals import event_totals

    event_totals(predictions, to=to, workers=workers, scheduler=scheduler)
