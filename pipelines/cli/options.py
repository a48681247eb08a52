"""Options that several commands share."""

from typing import Annotated

from typer import Option

from windthrow.engine.errors import InputError

Workers = Annotated[
    int | None,
    Option(metavar="N", help="Tasks to run at once on this machine. Default: all cores."),
]
SchedulerAddress = Annotated[
    str | None, Option(metavar="ADDRESS", help="Run on the Dask cluster at this address.")
]
Start = Annotated[str | None, Option(metavar="TIME", help="First time to include, in UTC.")]
End = Annotated[
    str | None,
    Option(metavar="TIME", help="Last time to include, in UTC. A date includes its day."),
]
Issued = Annotated[
    str | None, Option(metavar="TIME", help="When the run was issued, if its files do not say.")
]
Areas = Annotated[str, Option(metavar="FILE", help="The areas, in any common vector format.")]
AreaId = Annotated[str, Option("--id", metavar="COLUMN", help="The column that names each area.")]
ToFolder = Annotated[str, Option("--to", metavar="DIR", help="The folder or URL to write to.")]
ToStore = Annotated[
    str, Option("--to", metavar="STORE", help="The Zarr store to create or extend.")
]


def pairs(entries: list[str] | None, option: str, example: str) -> dict[str, str]:
    """The values of a repeated NAME=VALUE option."""
    if wrong := [entry for entry in entries or () if "=" not in entry]:
        raise InputError(f"{option} {wrong[0]} has no '='. Write it like {option} {example}.")
    return {name: value for name, _, value in (entry.partition("=") for entry in entries or ())}
