"""What an ingest has to do, worked out without writing anything.

Two kinds of receipt spare a rerun its work. The store's lists the files that were ingested
whole, which need not even be opened. Each block's lists what every file gave it, so that an
interrupted ingest resumes.
"""

from collections import Counter, defaultdict
from dataclasses import dataclass, field
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from windthrow.engine.errors import InputError
from windthrow.pipelines.runtime.compute import Compute
from windthrow.pipelines.weather import agreement
from windthrow.pipelines.weather.inputs import Input, short_key
from windthrow.storage.cube import Cube, Field, Layout
from windthrow.storage.cube.health import lost_blocks
from windthrow.storage.weather.series import Index, Selection, Series, UnreadableError
from windthrow.storage.weather.sources import index_source
from windthrow.storage.weather.store import statuses_along

# Opening a file holds the GIL, so from this many on, processes repay their start.
_MANY_FILES = 400


@dataclass
class Survey:
    """`parts` are the frames to merge. `due` gives their blocks, each with its new receipts.

    Receipts do not count in a `doubtful` block: one that is damaged, or in which files overruled
    each other and are not all given now.
    """

    stored: Cube | None
    selection: Selection
    damaged: list[str]
    indexed: list[tuple[Input, Index]] = field(default_factory=list)
    unreadable: list[UnreadableError] = field(default_factory=list)
    layout: Layout | None = None
    fields: dict[str, Field] = field(default_factory=dict)
    parts: list[Series] = field(default_factory=list)
    due: dict[int, dict[str, str]] = field(default_factory=dict)
    doubtful: set[int] = field(default_factory=set)
    up_to_date: set[int] = field(default_factory=set)

    @property
    def needs_new_axis(self) -> bool:
        return bool(self.stored and self.layout and self.layout != self.stored.layout)

    def receipt(self, source: Input) -> str:
        selection = self.selection
        period = selection.period.start, selection.period.end
        return short_key(source.stamp, selection.bbox, selection.fields, period)

    def unfinished(self, inputs: list[Input]) -> list[Input]:
        """The inputs that must be opened. The blocks of the others are up to date."""
        if self.stored is None:
            return inputs
        receipts, listed = self.stored.output.meta.get("sources", {}), blocks_by_input(self.stored)
        given = {source.name for source in inputs}
        self.doubtful = {n for indexes in lost_blocks(self.damaged).values() for n in indexes} | {
            int(name)
            for name, piece in self.stored.output.pieces.items()
            if not given.issuperset(piece.meta.get("rivals", ()))
        }
        waiting = []
        for source in inputs:
            receipt, count = receipts.get(source.name, ("", 0))
            blocks = listed.get(source.name, [])
            whole = len(blocks) >= count and self.doubtful.isdisjoint(blocks)
            if whole and receipt == self.receipt(source):
                self.up_to_date.update(blocks)
            else:
                waiting.append(source)
        return waiting

    def index(self, inputs: list[Input], compute: Compute) -> None:
        files = [source.source for source in inputs if source.name]
        results = compute.map(
            _attempt,
            files,
            label="weather: indexing",
            shared=[self.selection],
            processes=len(files) >= _MANY_FILES,
        )
        found = iter(list(results))
        for source in inputs:
            index = next(found) if source.name else _attempt(source.source, self.selection)
            if isinstance(index, UnreadableError):
                self.unreadable.append(index)
            else:
                self.indexed.append((source, index))

    def agree(self) -> None:
        """Settle the layout and the fields, or refuse the inputs."""
        found = [series for _, index in self.indexed for series in index.series]
        renamed = iter(found := agreement.with_one_gust(found, self.stored))
        for _, index in self.indexed:
            index.series = [next(renamed) for _ in index.series]
        if found:
            self.layout = agreement.agreed_layout(found, self.stored)
            self.fields = agreement.agreed_fields(found, self.stored, self.layout.axis)
        elif self.stored:
            self.layout, self.fields = self.stored.layout, self.stored.fields

    def require_data(self) -> None:
        if self.unreadable:
            return
        found = [series for _, index in self.indexed for series in index.series]
        known = {*self.fields, *(series.variable.lower() for series in found)}
        asked = zip(self.selection.fields or (), self.selection.plain_fields, strict=True)
        absent = [own for own, plain in asked if not {own.lower(), plain} & known]
        if absent and (self.indexed or not self.up_to_date):
            raise InputError(
                f"No source holds '{absent[0]}' within the period. Check the field's name."
            )
        if not (found or self.up_to_date):
            skipped = [f"'{n}' {why}" for _, i in self.indexed for n, why in i.skipped.items()]
            if skipped:
                raise InputError(
                    f"No variable can be stored: {', '.join(dict.fromkeys(skipped[:5]))}. "
                    "Give fields such as gust or pressure, with units, by time, lat and lon."
                )
            raise InputError("No source holds weather within the period. Check the start and end.")

    def assign(self, *, replace: bool) -> None:
        """Find the frames and blocks that are due."""
        stored = None if self.needs_new_axis else self.stored
        for source, index in self.indexed:
            blocks = [self.blocks_of(series) for series in index.series]
            if index.archive:
                receipts: dict[int, dict[str, str]] = {}
                wanted = [
                    self._improves(series) if stored and not replace else None
                    for series in index.series
                ]
            else:
                receipts = self._block_receipts(source, index)
                done = [
                    n
                    for n, receipt in receipts.items()
                    if stored and receipt and n not in self.doubtful
                    if receipt.items() <= stored.block(n).meta.get("inputs", {}).items()
                ]
                wanted = [~np.isin(some, done) if done else None for some in blocks]
            for series, some, keep in zip(index.series, blocks, wanted, strict=True):
                self.up_to_date.update(_distinct(some))
                for n in _distinct(some if keep is None else some[keep]):
                    self.due.setdefault(n, {}).update(receipts.get(n, {}))
                if keep is None or keep.any():
                    self.parts.append(series if keep is None else series.take(_compact(keep)))
        self.up_to_date -= self.due.keys()

    def blocks_of(self, series: Series) -> NDArray[np.int32]:
        assert self.layout is not None
        return (self.layout.axis.floor(series.times) // self.layout.block_steps).astype(np.int32)

    @cached_property
    def _statuses(self) -> dict[str, NDArray[np.uint8]]:
        assert self.stored is not None
        return statuses_along(self.stored, self.fields, lost=lost_blocks(self.damaged))

    def _improves(self, series: Series) -> NDArray[np.bool_]:
        assert self.stored is not None
        status = self._statuses[series.meaning.field]
        return series.status > status[self.stored.layout.axis.floor(series.times)]

    def _block_receipts(self, source: Input, index: Index) -> dict[int, dict[str, str]]:
        given: dict[int, Counter[str]] = defaultdict(Counter)
        for series in index.series:
            blocks, firsts, counts = np.unique(
                self.blocks_of(series), return_index=True, return_counts=True
            )
            for n, first, count in zip(blocks.tolist(), firsts, counts.tolist(), strict=True):
                given[n][f"{series.meaning.field} {series.times[first]}"] += count
        bbox = self.selection.bbox
        return {
            n: {source.name: short_key(source.stamp, bbox, frames)} if source.name else {}
            for n, frames in given.items()
        }


def blocks_by_input(cube: Cube) -> dict[str, list[int]]:
    listed = defaultdict(list)
    for name, piece in cube.output.pieces.items():
        for source in piece.meta.get("inputs", ()):
            listed[source].append(int(name))
    return listed


def _attempt(source: object, selection: Selection) -> Index | UnreadableError:
    try:
        return index_source(source, selection)  # type: ignore[arg-type]
    except UnreadableError as error:
        return error


def _distinct(rising: NDArray[np.int32]) -> list[int]:
    return rising[np.diff(rising, prepend=-1) > 0].tolist()


def _compact(keep: NDArray[np.bool_]) -> slice | NDArray[np.bool_]:
    """A slice where one will do, since it copies nothing."""
    kept = np.flatnonzero(keep)
    return slice(kept[0], kept[-1] + 1) if kept[-1] - kept[0] + 1 == len(kept) else keep
