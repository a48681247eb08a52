"""How long the outages may last, from a duration model and one member's weather."""

import contextvars
from dataclasses import replace
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from windthrow.engine.errors import InputError
from windthrow.engine.times import SECOND
from windthrow.engine.weather.timing import HOUR_S
from windthrow.engine.zonal import statistics
from windthrow.pipelines.features.series import MIN_AREA_COVERAGE
from windthrow.pipelines.forecasts.members import Reading
from windthrow.pipelines.forecasts.territory import Territory, utc
from windthrow.storage.durations.store import DURATION, Durations
from windthrow.storage.forecasts.runs import Member
from windthrow.storage.location import Source
from windthrow.storage.publishing import Output

if TYPE_CHECKING:
    from windthrow.engine.durations.model import DurationModel


def duration_model(source: Source | None, territory: Territory) -> Durations | None:
    """By default the study's, if it has one."""
    if source is not None:
        return Durations.open(source)
    folder = territory.output("duration")
    output = folder and Output.find(folder, DURATION)
    return Durations(output) if output and output.state.finished else None


def durations(
    model: "DurationModel", member: Member, reading: Reading, ids: Any, **compute: Any
) -> tuple[pd.DataFrame | None, list[str]]:
    """Each area's chance of each class, in the window in which an outage is likeliest to start."""
    from windthrow.engine.durations.classes import CLASS_COLUMNS
    from windthrow.pipelines import predict_duration

    if absent := [name for name in model.fields if name not in reading.inputs]:
        return None, [f"There are no durations: the forecast has no {' or '.join(absent)}."]
    weather, span = _hourly(member, reading, model.fields, ids), reading.span
    try:  # In a context of its own, what it reads stays out of the summary.
        found = contextvars.Context().run(
            predict_duration, model, weather=weather, start=span.start, end=span.end, **compute
        )
    except InputError as error:
        return None, [f"There are no durations: {error}"]
    notes = [f"Durations are those of member {member.number}, which has the median total."]
    ranked = found.dropna(subset="probability").sort_values("probability", kind="stable")
    worst = ranked.drop_duplicates("area", keep="last").set_index("area")
    names = {name: f"duration_{name}" for name in CLASS_COLUMNS}
    frame = worst[list(names)].rename(columns=names).reindex(ids).reset_index(drop=True)
    return frame, notes + found.attrs["notes"]


def _hourly(member: Member, reading: Reading, fields: Any, ids: Any) -> pd.DataFrame:
    """The mean and deviation of each field over each area, as `zonal` gives them."""
    hours = np.arange(reading.times[0], reading.times[-1] + SECOND, HOUR_S * SECOND)
    hourly = replace(reading, times=hours, step_s=int(np.gcd(reading.step_s, HOUR_S)))
    columns = {"area": np.tile(ids, len(hours)), "time": utc(hours).repeat(len(ids))}
    for name in fields:
        found = statistics(reading.weights, reading.corrected(name, reading.cells(member, name)))
        line = hourly.timelines[name]
        level = replace(line, taper=np.zeros_like(line.taper))  # A deviation is no maximum.
        held, at = np.isin(line.times, hours), np.isin(hours, line.times)
        for statistic in ("mean", "std"):
            known = np.where(found.coverage >= MIN_AREA_COVERAGE, getattr(found, statistic), np.nan)
            values = np.full((len(hours), len(ids)), np.nan, np.float32)
            values[at] = (line if statistic == "mean" else level).spread(known)[held]
            columns[f"{name}_{statistic}"] = values.ravel()
    return pd.DataFrame(columns)
