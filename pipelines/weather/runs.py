"""Dividing the due blocks among tasks.

A task owns one block. Where a source's chunks or zips span several blocks, it owns a run of
them, so that each is decoded once and not once for every block.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from windthrow.engine.times import Period
from windthrow.pipelines.weather.survey import Survey
from windthrow.storage.cube import Block, Cube
from windthrow.storage.cube.health import lost_blocks
from windthrow.storage.weather.series import Series

# Neighbouring runs both decode the source chunk between them, so a run spans several.
_CHUNKS_IN_A_RUN = 4
_MOST_BLOCKS_IN_A_RUN = 32


@dataclass(frozen=True)
class Destination:
    """A block to merge into, its new receipts, and the fields whose stored chunk is `lost`."""

    block: Block
    receipts: dict[str, str]
    lost: frozenset[str]


@dataclass(frozen=True)
class Run:
    destinations: list[Destination]
    series: list[Series]


class Runs(Sequence[Run]):
    """Each run is made when it is asked for, so that memory does not grow with the archive."""

    def __init__(self, survey: Survey, cube: Cube, threads: int) -> None:
        self._survey, self._cube = survey, cube
        self._lost = lost_blocks(survey.damaged)
        due = np.array(sorted(survey.due))
        count = len(due)
        if (length := _length(survey.parts, cube.layout.block_steps)) > 1:
            count = min(-(-len(due) // (length * threads)) * threads, len(due))
        self._blocks = np.array_split(due, count) if count else []
        self._firsts = np.array([some[0] for some in self._blocks])
        self._parts: list[list[Series]] = [[] for _ in self._blocks]
        for series in survey.parts:
            runs = np.searchsorted(self._firsts, survey.blocks_of(series), side="right") - 1
            for run in np.unique(runs).tolist():
                self._parts[run].append(series)

    def __len__(self) -> int:
        return len(self._blocks)

    def __getitem__(self, run: Any) -> Any:
        indexes = self._blocks[run].tolist()
        destinations = [
            Destination(
                self._cube.block(n),
                self._survey.due[n],
                frozenset(name for name, lost in self._lost.items() if n in lost),
            )
            for n in indexes
        ]
        period = Period(destinations[0].block.times[0], destinations[-1].block.times[-1])
        parts = (series.within(period) for series in self._parts[run])
        return Run(destinations, [replace(s, reader=s.reader.only(s.positions)) for s in parts])


def _length(parts: list[Series], block_steps: int) -> int:
    together = max((len(s.times) if s.copied else s.span for s in parts), default=1)
    return min(max(_CHUNKS_IN_A_RUN * together // block_steps, 1), _MOST_BLOCKS_IN_A_RUN)
