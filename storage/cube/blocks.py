"""One block of time with all its fields: what a task reads or writes."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from windthrow.storage.cube import shards
from windthrow.storage.cube.layout import Field, Layout
from windthrow.storage.publishing import Folder, Piece

# The status of a frame, in rising order of precedence.
ABSENT, PRELIMINARY, FINAL = 0, 1, 2


def block_name(index: int) -> str:
    return f"{index:07d}"


def shard_path(field: str, index: int) -> str:
    return f"{field}/c.{index}.0.0"


@dataclass(frozen=True)
class Block:
    """Small enough to send to a task. `piece` is None where nothing is stored."""

    folder: Folder
    layout: Layout
    fields: dict[str, Field]
    index: int
    piece: Piece | None

    @property
    def name(self) -> str:
        return block_name(self.index)

    @property
    def times(self) -> NDArray[np.datetime64]:
        return self.layout.block_times(self.index)

    @property
    def meta(self) -> dict[str, Any]:
        return self.piece.meta if self.piece else {}

    def status(self, field: str) -> NDArray[np.uint8]:
        """ABSENT, PRELIMINARY or FINAL for each frame."""
        text = self.meta.get("status", {}).get(field, str(ABSENT))
        if len(text) == 1:
            text *= self.layout.block_steps
        return np.frombuffer(text.encode(), np.uint8) - np.uint8(ord("0"))

    def held(self, fields: Iterable[str] | None = None) -> NDArray[np.bool_]:
        """The frames that were ingested for any of the fields."""
        held = np.zeros(self.layout.block_steps, dtype=bool)
        for field in self.fields if fields is None else fields:
            held |= self.status(field) != ABSENT
        return held

    def extent(self, fields: Sequence[str], within: range) -> range:
        """From the first to the last of these steps that any of the fields holds."""
        texts = self.meta.get("status", {})
        if any(texts.get(field) == str(FINAL) for field in fields):  # Most blocks of an archive.
            return within
        held = within.start + np.flatnonzero(self.held(fields)[within.start : within.stop])
        return range(held[0], held[-1] + 1) if len(held) else range(0)

    def digests(self, fields: Iterable[str]) -> list[str | None]:
        """What a piece's key must cover if the piece reads these fields."""
        files = self.piece.files if self.piece else {}
        ending = shard_path("", self.index)
        return [entry[0] if (entry := files.get(field + ending)) else None for field in fields]

    def stream(
        self, field: str, *, steps: range | None = None, rows: range | None = None
    ) -> Iterator[tuple[int, NDArray[Any]]]:
        """Yield a first step and some frames from it, in memory that the next yield reuses.

        Every field is cut at the same steps, so streams can be zipped. Absent frames hold the fill.
        """
        layout, spec = self.layout, self.fields[field]
        steps = range(layout.block_steps) if steps is None else steps
        rows = range(layout.grid.rows) if rows is None else rows
        path = shard_path(field, self.index)
        if self.piece is None or path not in self.piece.files:
            empty = shards.encode(layout, spec, np.empty(0), np.zeros(layout.block_steps, bool))
            yield from shards.decode(empty, layout, spec, steps, rows)
            return
        shard = self.folder.file(self.piece, path).read(mapped=True)
        yield from shards.decode(shard, layout, spec, steps, rows)

    def read(
        self, field: str, *, steps: range | None = None, rows: range | None = None
    ) -> NDArray[Any]:
        """The frames as one array of their own."""
        steps = range(self.layout.block_steps) if steps is None else steps
        rows = range(self.layout.grid.rows) if rows is None else rows
        shape = (len(steps), len(rows), self.layout.grid.columns)
        values = np.empty(shape, self.fields[field].dtype)
        for first, frames in self.stream(field, steps=steps, rows=rows):
            values[first - steps.start :][: len(frames)] = frames
        return values


def stage_block(
    block: Block,
    key: str,
    fields: Iterable[tuple[str, NDArray[Any], NDArray[np.uint8]]],
    meta: dict[str, Any] | None = None,
) -> Piece:
    """Stage a block's new content, given as (name, values, status of each frame).

    Fields that are not given stay as they are stored. Pass a generator to hold one at a time.
    """
    files = dict(block.piece.files) if block.piece else {}
    statuses = dict(block.meta.get("status", {}))
    for name, values, status in fields:
        path = shard_path(name, block.index)
        if not status.any():
            files.pop(path, None)
            statuses.pop(name, None)
            continue
        shard = shards.encode(block.layout, block.fields[name], values, status != ABSENT)
        files[path] = block.folder.stage(path, shard)
        text = "".join(map(str, status.tolist()))
        statuses[name] = text[0] if len(set(text)) == 1 else text
    return Piece(block.name, key, files, block.meta | (meta or {}) | {"status": statuses})
