"""The [events] and [table] sections of a study."""

from typing import TYPE_CHECKING, Annotated, ClassVar, Literal, Self, get_args

from pydantic import BeforeValidator, Field, model_validator

from windthrow.engine.features.windows import WindRule
from windthrow.pipelines.study.section import Section, StudyPath, as_list

if TYPE_CHECKING:
    import pandas as pd

Label = Literal["customers_out", "outages", "customer_hours"]
Names = Annotated[tuple[str, ...], BeforeValidator(as_list)]


class EventsSection(Section):
    """Events come from a `file`, the outages or the weather: by default, the first there is."""

    file: StudyPath | None = None
    timezone: str | None = None
    date_order: Literal["dmy", "mdy"] | None = None
    source: Literal["outages", "weather"] | None = None
    gust_ms: float = Field(default=WindRule.gust_ms, gt=0)
    area_share: float = Field(default=WindRule.area_share, gt=0, le=1)
    margin_hours: int = Field(default=WindRule.margin_hours, ge=1, le=240)

    @model_validator(mode="after")
    def _check(self) -> Self:
        of_file = {"file", "timezone", "date_order"}
        given = self.model_fields_set
        if unused := sorted(given - of_file if self.file else given & of_file):
            case = "with" if self.file else "without"
            raise ValueError(f"`{unused[0]}` has no effect {case} a `file`. Remove it")
        return self

    @property
    def rule(self) -> WindRule:
        return WindRule(**self.model_dump(include=set(WindRule.__annotations__)))

    def read(self) -> "pd.DataFrame | None":
        from windthrow.storage.outages.events import read_events

        if self.file is None:
            return None
        return read_events(self.file, timezone=self.timezone, date_order=self.date_order)


class TableSection(Section):
    LABELS: ClassVar[tuple[str, ...]] = get_args(Label)

    label: Label = "customers_out"
    features: Annotated[Names, Field(min_length=1)] | None = None
    extra_features: Names = ()
    near_km: float = Field(default=30, ge=0.1, le=2000)
    min_coverage: float = Field(default=0.9, gt=0, le=1)
