"""The task that takes one member from its fields to its outcome."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
import pandas as pd

from windthrow.engine.errors import InputError
from windthrow.engine.features.measures import DERIVED
from windthrow.engine.features.windows import WindRule
from windthrow.engine.forecasts.bias import GustMap
from windthrow.engine.forecasts.ensemble import Outcome, storm_windows
from windthrow.engine.forecasts.steps import MemberSeries, Steps, Timeline, Times, Values
from windthrow.engine.storms.settings import Method
from windthrow.engine.times import Period
from windthrow.engine.zonal import Weights, means
from windthrow.pipelines.features.series import MIN_AREA_COVERAGE
from windthrow.pipelines.forecasts.objects import Damage, MemberObjects
from windthrow.pipelines.forecasts.territory import Scorer
from windthrow.pipelines.modelling.threads import one_thread
from windthrow.storage.forecasts.runs import Member


@dataclass(frozen=True, kw_only=True)
class Reading:
    """How a run's fields become area means at even `times`.

    `inputs` gives the stored fields behind each field.
    """

    source: str
    times: Times
    step_s: int
    stored: dict[str, Steps]
    inputs: dict[str, tuple[str, ...]]
    weights: Weights
    gust_map: GustMap | None = None

    @property
    def span(self) -> Period:
        return Period(self.times[0], self.times[-1])

    @property
    def units(self) -> dict[str, str]:
        return {name: self.stored[inputs[0]].units for name, inputs in self.inputs.items()}

    @cached_property
    def timelines(self) -> dict[str, Timeline]:
        return {
            name: Timeline.of(self._steps(inputs[0]), self.step_s).within(self.span)
            for name, inputs in self.inputs.items()
        }

    def _steps(self, name: str) -> Steps:
        """A corrected gust is the maximum of its whole step, whatever it was before."""
        steps = self.stored[name]
        if name == "gust" and self.gust_map:
            return replace(steps, statistic="maximum", intervals_s=steps.lasting_s(self.step_s))
        return steps

    def cells(self, member: Member, name: str) -> Values:
        if (inputs := self.inputs[name]) == (name,):
            return member.read(name)
        return DERIVED[name][1](*map(member.read, inputs))

    def corrected(self, name: str, values: Values) -> Values:
        return self.gust_map(values) if name == "gust" and self.gust_map else values

    def means(self, name: str, cells: Values) -> Values:
        return self.corrected(name, means(self.weights, cells, min_coverage=MIN_AREA_COVERAGE))


@dataclass(frozen=True, kw_only=True)
class Recipe:
    """With `one_window`, the whole span is one storm. `objects` finds those that features use.

    `highest` has the most that training saw of each feature that outages rise with.
    """

    scorer: Scorer
    rule: WindRule
    one_window: bool
    min_coverage: float
    draws: int
    highest: dict[str, float]
    objects: Method | None
    damage: Damage | None


@dataclass(frozen=True, kw_only=True)
class MemberResult:
    """`peak` and `peak_time` are of each area's gust. `wind` is the territory's through time.

    `storms` has each window, its expected total, and whether that lacks an area.
    `records` has each area's value of the features that pass training's highest, and NaN elsewhere.
    A calm member has none.
    """

    number: int
    outcome: Outcome
    storms: list[tuple[Period, float, bool]]
    peak: Values
    peak_time: Times
    wind: Values
    has_gaps: bool
    is_calm: bool
    records: dict[str, Values]
    objects: pd.DataFrame | None


@one_thread()
def run_member(member: Member, reading: Reading, recipe: Recipe) -> MemberResult:
    series, cells = _read(member, reading, recipe)
    if lacked := series.lacking(reading.span, recipe.min_coverage):
        raise _too_little(member, reading, lacked, reading.span)
    wind = np.full(len(reading.times), np.nan, np.float32)
    peak = np.full(len(reading.weights), np.nan, np.float32)
    peak_time = np.full(len(peak), "NaT", "M8[s]")
    if "gust" in series.values:
        (gust,) = series.frames("gust", reading.span)
        wind[reading.times.searchsorted(gust.times)] = recipe.rule.wind(gust.values)
        peak = np.fmax.reduce(gust.values)
        peak_time = gust.times[(gust.values == peak).argmax(axis=0)]
    windows = [reading.span]
    if not recipe.one_window:
        windows = storm_windows(recipe.rule, reading.times, wind, reading.span)
    objects, grid = None, reading.weights.grid
    if recipe.objects:
        objects = MemberObjects(recipe.objects, grid, cells, reading.timelines, reading.step_s)
    outlooks, rows = [], recipe.scorer.rows
    records: dict[str, Values] = {}
    for window in windows:
        if lacked := series.lacking(window, recipe.min_coverage):
            raise _too_little(member, reading, lacked, window)
        columns = rows.weather(window, series, objects)
        outlooks.append(recipe.scorer.outlook(columns))
        for name in recipe.highest.keys() & columns.keys():
            if (over := columns[name] > recipe.highest[name]).any():
                found = np.where(over, columns[name], np.nan)
                records[name] = np.fmax(found, records.get(name, found))
    calm = bool(np.fmax.reduce(wind) < recipe.rule.gust_ms) and "gust_max" not in records
    return MemberResult(
        number=member.number,
        outcome=Outcome.of_storms(outlooks, recipe.draws, member.number % 2**32),
        storms=[
            (window, float(np.nansum(outlook.expected)), bool(np.isnan(outlook.expected).any()))
            for window, outlook in zip(windows, outlooks, strict=True)
        ],
        peak=peak,
        peak_time=peak_time,
        wind=wind,
        has_gaps=series.lacking(reading.span, 1) is not None,
        is_calm=calm,
        records={} if calm else records,
        objects=_classify(member, reading, recipe.damage) if recipe.damage else None,
    )


def _read(
    member: Member, reading: Reading, recipe: Recipe
) -> tuple[MemberSeries, dict[str, Values]]:
    """The area means, and the cells of only those fields that make storm objects."""
    used = {measure.field for measure in recipe.scorer.rows.selection.measures}
    values, kept = {}, {}
    for name in sorted((used | {"gust"}) & reading.inputs.keys()):
        cells = reading.cells(member, name)
        values[name] = reading.means(name, cells)
        if recipe.objects and name in recipe.objects.fields:
            kept[name] = reading.corrected(name, cells)
    return MemberSeries(reading.times, reading.step_s, reading.timelines, values), kept


def _too_little(member: Member, reading: Reading, name: str, span: Period) -> InputError:
    return InputError(
        f"{reading.source} lacks {name} over the areas for much of {span.start} to {span.end}, "
        f"in member {member.number}. Add the missing steps, or choose a --start and --end "
        "that it covers."
    )


def _classify(member: Member, reading: Reading, damage: Damage) -> pd.DataFrame:
    """Each field is taken at the gust's times, as the amount of one even step if it is a total."""
    own = reading.stored["gust"].times
    times, fields = own[reading.span.holds(own)], {}
    for name, steps in reading.stored.items():
        line = Timeline.of(steps, reading.step_s)
        at = line.times.searchsorted(times).clip(max=len(line.times) - 1)
        scale = np.where(line.times[at] == times, line.share[at], np.float32(np.nan))
        values = reading.corrected(name, member.read(name)[line.frame[at]]) * scale[:, None, None]
        attrs = {"units": steps.units, "statistic": steps.statistic, "interval_s": reading.step_s}
        fields[name] = ("time", "lat", "lon"), values, attrs
    return damage.classify(reading.weights.grid, times, fields)
