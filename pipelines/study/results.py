"""What a study's folder holds."""

from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING

import pyarrow as pa

from windthrow.storage import parquet
from windthrow.storage.catalogue import Catalogue
from windthrow.storage.cube import Cube
from windthrow.storage.location import Location
from windthrow.storage.models import Evaluation, Model
from windthrow.storage.predictions import PredictionFile
from windthrow.storage.publishing import Output
from windthrow.storage.training_table import TABLE
from windthrow.storage.weather.store import WEATHER

if TYPE_CHECKING:
    import pandas as pd
    import xarray as xr


@dataclass(frozen=True)
class Results:
    """Each part is read when it is first used."""

    folder: Location

    @cached_property
    def weather(self) -> "xr.Dataset":
        """Lazy, over the range that the store holds."""
        return Cube.open(self.folder / "weather.zarr", WEATHER).to_xarray()

    @cached_property
    def storms(self) -> Catalogue:
        return Catalogue(self.folder / "storms")

    @cached_property
    def table(self) -> "pd.DataFrame":
        """The area x event table."""
        files = Output.open(self.folder / "table", TABLE).files()
        return parquet.to_frame(pa.concat_tables(map(parquet.decode, files)))

    @cached_property
    def model(self) -> Model:
        return Model.open(self.folder / "model")

    @cached_property
    def evaluation(self) -> Evaluation:
        """Held-out `scores` and `predictions`."""
        return Evaluation.open(self.folder / "evaluation")

    @cached_property
    def predictions(self) -> "pd.DataFrame":
        """For every row of the table, from the model that was fitted on all of them."""
        return PredictionFile((self.folder / "predictions.parquet").require()).read()
