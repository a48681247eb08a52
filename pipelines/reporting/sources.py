"""Telling what was given: a study, a forecast or a risk result."""

from windthrow.engine.errors import InputError
from windthrow.pipelines.reporting.contents import Contents
from windthrow.pipelines.study.file import Study, StudySource
from windthrow.storage.forecasts import FORECAST, RISK, Forecast, Risk
from windthrow.storage.lights.store import NIGHTS
from windthrow.storage.location import Location, Source
from windthrow.storage.publishing import Output

Reportable = StudySource | Forecast | Risk


def opened(source: Reportable) -> tuple[Contents | Forecast | Risk, Location | None]:
    """The results, and their folder unless they were given in memory."""
    if isinstance(source, Forecast | Risk):
        return source, None
    if not isinstance(source, dict | Study):
        place = Location.of(source).require()
        if place.fs.isdir(place.path):
            if Output.find(place, FORECAST):
                return Forecast.open(place), place
            if Output.find(place, RISK):
                return Risk.open(place), place
            if Output.find(place, NIGHTS):
                raise InputError(
                    f"{place} is from `lights`, which has no report. Open {place / 'map.png'}, "
                    "or use `windthrow export` for its tables."
                )
            raise InputError(
                f"{place} is not a folder from `forecast` or `risk`, nor one from `storms` or "
                "`lights` to export. For a study, give its TOML file."
            )
    contents = Contents.of(source)
    return contents, contents.folder


def forecast_of(source: Source | Forecast) -> Forecast:
    return source if isinstance(source, Forecast) else Forecast.open(source)


def risk_of(source: Source | Risk) -> Risk:
    return source if isinstance(source, Risk) else Risk.open(source)
