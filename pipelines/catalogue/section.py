"""The [storms] section of a study."""

from contextlib import suppress
from typing import Annotated, Any

from pydantic import BeforeValidator

from windthrow.engine.errors import DamagedError, InputError
from windthrow.engine.storms.settings import Tracking
from windthrow.pipelines.runtime.jobs import StagePlan
from windthrow.pipelines.study.section import Context, Section, StudyPath, as_list


class StormsSection(Section):
    gust: Annotated[tuple[float | str, ...], BeforeValidator(as_list)] = (15,)
    pressure: float = 1000
    tracking: Tracking = "overlap"
    divide_lows_hpa: float | None = None
    static: dict[str, StudyPath] | None = None
    reference: tuple[Any, Any] | None = None

    def _options(self, context: Context) -> dict[str, Any]:
        return dict(self) | {"start": context.start, "end": context.end}

    def run(self, context: Context) -> None:
        from windthrow.pipelines.catalogue.stage import storms

        store, folder = context.output / "weather.zarr", context.output / "storms"
        storms(store, to=folder, **self._options(context), **context.compute)

    def outline(self, context: Context, weather: StagePlan) -> list[StagePlan]:
        """A block for each of the weather's. Bad settings are refused ahead of a long ingest."""
        from windthrow.pipelines.catalogue.request import checked_settings
        from windthrow.pipelines.catalogue.stage import estimate

        checked_settings(**dict(self))
        layout = getattr(weather, "layout", None)
        if layout is None or weather.tasks is None:
            return [StagePlan(stage="storms", tasks=None)]
        done = 0
        # The weather stored so far may not reach the period yet, or may await its repair.
        with suppress(InputError, DamagedError):
            done = min(weather.done, self.plan(context)[0].done)
        return [estimate(layout, weather.tasks, done)]

    def plan(self, context: Context) -> list[StagePlan]:
        """For the weather that is stored now."""
        from windthrow.pipelines.catalogue.request import Request
        from windthrow.pipelines.catalogue.stage import plan_storms
        from windthrow.storage.catalogue import CATALOGUE
        from windthrow.storage.cube import Cube
        from windthrow.storage.publishing import Output
        from windthrow.storage.weather.store import WEATHER

        weather = Output.find(context.output / "weather.zarr", WEATHER)
        if weather is None or not weather.state.finished:
            return [StagePlan(stage="storms", tasks=None)]
        output = Output.find(context.output / "storms", CATALOGUE)
        return [plan_storms(Request.of(Cube(weather), output, **self._options(context)), output)]
