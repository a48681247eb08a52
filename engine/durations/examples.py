"""The labelled windows and outages of a period."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from windthrow.engine.durations.classes import UNKNOWN, classify
from windthrow.engine.durations.design import Design
from windthrow.engine.durations.features import Seen
from windthrow.engine.durations.inputs import STEP_S, Inputs, Record
from windthrow.engine.models.rows import Array

MAX_OUTAGES = 40_000
_QUIET_FOR_EACH, _QUIET_TO_FIT, _QUIET_TO_TEST = 30, (10_000, 150_000), 300_000


@dataclass(frozen=True)
class Cases:
    """Rows to predict. Each stands for `weight` rows of its kind, of which it is a sample.

    An outage's `label` is its class. A window's is 0 if quiet, and otherwise one more than the
    class of its first outage, or UNKNOWN.
    """

    area: Array
    time: Array
    label: Array
    weight: Array
    seen: Seen

    def __len__(self) -> int:
        return len(self.area)

    def __getitem__(self, rows: Array) -> Self:
        return type(self)(*(values[rows] for values in vars(self).values()))

    def shuffled(self, seed: int) -> Self:
        order = np.random.default_rng(seed).permutation(len(self))
        return replace(self, label=self.label[order], weight=self.weight[order])


@dataclass(frozen=True)
class Examples:
    """`counts` has each area's windows with an outage, and all its windows, before any sampling."""

    windows: Cases
    outages: Cases
    counts: Array


def climatology(counts: Array) -> Array:
    """Each area's share of windows with an outage, drawn towards the region's by one outage."""
    regional = (counts[0].sum() + 0.5) / (counts[1].sum() + 1)
    return (counts[0] + 1) / (counts[1] + 1 / regional)


def draw(
    inputs: Inputs,
    design: Design,
    span: tuple[int, int],
    *,
    known_until: int,
    months: tuple[int, ...] | None = None,
    testing: bool = False,
) -> Examples:
    """The examples of a span, without features, from what was on record at `known_until`."""
    record, weather, every = inputs.record, inputs.weather, np.arange(inputs.areas)
    assert record is not None
    first, stop = max(span[0], record.begin), min(span[1], known_until)
    times = np.arange(-(-first // design.window_s), stop // design.window_s) * design.window_s
    usable = _recorded(record, times, design.window_s, inputs.areas) & _in(times, months)[:, None]
    usable &= weather.covers(every, times[:, None] - design.horizon_s)
    classes = classify(record.start, record.end, record.still_out, known_until)

    labels = np.zeros(usable.shape, np.int8)
    window = record.start // design.window_s + first // -design.window_s
    inside = np.flatnonzero((window >= 0) & (window < len(times)))
    cells, earliest = np.unique(window[inside] * len(every) + record.area[inside], True)
    found = classes[inside[earliest]]
    labels.flat[cells] = np.where(found == UNKNOWN, UNKNOWN, found + 1)
    out = usable & (labels != 0)
    cells, weight = _sample(np.flatnonzero(out), np.flatnonzero(usable & ~out), testing)
    row, area = np.divmod(cells, len(every))
    windows = Cases(area, times[row], labels.flat[cells].astype(np.intp), weight, Seen({}, {}))

    time = record.start // STEP_S * STEP_S
    kept = (time >= first) & (time < stop) & (classes != UNKNOWN) & _in(time, months)
    kept &= weather.covers(record.area, time - design.horizon_s)
    rows, weight = _at_most(np.flatnonzero(kept), MAX_OUTAGES)
    outages = Cases(record.area[rows], time[rows], classes[rows], weight, Seen({}, {}))
    return Examples(windows, outages, np.stack([out.sum(axis=0), usable.sum(axis=0)]))


def _recorded(record: Record, times: Array, window_s: int, areas: int) -> Array:
    """By window and area, whether no gap in the record reaches into it."""
    known = np.ones((len(times), areas), bool)
    firsts = np.searchsorted(times + window_s, record.gaps[:, 1], "right")
    stops = np.searchsorted(times, record.gaps[:, 2])
    for area, first, stop in zip(record.gaps[:, 0], firsts, stops, strict=True):
        known[first:stop, slice(None) if area < 0 else area] = False
    return known


def _in(times: Array, months: tuple[int, ...] | None) -> Array:
    month = times.astype("M8[s]").astype("M8[M]").astype(int) % 12 + 1
    return np.isin(month, months or range(1, 13))


def _sample(out: Array, quiet: Array, testing: bool) -> tuple[Array, Array]:
    wanted = _QUIET_TO_TEST if testing else np.clip(_QUIET_FOR_EACH * len(out), *_QUIET_TO_FIT)
    both = zip(_at_most(out, MAX_OUTAGES), _at_most(quiet, int(wanted)), strict=True)
    cells, weight = map(np.concatenate, both)
    order = np.argsort(cells)
    return cells[order], weight[order]


def _at_most(rows: Array, limit: int) -> tuple[Array, Array]:
    if len(rows) <= limit:
        return rows, np.ones(len(rows))
    chosen = np.random.default_rng(0).choice(rows, limit, replace=False)
    return np.sort(chosen), np.full(limit, len(rows) / limit)
