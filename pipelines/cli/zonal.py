"""Commands: zonal."""

from typing import Annotated

from typer import Argument, Option

from windthrow.pipelines.cli import options
from windthrow.pipelines.cli.app import app


@app.command()
def zonal(
    store: Annotated[str, Argument(metavar="STORE", help="A store made by `ingest weather`.")],
    areas: options.Areas,
    id: options.AreaId,
    to: options.ToFolder,
    field: Annotated[
        list[str] | None,
        Option(metavar="NAME", help="A field to summarise; repeat for more. Default: all."),
    ] = None,
    start: options.Start = None,
    end: options.End = None,
    workers: options.Workers = None,
    scheduler: options.SchedulerAddress = None,
) -> None:
    """Summarise weather over areas, for each time."""
    from windthrow.engine.times import Period
    from windthrow.pipelines.regions.values import write_values
    from windthrow.storage.areas import read_areas

    period, places = Period.of(start, end), read_areas(areas, id=id)
    write_values(store, places, to, field, period, workers=workers, scheduler=scheduler)
