"""What every section of a study file has in common. Each subject defines its own section."""

import os
from dataclasses import dataclass
from typing import TYPE_CHECKING, Annotated, Any

from pydantic import (
    AfterValidator,
    BaseModel,
    BeforeValidator,
    ConfigDict,
    StringConstraints,
    ValidationInfo,
)

from windthrow.engine.errors import InputError
from windthrow.engine.times import Instant
from windthrow.pipelines.runtime.compute import Scheduler
from windthrow.storage.location import Location

if TYPE_CHECKING:
    from windthrow.storage.areas import Areas


class Section(BaseModel):
    """Frozen settings in which an unknown key is an error."""

    model_config = ConfigDict(frozen=True, extra="forbid")


class NamedPath(str):
    """Marks the settings that are paths, which `submit` must tell from other text."""


def _from_study_folder(path: str, info: ValidationInfo) -> str:
    path = os.path.expanduser(path)
    if "://" in path or os.path.isabs(path) or not info.context:
        return NamedPath(path)
    return NamedPath(f"{info.context['folder']}/{path}")


def _folder_or_name(text: str, info: ValidationInfo) -> str:
    path = _from_study_folder(text, info)
    return path if os.path.isdir(path) else text


def as_list(value: Any) -> Any:
    """Let a setting that takes several values take a single one too."""
    return value if isinstance(value, list | tuple) else [value]


# A path or URL. A relative path starts at the study file.
StudyPath = Annotated[str, AfterValidator(_from_study_folder)]
# A model's name on a hub, unless a local folder has that name.
FolderOrName = Annotated[str, StringConstraints(min_length=1), AfterValidator(_folder_or_name)]
StudyPaths = Annotated[tuple[StudyPath, ...], BeforeValidator(as_list)]


@dataclass(frozen=True, kw_only=True)
class Context:
    """What a section's `run` and `plan` are given. Outputs have fixed names under `output`."""

    output: Location
    start: Instant | None = None
    end: Instant | None = None
    areas: "Areas | None" = None
    workers: int | None = None
    scheduler: Scheduler = None

    @property
    def compute(self) -> dict[str, Any]:
        """The `workers` and `scheduler` arguments of a stage."""
        return {"workers": self.workers, "scheduler": self.scheduler}

    def require_areas(self, section: str) -> "Areas":
        if self.areas is None:
            raise InputError(f"[{section}] needs areas. Add an [areas] section to the study.")
        return self.areas
