"""A model with today's areas: what `forecast` and `risk` put weather through."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd
import shapely

from windthrow.engine.errors import InputError
from windthrow.engine.features.measures import DERIVED
from windthrow.engine.features.selection import OBJECTS, field_of, select
from windthrow.engine.features.windows import WindRule
from windthrow.engine.models.outlook import Outlook
from windthrow.engine.weather.fields import FIELDS
from windthrow.pipelines.features.rows import Columns, Rows
from windthrow.pipelines.features.section import TableSection
from windthrow.pipelines.features.table import static_columns
from windthrow.pipelines.study.file import Study, StudySource, read_study
from windthrow.storage import parquet
from windthrow.storage.areas import Areas, AreaSource, read_areas
from windthrow.storage.attributes.store import read_attributes
from windthrow.storage.location import Location, Source
from windthrow.storage.models import MODEL, Model
from windthrow.storage.outages.store import OUTAGES
from windthrow.storage.publishing import Output, key_of
from windthrow.storage.tables import find_column
from windthrow.storage.tables.headers import absent_column

Subject = StudySource | Model


def study_of(subject: Subject) -> Study | None:
    """None where the subject is a model or its folder."""
    if isinstance(subject, Model):
        return None
    if not isinstance(subject, dict | Study):
        place = Location.of(subject).require()
        if not place.fs.isfile(place.path):
            return None
    return read_study(subject)


def open_model(source: Source | Model) -> Model:
    return source if isinstance(source, Model) else Model.open(source)


@dataclass(frozen=True)
class Scorer:
    """The part of a territory that tasks need. `ready` are the inputs that no storm changes."""

    rows: Rows
    fitted: Any
    ready: Columns

    def outlook(self, columns: Columns) -> Outlook:
        frame = pd.DataFrame(self.ready | columns, copy=False)
        return self.fitted.outlook(self.fitted.columns.rows(frame))


@dataclass(frozen=True, kw_only=True)
class Territory:
    model: Model
    areas: Areas
    study: Study | None = None
    attributes: pd.DataFrame | None = None
    customers: pd.DataFrame | None = None

    @classmethod
    def of(
        cls,
        subject: Any,
        study: Study | None,
        *,
        model: Source | Model | None,
        areas: AreaSource | None,
        id: str,
        attributes: Source | None,
    ) -> Territory:
        """What is not given comes from the study. Without one, the subject is the model."""
        peaks = None
        if study is None:
            if areas is None or model is not None:
                raise InputError("Give a study file, or one model with --areas and --id.")
            model = subject
        else:
            folder = Location.of(study.output)
            model = model or _trained(study, folder)
            areas = study.areas and study.areas.read() if areas is None else areas
            attributes = attributes or (folder / "attributes" if study.attributes else None)
            if study.outages and (outages := Output.find(folder / "outages", OUTAGES)):
                peaks = parquet.read(outages, "peaks")
        if areas is None or model is None:
            raise InputError("The study has no areas. Add [areas], or give --areas and --id.")
        loaded = open_model(model)
        if getattr(loaded.fitted, "spread", None) is None:
            raise InputError(
                f"The {loaded.card['model']} model gives no spread of counts, which totals and "
                "ranges need. Train the default model, and give it with --model."
            )
        return cls(
            model=loaded,
            areas=read_areas(areas, id=id),
            study=study,
            attributes=None if attributes is None else read_attributes(attributes),
            customers=peaks,
        )

    def output(self, name: str) -> Location | None:
        """A place in the study's folder."""
        return Location.of(self.study.output) / name if self.study else None

    @cached_property
    def static(self) -> Columns:
        return static_columns(self.areas, self.attributes, self.customers)

    @cached_property
    def described(self) -> pd.DataFrame:
        """The columns of the areas and their attributes, text included, in the areas' order."""
        frame = pd.DataFrame(self.areas.frame).drop(columns="geometry").set_index("area")
        if self.attributes is not None:
            frame = frame.assign(**self.attributes.set_index("area").reindex(frame.index))
        return frame.reset_index()

    def text(self, name: str) -> pd.Series:
        if (found := find_column(self.described.columns, name)) is None:
            raise absent_column("The areas", (name,), list(self.described.columns))
        return self.described[found].astype("string")

    @cached_property
    def ready(self) -> Columns:
        """The model's inputs that the areas give."""
        columns = self.model.columns
        weather = {*FIELDS, *DERIVED}
        numbers = {
            name: self.static[name]
            for name in columns.numbers
            if name in self.static and field_of(name) not in weather
        }
        texts = (name for name in columns.levels if name in self.described)
        return numbers | {name: self.described[name].to_numpy() for name in texts}

    @cached_property
    def needs(self) -> dict[str, str | None]:
        """The field behind each other input, or None where it does not come from weather."""
        return {n: field_of(n) for n in self.model.columns.inputs if n not in self.ready}

    @property
    def fields(self) -> set[str]:
        """The fields to look for. Gust gives the windows, whether or not the model uses it."""
        return {"gust", *filter(None, self.needs.values())}

    @cached_property
    def rule(self) -> WindRule:
        saved = self.model.table_settings.get("windows", {})
        return WindRule(**{name: saved[name] for name in WindRule.__annotations__ if name in saved})

    @property
    def event_source(self) -> str:
        """A table that windthrow did not build has windows of its maker's choosing."""
        return self.model.table_settings.get("windows", {}).get("source", "list")

    @property
    def trained_on(self) -> dict[str, Any]:
        """The step, grid and storm settings of the training weather, where the model has them."""
        return self.model.table_settings.get("weather", {})

    def refuse(self, features: Collection[str], cause: str) -> InputError:
        table = self.output("table") or "TABLE"
        ignored = " ".join(f"--ignore {name}" for name in features)
        use = "give it with --model" if self.study else "use that"
        return InputError(
            f"The model uses {', '.join(features)}, {cause}. Train one without, and {use}:\n"
            f"  windthrow train {table} --to weather-model {ignored}"
        )

    def require_only_weather(self) -> None:
        if lights := [name for name in self.needs if name.startswith("lights_")]:
            raise self.refuse(lights, "which night lights show only after a storm")
        if others := [name for name, field in self.needs.items() if field is None]:
            raise self.refuse(others, "which neither the areas nor weather give")

    def scorer(self, units: Mapping[str, str], source: str) -> Scorer:
        """For weather that has fields with these units."""
        if absent := {n: field for n, field in self.needs.items() if field not in units}:
            lacked = " and ".join(dict.fromkeys(map(str, absent.values())))
            raise self.refuse(absent, f"and {source} has no {lacked}. Add that if you can")
        kinds = [kind for kind, spec in OBJECTS.items() if spec.observed.field in units]
        selection = select(fields=units, kinds=kinds, columns=[], only=list(self.needs))
        if not selection.measures:
            raise InputError("The model uses no weather. Train it on a table that has some.")
        usual, saved = TableSection(), self.model.table_settings
        options = {n: saved.get(n, getattr(usual, n)) for n in ("near_km", "min_coverage")}
        rows = Rows(self.areas.ids, self.static, selection, **options)
        return Scorer(rows, self.model.fitted, self.ready)

    @property
    def min_coverage(self) -> float:
        return self.model.table_settings.get("min_coverage", TableSection().min_coverage)

    @cached_property
    def key(self) -> str:
        shown = self.described.filter(["name"]).assign(**self.ready)
        content = pd.util.hash_pandas_object(shown).to_numpy()
        return key_of(
            dict(self.model.files), self.areas.digest, content, self.static.get("customers")
        )

    def keys(self) -> pd.DataFrame:
        """What an output says of each area, besides its results."""
        frame = self.described.filter(["area", "name"]).astype("string")
        if "customers" in self.static:
            frame["customers"] = self.static["customers"]
        return frame.assign(geometry=shapely.to_wkb(self.areas.geometry))

    def card(self) -> dict[str, Any]:
        return {
            "title": self.study.title if self.study else "",
            "model": self.model.card["model"],
            "model_digest": key_of(dict(self.model.files)),
            "label": self.model.columns.label,
        }


def _trained(study: Study, folder: Location) -> Location:
    if Output.find(folder / "model", MODEL) is None:
        remedy = "Run `windthrow run` first" if study.has_model else "Give the study outages"
        raise InputError(f"{folder} has no model. {remedy}, or give one with --model.")
    return folder / "model"


def utc(times: Any) -> Any:
    """A column of times, as our tables have them."""
    return pd.to_datetime(np.asarray(times, "M8[s]"), utc=True).as_unit("us")
