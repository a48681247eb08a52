"""The study file: one TOML file that names the inputs, the period, the models and the output."""

import os
import tomllib
from collections.abc import Collection
from difflib import get_close_matches
from typing import Annotated, Any, Literal, Self, get_args

from pydantic import BaseModel, BeforeValidator, ValidationError, model_validator

from windthrow.engine.errors import InputError
from windthrow.engine.times import Period
from windthrow.pipelines.catalogue.section import StormsSection
from windthrow.pipelines.durations.section import DurationSection
from windthrow.pipelines.features.section import EventsSection, TableSection
from windthrow.pipelines.forecasts.section import ForecastSection, RiskSection
from windthrow.pipelines.modelling.section import ModelSection
from windthrow.pipelines.nights.section import LightsSection
from windthrow.pipelines.places.section import AreasSection, AttributesSection
from windthrow.pipelines.records.section import OutagesSection
from windthrow.pipelines.regions.section import ZonalSection
from windthrow.pipelines.stations.section import StationsSection
from windthrow.pipelines.study.section import Section, StudyPath, as_list
from windthrow.pipelines.weather.section import WeatherSection
from windthrow.storage.location import Location, Source, redact

MAX_BYTES = 4 * 2**20
_PROBLEMS_SHOWN = 5
_NEED_AREAS = ("zonal", "stations", "attributes", "outages", "lights", "events", "table", "model")
Time = Annotated[str, BeforeValidator(str)]


class Study(Section):
    """Every section is optional. Storms, table, model, map and report follow from the inputs."""

    output: StudyPath
    title: str = ""
    start: Time | None = None
    end: Time | None = None
    skip: Annotated[
        tuple[Literal["storms", "table", "model", "map", "report"], ...], BeforeValidator(as_list)
    ] = ()
    areas: AreasSection | None = None
    weather: WeatherSection | None = None
    storms: StormsSection = StormsSection()
    zonal: ZonalSection | None = None
    stations: StationsSection | None = None
    attributes: AttributesSection | None = None
    events: EventsSection = EventsSection()
    outages: OutagesSection | None = None
    lights: LightsSection | None = None
    table: TableSection = TableSection()
    model: ModelSection = ModelSection()
    duration: DurationSection | None = None
    forecast: ForecastSection = ForecastSection()
    risk: RiskSection = RiskSection()

    @model_validator(mode="after")
    def _check(self) -> Self:
        Period.of(self.start, self.end)
        given = self.model_fields_set
        needs = [(name, "areas") for name in _NEED_AREAS]
        needs += [("storms", "weather"), ("zonal", "weather"), ("duration", "outages")]
        needs += [("events", "outages")] * (self.events.source == "outages")
        for name, needed in needs:
            if name in given and needed not in given:
                raise ValueError(f"[{name}] needs the section [{needed}]. Add it")
        if not (self.weather or self.stations or self.outages or self.lights or self.attributes):
            raise ValueError("it names no input. Add [weather], [stations], [lights] or [outages]")
        if self.events.source == "weather" and not (self.weather or self.stations):
            raise ValueError("[events] from the weather need [weather] or [stations]. Add one")
        if self.duration and not (self.zonal or self.stations):
            raise ValueError("[duration] needs weather by area. Add [zonal] or [stations]")
        if given & {"events", "table"} and self.event_source is None:
            raise ValueError("the table needs events. Give a `file` in [events]")
        if self.lights and self.lights.use == "nightly" and not self.outages:
            raise ValueError('use = "nightly" in [lights] needs labels. Add [outages]')
        if self.lights and self.lights.use == "labels" and self.outages:
            raise ValueError('use = "labels" in [lights] and [outages] both give labels. Keep one')
        if "model" in given and not self.has_labels:
            raise ValueError("[model] needs outages to learn from. Add [outages]")
        return self

    @property
    def settings(self) -> dict[str, Any]:
        """The keys that were given, as JSON values that `read_study` takes back."""
        return self.model_dump(mode="json", exclude_unset=True, by_alias=True)

    @property
    def period(self) -> Period:
        return Period.of(self.start, self.end)

    @property
    def has_labels(self) -> bool:
        return self.outages is not None or (self.lights is not None and self.lights.use == "labels")

    @property
    def event_source(self) -> str | None:
        """One of list, outages, weather and lights, or None where the study has no events."""
        if self.areas is None:
            return None
        if self.events.file or self.events.source:
            return self.events.source or "list"
        if self.has_labels:
            return "outages" if self.outages else "lights"
        wanted = self.model_fields_set & {"events", "table"}
        return "weather" if wanted and (self.weather or self.stations) else None

    @property
    def has_table(self) -> bool:
        return self.event_source is not None and "table" not in self.skip

    @property
    def has_model(self) -> bool:
        return self.has_table and self.has_labels and "model" not in self.skip

    def finds_storms(self, fields: Collection[str]) -> bool:
        """Whether there is a catalogue, given the gridded fields. [storms] insists on one."""
        possible = "storms" in self.model_fields_set or bool({"gust", "pressure"} & set(fields))
        return self.weather is not None and possible and "storms" not in self.skip


StudySource = Source | dict[str, Any] | Study


def read_study(source: StudySource) -> Study:
    """A study from its file, or from a dict of the same keys whose paths start here."""
    if isinstance(source, Study):
        return source
    if isinstance(source, dict):
        name, settings, context = "The study", _as_in_a_file(source), None
    else:
        file = Location.of(source).require()
        folder = file.parent.path if file.is_local else file.fs.unstrip_protocol(file.parent.path)
        name, context = str(file), {"folder": folder}
        settings = {"output": f"{file.name.removesuffix('.toml')}-results"} | _parse(file)
    try:
        return Study.model_validate(settings, context=context)
    except ValidationError as error:
        found = sorted(error.errors(), key=lambda problem: problem["type"] != "extra_forbidden")
        lines = list(dict.fromkeys(f"{name}: {_explain(problem)}" for problem in found))
        raise InputError(redact("\n".join(lines[:_PROBLEMS_SHOWN]))) from None


def _as_in_a_file(value: Any) -> Any:
    """Paths as text, and no key whose value is None."""
    if isinstance(value, dict):
        return {key: _as_in_a_file(item) for key, item in value.items() if item is not None}
    if isinstance(value, list | tuple):
        return [_as_in_a_file(item) for item in value]
    return os.fspath(value) if isinstance(value, os.PathLike) else value


def _parse(file: Location) -> dict[str, Any]:
    if not file.fs.isfile(file.path) or (file.fs.size(file.path) or 0) > MAX_BYTES:
        raise InputError(f"{file} is no study. Give a TOML file of at most {MAX_BYTES >> 20} MiB.")
    try:
        return tomllib.loads(file.read().decode("utf-8-sig"))
    except UnicodeDecodeError:
        raise InputError(f"{file} is not UTF-8 text. Save it as UTF-8.") from None
    except RecursionError:
        raise InputError(f"{file} is nested too deeply. Flatten its lists.") from None
    except tomllib.TOMLDecodeError as error:
        raise InputError(
            f"{file} is not valid TOML: {error}. Put text in straight quotes, "
            "and write paths with / between folders."
        ) from None


def _explain(problem: Any) -> str:
    path = [part for part in problem["loc"] if isinstance(part, str)]
    model, depth = Study, 0
    while depth < len(path) and (inner := _section_of(model, path[depth])):
        model, depth = inner, depth + 1
    section = f"[{'.'.join(path[:depth])}]" if depth else ""
    place = f" in {section}" if section else ""
    if problem["type"] == "extra_forbidden":
        return f"'{path[-1]}' is not a setting{place}. {_suggest(path[-1], model)}"
    key = f"`{path[depth]}`{place}" if depth < len(path) else section
    if problem["type"] == "missing":
        return f"{key} is missing. Add it."
    if problem["type"] == "model_type":
        return f"{key} is a section. Start it with a line {section}, with its settings below."
    message = problem["msg"].removeprefix("Value error, ").rstrip(".")
    if problem["type"] == "value_error":
        return f"{key}{': ' * bool(key)}{message}."
    return f"{key} is {problem['input']!r:.60}. {message}."


def _section_of(model: type[BaseModel], name: str) -> Any:
    """The class of the section under a name, alone or in a list, if it is one."""
    kinds = [field.annotation] if (field := model.model_fields.get(name)) else []
    for kind in kinds:
        if isinstance(kind, type) and not get_args(kind) and issubclass(kind, BaseModel):
            return kind
        kinds.extend(get_args(kind))
    return None


def _suggest(key: str, model: type[BaseModel]) -> str:
    if key in Study.model_fields and not _section_of(Study, key):
        return "Move it to the top of the file, above the first section."
    known = [field.alias or name for name, field in model.model_fields.items()]
    if close := get_close_matches(key.lower(), known, n=1):
        return f"Did you mean '{close[0]}'?"
    for name in Study.model_fields:
        if (section := _section_of(Study, name)) and key in section.model_fields:
            return f"Move it under [{name}], or use one of: {', '.join(known)}."
    return f"Use one of: {', '.join(known)}."
