"""Commands: weather."""

from typing import Annotated, Any

from typer import Argument, Option

from windthrow.pipelines.cli.app import ingest
from windthrow.pipelines.cli.options import End, Issued, SchedulerAddress, Start, ToStore, Workers


@ingest.command()
def weather(
    files: Annotated[
        list[str],
        Argument(
            metavar="FILE...",
            help="NetCDF, GRIB, Zarr or zip files, folders, patterns or URLs, in any order. "
            "Or 'arco' or 'cds', to fetch ERA5 from ARCO-ERA5 or the Climate Data Store.",
        ),
    ],
    to: ToStore,
    bbox: Annotated[
        tuple[float, float, float, float] | None,
        Option(metavar="W S E N", help="Keep the cells in this box, in degrees."),
    ] = None,
    start: Start = None,
    end: End = None,
    fields: Annotated[
        list[str] | None,
        Option(
            metavar="NAME,...",
            help="Store only these. Default: all in the files; "
            "from an archive, gust, pressure and precipitation.",
        ),
    ] = None,
    replace: Annotated[
        bool, Option("--replace", help="Overwrite final data that these sources conflict with.")
    ] = False,
    verify: Annotated[
        bool, Option("--verify", help="Read the whole store in search of damaged chunks.")
    ] = False,
    forecast: Annotated[
        bool, Option("--forecast", help="Store one forecast run, with its members, by itself.")
    ] = False,
    issued: Issued = None,
    workers: Workers = None,
    scheduler: SchedulerAddress = None,
) -> None:
    """Merge gust, pressure and other gridded weather into a store."""
    from windthrow.pipelines.weather import ingest as stage

    selection = stage.selected(bbox=bbox, start=start, end=end, fields=fields)
    compute: dict[str, Any] = {"workers": workers, "scheduler": scheduler}
    if stage.is_run(forecast=forecast, issued=issued, merging=replace or verify):
        from windthrow.pipelines.forecasts.sources import ingest_run

        ingest_run(files, to, selection, issued=issued, **compute)
    else:
        stage.ingest(files, to, selection, replace=replace, verify=verify, **compute)
