"""The one grid, time axis and meaning of each field that the sources and the store share."""

from dataclasses import replace
from typing import Any

import numpy as np

from windthrow.engine.errors import InputError
from windthrow.engine.times import TimeAxis
from windthrow.engine.weather import timing
from windthrow.engine.weather.fields import FIELDS, PRECIPITATION_PARTS, describe
from windthrow.engine.weather.units import same_unit
from windthrow.storage.cube import Cube, Field, Layout
from windthrow.storage.weather.series import Series

INSTANT_GUST = "instant_gust"


def agreed_layout(found: list[Series], stored: Cube | None) -> Layout:
    """The store's layout, unless the new times need another axis."""
    grid, owner = found[0].placement.grid, found[0].source
    if stored:
        grid, owner = stored.layout.grid, str(stored)
    for other, source in {each.placement.grid: each.source for each in found}.items():
        if not other.matches(grid):
            raise InputError(
                f"{source} is on a different grid ({other}) from {owner} ({grid}). "
                "Crop both to one bbox, regrid it, or ingest it into another store."
            )
    axis = _axis(found, stored)
    if stored is None:
        return Layout.choose(grid, axis)
    return replace(stored.layout, axis=axis)


def _axis(found: list[Series], stored: Cube | None) -> TimeAxis:
    times = [each.times for each in found]
    lone_step_s = next((s for each in found if (s := each.meaning.interval_s)), timing.HOUR_S)
    if stored and (span := stored.span()):
        lone_step_s = stored.layout.axis.step
        times.append(span[0] + np.arange(1 if span[0] == span[1] else 2) * lone_step_s)
    axis = timing.axis_for(times, lone_step_s=lone_step_s)
    if axis.step < timing.HOUR_S:
        steps = [step for some in times if (step := timing.own_step_s(some))]
        if steps and axis.step < min(steps):
            odd = next(
                (each for each in found if each.times.view(np.int64)[0] % min(steps)), found[0]
            )
            raise InputError(
                f"The times of {odd.source}, such as {odd.times[0]}, fall between those of the "
                "other weather. Shift them onto the same steps, or use another store."
            )
    return axis


def with_one_gust(found: list[Series], stored: Cube | None) -> list[Series]:
    """Where every hour comes with both of ERA5's gusts, the maximum is `gust`."""
    gusts = [each for each in found if each.meaning.field == "gust"]
    instants = [each.times for each in gusts if each.meaning.statistic == "instant"]
    maxima = [each.times for each in gusts if each.meaning.statistic != "instant"]
    both = instants and maxima and np.isin(np.concatenate(instants), np.concatenate(maxima)).all()
    if not (both or (stored and INSTANT_GUST in stored.fields)):
        return found
    return [
        replace(each, meaning=replace(each.meaning, field=INSTANT_GUST))
        if (each.meaning.field, each.meaning.statistic) == ("gust", "instant")
        else each
        for each in found
    ]


def agreed_fields(found: list[Series], stored: Cube | None, axis: TimeAxis) -> dict[str, Field]:
    """The stored fields and the new ones. An interval that nobody states is the axis's step."""
    attrs = {name: dict(field.attrs) for name, field in (stored.fields if stored else {}).items()}
    owners = dict.fromkeys(attrs, str(stored))
    for each in {(each.meaning, each.variable): each for each in reversed(found)}.values():
        name, new = each.meaning.field, _attrs(each)
        held = attrs.setdefault(name, new)
        owners.setdefault(name, each.source)
        if not _is_same_kind(held, new):
            raise InputError(
                f"{name} is {_kind(new)} in {each.source}, but {_kind(held)} in {owners[name]}. "
                "A store holds one kind of each field: use another store, or leave it out."
            )
        if "interval_assumed" in held and "interval_assumed" not in new:
            attrs[name] = new
    parts = [attrs[name] for name in PRECIPITATION_PARTS if name in attrs]
    if len(parts) == len(PRECIPITATION_PARTS) and _is_same_kind(*parts):
        attrs.setdefault("precipitation", parts[0] | _names("precipitation"))
    for held in attrs.values():
        if "interval_assumed" in held:
            held["interval_s"] = axis.step
    return {name: Field(attrs=held) for name, held in attrs.items()}


def _attrs(series: Series) -> dict[str, Any]:
    meaning = series.meaning
    attrs = {
        "units": meaning.units,
        "long_name": series.long_name,
        "statistic": meaning.statistic,
        "interval_s": meaning.interval_s,
        "cell_methods": f"time: {meaning.statistic.replace('instant', 'point')}",
    }
    assumed = {"interval_assumed": 1} if meaning.interval_s is None else {}
    return attrs | assumed | _names(meaning.field)


def _names(field: str) -> dict[str, str]:
    known = FIELDS.get(field)
    names = {"long_name": known.long_name, "standard_name": known.standard_name} if known else {}
    return {key: name for key, name in names.items() if name}


def _is_same_kind(first: dict[str, Any], second: dict[str, Any]) -> bool:
    either_assumed = "interval_assumed" in first or "interval_assumed" in second
    return (
        same_unit(first["units"], second["units"])
        and first["statistic"] == second["statistic"]
        and (either_assumed or first["interval_s"] == second["interval_s"])
    )


def _kind(attrs: dict[str, Any]) -> str:
    return f"{describe(attrs['statistic'], attrs['interval_s'])} in {attrs['units']}"
