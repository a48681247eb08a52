"""The command tree, which each subject's module adds its commands to."""

from typing import Annotated

from typer import Exit, Option, Typer


def group(description: str) -> Typer:
    # Plain help, because rich's would take most of the start-up time.
    return Typer(
        help=description,
        no_args_is_help=True,
        add_completion=False,
        rich_markup_mode=None,
        pretty_exceptions_enable=False,
    )


app = group("Storm catalogues, outage tables and outage models from weather and night lights.")
ingest = group("Put weather or night-light rasters into a Zarr store.")
app.add_typer(ingest, name="ingest")


def _show_version(wanted: bool) -> None:
    if wanted:
        from importlib.metadata import version

        print(f"windthrow {version('windthrow')}")
        raise Exit


@app.callback()
def _options(
    version: Annotated[
        bool, Option("--version", callback=_show_version, help="Show the version and exit.")
    ] = False,
) -> None:
    pass
