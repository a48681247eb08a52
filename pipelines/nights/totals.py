"""Nightly predictions summed to event totals, as Zhu and Quiring (2025) compare whole storms."""

import pandas as pd

from windthrow.pipelines.runtime import summary
from windthrow.pipelines.runtime.compute import Scheduler, connect
from windthrow.storage.location import Source
from windthrow.storage.tables import TableSource, describe, read_table, to_numbers, write_table

_TASK_ROWS = 1_000_000


def event_totals(
    predictions: TableSource,
    *,
    to: Source | None = None,
    workers: int | None = None,
    scheduler: Scheduler = None,
) -> pd.DataFrame:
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
    table = table.assign(nights=1)[[*keys, *summed, "nights"]]
    parts = [table.iloc[n : n + _TASK_ROWS] for n in range(0, max(len(table), 1), _TASK_ROWS)]
    with connect(workers, scheduler) as compute:
        totals = _sum(pd.concat(compute.map(_sum, parts, label="totals", shared=[keys])), keys)
    summary.count("totals", "rows read", len(table))
    if to is not None:
        write_table(totals, to)
        summary.count("totals", "rows written", len(totals))
    return totals


def _sum(table: pd.DataFrame, keys: list[str]) -> pd.DataFrame:
    return table.groupby(keys, observed=True).sum(skipna=False).reset_index()
