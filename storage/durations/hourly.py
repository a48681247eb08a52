"""Tables of area and hour, as arrays filed under the hour at which each value was known."""

import mmap
import re
from collections.abc import Iterator, Sequence

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from windthrow.engine.durations.inputs import HOUR_S, Hourly
from windthrow.engine.errors import InputError
from windthrow.storage import parquet
from windthrow.storage.area_values import ZONAL
from windthrow.storage.durations.sources import TIME, Reader, stored
from windthrow.storage.stations.store import STATIONS
from windthrow.storage.tables import (
    TableSource,
    describe,
    find_column,
    mostly_numbers,
    read_batches,
    read_header,
    refuse,
    to_numbers,
)
from windthrow.storage.weather.store import WEATHER

MAX_VALUES = 2_000_000_000
LIGHTNING = "lightning_mean"
_ISSUED = ("issued", "issue_time", "issued_at", "init_time", "reference_time")
_PLACES = ("lon", "lat", "longitude", "latitude")
_BLOCK_HOURS = 256
_LARGEST = float(np.finfo(np.float16).max)
_NO_ISSUE = np.int32(np.iinfo(np.int32).min)


class _Table:
    """`columns` maps our names, such as `gust_mean`, to the table's."""

    def __init__(self, source: TableSource, reader: Reader) -> None:
        self.name, self._source, self._reader = describe(source), source, reader
        self._output = stored(source, ZONAL, STATIONS)
        if self._output:
            header = [
                f"{n}_{kind}" for n in self._output.settings["units"] for kind in ("mean", "std")
            ]
        elif stored(source, WEATHER):
            raise InputError(f"{self.name} is a grid. Give what `windthrow zonal` makes of it.")
        else:
            header = read_header(source, expected=[reader.area, TIME])
        self.has_issues = find_column(header, _ISSUED) is not None
        plain = {re.sub(r"\W+", "_", name.lower()).strip("_"): name for name in header if name}
        self.columns = {n: old for n, old in plain.items() if n.endswith(("_mean", "_std"))}
        if not any(name.endswith("_mean") for name in self.columns):
            keys = (*reader.area, *TIME, *_ISSUED, *_PLACES)
            others = {n: old for n, old in plain.items() if not find_column(keys, n)}
            sample = next(
                read_batches(source, required=[reader.area, TIME, *others.values()]), None
            )
            self.columns = {
                f"{n}_mean": old
                for n, old in others.items()
                if sample is None or sample[old].isna().all() or mostly_numbers(sample[old])
            }
        self.columns.pop("lightning_std", None)

    def delay_hours(self, name: str) -> int:
        """The stations stage copies a report to the hours before it, when it was not yet known."""
        steps = self._output.settings.get("steps_s", {}) if self._output else {}
        return max(-(-steps.get(name.rpartition("_")[0], HOUR_S) // HOUR_S) - 1, 0)

    def batches(self, names: Sequence[str]) -> Iterator[tuple[pd.DataFrame, NDArray, NDArray]]:
        """The rows in the areas, with their positions and times."""
        columns, reader, matched = [self.columns[name] for name in names], self._reader, 0
        if self._output:
            parts = (
                parquet.decode(f, ["area", "time", *columns]) for f in self._output.files("values/")
            )
            frames: Iterator[pd.DataFrame] = (part.to_pandas(categories=["area"]) for part in parts)
        else:
            frames = read_batches(
                self._source,
                text=[reader.area],
                required=[reader.area, TIME, *columns],
                optional=[_ISSUED],
                categorical=["area"],
            )
        for frame in frames:
            area = reader.positions(frame["area"])
            if outside := int((area < 0).sum()):
                reader.dropped["hourly rows of other areas"] += outside
                frame, area = frame[area >= 0], area[area >= 0]
            if len(frame):
                matched += len(frame)
                time = reader.seconds(frame["time"], self.name)
                if not self._output:
                    self._refuse_conflicts(frame, time * len(reader.ids) + area)
                yield frame, area, time
        if not matched:
            raise InputError(f"{self.name} has no row for any area. Check the ids in both.")

    def _refuse_conflicts(self, frame: pd.DataFrame, cell: NDArray) -> None:
        """Of an ensemble's members, say, only the last would otherwise count."""
        if (np.diff(np.sort(cell)) == 0).any():
            rows = frame.assign(area=cell, time=0)
            repeated = (
                rows.duplicated(rows.columns.intersection(["area", "issued"])) & ~rows.duplicated()
            )
            problem = "is on an earlier row of its area too, with other values. Keep one of them."
            refuse(frame["time"], repeated, source=self.name, problem=problem)

    def numbers(self, frame: pd.DataFrame, name: str) -> NDArray[np.float16]:
        cells = frame[self.columns[name]]
        values = cells.to_numpy() if cells.dtype == "f4" else to_numbers(cells, source=self.name)
        problem = f"is over {_LARGEST:,.0f}. Give it in a larger unit, such as hPa."
        refuse(cells, np.abs(values) > _LARGEST, source=self.name, problem=problem)
        return np.asarray(values, np.float16)


def _returnable(shape: tuple[int, ...], fill: np.generic) -> NDArray:
    """A filled array whose memory goes back to the system when freed, as the heap's may not."""
    array = np.ndarray(shape, fill.dtype, mmap.mmap(-1, int(np.prod(shape)) * fill.itemsize))
    array.fill(fill)
    return array


class _Blocks:
    """An array that grows with the hours put into it, in any order."""

    def __init__(self, areas: int, names: Sequence[str]) -> None:
        self.names, self._shape = list(names), (_BLOCK_HOURS, areas, len(names))
        self._blocks: dict[int, NDArray[np.float16]] = {}
        self._issues: dict[int, NDArray[np.int32]] = {}

    def put(self, hour: NDArray, area: NDArray, values: dict[str, NDArray]) -> None:
        for number, rows, cell in self._cells(hour, area):
            if number not in self._blocks:
                self._refuse_too_many([number, *self._blocks])
                self._blocks[number] = _returnable(self._shape, np.float16(np.nan))
            block = self._blocks[number].reshape(-1, len(self.names))
            for name, column in values.items():
                block[cell, self.names.index(name)] = column[rows]

    def newest(self, hour: NDArray, area: NDArray, issued: NDArray) -> NDArray[np.bool_]:
        """Which rows are of the latest issue so far for their hour and area."""
        newest, minute = np.zeros(len(hour), bool), (issued // 60).astype(np.int32)
        for number, rows, cell in self._cells(hour, area):
            if number not in self._issues:
                self._refuse_too_many([number, *self._issues])
                self._issues[number] = _returnable(self._shape[:2], _NO_ISSUE).ravel()
            np.maximum.at(self._issues[number], cell, minute[rows])
            newest[rows] = self._issues[number][cell] == minute[rows]
        return newest

    def joined(self) -> Hourly | None:
        """Frees each block once it is copied, so that memory does not double."""
        self._issues.clear()
        if all(np.isnan(block).all() for block in self._blocks.values()):
            return None
        numbers = range(min(self._blocks), max(self._blocks) + 1)
        values = np.empty((len(numbers), *self._shape), np.float16)
        for n, number in enumerate(numbers):
            values[n] = self._blocks.pop(number, np.nan)
        return Hourly(numbers[0] * _BLOCK_HOURS, values.reshape(-1, *self._shape[1:]), self.names)

    def _cells(self, hour: NDArray, area: NDArray) -> Iterator[tuple[int, NDArray, NDArray]]:
        number, within = np.divmod(hour, _BLOCK_HOURS)
        order = np.argsort(number, kind="stable")
        for rows in (
            np.split(order, np.flatnonzero(np.diff(number[order])) + 1) if len(hour) else ()
        ):
            yield int(number[rows[0]]), rows, within[rows] * self._shape[1] + area[rows]

    def _refuse_too_many(self, numbers: list[int]) -> None:
        if (max(numbers) - min(numbers) + 1) * np.prod(self._shape) > MAX_VALUES:
            raise InputError(
                f"The hourly table spans over {MAX_VALUES:,} values (hours x areas x columns), "
                "which is the limit. Choose fewer fields, or a shorter period."
            )


def read_weather(
    sources: Sequence[TableSource],
    reader: Reader,
    span: tuple[int, int],
    *,
    fields: Sequence[str] = (),
    names: Sequence[str] | None = None,
) -> tuple[Hourly, Hourly | None]:
    """The weather within `span`, and the lightning. A column comes from the first source with it.

    `fields` chooses among the fields. `names` instead gives the columns that a model needs.
    """
    tables = [_Table(source, reader) for source in sources]
    owners = {name: table for table in reversed(tables) for name in table.columns}
    label = " and ".join(table.name for table in tables)
    names = _chosen([name for name in owners if name != LIGHTNING], label, fields, names)
    weather, lightning = _Blocks(len(reader.ids), names), _Blocks(len(reader.ids), [LIGHTNING])
    for table in tables:
        own = [name for name in (*names, LIGHTNING) if owners.get(name) is table]
        for frame, area, time in table.batches(own) if own else ():
            rows = (time >= span[0]) & (time <= span[1])
            values = {name: table.numbers(frame, name)[rows] for name in own}
            hour, area = -(-time[rows] // HOUR_S), area[rows]
            if LIGHTNING in values:
                lightning.put(hour, area, {LIGHTNING: values.pop(LIGHTNING)})
            for delay in {table.delay_hours(name) for name in values}:
                late = {n: column for n, column in values.items() if table.delay_hours(n) == delay}
                weather.put(hour + delay, area, late)
    if (found := weather.joined()) is None:
        raise InputError(f"{label} has no weather in the period. Check the start and the end.")
    return found, lightning.joined()


def read_forecast(
    source: TableSource,
    reader: Reader,
    span: tuple[int, int],
    *,
    ahead_s: int,
    lead_hours: float | None,
    names: Sequence[str] | None = None,
) -> Hourly | None:
    """Under each hour, the latest forecast issued by then for `ahead_s` later; None if none was."""
    table = _Table(source, reader)
    if not table.has_issues and lead_hours is None:
        raise InputError(
            f"{table.name} does not say when each forecast was issued. Add a column 'issued', "
            "or give the least lead of its rows with --forecast-lead-hours."
        )
    names = _chosen(list(table.columns), table.name, (), names)
    blocks = _Blocks(len(reader.ids), names)
    for frame, area, time in table.batches(names):
        hour = -(-(time - ahead_s) // HOUR_S)
        rows = (hour * HOUR_S >= span[0]) & (hour * HOUR_S <= span[1])
        if table.has_issues:
            issued = reader.seconds(frame["issued"], table.name)
            rows &= issued <= hour * HOUR_S
            rows[rows] = blocks.newest(hour[rows], area[rows], issued[rows])
        else:
            rows &= (lead_hours or 0) * HOUR_S >= ahead_s
        blocks.put(hour[rows], area[rows], {n: table.numbers(frame, n)[rows] for n in names})
    return blocks.joined()


def _chosen(
    found: list[str], label: str, fields: Sequence[str], names: Sequence[str] | None
) -> list[str]:
    known = sorted(name.removesuffix("_mean") for name in found if name.endswith("_mean"))
    fields = fields or known
    names = names or sorted(
        {f"{field}_mean" for field in fields} | {f"{field}_std" for field in fields} & set(found)
    )
    if absent := [name for name in names if name not in found]:
        raise InputError(
            f"{label} has no column '{absent[0]}', which the duration model reads. "
            f"Its fields are: {', '.join(known) or 'none'}. Add it, or fit on those."
        )
    if not names:
        raise InputError(f"{label} has no weather field. Add a column such as gust_mean.")
    return list(names)
