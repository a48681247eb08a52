"""The published attributes: `values` has the column `area` and one for each attribute."""

from typing import TYPE_CHECKING

from windthrow.storage.location import Source
from windthrow.storage.publishing import Format, Output

if TYPE_CHECKING:
    import pandas as pd

ATTRIBUTES = Format(name="attributes", version=1, owns=("values", "rasters"), command="attributes")


def read_attributes(source: Source) -> "pd.DataFrame":
    from windthrow.storage import parquet

    return parquet.read(Output.open(source, ATTRIBUTES), "values")
