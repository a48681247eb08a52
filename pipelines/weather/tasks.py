"""The task that merges sources into its blocks, one field of one block in memory at a time."""

from collections import Counter
from dataclasses import dataclass, field, replace

import numpy as np

from windthrow.engine.errors import DamagedError, InputError, WindthrowError
from windthrow.engine.weather.fields import PRECIPITATION_PARTS, SPURIOUS_WIND_M_S
from windthrow.engine.weather.merging import DERIVED, ConflictError, Frames
from windthrow.pipelines.weather.runs import Destination, Run
from windthrow.storage.cube import FINAL, Block, shards, stage_block
from windthrow.storage.cube.blocks import shard_path
from windthrow.storage.publishing import Piece, key_of
from windthrow.storage.weather.containers import Copies
from windthrow.storage.weather.series import Cursor
from windthrow.storage.weather.store import grades_of, grades_text

_WIND_COMPONENTS = ("wind_u", "wind_v")


@dataclass
class Outcome:
    """What became of a block: a staged piece or an error, with counts of frames."""

    index: int
    piece: Piece | None = None
    error: WindthrowError | None = None
    written: set[str] = field(default_factory=set)
    repaired: list[str] = field(default_factory=list)
    counts: Counter[str] = field(default_factory=Counter)
    spurious: list[str] = field(default_factory=list)


def ingest_run(run: Run, replacing: bool) -> list[Outcome]:
    """Fields are the outer loop, since a source chunk holds one field of several blocks."""
    drafts = [_Draft(destination, replacing) for destination in run.destinations]
    names = {series.meaning.field for series in run.series}
    if names & set(PRECIPITATION_PARTS):
        names |= {"precipitation"} & drafts[0].block.fields.keys()
    with Copies() as copies:
        for name in sorted(names, key=lambda name: (name == "precipitation", name)):
            cursors = [Cursor(each, copies) for each in run.series if each.meaning.field == name]
            for draft in drafts:
                if draft.outcome.error is None:
                    try:
                        draft.merge(name, cursors)
                    except WindthrowError as error:
                        draft.outcome = Outcome(draft.block.index, error=error)
    return [draft.finish() for draft in drafts]


class _Draft:
    """A block whose fields are being staged."""

    def __init__(self, destination: Destination, replacing: bool) -> None:
        self.block, self.outcome = destination.block, Outcome(destination.block.index)
        self._destination, self._replacing = destination, replacing
        self._times = self.block.times

    def merge(self, name: str, cursors: list[Cursor]) -> None:
        reaches = [(cursor, cursor.series.reach(*self._times[[0, -1]])) for cursor in cursors]
        reaches = [(cursor, reach) for cursor, reach in reaches if reach.stop > reach.start]
        adding_up = name == "precipitation" and self._can_add_up()
        if not (reaches or adding_up):
            return
        shape = self.block.layout.block_shape
        with shards.borrowed(int(np.prod(shape)) * 4) as memory:
            frames = self._stored(name, np.frombuffer(memory, np.float32).reshape(shape))
            offered = np.zeros(len(self._times), bool)
            for cursor, reach in reaches:
                offered[np.searchsorted(self._times, cursor.series.times[reach])] = True
                self._take(name, frames, cursor, reach)
            if adding_up:
                self._add_up(frames)
            frames.values[frames.status == 0] = np.nan
            self.outcome.counts["empty"] += int((offered & (frames.status == 0)).sum())
            self.outcome.counts += frames.counts
            if name in self._destination.lost:
                self._check_repair(name, frames)
            elif not frames.changed:
                return
            self._stage(name, frames)

    def _stored(self, name: str, values: np.ndarray) -> Frames:
        block = self.block
        status = block.status(name) * np.uint8(name not in self._destination.lost)
        if status.any():
            for first, some in block.stream(name):
                values[first : first + len(some)] = some
        return Frames(values, status, grades_of(block, name), FINAL)

    def _take(self, name: str, frames: Frames, cursor: Cursor, reach: slice) -> None:
        series = cursor.series
        for some, values in cursor.frames(reach.start, reach.stop):
            steps = np.searchsorted(self._times, series.times[some])
            status, grades = series.status[some], series.grades[some]
            try:
                frames.merge(steps, values, status, grades, replace=self._replacing)
            except ConflictError as conflict:
                step, difference = conflict.args
                raise InputError(
                    f"{series.source} conflicts with other final data for {name} at "
                    f"{self._times[step]}, by up to {difference:.3g} {series.meaning.units}. "
                    "To store its values instead, give --replace (in a study: replace = true)."
                ) from None

    def _can_add_up(self) -> bool:
        block, lost = self.block, self._destination.lost - self.outcome.written
        if not all(name in block.fields and name not in lost for name in PRECIPITATION_PARTS):
            return False
        names = ("precipitation", *PRECIPITATION_PARTS)
        due = "precipitation" in lost or self.outcome.written & set(PRECIPITATION_PARTS)
        return bool(due) and len({block.fields[name].attrs["interval_s"] for name in names}) == 1

    def _add_up(self, frames: Frames) -> None:
        """Large-scale plus convective precipitation stands in where no total was given."""
        status = np.minimum(*(self.block.status(name) for name in PRECIPITATION_PARTS))
        wanted = (status > frames.status) | ((status > 0) & (frames.grades == DERIVED))
        if not wanted.any():
            return
        streams = zip(*(self.block.stream(name) for name in PRECIPITATION_PARTS), strict=True)
        for (first, large_scale), (_, convective) in streams:
            some = np.flatnonzero(wanted[first : first + len(convective)])
            total, grades = large_scale[some] + convective[some], np.full(len(some), DERIVED, "i1")
            frames.merge(first + some, total, status[first + some], grades)

    def _check_repair(self, name: str, frames: Frames) -> None:
        path = shard_path(name, self.block.index)
        unrestored = self._times[frames.status < self.block.status(name)]
        if len(unrestored) and not self._replacing:
            raise DamagedError(
                f"{self.block.folder.root / path} is absent or damaged, and these sources lack "
                f"{len(unrestored)} of its frames, from {unrestored[0]} to {unrestored[-1]}. "
                "Add the files that hold them, or give --replace to go without them."
            )
        self.outcome.counts["lost"] += len(unrestored)
        self.outcome.repaired.append(path)

    def _stage(self, name: str, frames: Frames) -> None:
        block = self.block
        grades = {name: grades_text(frames.grades, frames.status > 0)}
        meta = {"grades": block.meta.get("grades", {}) | grades}
        if name in _WIND_COMPONENTS:
            meta["spurious"] = block.meta.get("spurious", {}) | {name: self._spurious(frames)}
        piece = stage_block(block, "", [(name, frames.values, frames.status)], meta)
        self.block = replace(block, piece=piece)
        self.outcome.written.add(name)

    def _spurious(self, frames: Frames) -> list[int]:
        flat = frames.values.reshape(len(self._times), -1)
        strongest = np.fmax(np.fmax.reduce(flat, axis=1), -np.fmin.reduce(flat, axis=1))
        steps = np.flatnonzero(strongest > SPURIOUS_WIND_M_S)
        self.outcome.spurious += self._times[steps].astype(str).tolist()
        return steps.tolist()

    def finish(self) -> Outcome:
        if self.outcome.error is None:
            self.outcome.piece = with_receipts(self.block, self._destination.receipts)
        return self.outcome


def with_receipts(block: Block, receipts: dict[str, str]) -> Piece:
    files = block.piece.files if block.piece else {}
    inputs = block.meta.get("inputs", {}) | receipts
    return Piece(block.name, key_of(files), files, block.meta | {"inputs": inputs})
