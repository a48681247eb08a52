"""Nightly predictions summed to event totals, as Zhu and Quiring (2025) compare whole storms."""

import pandas as pd

from windthrow.storage.location import Source
from windthrow.storage.tables import TableSource, describe, read_table, to_numbers, write_table


def event_totals(predictions: TableSource, *, to: Source | None = None) -> pd.DataFrame:
    """`expected`, and `customers_out` if given, summed over the `nights` of each area and event.

    A total counts customer-nights, and only the nights on which the area was observed.
    """
    table = read_table(
        predictions,
        text=("area", "event"),
        required=("area", "event", "expected"),
        optional=("model", "customers_out"),
        only=True,
    )
    keys = [name for name in ("model", "area", "event") if name in table]
    summed = [name for name in ("expected", "customers_out") if name in table]
    for name in summed:
        table[name] = to_numbers(table[name], source=describe(predictions))
    groups = table.groupby(keys, observed=True)
    totals = groups[summed].sum(skipna=False).assign(nights=groups.size()).reset_index()
    if to is not None:
        write_table(totals, to)
    return totals
