"""Which features a table has, and how each is obtained."""

import re
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass
from difflib import get_close_matches

from windthrow.engine.errors import InputError
from windthrow.engine.features.measures import Measure

_USUAL = (
    "gust_max",
    "gust_hours_15",
    "gust_hours_20",
    "gust_hours_25",
    "precip_sum",
    "temp_min",
    "lightning_sum",
    "gust_max_near_mean",
    "gust_max_near_max",
    "precip_sum_near_mean",
)
_STAND_INS = {"gust": "wind_max", "precipitation": "rain_sum"}
# Offered as corrections of a misspelt name. Any other name of the same forms works too.
_OTHERS = (
    "wind_max",
    "precip_max",
    "precip_before_7d",
    "snow_sum",
    "snow_depth_max",
    "freezing_rain_sum",
    "freezing_rain_hours",
    "soil_moisture_mean",
    "leaf_area_mean",
)


@dataclass(frozen=True)
class ObjectFeatures:
    """The features from one kind of storm object, and the measure that shows it was observed."""

    observed: Measure
    units: dict[str, str]


OBJECTS = {
    "wind": ObjectFeatures(
        Measure("gust", "max"),
        {"storm_hours": "h", "storm_gust_max": "m/s", "storm_area_km2": "km2"},
    ),
    "pressure": ObjectFeatures(Measure("pressure", "min"), {"low_hours": "h", "low_depth": "hPa"}),
}


@dataclass(frozen=True)
class Selection:
    """`units` lists every feature in order. `weather` gives those that reduce a field.

    Each of those is a measure, and "mean" or "max" where it is taken over the area's neighbours.
    """

    units: dict[str, str]
    weather: dict[str, tuple[Measure, str | None]]

    @property
    def kinds(self) -> list[str]:
        """The kinds of storm object that the features use."""
        return [kind for kind, spec in OBJECTS.items() if spec.units.keys() & self.units.keys()]

    @property
    def measures(self) -> list[Measure]:
        used = [measure for measure, _ in self.weather.values()]
        return list(dict.fromkeys(used + [OBJECTS[kind].observed for kind in self.kinds]))


def select(
    *,
    fields: Mapping[str, str],
    kinds: Collection[str],
    columns: Sequence[str],
    only: Sequence[str] | None = None,
    extra: Sequence[str] = (),
) -> Selection:
    """The usual features, or `only` some, and the `extra` ones.

    What is at hand: weather `fields` with their units, `kinds` of storm object, and ready
    `columns`, such as the areas' attributes.
    """
    ready = {name: units for kind in kinds for name, units in OBJECTS[kind].units.items()}
    ready |= dict.fromkeys(columns, "")
    usual = [*_USUAL, *(name for field, name in _STAND_INS.items() if field not in fields)]
    stored = [name for name in usual if (parsed := _parse(name)) and parsed[0].field in fields]
    units, weather = {}, {}
    for name in (*((*stored, *ready) if only is None else only), *extra):
        parsed = _parse(name)
        if parsed and parsed[0].field in fields:
            weather[name], units[name] = parsed, parsed[0].units(fields[parsed[0].field])
        elif name in ready:
            units[name] = ready[name]
        else:
            raise _unknown(name, parsed and parsed[0], fields, ready)
    return Selection(units, weather)


def field_of(name: str) -> str | None:
    """The weather field that a feature of this name would come from."""
    for spec in OBJECTS.values():
        if name in spec.units:
            return spec.observed.field
    parsed = _parse(name)
    return parsed[0].field if parsed else None


def _parse(name: str) -> tuple[Measure, str | None] | None:
    near = re.fullmatch(r"(.+)_near_(mean|max)", name)
    measure = Measure.named(near[1] if near else name)
    return (measure, near[2] if near else None) if measure else None


def _unknown(
    name: str, measure: Measure | None, fields: Collection[str], ready: Collection[str]
) -> InputError:
    known = [*_USUAL, *_OTHERS, *ready]
    if name not in known and (close := get_close_matches(name, known, n=1, cutoff=0.85)):
        return InputError(f"There is no feature '{name}'. Did you mean '{close[0]}'?")
    if measure:
        return InputError(
            f"The feature '{name}' needs the weather field '{measure.field}', and the study has "
            f"{', '.join(fields) or 'no weather'}. Add the field, or leave the feature out."
        )
    return InputError(
        f"There is no feature '{name}'. Name one like gust_max or precip_before_7d, or one of: "
        f"{', '.join(ready)}."
    )
