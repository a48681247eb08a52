"""A fitted duration model, which knows where it has skill and what it needs."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from windthrow.engine.durations.classes import CLASS_COLUMNS
from windthrow.engine.durations.design import Design
from windthrow.engine.durations.features import Describer, Seen
from windthrow.engine.durations.inputs import DAY_S, Hourly, Inputs
from windthrow.engine.durations.network import Embeddings, Mapper, Network
from windthrow.engine.durations.scores import Chances
from windthrow.engine.durations.stages import Stages
from windthrow.engine.models.rows import Array

# As for a gap in a log of outages: a longer silence means that the feed has stopped.
SILENCE_S = 30 * DAY_S
_ROWS_AT_ONCE = 30_000
_SUBJECTS = (
    ("The chance of an outage", "each area's usual rate"),
    ("The duration", "the classes' frequencies"),
)


@dataclass(frozen=True, kw_only=True)
class Judged:
    """For each stage, whether it beat its baseline in validation, and in the test.

    One that failed validation gives way to the baseline. The test changes no probability.
    """

    stages: Stages
    validated: list[bool]
    tested: list[bool]

    @property
    def skill(self) -> list[bool]:
        return [a and b for a, b in zip(self.validated, self.tested, strict=True)]

    def issued(self, windows: Seen, outages: Seen, baseline: Chances) -> Chances:
        return Chances(
            self.stages.outage(windows) if self.validated[0] else baseline.outage,
            self.stages.classes(outages) if self.validated[1] else baseline.classes,
        )

    def notes(self) -> list[str]:
        notes = []
        for n, (subject, baseline) in enumerate(_SUBJECTS):
            if not self.validated[n]:
                notes.append(f"{subject} has no skill in validation, so it gives {baseline}.")
            elif not self.tested[n]:
                notes.append(
                    f"{subject} has no proven skill: in the test it did not beat {baseline}."
                )
            else:
                notes.append(f"{subject} has skill: it beat {baseline} in validation and the test.")
        return notes


@dataclass(frozen=True, kw_only=True)
class DurationModel:
    """`full` reads every input that it was fitted on, and `weather` only the weather.

    `columns` lists the weather's and the forecast's, and `encoders` has each platform's.
    `rate` and `shares` are the baselines.
    """

    ids: list[str]
    causes: list[str]
    columns: dict[str, list[str]]
    encoders: dict[str, str]
    describer: Describer
    network: Network
    full: Judged
    weather: Judged
    rate: Array
    shares: Array

    @property
    def design(self) -> Design:
        return self.describer.design

    @property
    def fields(self) -> list[str]:
        """The weather fields without which it cannot predict."""
        return [name[:-5] for name in self.columns["weather"] if name.endswith("_mean")]

    def predict(self, inputs: Inputs, times: Array, mapper: Mapper) -> pd.DataFrame:
        """A row for each time and area. `attrs["notes"]` says what it rests on."""
        area, time = np.tile(np.arange(len(self.ids)), len(times)), times.repeat(len(self.ids))
        covered = np.concatenate([self._covered(inputs.weather, t) for t in times])
        absent = self._absent(inputs, times - self.design.horizon_s)
        lacking = np.any(list(absent.values()), axis=0).repeat(len(self.ids))
        chances, notes = np.full((len(area), 1 + len(CLASS_COLUMNS)), np.nan), []
        if (rows := np.flatnonzero(covered & ~lacking)).size:
            embeddings = {"multiplex": Embeddings(self.network, inputs, mapper)}
            chances[rows] = self._chances(self.full, inputs, embeddings, area[rows], time[rows])
            notes += self.full.notes()
        if (rows := np.flatnonzero(covered & lacking)).size:
            bare = Inputs(weather=inputs.weather)
            chances[rows] = self._chances(self.weather, bare, {}, area[rows], time[rows])
            names = ", ".join(name for name, when in absent.items() if when.any())
            notes.append(f"For want of current {names}, the weather-only model is used.")
            notes += [f"Weather only: {note}" for note in self.weather.notes()]
        if not covered.all():
            notes.append(
                f"{(~covered).sum():,} rows are empty: weather is missing at their cut-off."
            )
        skill = np.where(lacking[:, None], self.weather.skill, self.full.skill) & covered[:, None]
        frame = self.rows(area, time).assign(
            **dict(zip(["probability", *CLASS_COLUMNS], chances.T, strict=True)),
            occurrence_skill=skill[:, 0],
            duration_skill=skill[:, 1],
            inputs=pd.Series(np.where(lacking, "weather", "all"), dtype="str").where(covered),
        )
        frame.insert(2, "until", frame["time"] + pd.Timedelta(hours=self.design.window_hours))
        frame.attrs["notes"] = notes
        return frame

    def latest(self, weather: Hourly) -> Array:
        """The last time for which it can predict."""
        return np.array(
            [weather.last_s(self.describer.expected.max(axis=0)) + self.design.horizon_s]
        )

    def _covered(self, weather: Hourly, time: int) -> Array:
        """The areas with weather, and with every field that they nearly always had in training."""
        area, cutoff = np.arange(len(self.ids)), np.array([time - self.design.horizon_s])
        lacking = weather.lacks(area, cutoff) & self.describer.expected
        return weather.covers(area, cutoff) & ~lacking.any(axis=1)

    def rows(self, area: Array, time: Array) -> pd.DataFrame:
        when = pd.to_datetime(time, unit="s", utc=True).as_unit("us")
        return pd.DataFrame({"area": pd.array(self.ids, "str")[area], "time": when})

    def _absent(self, inputs: Inputs, cutoffs: Array) -> dict[str, Array]:
        """For each input beside the weather, the cut-offs at which it is lacking."""
        never = np.ones(len(cutoffs), bool)
        every, record = np.arange(len(self.ids)), inputs.record
        absent = {"outages": never if record is None else cutoffs > record.finish + SILENCE_S}
        for name in {"forecast", "lightning"} & set(self.network.daily):
            series = getattr(inputs, name)
            when = cutoffs // DAY_S * DAY_S if name == "lightning" else cutoffs
            absent[name] = never if series is None else ~series.covers(every, when[:, None]).any(1)
        for platform in self.encoders:
            posts = inputs.posts.get(platform)
            silent = never if posts is None else cutoffs > posts.time.max() + SILENCE_S
            absent[f"{platform} posts"] = silent
        return dict(sorted(absent.items()))

    def _chances(
        self, model: Judged, inputs: Inputs, days: dict[str, Embeddings], area: Array, time: Array
    ) -> Array:
        parts = []
        for first in range(0, len(area), _ROWS_AT_ONCE):
            rows = slice(first, first + _ROWS_AT_ONCE)
            seen = self.describer.see(inputs, days, area[rows], time[rows], sequences=True)
            baseline = Chances(self.rate[area[rows]], np.tile(self.shares, (len(area[rows]), 1)))
            parts.append(np.column_stack(model.issued(seen, seen, baseline)))
        return np.vstack(parts)
