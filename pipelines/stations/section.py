"""The [stations] section of a study."""

from typing import TYPE_CHECKING, Literal

from pydantic import Field

from windthrow.engine.times import Period
from windthrow.pipelines.study.section import Context, Section, StudyPath, StudyPaths

if TYPE_CHECKING:
    from windthrow.pipelines.runtime.jobs import StagePlan
    from windthrow.pipelines.stations.stage import Request


class StationsSection(Section):
    """The settings of `pipelines.station_weather`."""

    files: StudyPaths = ()
    sites: StudyPath | None = None
    site_id: str | None = None
    units: dict[str, str] = Field(default_factory=dict)
    timezone: str | None = None
    date_order: Literal["dmy", "mdy"] | None = None
    max_distance_km: float = Field(default=50.0, ge=0)
    open_meteo: bool = False
    open_meteo_url: str | None = None

    def run(self, context: Context) -> None:
        from windthrow.pipelines.stations.stage import publish

        areas = context.require_areas("stations")
        publish(self._request(context), areas, context.output / "stations", **context.compute)

    def plan(self, context: Context) -> list["StagePlan"]:
        from windthrow.pipelines.stations.stage import plan

        areas = context.require_areas("stations")
        return [plan(self._request(context), areas, context.output / "stations")]

    def _request(self, context: Context) -> "Request":
        from windthrow.pipelines.stations.stage import Request

        return Request(period=Period.of(context.start, context.end), **self.model_dump())
