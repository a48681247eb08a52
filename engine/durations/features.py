"""What a model sees of an area at a cut-off, in named groups that a variant can leave out."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Self

import numpy as np
from scipy.special import logit

from windthrow.engine.durations.design import Design
from windthrow.engine.durations.inputs import DAY_S, HOUR_S, STEP_S, Hourly, Inputs, Posts, moments
from windthrow.engine.durations.network import Embeddings, spread_of
from windthrow.engine.models.rows import Array

_ROWS_AT_ONCE = 8192
_SAMPLED = 2000
# An encoder's last digits depend on the other texts in its batch, and a tree could split on them.
_DECIMALS = 1
_NEARLY_ALWAYS = 0.9
_YEAR_S = 365.25 * DAY_S
_RECENT_HOURS = (6, 24, 168)


@dataclass(frozen=True)
class Seen:
    """By group, a `table` of (row, feature) and for some also `steps` of (row, step, feature)."""

    table: dict[str, Array]
    steps: dict[str, Array]

    def only(self, groups: Sequence[str]) -> Self:
        table, steps = ({n: of[n] for n in groups if n in of} for of in (self.table, self.steps))
        return replace(self, table=table, steps=steps)

    def __getitem__(self, rows: Array) -> Self:
        table, steps = ({n: x[rows] for n, x in of.items()} for of in (self.table, self.steps))
        return replace(self, table=table, steps=steps)

    def matrix(self) -> Array:
        return np.hstack(list(self.table.values()))


@dataclass(frozen=True, kw_only=True)
class Describer:
    """What the features take from the training period.

    `rate` is each area's chance of an outage in a window, and `usual` the mean and deviation of its
    weather. `expected` marks the fields that an area nearly always had. Each of `bases` has a
    platform's mean pooled embedding, then its principal axes.
    """

    design: Design
    rate: Array
    usual: Array
    expected: Array
    bases: dict[str, Array]

    @classmethod
    def fit(cls, inputs: Inputs, design: Design, rate: Array, span: tuple[int, int]) -> Self:
        times = np.random.default_rng(0).integers(*span, _SAMPLED // 2)
        weather = inputs.weather.at(np.arange(inputs.areas), times[:, None])
        bases = {
            platform: _principal_axes(posts, span, design.text_dimensions)
            for platform, posts in inputs.posts.items()
        }
        means = weather[..., inputs.weather.means]
        held = ~np.isnan(means)
        usual, expected = (
            spread_of(means),
            held.sum(0) > _NEARLY_ALWAYS * held.any(2).sum(0)[:, None],
        )
        return cls(design=design, rate=rate, usual=usual, expected=expected, bases=bases)

    def see(
        self,
        inputs: Inputs,
        embeddings: Mapping[str, Embeddings],
        area: Array,
        time: Array,
        *,
        sequences: bool,
    ) -> Seen:
        """The features for predictions at `time`. Only `sequences` have steps and text."""
        cutoff = time - self.design.horizon_s
        whole = Seen({name: days.at(area, cutoff) for name, days in embeddings.items()}, {})
        for first in range(0, len(area), _ROWS_AT_ONCE):
            rows = slice(first, first + _ROWS_AT_ONCE)
            part = self._part(inputs, area[rows], cutoff[rows], sequences)
            for into, found in ((whole.table, part.table), (whole.steps, part.steps)):
                for name, values in found.items():
                    if name not in into:
                        into[name] = np.empty((len(area), *values.shape[1:]), np.float32)
                    into[name][rows] = values
        return whole

    def _part(self, inputs: Inputs, area: Array, cutoff: Array, sequences: bool) -> Seen:
        history_s = self.design.history_hours * HOUR_S
        ends = cutoff[:, None] + np.arange(STEP_S - history_s, 1, STEP_S)
        hourly = {"weather": inputs.weather, "forecast": inputs.forecast}
        series = {name: values for name, values in hourly.items() if values is not None}
        table = {name: _summary(values, area, ends[:, 1::2]) for name, values in series.items()}
        mean, deviation = self.usual[:, area]
        latest, largest = np.split(table["weather"][:, : 2 * mean.shape[1]], 2, axis=1)
        unusual = [(values - mean) / deviation for values in (latest, largest)]
        table["area"] = np.column_stack([logit(self.rate[area]), *unusual])
        turns = 2 * np.pi * np.column_stack([cutoff / DAY_S, cutoff / _YEAR_S])
        table["weather"] = np.hstack([table["weather"], np.sin(turns), np.cos(turns)])
        if record := inputs.record:
            since = [cutoff - hours * HOUR_S for hours in _RECENT_HOURS]
            counts = [record.started(area, after, cutoff) for after in since]
            counts += [record.started_anywhere(after, cutoff) for after in since]
            table["history"] = np.log1p(np.column_stack(counts))
        for platform, posts in inputs.posts.items():
            counts = [posts.count(area, cutoff - span, cutoff) for span in (HOUR_S, history_s)]
            table[f"posts:{platform}"] = np.log1p(np.column_stack(counts))
        if not sequences:
            return Seen(table, {})
        steps = {name: values.at(area[:, None], ends) for name, values in series.items()}
        for platform, posts in inputs.posts.items():
            name = f"text:{platform}"
            steps[name] = _text(posts, self.bases[platform], area, ends)
            table[name] = moments(steps[name][..., 1:], axis=1)[0]
        return Seen(table, steps)


def _summary(series: Hourly, area: Array, ends: Array) -> Array:
    """Each field's latest, largest, mean and deviation in time, and mean deviation in space."""
    values = series.at(area, ends.T)
    mean, deviation = moments(values, axis=0)
    parts = (values[-1], np.fmax.reduce(values, axis=0), deviation)
    return np.hstack([*(part[:, series.means] for part in parts), mean])


def _text(posts: Posts, basis: Array, area: Array, ends: Array) -> Array:
    """By row and step, the logarithm of the posts' number, then their pooled embedding."""
    counts = posts.count(area[:, None], ends - STEP_S, ends)
    found = np.full((*ends.shape, len(basis)), np.nan, np.float32)
    found[..., 0] = np.log1p(counts)
    rows, steps = np.nonzero(counts)
    for first in range(0, len(rows), _ROWS_AT_ONCE):
        row, step = rows[first : first + _ROWS_AT_ONCE], steps[first : first + _ROWS_AT_ONCE]
        along = (posts.pooled(area[row], ends[row, step]) - basis[0]) @ basis[1:].T
        found[row, step, 1:] = along.round(_DECIMALS)
    return found


def _principal_axes(posts: Posts, span: tuple[int, int], dimensions: int) -> Array:
    """The mean, then the axes in units of their deviation; zero for those of rounding alone."""
    from sklearn.utils.extmath import randomized_svd

    ends = -(-posts.time // STEP_S) * STEP_S
    inside = np.flatnonzero((ends > span[0]) & (ends <= span[1]))
    chosen = np.random.default_rng(0).permutation(inside)[: 5 * _SAMPLED]
    pooled = posts.pooled(posts.area[chosen], ends[chosen])
    mean = pooled.mean(axis=0)
    _, size, axes = randomized_svd(pooled - mean, min(dimensions, *pooled.shape), random_state=0)
    deviation = size / len(pooled) ** 0.5
    rounding = np.finfo(np.float16).eps * np.abs(pooled).max()
    return np.vstack([mean, axes / np.where(deviation > rounding, deviation, np.inf)[:, None]])
