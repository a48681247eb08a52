"""A study's events and table, from the outputs of its other stages."""

from dataclasses import asdict
from functools import cached_property
from typing import TYPE_CHECKING, Any

import pandas as pd

from windthrow.engine.errors import InputError
from windthrow.pipelines.features import events
from windthrow.pipelines.features.objects import StormObjects
from windthrow.pipelines.features.series import GridSeries, StationSeries, Weather, stored_weather
from windthrow.pipelines.features.table import Table
from windthrow.pipelines.regions.weights import weights_on
from windthrow.pipelines.runtime import summary
from windthrow.pipelines.runtime.compute import connect
from windthrow.pipelines.runtime.jobs import StagePlan, count_done
from windthrow.pipelines.study.section import Context
from windthrow.storage import parquet
from windthrow.storage.attributes.store import read_attributes
from windthrow.storage.catalogue import CATALOGUE
from windthrow.storage.lights.store import NIGHTS
from windthrow.storage.outages.store import OUTAGES
from windthrow.storage.publishing import Output
from windthrow.storage.stations.store import STATIONS
from windthrow.storage.wind import WIND, Wind

if TYPE_CHECKING:
    from windthrow.pipelines.study.file import Study

_OBJECT_SETTINGS = ("thresholds", "divide_lows_hpa")


class Assembly:
    """Each property reads an earlier stage's output, so use it only once that stage is done."""

    def __init__(self, study: "Study", context: Context, *, planning: bool) -> None:
        self._study, self._context, self._planning = study, context, planning
        self._folder, self._areas = context.output, context.require_areas("table")

    @cached_property
    def listed(self) -> pd.DataFrame | None:
        """The user's events that start within the study's period."""
        if (listed := self._study.events.read()) is None:
            return None
        inside = self._study.period.holds(listed["start"].dt.tz_convert(None).to_numpy())
        if not inside.any():
            raise InputError(
                f"No event in {self._study.events.file} starts in the study's period. "
                "Check its start and end."
            )
        summary.count("events", "events listed", len(listed))
        summary.count("events", "events left out, outside the period", int((~inside).sum()))
        return listed[inside].reset_index(drop=True)

    @cached_property
    def grid(self) -> GridSeries | None:
        if self._study.weather is None or (cube := stored_weather(self._folder)) is None:
            return None
        weights = None if self._planning else weights_on(cube, self._areas, stage="areas")
        grid = GridSeries(cube, weights, self._study.period)
        if partial := sorted(cube.fields.keys() - grid.units.keys()):
            summary.remark("table", f"Unused, as it does not cover each step: {', '.join(partial)}")
        return grid

    @cached_property
    def weather(self) -> Weather:
        sources: list[GridSeries | StationSeries] = [self.grid] if self.grid else []
        if self._study.stations:
            stations = Output.open(self._folder / "stations", STATIONS)
            sources.append(StationSeries(stations, self._areas, self._study.period))
        return Weather(sources)

    @cached_property
    def _gusts(self) -> events.Gusts | None:
        gusts = self.weather.sources.get("gust")
        if gusts is None and self._study.event_source == "weather":
            raise InputError(
                "The weather has no gust to find events in. Add it, or give a `file` in [events]."
            )
        return gusts

    def run_wind(self) -> None:
        if self._gusts:
            with connect(**self._context.compute) as compute:
                rule, to = self._study.events.rule, self._folder / "wind"
                events.publish_wind(self._gusts, self._areas, rule, to, compute)

    def plan_wind(self) -> list[StagePlan]:
        if self._gusts is None:
            return []
        jobs = events.wind_jobs(self._gusts, self._areas, self._study.events.rule)
        done = count_done(Output.find(self._folder / "wind", WIND), jobs)
        return [StagePlan(stage="wind", tasks=len(jobs), done=done)]

    @cached_property
    def _wind(self) -> Wind | None:
        if self._gusts is None:
            return None
        return events.read_wind(Output.open(self._folder / "wind", WIND))

    @cached_property
    def given(self) -> pd.DataFrame | None:
        """The events, unless they are left to the outages or the night lights."""
        if self._study.event_source == "weather" and self._wind:
            return events.spells(self._study.events.rule, self._wind)
        return self.listed

    def _windows(self) -> pd.DataFrame:
        if self.given is not None:
            return self.given
        source, form = ("outages", OUTAGES) if self._study.outages else ("lights", NIGHTS)
        found = parquet.read(Output.open(self._folder / source, form), "events")
        if not found["start"].isna().any():
            return events.windows_around(self._study.events.rule, found, self._wind)
        if self._study.weather or self._study.stations or self._study.lights:
            raise InputError(
                "The outages are event totals, which do not say when each event was. "
                "Add [events] with a `file` of event, start and end."
            )
        return found[["event", "start", "end"]]

    def _labels(self) -> pd.DataFrame | None:
        study = self._study
        if not study.has_labels:
            return None
        if study.lights and study.lights.use == "labels":
            from windthrow.pipelines.nights.event_features import event_labels

            labels = event_labels(self._folder / "lights")
        else:
            labels = parquet.read(Output.open(self._folder / "outages", OUTAGES), "peaks")
        if study.table.label not in labels or labels[study.table.label].isna().all():
            raise InputError(
                f"The outages give no '{study.table.label}' for any of the areas and events. "
                "Check that they cover the events, or set another `label` in [table]."
            )
        return labels

    def _lights(self, windows: pd.DataFrame) -> pd.DataFrame | None:
        if self._study.lights is None or self._study.lights.use != "features":
            return None
        from windthrow.pipelines.nights.event_features import event_features

        return event_features(self._folder / "lights", windows)

    @property
    def storms(self) -> Output | None:
        """The catalogue, where the study has one."""
        return Output.open(self._folder / "storms", CATALOGUE) if self.finds_storms else None

    @property
    def finds_storms(self) -> bool:
        return self._study.finds_storms(self.grid.units if self.grid else ())

    @cached_property
    def table(self) -> Table:
        study, windows, storms = self._study, self._windows(), self.storms
        rule: dict[str, Any] = {"source": study.event_source} | asdict(study.events.rule)
        return Table(
            areas=self._areas,
            windows=windows,
            rule=rule,
            section=study.table,
            weather=self.weather,
            storms=StormObjects(storms) if storms else None,
            object_settings={n: storms.settings[n] for n in _OBJECT_SETTINGS} if storms else {},
            attributes=read_attributes(self._folder / "attributes") if study.attributes else None,
            labels=self._labels(),
            lights=self._lights(windows),
        )

    def run_table(self) -> None:
        with connect(**self._context.compute) as compute:
            self.table.publish(self._folder / "table", compute)

    def plan_table(self) -> list[StagePlan]:
        return [self.table.plan(self._folder / "table")]
