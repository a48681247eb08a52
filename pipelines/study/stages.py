"""The stages of a study, in the order in which they run."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import cached_property, partial
from typing import Any

from windthrow.pipelines.features.assembly import Assembly
from windthrow.pipelines.features.series import stored_weather
from windthrow.pipelines.regions.weights import require_overlap
from windthrow.pipelines.reporting.contents import Contents
from windthrow.pipelines.reporting.reports import Request
from windthrow.pipelines.runtime import summary
from windthrow.pipelines.runtime.jobs import StagePlan
from windthrow.pipelines.study.file import Study
from windthrow.pipelines.study.map_stage import MapStage
from windthrow.pipelines.study.outputs import PLACES
from windthrow.pipelines.study.section import Context

Outline = Callable[[dict[str, list[StagePlan]]], list[StagePlan]]


@dataclass(frozen=True)
class Stage:
    """`after` names the stages whose output it reads.

    `plan` needs those to be done. Until they are, `outline` says what can be said from the plans
    so far, and checks the stage's own input files.
    """

    name: str
    after: tuple[str, ...]
    run: Callable[[], Any]
    plan: Callable[[], list[StagePlan]]
    outline: Outline | None = None

    def outlined(self, plans: dict[str, list[StagePlan]]) -> list[StagePlan]:
        return self.outline(plans) if self.outline else [StagePlan(stage=self.name, tasks=None)]


class Stages:
    def __init__(self, study: Study, context: Context, *, planning: bool) -> None:
        self._study, self._context, self._planning = study, context, planning

    @cached_property
    def _assembly(self) -> Assembly:
        return Assembly(self._study, self._context, planning=self._planning)

    def __iter__(self) -> Iterator[Stage]:
        """Tables come before rasters, since they are quick to read and the likelier to be wrong."""
        study = self._study
        from_weather = study.event_source == "weather"
        if study.events.file:
            self._assembly.listed  # noqa: B018  Read now, so that a bad list stops everything.
        if study.attributes:
            yield self._section("attributes", study.attributes)
        if study.outages and not from_weather:
            yield self._outages(after=())
        if study.stations:
            yield self._section("stations", study.stations)
        if study.weather:
            yield from self._weather()
        if study.event_source not in (None, "list") and (study.weather or study.stations):
            assembly = self._assembly
            yield Stage("wind", ("weather", "stations"), assembly.run_wind, assembly.plan_wind)
        if study.outages and from_weather:
            yield self._outages(after=("wind",))
        if study.lights:
            run, plan = study.lights.run, partial(study.lights.plan, self._context)
            yield Stage(
                "lights",
                ("attributes", "outages", "wind"),
                lambda: run(self._context, self._assembly.given, attributes=bool(study.attributes)),
                plan,
                lambda _: plan(),
            )
        if study.has_table:
            yield from self._modelling()
        if section := study.duration:
            read = [name for name in ("zonal", "stations", "attributes") if getattr(study, name)]
            yield Stage(
                "duration",
                ("outages", *read),
                lambda: section.run(self._context, read),
                lambda: section.plan(self._context, read),
                lambda _: section.outline(),
            )
        if "report" not in study.skip:
            yield self._report()

    def _report(self) -> Stage:
        def request() -> Request:
            return Request.of(Contents(self._study, self._context))

        folder, shown = self._context.output, tuple(p.stage for p in PLACES if p.stage != "map")
        return Stage(
            "report", shown, lambda: request().publish(folder), lambda: request().plan(folder)
        )

    def _section(
        self, name: str, section: Any, after: tuple[str, ...] = (), outline: Outline | None = None
    ) -> Stage:
        run, plan = partial(section.run, self._context), partial(section.plan, self._context)
        return Stage(name, after, run, plan, outline)

    def _plan_weather(self) -> list[StagePlan]:
        assert self._study.weather is not None
        plans, areas = self._study.weather.plan(self._context), self._context.areas
        if areas is not None and (layout := getattr(plans[0], "layout", None)):
            require_overlap(areas, layout.grid, "the weather")
        return plans

    def _outline_storms(self, plans: dict[str, list[StagePlan]]) -> list[StagePlan]:
        return self._study.storms.outline(self._context, *plans["weather"])

    def _outages(self, after: tuple[str, ...]) -> Stage:
        section, context = self._study.outages, self._context
        assert section is not None
        needed = bool(self._study.has_table or self._study.lights or not self._study.duration)
        return Stage(
            "outages",
            after,
            lambda: section.run(context, self._assembly.given, needs_events=needed),
            lambda: section.plan(context, self._assembly.given),
            lambda _: section.plan(context),
        )

    def _weather(self) -> Iterator[Stage]:
        study, context, section = self._study, self._context, self._study.weather
        assert section is not None
        yield Stage("weather", (), partial(section.run, context), self._plan_weather)
        cube = stored_weather(context.output)
        if study.finds_storms(cube.fields if cube else ["gust"]):
            yield self._section("storms", study.storms, ("weather",), self._outline_storms)
        elif "storms" not in study.skip:
            summary.remark("storms", "skipped: the weather has neither gust nor pressure")
        if study.zonal:
            yield self._section("zonal", study.zonal, after=("weather",))

    def _modelling(self) -> Iterator[Stage]:
        study, assembly = self._study, self._assembly
        inputs = ("attributes", "outages", "stations", "weather", "storms", "wind", "lights")
        if not (study.lights and study.lights.use == "nightly"):
            yield Stage("table", inputs, assembly.run_table, assembly.plan_table)
        if study.has_model:
            yield self._section("model", study.model, after=("table", "lights"))
        if "map" not in study.skip:
            drawing = MapStage(study, self._context, assembly)
            yield Stage("map", ("table", "model", "storms", "lights"), drawing.run, drawing.plan)
