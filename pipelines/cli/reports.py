"""Commands: report and export."""

from typing import Annotated

from typer import Argument, Option

from windthrow import pipelines
from windthrow.pipelines.cli.app import app

Results = Annotated[
    str,
    Argument(
        metavar="STUDY.toml|DIR", help="A study that has been run, or a forecast or risk folder."
    ),
]


@app.command()
def report(
    source: Results,
    to: Annotated[
        str | None, Option(metavar="FILE", help="The .html file. Default: beside the results.")
    ] = None,
    event: Annotated[
        list[str] | None, Option(metavar="NAME", help="An event to map. Default: the largest.")
    ] = None,
) -> None:
    """Write one HTML file that works offline: a report, or a forecast's briefing."""
    pipelines.report(source, to=to, events=event or ())


@app.command()
def export(
    source: Annotated[
        str,
        Argument(
            metavar="STUDY.toml|DIR",
            help="A study that has been run, or a storms, lights, forecast or risk folder.",
        ),
    ],
    to: Annotated[
        str,
        Option(metavar="PATH", help="A .gpkg file, a folder for CSV files, or one .csv file."),
    ],
    table: Annotated[
        list[str] | None, Option(metavar="NAME", help="A table to write; repeat for more.")
    ] = None,
    event: Annotated[
        list[str] | None, Option(metavar="NAME", help="Keep this event's rows; repeat for more.")
    ] = None,
) -> None:
    """Write the results as a GeoPackage or as CSV."""
    pipelines.export(source, to=to, tables=table or (), events=event or ())
