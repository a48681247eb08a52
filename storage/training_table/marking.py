"""Training tables: one row an area and event, or a storm object, with the role of each column."""

from collections.abc import Mapping
from typing import TYPE_CHECKING, Any, Literal, get_args

import pyarrow as pa

from windthrow.storage.parquet import encode
from windthrow.storage.publishing import Format

if TYPE_CHECKING:
    import pandas as pd

Role = Literal["key", "label", "exposure", "feature"]
# Parts are named part-<anything>.parquet, so that pandas and Dask open the folder as one table.
TABLE = Format(name="table", version=1, owns=(), command="run")


def encode_table(
    frame: "pd.DataFrame | pa.Table",
    *,
    roles: Mapping[str, Role],
    settings: dict[str, Any],
    units: Mapping[str, str] | None = None,
) -> memoryview:
    """One Parquet part. Every column needs a role, so that none becomes a feature by oversight.

    A model keeps the `settings` and `units` of its table. The exposure is a feature too.
    """
    table = (
        frame if isinstance(frame, pa.Table) else pa.Table.from_pandas(frame, preserve_index=False)
    )
    if unmarked := [name for name in table.column_names if roles.get(name) not in get_args(Role)]:
        raise ValueError(f"These columns have no role: {', '.join(unmarked)}")
    fields = []
    for field in table.schema:
        marks = {"role": roles[field.name], "units": (units or {}).get(field.name, "")}
        fields.append(field.with_metadata(marks))
    marked = pa.Table.from_arrays(table.columns, schema=pa.schema(fields, table.schema.metadata))
    return encode(marked, TABLE, settings)
