"""Commands: forecast and risk."""

from typing import Annotated, Any

from typer import Argument, Option

from windthrow import pipelines
from windthrow.engine.errors import InputError
from windthrow.pipelines.cli.app import app
from windthrow.pipelines.cli.options import AreaId, End, Issued, SchedulerAddress, Start, Workers


def _option(metavar: str, text: str, *names: str) -> Any:
    return Option(*names, metavar=metavar, help=text)


Subject = Annotated[
    str,
    Argument(
        metavar="STUDY.toml",
        help="A study that has been run. Or a model's folder, with --areas and --id.",
    ),
]
OtherModel = Annotated[str | None, _option("DIR", "A model to use instead of the study's.")]
OtherAreas = Annotated[str | None, _option("FILE", "The areas, with the model's attributes.")]
Attributes = Annotated[str | None, _option("DIR", "The output of `attributes`.")]


@app.command()
def forecast(
    study: Subject,
    sources: Annotated[
        list[str],
        Argument(
            metavar="FILE...",
            help="One run, as GRIB, NetCDF or Zarr. Or 'open-meteo', or an ensemble of theirs, "
            "such as 'open-meteo:ecmwf_ifs025'.",
        ),
    ],
    to: Annotated[
        str | None, _option("DIR", "The folder or URL to write to. Default: the study's forecast/.")
    ] = None,
    levels: Annotated[
        list[str] | None,
        _option("[NAME=]N", "Give the chance of a total above this. May be repeated.", "--level"),
    ] = None,
    region: Annotated[str | None, _option("COLUMN", "A column of the areas to total by.")] = None,
    start: Start = None,
    end: End = None,
    issued: Issued = None,
    previous: Annotated[
        str | None, _option("DIR", "The forecast to compare with. Default: the one replaced.")
    ] = None,
    overlap: Annotated[
        list[str] | None,
        _option("RUN", "A past run, to correct the gusts from. May be repeated."),
    ] = None,
    model: OtherModel = None,
    areas: OtherAreas = None,
    id: AreaId = "area",
    attributes: Attributes = None,
    weather: Annotated[str | None, _option("STORE", "The training weather, for --overlap.")] = None,
    history: Annotated[str | None, _option("TABLE", "The table to find analogues in.")] = None,
    damage_model: Annotated[
        str | None, _option("DIR", "A model of storm objects' damage classes.")
    ] = None,
    duration: Annotated[str | None, _option("DIR", "The output of `duration`.")] = None,
    workers: Workers = None,
    scheduler: SchedulerAddress = None,
) -> None:
    """Turn a weather forecast into outages by area, totals and a briefing."""
    given: dict[str, Any] = dict(locals())
    if to is None and not study.lower().endswith(".toml"):
        raise InputError("There is no study to keep the forecast in. Give a folder with --to.")
    given.update(levels=_levels(levels), overlap=overlap or ())
    pipelines.forecast(**given)


def _levels(entries: list[str] | None) -> dict[str, float] | None:
    levels = {}
    for entry in entries or ():
        name, _, number = entry.rpartition("=")
        try:
            levels[name.strip() or f"{float(number):.15g}"] = float(number)
        except ValueError:
            raise InputError(
                f"--level {entry} has no plain number. Write it like 50000 or 'mutual aid=50000'."
            ) from None
    return levels or None


@app.command()
def risk(
    study: Subject,
    to: Annotated[
        str | None, _option("DIR", "The folder or URL to write to. Default: the study's risk/.")
    ] = None,
    what_if: Annotated[
        list[str] | None,
        _option("CHANGE", "A change to compare, such as 'canopy*0.8'. May be repeated."),
    ] = None,
    return_periods_years: Annotated[
        list[float] | None,
        _option("YEARS", "May be repeated. Default: 2, 5, 10, 25, 50, 100.", "--return-period"),
    ] = None,
    start: Start = None,
    end: End = None,
    model: OtherModel = None,
    areas: OtherAreas = None,
    id: AreaId = "area",
    attributes: Attributes = None,
    weather: Annotated[str | None, _option("STORE", "The weather to replay.")] = None,
    storms: Annotated[
        str | None, _option("DIR", "Its catalogue, for a model that uses storm objects.")
    ] = None,
    workers: Workers = None,
    scheduler: SchedulerAddress = None,
) -> None:
    """Replay every past storm on today's areas: annual outages and return periods."""
    pipelines.risk(**locals())
