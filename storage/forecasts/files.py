"""A run from indexed weather files or datasets."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import NDArray

from windthrow.engine.errors import InputError
from windthrow.engine.forecasts.steps import Steps, Values, restarts, step_amounts
from windthrow.engine.grid import Grid
from windthrow.engine.weather.fields import is_ecmwf_name
from windthrow.engine.weather.timing import DAY_S, HOUR_S
from windthrow.storage.forecasts.runs import Run
from windthrow.storage.weather.containers import Copies
from windthrow.storage.weather.series import Cursor, Series

MAX_DAYS, MAX_MEMBERS = 62, 1000


@dataclass(frozen=True)
class _Field:
    """`fresh` marks the frames that start a new total, and is None where the files do not say."""

    steps: Steps
    fresh: NDArray[np.bool_] | None
    leads_s: NDArray[np.int64]
    usually_running: bool

    def amounts(self, totals: Values) -> Values:
        if self.fresh is not None:
            return step_amounts(totals, self.fresh)
        fresh = restarts(totals, self.leads_s, usual=self.usually_running)
        amounts = step_amounts(totals, fresh)
        if not fresh[1:].any() and self.leads_s[0] and (len(fresh) > 1 or self.usually_running):
            amounts[0] *= min(self.steps.intervals_s[0] / self.leads_s[0], 1)
        return amounts


@dataclass(frozen=True)
class _FileMember:
    number: int
    grid: Grid
    fields: dict[str, _Field]
    series: dict[str, list[Series]]

    def read(self, field: str) -> Values:
        spec = self.fields[field]
        values = np.full((len(spec.steps.times), *self.grid.shape), np.nan, np.float32)
        with Copies() as copies:
            for series in self.series.get(field, ()):
                places = spec.steps.times.searchsorted(series.times)
                for part, frames in Cursor(series, copies).frames(0, len(places)):
                    values[places[part]] = frames
        return spec.amounts(values) if spec.steps.statistic == "sum" else values


def run_of(found: Sequence[Series], name: str, key: str, issued: np.datetime64 | None) -> Run:
    """Refuses series that are not one run on one grid. `issued` overrules the files."""
    grid = found[0].placement.grid
    if odd := next((each for each in found if not each.placement.grid.matches(grid)), None):
        raise InputError(
            f"{odd.source} is on a different grid ({odd.placement.grid}) from {found[0].source} "
            f"({grid}). Give files of one grid, or an end before the grid changes."
        )
    stated = _issue_time(found, name)
    by_field = defaultdict(list)
    for series in found:
        # A maximum or total at the very start covers no time, and is stored as zeros.
        if stated is not None and series.meaning.statistic != "instant":
            series = series.take(series.times > stated)
        if len(series.times):
            by_field[series.meaning.field].append(series)
    if not by_field:
        raise InputError(f"{name} holds only the start of a forecast. Add its later steps.")
    chosen = {field: _one_kind_a_time(some) for field, some in sorted(by_field.items())}
    fields = {field: _field(some, stated) for field, some in chosen.items()}
    times = np.concatenate([field.steps.times for field in fields.values()])
    parts = _by_member(chosen)
    if np.ptp(times).astype(np.int64) > MAX_DAYS * DAY_S or len(parts) > MAX_MEMBERS:
        raise InputError(
            f"{name} runs from {times.min()} to {times.max()} in {len(parts):,} member(s), and a "
            f"forecast has at most {MAX_DAYS} days and {MAX_MEMBERS:,} members. "
            "Give one run, or a start and an end."
        )
    return Run(
        name=name,
        key=key,
        issued=next(time for time in (issued, stated, times.min()) if time is not None),
        grid=grid,
        fields={field: spec.steps for field, spec in fields.items()},
        members=[_FileMember(number, grid, fields, parts[number]) for number in sorted(parts)],
    )


def _issue_time(found: Sequence[Series], name: str) -> np.datetime64 | None:
    """None unless the files give lead times."""
    starts = [each.times - each.leads_s.astype("m8[s]") for each in found if each.leads_s.any()]
    issued = np.unique(np.concatenate(starts)) if starts else [None]
    if len(issued) > 1:
        raise InputError(
            f"{name} holds {len(issued)} runs, issued from {issued[0]} to {issued[-1]}. "
            "Give the files of one run."
        )
    return issued[0]


def _one_kind_a_time(found: list[Series]) -> list[Series]:
    """Where a time comes in several kinds, keep the longest maximum, or the shortest total."""
    kinds = defaultdict(list)
    for series in found:
        meaning = series.meaning
        interval_s = meaning.interval_s or 0
        kinds[interval_s if meaning.statistic == "sum" else -interval_s].append(series)
    kept, taken = [], np.empty(0, "M8[s]")
    for _, some in sorted(kinds.items()):
        kept += [series.take(~np.isin(series.times, taken)) for series in some]
        taken = np.unique(np.concatenate([taken, *(series.times for series in some)]))
    return [series for series in kept if len(series.times)]


def _field(found: list[Series], issued: np.datetime64 | None) -> _Field:
    meanings = [series.meaning for series in found]
    meaning = next((each for each in meanings if each.statistic != "instant"), meanings[0])
    times = np.unique(np.concatenate([series.times for series in found]))
    steps = np.diff(times).astype(np.int64)
    intervals_s = np.r_[steps[0] if len(steps) else meaning.interval_s or HOUR_S, steps]
    stated = all(each.stated for each in meanings)
    for series in found:
        if series.meaning.stated or series.meaning.statistic == "instant":
            intervals_s[times.searchsorted(series.times)] = series.meaning.interval_s or 0
    fresh = np.r_[True, np.diff(intervals_s) != steps]
    if meaning.statistic == "sum" and stated:
        intervals_s = np.where(fresh, intervals_s, np.r_[0, steps])
    elif meaning.statistic != "instant":  # An unstated interval does not reach across a gap.
        usual = np.minimum.accumulate(intervals_s[::-1])[::-1]
        intervals_s = intervals_s if any(each.stated for each in meanings) else usual
    return _Field(
        Steps(
            units=meaning.units, statistic=meaning.statistic, times=times, intervals_s=intervals_s
        ),
        fresh if stated else None,
        np.zeros(len(times), np.int64) if issued is None else (times - issued).astype(np.int64),
        issued is not None and is_ecmwf_name(found[0].variable),
    )


def _by_member(fields: dict[str, list[Series]]) -> dict[int, dict[str, list[Series]]]:
    members: dict[int, dict[str, list[Series]]] = {}
    for field, found in fields.items():
        seen: dict[tuple[int, int], str] = {}
        for series in found:
            for number, time in zip(series.members.tolist(), series.times, strict=True):
                if other := seen.get((number, time.astype(np.int64))):
                    raise InputError(
                        f"Member {number} has two frames of {field} at {time}, in {other} and "
                        f"{series.source}. Give one forecast, with a number for each member."
                    )
                seen[number, time.astype(np.int64)] = series.source
            for number in np.unique(series.members).tolist():
                own = series.take(series.members == number)
                own = replace(own, reader=own.reader.only(own.positions))
                members.setdefault(number, {}).setdefault(field, []).append(own)
    return members
