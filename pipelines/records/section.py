"""The settings of the outages stage, and the [outages] section of a study."""

import re
from collections.abc import Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING, Annotated, Literal

from pydantic import BeforeValidator, ConfigDict, Field, StringConstraints

from windthrow.engine.errors import InputError
from windthrow.engine.times import Period
from windthrow.pipelines.study.section import Context, Section, StudyPath, StudyPaths, as_list

if TYPE_CHECKING:
    import pandas as pd

    from windthrow.pipelines.records.stage import Request
    from windthrow.pipelines.runtime.jobs import StagePlan
    from windthrow.storage.publishing import Output

STAGE = "outages"
_NO_EVENTS = (
    'No event was found in the outages. In [events], set source = "weather" to take every windy '
    "spell, or give a `file` of events. Or set a `threshold_customers` in [outages] that the "
    "record reaches."
)
_OPTIONS = {
    r"(?:--column |(?<= or )(?=lon=)|(?<= and )(?=lat=))(\w+)=(\w+)": r'columns.\1 = "\2"',
    r'--column (\w+)=(?=")': r"columns.\1 = ",
    "--unlisted zero": 'unlisted = "zero"',
    "--lines": "`lines`",
}
_Word = Annotated[str, StringConstraints(strip_whitespace=True, min_length=1)]
_Words = Annotated[tuple[_Word, ...], BeforeValidator(as_list)]


class FeedRules(Section):
    """The settings on which the series depends. See docs/outages.md."""

    model_config = ConfigDict(allow_inf_nan=False)

    timezone: str | None = None
    date_order: Literal["dmy", "mdy"] | None = None
    columns: dict[str, str] = Field(default_factory=dict)
    causes: _Words = ()
    exclude_causes: _Words = ()
    unlisted: Literal["zero", "missing"] | None = None
    gap_hours: float | None = Field(None, gt=0)
    stuck_hours: float = Field(24, gt=0)


class Rules(FeedRules):
    """With the settings that make events and labels from the series."""

    threshold_customers: float | None = Field(None, gt=0)
    merge_hours: float = Field(3, ge=0)
    bridge_hours: float = Field(48, ge=0)
    min_coverage: float = Field(0.5, ge=0, le=1)


class OutagesSection(Rules):
    files: StudyPaths
    lines: StudyPath | None = None
    population: StudyPath | None = None

    def run(
        self, context: Context, events: "pd.DataFrame | None" = None, *, needs_events: bool = True
    ) -> "Output":
        """Without `events`, they come from the threshold or the feed's storm flag."""
        from windthrow.pipelines.records.stage import publish

        request = self._request(context, events)
        with _errors_of_a_study():
            output = publish(request, context.output / STAGE, reword=_with_keys, **context.compute)
        if needs_events and not output.meta["events"]:
            raise InputError(_NO_EVENTS)
        return output

    def plan(self, context: Context, events: "pd.DataFrame | None" = None) -> "list[StagePlan]":
        from windthrow.pipelines.records.stage import plan

        with _errors_of_a_study():
            return [plan(self._request(context, events), context.output / STAGE)]

    def _request(self, context: Context, events: "pd.DataFrame | None") -> "Request":
        from windthrow.pipelines.records.stage import Request
        from windthrow.storage.outages.sources import find_files

        return Request(
            files=find_files(self.files, besides=[self.lines, context.output / STAGE]),
            areas=context.areas,
            area_id=None if context.areas is None else context.areas.id_column,
            rules=Rules(**self.model_dump(include=set(Rules.model_fields))),
            lines=self.lines,
            population=self.population,
            events=events,
            period=Period.of(context.start, context.end),
        )


def _with_keys(message: str) -> str:
    """The message with the study's keys in place of options that `run` does not have."""
    for option, key in _OPTIONS.items():
        message = re.sub(option, key, message)
    return message


@contextmanager
def _errors_of_a_study() -> Iterator[None]:
    try:
        yield
    except InputError as error:
        if (changed := _with_keys(str(error))) == str(error):
            raise
        raise InputError(f"[outages]: {changed}") from None
