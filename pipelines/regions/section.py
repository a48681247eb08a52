"""The [zonal] section of a study."""

from typing import Annotated

from pydantic import BeforeValidator

from windthrow.engine.times import Period
from windthrow.pipelines.runtime.jobs import StagePlan
from windthrow.pipelines.study.section import Context, Section, as_list


class ZonalSection(Section):
    """Asks for the area x hour table, which no other stage needs."""

    fields: Annotated[tuple[str, ...], BeforeValidator(as_list)] = ()

    def run(self, context: Context) -> None:
        from windthrow.pipelines.regions.values import write_values

        areas, period = context.require_areas("zonal"), Period.of(context.start, context.end)
        store, to = context.output / "weather.zarr", context.output / "zonal"
        write_values(store, areas, to, self.fields, period, **context.compute)

    def plan(self, context: Context) -> list[StagePlan]:
        from windthrow.pipelines.features.series import stored_weather
        from windthrow.pipelines.regions.values import plan_values

        if (cube := stored_weather(context.output)) is None:
            return [StagePlan(stage="zonal", tasks=None)]
        areas, period = context.require_areas("zonal"), Period.of(context.start, context.end)
        return [plan_values(cube, areas, context.output / "zonal", self.fields, period)]
