"""The [areas] and [attributes] sections of a study."""

from typing import TYPE_CHECKING, Annotated, Self

from pydantic import BeforeValidator, Field, model_validator

from windthrow.pipelines.runtime import summary
from windthrow.pipelines.study.section import Context, Section, StudyPath, StudyPaths, as_list

if TYPE_CHECKING:
    from windthrow.pipelines.places.attribute_stage import Request
    from windthrow.pipelines.runtime.jobs import StagePlan
    from windthrow.storage.areas import Areas


class AreasSection(Section):
    """Areas from a file, or a grid of `cell_km` over a box or over the file's shapes."""

    file: StudyPath | None = None
    id: str = "area"
    layer: str | None = None
    customers: str | None = None
    cell_km: (
        Annotated[tuple[float, ...], BeforeValidator(as_list), Field(min_length=1, max_length=2)]
        | None
    ) = None
    bbox: tuple[float, float, float, float] | None = None

    @model_validator(mode="after")
    def _check(self) -> Self:
        if self.file is None and (self.cell_km is None or self.bbox is None):
            raise ValueError("give `file`, or `cell_km` and `bbox` for a grid")
        if self.cell_km is None and self.bbox is not None:
            raise ValueError("`bbox` places a grid, so give `cell_km` too")
        if self.cell_km is not None and self.customers is not None:
            raise ValueError("a grid's cells have no `customers` column; give it in [attributes]")
        return self

    def read(self) -> "Areas":
        from windthrow.storage.areas import grid_areas, read_areas

        areas = None
        if self.file is not None:
            id = self.id if self.cell_km is None else None
            areas = read_areas(self.file, id=id, layer=self.layer, customers=self.customers)
            summary.count("areas", "invalid shapes repaired", areas.repaired)
        if areas is None or self.cell_km is not None:
            areas = grid_areas(self.cell_km or (), bbox=self.bbox, over=areas)
        summary.count("areas", "areas", len(areas))
        return areas


class AttributesSection(Section):
    """The settings of `pipelines.attributes`."""

    acs: StudyPaths = ()
    acs_year: int | None = None
    acs_url: str | None = None
    svi: StudyPath | None = None
    tables: StudyPaths = ()
    table_id: str | None = None
    columns: Annotated[tuple[str, ...], BeforeValidator(as_list)] = ()
    canopy: StudyPath | None = None
    land_cover: StudyPath | None = None
    tree_classes: Annotated[tuple[int, ...], BeforeValidator(as_list)] = ()
    population: StudyPath | None = None
    rasters: dict[str, StudyPath] = Field(default_factory=dict)
    customers: str | None = None

    def run(self, context: Context) -> None:
        from windthrow.pipelines.places.attribute_stage import publish

        areas = context.require_areas("attributes")
        publish(self._request(), areas, context.output / "attributes", **context.compute)

    def plan(self, context: Context) -> list["StagePlan"]:
        from windthrow.pipelines.places.attribute_stage import plan

        areas = context.require_areas("attributes")
        return [plan(self._request(), areas, context.output / "attributes")]

    def _request(self) -> "Request":
        from windthrow.pipelines.places.attribute_stage import Request

        return Request(**self.model_dump())
