"""The settings of the duration stage, and the [duration] section of a study."""

from typing import TYPE_CHECKING, Annotated, Any, Literal, Self

from pydantic import BeforeValidator, ConfigDict, Field, StringConstraints, model_validator

from windthrow.engine.durations.design import Design
from windthrow.engine.times import Period
from windthrow.pipelines.runtime.jobs import StagePlan
from windthrow.pipelines.study.section import Context, FolderOrName, Section, StudyPath, as_list

if TYPE_CHECKING:
    from windthrow.pipelines.durations.request import Request

STAGE = "duration"
Experiment = Literal["baselines", "ablations", "horizons", "seasons"]
_Word = Annotated[str, StringConstraints(strip_whitespace=True, min_length=1)]
_Words = Annotated[tuple[_Word, ...], BeforeValidator(as_list)]
_Time = Annotated[str, BeforeValidator(str)]


class Rules(Section):
    """See docs/duration.md."""

    model_config = ConfigDict(allow_inf_nan=False)

    model: Literal["xgboost", "hmn"] = "xgboost"
    experiments: Annotated[tuple[Experiment, ...], BeforeValidator(as_list)] = ()
    causes: _Words = Field(("weather",), min_length=1)
    validation_start: _Time | None = None
    test_start: _Time | None = None
    horizon_hours: float = Field(3, ge=0, le=48, multiple_of=0.5)
    window_hours: int = Field(6, ge=1, le=24)
    history_hours: int = Field(12, ge=1, le=72)
    fields: _Words = ()
    cover_columns: _Words = ()
    forecast_lead_hours: float | None = Field(None, ge=0)
    encoders: dict[str, FolderOrName] = Field(default_factory=dict)
    alpha: float = Field(0.8, gt=0)
    beta: float = Field(0.2, ge=0)
    neighbours: int = Field(8, ge=1, le=256)
    dimensions: int = Field(16, ge=1, le=256)
    text_dimensions: int = Field(16, ge=1, le=256)
    timezone: str | None = None
    date_order: Literal["dmy", "mdy"] | None = None

    @model_validator(mode="after")
    def _periods_in_order(self) -> Self:
        validation, test = (Period.of(t).start for t in (self.validation_start, self.test_start))
        if validation is not None and test is not None and test <= validation:
            raise ValueError("the test must start after the validation. Swap them")
        return self

    @property
    def design(self) -> Design:
        return Design(**self.model_dump(include=set(Design.__dataclass_fields__)))


class DurationSection(Rules):
    """Outages, weather and lightning come from the study's other stages."""

    lines: StudyPath | None = None
    land_cover: StudyPath | None = None
    forecast: StudyPath | None = None
    posts: StudyPath | None = None

    def run(self, context: Context, stages: list[str]) -> None:
        """`stages` names those of zonal, stations and attributes that the study has."""
        from windthrow.pipelines.durations.stage import publish

        publish(self._request(context, stages), context.output / STAGE, **context.compute)

    def plan(self, context: Context, stages: list[str]) -> list[StagePlan]:
        from windthrow.pipelines.durations.stage import plan

        return [plan(self._request(context, stages), context.output / STAGE)]

    def outline(self) -> list[StagePlan]:
        """What is known before the earlier stages have run. Checks that the files are there."""
        from windthrow.storage.location import Location

        for path in filter(None, (self.lines, self.land_cover, self.forecast, self.posts)):
            Location.of(path).require()
        return [StagePlan(stage=STAGE, tasks=None)]

    def _request(self, context: Context, stages: list[str]) -> "Request":
        from windthrow.pipelines.durations.request import Request
        from windthrow.storage.attributes.store import read_attributes
        from windthrow.storage.durations.places import COVER_ATTRIBUTES

        cover: Any = self.land_cover
        if cover is None and "attributes" in stages:
            folder = context.output / "attributes"
            if self.cover_columns or set(COVER_ATTRIBUTES) & set(read_attributes(folder)):
                cover = folder
        return Request(
            areas=context.require_areas(STAGE),
            outages=context.output / "outages",
            weather=[context.output / name for name in ("zonal", "stations") if name in stages],
            lines=self.lines,
            land_cover=cover,
            forecast=self.forecast,
            posts=self.posts,
            rules=Rules(**self.model_dump(include=set(Rules.model_fields))),
            period=Period.of(context.start, context.end),
        )
