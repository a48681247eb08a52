"""Fitting a run to a model: the part of it to read, its even steps, and what must be said of it."""

from typing import Any

import numpy as np

from windthrow.engine.areas.cells import extent
from windthrow.engine.errors import InputError
from windthrow.engine.features.measures import DERIVED
from windthrow.engine.features.selection import OBJECTS
from windthrow.engine.forecasts.ensemble import draws_a_member
from windthrow.engine.forecasts.steps import Timeline, common_step_s
from windthrow.engine.grid import Grid
from windthrow.engine.storms.settings import Method, gust_layers, pressure_layer
from windthrow.engine.times import SECOND, Period
from windthrow.engine.weather.fields import FIELDS
from windthrow.engine.weather.placement import Box
from windthrow.engine.weather.timing import DAY_S, HOUR_S
from windthrow.engine.zonal import area_weights
from windthrow.pipelines.forecasts.members import Reading, Recipe
from windthrow.pipelines.forecasts.objects import Damage
from windthrow.pipelines.forecasts.territory import Territory
from windthrow.pipelines.regions.weights import outside
from windthrow.storage.durations.store import Durations
from windthrow.storage.forecasts.runs import Run
from windthrow.storage.models import Model
from windthrow.storage.weather.series import Selection

# A model of listed events has no rule for windows. It takes a forecast this long as one event.
LONGEST_EVENT_DAYS = 6
# Degrees around the areas: enough to hold the centre of any cell that they touch.
_MARGIN = 2.0
# Past the period, frames are read for this long, since a frame stands for the step before it.
_LONGEST_STEP = np.timedelta64(12 * HOUR_S, "s")
# Totals and maxima begin a step after the instants do.
_FIRST_STEP = np.timedelta64(6 * HOUR_S, "s")
_DEFAULT_THRESHOLDS = [["pressure", "1000"], ["wind", "15"]]


def selection_for(
    territory: Territory, period: Period, damage: Model | None, lasting: Durations | None
) -> Selection:
    """Objects are cut by the edge of the grid, so they are found within the training grid."""
    territory.require_only_weather()
    if earlier := [name for name in territory.needs if "_before_" in name]:
        raise territory.refuse(earlier, "which comes from the days before a forecast begins")
    fields = {*territory.fields, *(lasting.model.fields if lasting else ())}
    fields |= {part for name in fields & DERIVED.keys() for part in DERIVED[name][0]}
    west, south, east, north = extent(territory.areas.geometry)
    box: Box | None = _box(west - _MARGIN, south - _MARGIN, east + _MARGIN, north + _MARGIN)
    if damage or _object_features(territory):
        grid = territory.trained_on.get("grid")
        box = _box(*Grid(**grid).bounds) if grid else None
    if damage:
        fields |= {"pressure", "wind_u", "wind_v", *_object_fields(damage).values()}
    start = None if period.start is None else period.start - _LONGEST_STEP
    end = None if period.end is None else period.end + _LONGEST_STEP
    return Selection(bbox=box, fields=tuple(sorted(fields)), period=Period(start, end))


def _box(west: float, south: float, east: float, north: float) -> Box:
    return west, max(south, -90), min(east, west + 360), min(north, 90)


def _object_features(territory: Territory) -> dict[str, str]:
    """The kind of object behind each input that comes from one."""
    return {n: k for k, spec in OBJECTS.items() for n in spec.units if n in territory.needs}


def _object_fields(damage: Model) -> dict[str, str]:
    stems = {name: name.rpartition("_")[0] for name in damage.columns.inputs}
    stems = {name: "wind_u" if stem.startswith("wind_") else stem for name, stem in stems.items()}
    return {name: stem for name, stem in stems.items() if stem in FIELDS}


def reading_of(run: Run, territory: Territory, period: Period) -> Reading:
    inputs: dict[str, tuple[str, ...]] = {name: (name,) for name in run.fields}
    for name, (parts, _) in DERIVED.items():
        if name not in inputs and set(parts) <= inputs.keys():
            first, *others = (run.fields[part].times for part in parts)
            inputs |= {name: parts} if all(np.array_equal(first, t) for t in others) else {}
    if not inputs:
        territory.scorer({}, run.name)
    weights = area_weights(territory.areas.geometry, run.grid)
    if not weights.inside.any():
        raise outside(territory.areas, run.grid, run.name)
    step_s = common_step_s(run.fields.values(), territory.trained_on.get("step_s", HOUR_S))
    covered = {name: Timeline.of(steps, step_s).times for name, steps in run.fields.items()}
    leading = covered.get("gust", next(iter(covered.values())))
    starts = [times[0] for times in covered.values() if times[0] <= leading[0] + _FIRST_STEP]
    times = np.arange(max(starts), leading[-1] + SECOND, step_s * SECOND)
    if not period.holds(times).any():
        raise InputError(
            f"{run.name} runs from {times[0]} to {times[-1]}. Give a start and end within that."
        )
    return Reading(
        source=run.name,
        times=times[period.holds(times)],
        step_s=step_s,
        stored=run.fields,
        inputs=inputs,
        weights=weights,
    )


def recipe_of(run: Run, reading: Reading, territory: Territory, damage: Model | None) -> Recipe:
    scorer = territory.scorer(reading.units, run.name)
    length_s = (reading.times[-1] - reading.times[0]).astype(np.int64)
    listed = territory.event_source == "list" and length_s <= LONGEST_EVENT_DAYS * DAY_S
    if not listed and "gust" not in reading.inputs:
        raise InputError(f"{run.name} has no gust to find its storms in. Add it.")
    return Recipe(
        scorer=scorer,
        rule=territory.rule,
        one_window=bool(listed),
        min_coverage=territory.min_coverage,
        draws=draws_a_member(len(run.members), len(territory.areas)),
        highest=_highest(territory.model),
        objects=_object_method(territory),
        damage=_damage(damage, run, territory) if damage else None,
    )


def _highest(model: Model) -> dict[str, float]:
    ranges = model.card["ranges"]
    return {name: ranges[name][1] for name in model.columns.rising if ranges.get(name)}


def _object_method(territory: Territory) -> Method | None:
    if not (features := _object_features(territory)):
        return None
    saved = territory.trained_on
    layers = [
        gust_layers(level)[0] if kind == "wind" else pressure_layer(float(level))
        for kind, level in saved.get("thresholds", _DEFAULT_THRESHOLDS)
        if kind in features.values()
    ]
    if any(layer.is_percentile for layer in layers):
        windy = [name for name, kind in features.items() if kind == "wind"]
        raise territory.refuse(windy, "from local percentiles that a forecast's cells do not have")
    return Method(layers=tuple(layers), divide_lows_hpa=saved.get("divide_lows_hpa"))


def _damage(model: Model, run: Run, territory: Territory) -> Damage:
    if not model.columns.classes:
        raise InputError(
            "The damage model predicts counts. Train one on `windthrow label`'s table."
        )
    threshold = model.table_settings.get("threshold", "15")
    if gust_layers(threshold)[0].is_percentile:
        raise InputError(
            "The damage model's objects come from local percentiles, which a forecast's cells do "
            "not have. Label and train on objects at a fixed gust."
        )
    needs = {"its wind objects": "gust"} | _object_fields(model)
    if absent := [name for name, field in needs.items() if field not in run.fields]:
        lacked = " and ".join(dict.fromkeys(needs[name] for name in absent))
        raise InputError(
            f"The damage model needs {lacked} for {', '.join(absent)}, and {run.name} has none. "
            "Add that, or train the damage model with --ignore for each of them."
        )
    options: dict[str, Any] = dict(territory.study.storms) if territory.study else {}
    options |= {"gust": threshold, "reference": None}
    return Damage(model, options, territory.areas.geometry)


def caveats(reading: Reading, territory: Territory) -> list[str]:
    """Where the forecast's weather is not like the training weather."""
    notes, saved, grid = [], territory.trained_on, reading.weights.grid
    if gust := reading.stored.get("gust"):
        used = np.unique(reading.timelines["gust"].frame)
        longest = int(gust.lasting_s(reading.step_s)[used].max(initial=0))
        if longest > saved.get("step_s", HOUR_S):
            notes.append(
                f"Steps are up to {longest / HOUR_S:g} h long, so the hours of strong wind are "
                "estimates."
            )
        if gust.statistic == "instant" and saved.get("gust") == "maximum" and not reading.gust_map:
            notes.append(
                "The gusts are instants, and the model learnt from maxima, so the figures may be "
                "too low. Correct them with --overlap."
            )
    if "storm_area_km2" in territory.needs and "grid" in saved:
        trained = Grid(**saved["grid"])
        if _square_degrees(grid) < 0.8 * _square_degrees(trained):
            notes.append("The forecast covers less than the training grid, so storms look smaller.")
    return notes


def _square_degrees(grid: Grid) -> float:
    return grid.rows * grid.dlat * grid.columns * grid.dlon
