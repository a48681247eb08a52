"""The output of `windthrow duration`. See docs/duration.md."""

from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING, Self

from windthrow.storage.location import Source
from windthrow.storage.publishing import Format, Output

if TYPE_CHECKING:
    import pandas as pd

    from windthrow.engine.durations.model import DurationModel

TABLES = ("outlook", "scores", "confusion", "predictions", "network", "edges")
DURATION = Format(
    name="duration", version=1, owns=(*TABLES, "model", "experiments", "posts"), command="duration"
)


@dataclass(frozen=True)
class Durations:
    """Each part is read when it is used."""

    output: Output

    @classmethod
    def open(cls, source: Source) -> Self:
        return cls(Output.open(source, DURATION))

    @cached_property
    def model(self) -> "DurationModel":
        from windthrow.storage.durations.models import model_from

        return model_from({file.path: file.read() for file in self.output.files("model/")})

    @property
    def notes(self) -> list[str]:
        """Where the outlook has skill, and where it has none."""
        return self.output.pieces["model"].meta["notes"]

    @property
    def outlook(self) -> "pd.DataFrame":
        """For each area, the chances in the window that follows the latest weather."""
        return self._table("outlook")

    @property
    def scores(self) -> "pd.DataFrame":
        return self._table("scores")

    @property
    def confusion(self) -> "pd.DataFrame":
        return self._table("confusion")

    @property
    def predictions(self) -> "pd.DataFrame":
        """The chances that were issued for each outage of the test period, beside its class."""
        return self._table("predictions")

    @property
    def network(self) -> "pd.DataFrame":
        """The statistics of one day's snapshot, whose links are in `edges`."""
        return self._table("network")

    @property
    def edges(self) -> "pd.DataFrame":
        return self._table("edges")

    @property
    def experiments(self) -> "dict[str, pd.DataFrame]":
        paths = (file.path.split("/") for file in self.output.files("experiments/"))
        return {name: self._table(f"experiments/{name}") for _, name, _ in paths}

    def _table(self, name: str) -> "pd.DataFrame":
        from windthrow.storage import parquet

        return parquet.read(self.output, name)
