"""The area x hour table, a block of hours at a time."""

from collections import defaultdict
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from windthrow.engine.stations.hours import HOUR_S, Reports
from windthrow.engine.stations.placement import Placement
from windthrow.engine.times import Period
from windthrow.engine.zonal import STATISTICS, Statistics, Weights, statistics
from windthrow.pipelines.runtime.jobs import Job
from windthrow.pipelines.stations.network import Measured
from windthrow.storage.area_values import encode_values
from windthrow.storage.publishing import Folder, Piece, key_of
from windthrow.storage.stations.lightning import Strikes
from windthrow.storage.stations.store import STATIONS

_VERSION = 1
# Area-hours times fields in a block: five columns of float32 each make this 80 MiB.
_BLOCK_VALUES = 2**22
_LONGEST_BLOCK_HOURS = 2**13
_DAY_HOURS = 24


@dataclass(frozen=True, kw_only=True)
class Layout:
    """What every block needs. `placements` has each field's placement and number of sites."""

    ids: NDArray[Any]
    placements: dict[str, tuple[Placement, int]]
    tiles: Weights | None
    settings: dict[str, Any]


@dataclass(frozen=True, kw_only=True)
class Block:
    """`hours` count from 1970, and each is the end of its hour."""

    hours: NDArray[np.int64]
    reports: dict[str, Reports]
    strikes: Strikes | None


def jobs(
    fields: dict[str, Measured], strikes: Strikes | None, layout: Layout, period: Period, areas: str
) -> list[Job]:
    """A job for each block that has data. Blocks lie on a fixed axis, so appending moves none."""
    width = max([len(layout.ids), *(field.sites for field in fields.values())])
    fitting = _BLOCK_VALUES // (width * len(layout.settings["units"]))
    length = min(1 << max(fitting.bit_length() - 1, 0), _LONGEST_BLOCK_HOURS)
    reports: dict[int, dict[str, Reports]] = defaultdict(dict)
    hours: dict[int, list[NDArray[np.int64]]] = defaultdict(list)
    for name, field in fields.items():
        for block, rows in _groups(field.reports.time // (HOUR_S * length)):
            part = reports[block][name] = field.reports.take(rows)
            hours[block].append(np.array([part.time.min(), part.time.max()]) // HOUR_S)
    if strikes is not None:
        lit = (strikes.days[:, None] * np.int64(_DAY_HOURS) + np.arange(1, _DAY_HOURS + 1)).ravel()
        lit = lit[period.holds(lit.view("M8[h]"))]
        for block, rows in _groups(lit // length):
            hours[block].append(lit[rows])
    places = {name: vars(placement) for name, (placement, _) in layout.placements.items()}
    shared = key_of(_VERSION, areas, places, layout.settings)
    found = []
    for block in sorted(hours):
        held = np.concatenate(hours[block])
        span = np.arange(held.min(), held.max() + 1)
        near = strikes and strikes.within(*(span[[0, -1]] - 1) // _DAY_HOURS)
        content = {name: [r.site, r.time, r.value] for name, r in reports[block].items()}
        key = key_of(shared, span, content, near and vars(near))
        name = str(np.datetime64(block * length, "h"))
        found.append(Job(name, key, Block(hours=span, reports=reports[block], strikes=near)))
    return found


def _groups(numbers: NDArray[np.int64]) -> list[tuple[int, NDArray[np.intp]]]:
    if not len(numbers):
        return []
    order = np.argsort(numbers, kind="stable")
    parts = np.split(order, np.flatnonzero(np.diff(numbers[order])) + 1)
    return [(int(numbers[rows[0]]), rows) for rows in parts]


def build_block(job: Job, folder: Folder, layout: Layout) -> Piece:
    block: Block = job.item
    results = {}
    for name, (placement, sites) in layout.placements.items():
        values = np.full((len(block.hours), sites), np.nan, np.float32)
        if (reports := block.reports.get(name)) is not None:
            values[reports.time // HOUR_S - block.hours[0], reports.site] = reports.value
        results[name] = placement.statistics(values)
    if layout.tiles is not None and block.strikes is not None:
        results["lightning"] = _lightning(block.strikes, block.hours, layout.tiles)
    columns = {
        f"{name}_{statistic}": values
        for name, result in sorted(results.items())
        for statistic, values in zip(STATISTICS, result, strict=True)
    }
    times = block.hours.astype("M8[h]").astype("M8[s]")
    data = encode_values(layout.ids, times, columns, STATIONS, layout.settings)
    meta = {"start": str(times[0]), "end": str(times[-1]), "rows": len(times) * len(layout.ids)}
    return folder.piece(job.name, job.key, {f"values/{job.name}.parquet": data}, meta)


def _lightning(strikes: Strikes, hours: NDArray[np.int64], tiles: Weights) -> Statistics:
    """Each day's strikes, shared equally among its hours."""
    result = Statistics.empty(len(hours), len(tiles))
    for day in strikes.days:
        daily = statistics(tiles, strikes.density(day)[None] / _DAY_HOURS)
        for column, values in zip(result, daily, strict=True):
            column[(hours - 1) // _DAY_HOURS == day] = values
    return result
