"""The [lights] section of a study."""

from typing import TYPE_CHECKING, Annotated, Any, Literal

from pydantic import BeforeValidator, Field

from windthrow.pipelines.runtime.jobs import StagePlan
from windthrow.pipelines.study.section import Context, Section, StudyPath, StudyPaths, as_list

if TYPE_CHECKING:
    import pandas as pd

    from windthrow.pipelines.nights.stage import Request

# The store reaches this far past the areas, in degrees, so that a redrawn boundary still fits.
_MARGIN = 0.05


class LightsSection(Section):
    """`use` says what the lights are to the model: `features` of its area x event table, its
    `labels`, or a `nightly` table of their own. Run it after the outages.
    """

    files: StudyPaths
    bbox: tuple[float, float, float, float] | None = None
    band: str | None = None
    date_order: Literal["dmy", "mdy"] | None = None
    replace: bool = False
    use: Literal["features", "labels", "nightly"] = "features"
    population: StudyPath | None = None
    keep: Annotated[tuple[str, ...], BeforeValidator(as_list)] = ()
    min_clear: float = Field(0.9, ge=0, le=1)
    dark_loss: float = Field(0.25, ge=0, le=1)
    map_event: str | None = None

    def run(
        self, context: Context, events: "pd.DataFrame | None" = None, *, attributes: bool = False
    ) -> None:
        """`events` are the study's, unless they are left to the outages or the lights.

        Nights before the study's start are read too: they are its baseline. `attributes` says
        that the study has some, whose `customers` and `population` then size the areas.
        """
        from windthrow.pipelines.nights.ingest import write_store
        from windthrow.pipelines.nights.stage import write_lights

        store = context.output / "lights.zarr"
        write_store(
            self.files, to=store, replace=self.replace, **self._reading(context), **context.compute
        )
        if context.areas is not None:
            request = self._request(
                context,
                attributes=context.output / "attributes" if attributes else None,
                **self._labels(context, events),
            )
            write_lights(
                store, context.areas, context.output / "lights", request, **context.compute
            )

    def plan(self, context: Context) -> list[StagePlan]:
        from windthrow.pipelines.nights.ingest import plan_ingest
        from windthrow.pipelines.nights.stage import plan_lights

        store = context.output / "lights.zarr"
        ingest, cube = plan_ingest(self.files, to=store, **self._reading(context))
        if context.areas is None:
            return [ingest]
        if cube is None or ingest.done != ingest.tasks:
            return [ingest, StagePlan(stage="lights", tasks=None)]
        request = self._request(context)
        return [ingest, plan_lights(cube, context.areas, context.output / "lights", request)]

    def _reading(self, context: Context) -> dict[str, Any]:
        return {"bbox": self._box(context), "band": self.band, "date_order": self.date_order}

    def _box(self, context: Context) -> tuple[float, ...] | None:
        """By default, the surroundings of the areas when the store was made."""
        from windthrow.engine.areas.cells import extent

        made = (context.output / "lights.zarr" / "zarr.json").exists()
        if self.bbox or context.areas is None or made:
            return self.bbox
        west, south, east, north = extent(context.areas.geometry)
        return west - _MARGIN, max(south - _MARGIN, -90), east + _MARGIN, min(north + _MARGIN, 90)

    def _request(self, context: Context, **labels: Any) -> "Request":
        from windthrow.engine.times import Period
        from windthrow.pipelines.nights.stage import Request

        return Request(
            period=Period.of(None, context.end),
            population=self.population,
            keep=self.keep,
            min_clear=self.min_clear,
            dark_loss=self.dark_loss,
            map_event=self.map_event,
            **labels,
        )

    def _labels(self, context: Context, events: Any) -> dict[str, Any]:
        from windthrow.engine.errors import InputError
        from windthrow.pipelines.nights.stage import labelling

        outages = context.output / "outages"
        if self.use != "nightly":
            return {"events": events}
        if not outages.exists():
            raise InputError('[lights] use = "nightly" needs labels. Add an [outages] section.')
        return labelling(events, outages, context.output / "table")
