"""The [forecast] and [risk] sections of a study. `run` does not use them."""

from typing import Annotated

from pydantic import BeforeValidator, Field

from windthrow.pipelines.study.section import Section, StudyPath, StudyPaths, as_list

RETURN_PERIODS_YEARS = (2.0, 5.0, 10.0, 25.0, 50.0, 100.0)


class ForecastSection(Section):
    """Defaults for the options of `forecast` that have the same names."""

    model: StudyPath | None = None
    region: str | None = None
    levels: dict[str, Annotated[float, Field(gt=0, allow_inf_nan=False)]] = Field(
        default_factory=dict
    )
    overlap: StudyPaths = ()
    damage_model: StudyPath | None = None
    open_meteo_url: str | None = None


class RiskSection(Section):
    """Defaults for the options of `risk` that have the same names."""

    model: StudyPath | None = None
    what_if: Annotated[tuple[str, ...], BeforeValidator(as_list)] = ()
    return_periods_years: Annotated[tuple[float, ...], BeforeValidator(as_list)] = (
        RETURN_PERIODS_YEARS
    )
