"""The [areas] and [attributes] sections of a study."""

from typing import TYPE_CHECKING, Annotated, Self

from pydantic import BeforeValidator, Field, model_validator

from windthrow.pipelines.runtime import summary
from windthrow.pipelines.study.section import Section, StudyPath, as_list

if TYPE_CHECKING:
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
            areas = read_areas(self.file, id=self.id, layer=self.layer, customers=self.customers)
            summary.count("areas", "invalid shapes repaired", areas.repaired)
        if areas is None or self.cell_km is not None:
            areas = grid_areas(self.cell_km or (), bbox=self.bbox, over=areas)
        summary.count("areas", "areas", len(areas))
        return areas
