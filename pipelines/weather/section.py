"""The [weather] section of a study."""

from typing import TYPE_CHECKING, Annotated, Literal, Self

from pydantic import BeforeValidator, model_validator

from windthrow.pipelines.study.section import Context, Section, StudyPaths, as_list

if TYPE_CHECKING:
    from windthrow.pipelines.runtime.jobs import StagePlan
    from windthrow.storage.weather.series import Selection

STORE = "weather.zarr"


class WeatherSection(Section):
    """Either `files`, or the ERA5 `source` to fetch the study's period from."""

    files: StudyPaths = ()
    source: Literal["arco", "cds"] | None = None
    bbox: tuple[float, float, float, float] | None = None
    fields: Annotated[tuple[str, ...], BeforeValidator(as_list)] = ()
    replace: bool = False

    @model_validator(mode="after")
    def _one_origin(self) -> Self:
        if bool(self.files) == bool(self.source):
            raise ValueError('give either files, or source = "arco" or "cds"')
        return self

    def run(self, context: Context) -> None:
        from windthrow.pipelines.weather.ingest import ingest

        sources, selection = self.source or self.files, self._selection(context)
        ingest(sources, context.output / STORE, selection, replace=self.replace, **context.compute)

    def plan(self, context: Context) -> "list[StagePlan]":
        from windthrow.pipelines.weather.planning import plan_ingest

        sources, selection = self.source or self.files, self._selection(context)
        return [plan_ingest(sources, context.output / STORE, selection)]

    def _selection(self, context: Context) -> "Selection":
        from windthrow.pipelines.weather.ingest import selected

        return selected(bbox=self.bbox, start=context.start, end=context.end, fields=self.fields)
