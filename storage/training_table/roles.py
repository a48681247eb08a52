"""Which columns of a table are its keys, label, exposure and features."""

from collections.abc import Sequence
from dataclasses import dataclass

import pandas as pd

from windthrow.engine.errors import InputError
from windthrow.engine.models.columns import CLASS_LABEL, OBJECT_COUNT, Columns, hazards
from windthrow.storage.tables import mostly_numbers
from windthrow.storage.training_table.parts import Reader, Table, TableLike, open_table

MAX_LEVELS = 32
MAX_FEATURES = 2000
_IDS = ("area", "event", "object_id", "storm_id")
_TIMES = ("time", "start", "end", "date")
_OBJECT_KEYS = ("lon", "lat", "geometry")
# Whichever is the label, the others describe the same damage.
_LABELS = ("customers_out", CLASS_LABEL, OBJECT_COUNT)
# The rest of what `outages` measures, which comes along when its peaks are joined to features.
_AFTERMATH = ("customer_hours", "hours_to_50_restored", "hours_to_90_restored")
_DAMAGE = (*_LABELS, *_AFTERMATH, "peak_customers_out", "system_peak")


@dataclass(frozen=True, kw_only=True)
class Choice:
    """The user's names for columns. None takes the usual name."""

    label: str | None = None
    exposure: str | None = None
    area: str | None = None
    event: str | None = None
    ignore: Sequence[str] = ()
    rising: Sequence[str] | None = None

    def open(self, source: TableLike) -> Table:
        ids = [self.area or "area", self.event or "event", *_IDS[2:]]
        return open_table(source, text=ids, hints=[self.label or _LABELS[0]])

    def label_in(self, table: Table) -> str:
        """The label's name: the usual spelling of the usual ones, else the table's."""
        if self.label:
            found = table.require(self.label)
        else:
            marked = [name for name, role in table.roles.items() if role == "label"]
            found = table.find(*_LABELS[:2], *marked) or table.require(_LABELS[0])
        return next((name for name in _LABELS if table.find(name) == found), found)


def choose_columns(table: Table, choice: Choice) -> tuple[Columns, list[str]]:
    """The columns' roles, and the text columns that have too many values to be features."""
    label = choice.label_in(table)
    keys = _keys(table, choice, objects=label == CLASS_LABEL)
    ignored = {table.require(name) for name in choice.ignore}
    exposure = None if label == CLASS_LABEL else _exposure(table, choice, ignored, label)
    taken = {*keys.values(), *ignored, *map(table.find, (label, *_DAMAGE))}
    candidates = [
        name
        for name in table.head.columns
        if name == exposure
        or (name not in taken and table.roles.get(name, "feature") in ("feature", "exposure"))
    ]
    numbers = [name for name in candidates if name == exposure or _is_number(table.head[name])]
    levels = _levels(table, [name for name in candidates if name not in numbers])
    if not 0 < len(numbers) + sum(map(len, levels.values())) <= MAX_FEATURES:
        raise InputError(
            f"{table.name} has {len(numbers):,} numeric columns besides its keys and label. "
            f"Give it between 1 and {MAX_FEATURES:,} features."
        )
    rising = hazards(numbers) if choice.rising is None else list(map(table.require, choice.rising))
    if wrong := [name for name in rising if name not in numbers]:
        raise InputError(f"'{wrong[0]}' is no numeric feature of {table.name}, so cannot rise.")
    by_rule = label == CLASS_LABEL and table.settings.get("class_limit_rule")
    columns = Columns(
        keys=keys,
        label=OBJECT_COUNT if by_rule else label,
        classes=label == CLASS_LABEL,
        event="event" if "event" in keys else "storm_id",
        exposure=exposure,
        numbers=numbers,
        levels=levels,
        rising=rising,
        units={name: table.units[name] for name in numbers if name in table.units},
    )
    return columns, [name for name in candidates if name not in columns.inputs]


def _keys(table: Table, choice: Choice, *, objects: bool) -> dict[str, str]:
    """Each key's name in our outputs, and its spelling in the table."""
    usual = (*_IDS, *_TIMES, *(_OBJECT_KEYS if objects else ()))
    keys = {name: table.find(name) for name in usual if table.roles.get(name, "key") == "key"}
    keys |= {name: name for name, role in table.roles.items() if role == "key"}
    if choice.area:
        keys["area"] = table.require(choice.area)
    if choice.event or not keys.get("storm_id"):
        keys["event"] = table.require(choice.event or "event")
    return {name: found for name, found in keys.items() if found}


def _exposure(table: Table, choice: Choice, ignored: set[str], label: str) -> str | None:
    if choice.exposure:
        found = table.require(choice.exposure)
        if found in map(table.find, (label, *_DAMAGE)):
            raise InputError(f"'{found}' describes the damage, so cannot be the exposure.")
        return found
    marked = [name for name, role in table.roles.items() if role == "exposure"]
    usual = table.find(*marked, "customers")
    return None if usual in (*ignored, table.find(label)) else usual


def _is_number(cells: pd.Series) -> bool:
    if cells.dtype.kind in "mM" or cells.dtype.name == "geometry":
        return False
    if cells.dtype == object and isinstance(next(iter(cells.dropna()), None), bytes):
        return False
    return cells.dtype.name != "category" and mostly_numbers(cells)


def _levels(table: Table, names: list[str]) -> dict[str, list[str]]:
    """The values of each text column that has few enough."""
    found: dict[str, set[str]] = {
        name: set()
        for name in names
        if pd.api.types.infer_dtype(table.head[name]) in ("string", "categorical")
    }
    for part in table.parts:
        if not found:
            break
        frame = table.reader({name: name for name in found}, text=found)(part)
        found = {
            name: values | set(frame[name].dropna().unique()) for name, values in found.items()
        }
        found = {name: values for name, values in found.items() if len(values) <= MAX_LEVELS}
    return {name: sorted(values) for name, values in found.items() if values}


def reader_for(table: Table, columns: Columns, *, keys: bool, label: bool) -> Reader:
    """Reads what a model needs of any table, which must have its features in their units."""
    names = {name: table.find(name) for name in columns.inputs}
    if absent := [name for name, found in names.items() if found is None]:
        raise InputError(
            f"{table.name} lacks {', '.join(absent)}, which the model was trained on. "
            "Add the missing columns, or train a model that ignores them."
        )
    for name, unit in columns.units.items():
        if (given := table.units.get(names[name] or "", unit)) != unit:
            raise InputError(
                f"{table.name} has {name} in {given}, but the model was trained on {unit}. "
                "Convert it, or train again."
            )
    wanted = {"area": "area", "event": "event"} | columns.keys
    if keys:
        wanted |= {name: name for name, role in table.roles.items() if role == "key"}
    else:
        wanted = {columns.event: wanted[columns.event]}
    names = {name: table.find(spelt, name) for name, spelt in wanted.items()} | names
    if label:
        names[columns.label] = table.require(columns.label)
    return table.reader(
        {name: found for name, found in names.items() if found},
        numbers=[*columns.numbers, columns.label, "lon", "lat"],
        text=[*_IDS, *columns.levels],
    )
