"""From a table's parts to the rows that can be learnt from."""

from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager

import numpy as np
import pandas as pd

from windthrow.engine.errors import InputError
from windthrow.engine.models.columns import Columns
from windthrow.engine.models.rows import Array, Profile, Rows
from windthrow.pipelines.runtime import summary
from windthrow.pipelines.runtime.compute import Compute
from windthrow.storage.training_table.parts import Part, Reader, Table
from windthrow.storage.training_table.roles import MAX_LEVELS, Choice, choose_columns

Tally = Counter[str]


def columns_of(table: Table, choice: Choice, stage: str) -> Columns:
    columns, unused = choose_columns(table, choice)
    if unused:
        kinds = f"neither numbers nor text with at most {MAX_LEVELS} values"
        summary.remark(stage, f"not features, being {kinds}: {', '.join(unused)}")
    return columns


def parts_for(table: Table, compute: Compute) -> list[Part]:
    """The parts as task arguments. A cluster computes a Dask frame's partitions itself."""
    if compute.client is not None and hasattr(table.parts[0], "dask"):
        return compute.client.compute(table.parts)
    return table.parts


@contextmanager
def naming(source: str) -> Iterator[None]:
    """Put the table's name before what the engine, which knows no files, says is wrong."""
    try:
        yield
    except InputError as error:
        raise type(error)(f"{source}: {error}") from None


def usable_rows(frame: pd.DataFrame, columns: Columns, source: str) -> tuple[Rows, Array, Tally]:
    """The rows with a label and weather, which of the frame's they are, and a count of the rest."""
    with naming(source):
        rows = columns.rows(frame, labelled=True)
    labelled = ~np.isnan(rows.y)
    usable = labelled & columns.has_weather(rows)
    tally = {
        "rows used": usable,
        "rows left out, with no label": ~labelled,
        "rows left out, with no weather": labelled & ~usable,
        "rows used for occurrence only, with no exposure": usable & np.isnan(rows.exposure),
    }
    counts = Counter({label: int(mask.sum()) for label, mask in tally.items()})
    return rows if usable.all() else rows[usable], usable, counts


def load_part(
    part: Part, reader: Reader, columns: Columns, share: int = 0, shares: int = 1
) -> tuple[Rows, Profile, Tally]:
    frame = reader(part)
    frame = frame.iloc[len(frame) * share // shares : len(frame) * (share + 1) // shares]
    rows, _, tally = usable_rows(frame, columns, reader.source)
    return rows, Profile.of(rows), tally


def require_outages(
    profile: Profile, tally: Tally, columns: Columns, source: str, stage: str
) -> None:
    """Report the rows used and left out, and refuse a table that can teach nothing."""
    for label, number in tally.items():
        summary.count(stage, label, number)
    if not profile.rows:
        raise InputError(
            f"{source} has no row with both {columns.label} and weather. "
            "Check that the outages and the weather cover the same events."
        )
    if not profile.outages:
        raise InputError(
            f"{source} has no outage: {columns.label} is never above 0. Add events with damage."
        )
    if not profile.rated:
        raise InputError(
            f"{source} has no outage in a row with {columns.exposure} above 0. "
            "Fill that column in, or ignore it."
        )
