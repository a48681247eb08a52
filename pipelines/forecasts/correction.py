"""Learning a correction of the gusts from past runs that the training weather also covers."""

from collections.abc import Sequence

import numpy as np

from windthrow.engine.errors import InputError
from windthrow.engine.forecasts.bias import FEWEST_FRAMES, GustMap
from windthrow.engine.forecasts.steps import Values
from windthrow.engine.times import Period
from windthrow.pipelines.features.series import Weather
from windthrow.pipelines.forecasts.members import Reading
from windthrow.pipelines.forecasts.preparation import reading_of
from windthrow.pipelines.forecasts.territory import Territory
from windthrow.pipelines.runtime.compute import Compute
from windthrow.storage.forecasts.runs import Member, Run

# Of each run, at most this many members, and of each member about this many values.
_MEMBERS, _VALUES = 10, 100_000


def gust_map(
    runs: Sequence[Run], reference: Weather, territory: Territory, compute: Compute
) -> tuple[GustMap, str]:
    """The map, and a sentence on it."""
    if "gust" not in reference.units:
        raise InputError("There is no training gust to correct to. Give its store with --weather.")
    pairs: list[Values] = []
    frames = 0
    for run in runs:
        if "gust" not in run.fields:
            raise InputError(f"{run.name} has no gust. Leave it out of the overlap.")
        reading = reading_of(run, territory, Period())
        truth = _peaks(reference, reading)
        frames += int((~np.isnan(truth).all(axis=1)).sum())
        members = run.members[:_MEMBERS]
        pairs += compute.map(_pairs, members, label="overlap", shared=(reading, truth))
    if frames < FEWEST_FRAMES or not sum(pair.size for pair in pairs):
        raise InputError(
            f"The overlap shares {frames} steps with the training weather, and a correction needs "
            f"{FEWEST_FRAMES}. Give more past runs, or ingest the weather of their days."
        )
    found = GustMap.fit(*np.concatenate(pairs, axis=1))
    return found, (
        f"Gusts are corrected from {frames:,} steps of overlap: the strongest, from "
        f"{found.forecast[-1]:.1f} m/s up, are multiplied by {found.top_ratio:.2f}."
    )


def _peaks(reference: Weather, reading: Reading) -> Values:
    """The reference's highest gust over the time that each frame stands for."""
    steps = reading.stored["gust"]
    peaks = np.full((len(steps.times), len(reading.weights)), np.nan, np.float32)
    starts = steps.times - steps.lasting_s(reading.step_s).astype("m8[s]")
    for part in reference.frames("gust", Period(starts[0], steps.times[-1])):
        frame = steps.times.searchsorted(part.times)
        for n in np.flatnonzero(part.times > starts[frame]):
            np.fmax(peaks[frame[n]], part.values[n], out=peaks[frame[n]])
    return peaks


def _pairs(member: Member, reading: Reading, truth: Values) -> Values:
    gust = reading.means("gust", member.read("gust"))
    both = np.flatnonzero(~np.isnan(gust + truth))
    if len(both) > _VALUES:
        both = np.random.default_rng(0).choice(both, _VALUES, replace=False)
    return np.stack([gust.ravel()[both], truth.ravel()[both]])
