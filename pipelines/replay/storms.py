"""The task that puts one year's storms through the model, and reading its pieces back."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
from numpy.typing import NDArray

from windthrow.engine.risk.changes import Scenario
from windthrow.engine.risk.levels import Losses
from windthrow.engine.times import Period
from windthrow.pipelines.features.objects import StormObjects
from windthrow.pipelines.features.series import Weather
from windthrow.pipelines.forecasts.territory import Scorer
from windthrow.pipelines.modelling.threads import one_thread
from windthrow.pipelines.runtime.jobs import Job
from windthrow.storage import parquet
from windthrow.storage.catalogue import decode_arrays, encode_arrays
from windthrow.storage.forecasts import RISK
from windthrow.storage.publishing import Folder, Output, Piece

# Outcomes drawn for each storm, so that return levels include the model's own error.
DRAWS = 10


@dataclass(frozen=True, kw_only=True)
class Replay:
    scorer: Scorer
    weather: Weather
    catalogue: Output | None
    scenarios: Sequence[Scenario]

    @cached_property
    def objects(self) -> StormObjects | None:
        return StormObjects(self.catalogue) if self.catalogue else None

    def depends(self, window: Period) -> list[Any]:
        measures = self.scorer.rows.selection.measures
        spans = dict.fromkeys((measure.field, measure.span(window)) for measure in measures)
        files = self.objects.files(window) if self.objects else []
        digests = [self.weather.digests(field, span) for field, span in spans]
        return [window.start, window.end, digests, [file.digest for file in files]]


@one_thread()
def replay_year(job: Job, folder: Folder, replay: Replay) -> Piece:
    """A storm that lacks a feature everywhere is not replayed, and stays unknown."""
    scorer, areas = replay.scorer, len(replay.scorer.rows.ids)
    changes = [scenario.apply(scorer.ready) for scenario in replay.scenarios]
    shape = len(changes), len(job.item), areas
    probability, expected = np.full((2, *shape), np.nan, np.float32)
    drawn: list[list[tuple[NDArray[Any], ...]]] = [[] for _ in changes]
    replayed, gusts = [], []
    for storm, (_, window) in enumerate(job.item):
        columns = scorer.rows.weather(window, replay.weather, replay.objects)
        replayed.append(not any(np.isnan(values).all() for values in columns.values()))
        gusts.append(float(np.fmax.reduce(columns.get("gust_max", [np.nan]))))
        for n, changed in enumerate(changes if replayed[-1] else ()):
            outlook = scorer.outlook(columns | changed)
            probability[n, storm], expected[n, storm] = outlook.probability, outlook.expected
            # Every scenario gets the same luck, so only the change sets them apart.
            rng = np.random.default_rng(int(np.array(window.start).astype(np.int64)) % 2**63)
            draws = outlook.draws(np.zeros(areas, np.int8), DRAWS, rng)
            drawn[n].append(_sparse(draws, storm))
    arrays = {
        f"{name}-{n}": np.concatenate([np.empty(0, kind), *(part[k] for part in parts)], dtype=kind)
        for n, parts in enumerate(drawn)
        for k, (name, kind) in enumerate({"place": "i4", "storm": "i2", "size": "f4"}.items())
    }
    files = {
        f"values/{job.name}.parquet": _values(replay, job.item, probability, expected),
        f"_draws/{job.name}.arrow": encode_arrays(arrays),
    }
    meta = {"replayed": replayed, "gust_ms": [None if np.isnan(g) else g for g in gusts]}
    return folder.piece(job.name, job.key, files, meta)


def _sparse(draws: NDArray[np.float32], storm: int) -> tuple[NDArray[Any], ...]:
    """The outcomes above 0. The territory is the place after the last area."""
    whole = np.c_[draws, np.nansum(draws, axis=1, dtype=np.float64).astype(np.float32)]
    cells = np.flatnonzero(whole > 0)
    return cells % whole.shape[1], np.full(len(cells), storm), whole.ravel()[cells]


def _values(
    replay: Replay,
    storms: list[tuple[str, Period]],
    probability: NDArray[Any],
    expected: NDArray[Any],
) -> memoryview:
    names = {
        "scenario": pa.array([scenario.name for scenario in replay.scenarios]),
        "event": pa.array([name for name, _ in storms]),
        "area": replay.scorer.rows.ids,
    }
    codes = np.indices(expected.shape, np.int32).reshape(3, -1)
    keys = {
        name: pa.DictionaryArray.from_arrays(code, values)
        for (name, values), code in zip(names.items(), codes, strict=True)
    }
    figures = {"probability": probability, "expected": expected}
    table = pa.table(keys | {n: pa.array(v.ravel(), from_pandas=True) for n, v in figures.items()})
    return parquet.encode(table, RISK, use_dictionary=list(keys), write_statistics=False)


def read_scenario(
    folder: Folder, pieces: Sequence[Piece], scenario: int, areas: int
) -> tuple[NDArray[np.float32], Losses]:
    """The expected losses of (storm, area), and the drawn ones."""
    expected, parts, first = [], [], 0
    for piece in pieces:
        storms = len(piece.meta["replayed"])
        values = parquet.decode(folder.file(piece, f"values/{piece.name}.parquet"), ["expected"])
        expected.append(values["expected"].to_numpy().reshape(-1, storms, areas)[scenario].copy())
        arrays = decode_arrays(folder.file(piece, f"_draws/{piece.name}.arrow"))
        place, storm, size = (arrays[f"{name}-{scenario}"] for name in ("place", "storm", "size"))
        parts.append((place, storm + np.int32(first), size))
        first += storms
    place, storm, size = map(np.concatenate, zip(*parts, strict=True))
    return np.concatenate(expected), Losses(place, storm, size, DRAWS)


def describe_storms(windows: pd.DataFrame, pieces: Sequence[Piece]) -> pd.DataFrame:
    """The windows, in the pieces' order, with `replayed` and `gust_ms`."""
    return windows.assign(
        replayed=[value for piece in pieces for value in piece.meta["replayed"]],
        gust_ms=np.array([value for piece in pieces for value in piece.meta["gust_ms"]], float),
    )
