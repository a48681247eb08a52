"""The label-free tables: `estimates` for each area and night, and what follows from them."""

from collections.abc import Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from itertools import islice
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from windthrow.engine.lights.blackouts import Tally
from windthrow.engine.lights.darkness import (
    DARK,
    LIT,
    REASONS,
    STATES,
    TESTED,
    UNOBSERVED,
    Places,
    Watch,
)
from windthrow.engine.lights.features import clear_enough
from windthrow.pipelines.nights.aftermath import (
    UNPROVEN,
    event_tables,
    findings,
    followed_events,
    missed_events,
)
from windthrow.pipelines.nights.scene import Scene, windows
from windthrow.pipelines.nights.values import PART_ROWS
from windthrow.pipelines.runtime.jobs import Job
from windthrow.storage.area_values import encode_values
from windthrow.storage.lights.nightly_tables import (
    Part,
    encode_frame,
    estimate_parts,
    read_nights,
    value_parts,
)
from windthrow.storage.lights.store import NIGHTS
from windthrow.storage.publishing import Folder, Piece
from windthrow.storage.publishing.pieces import staged_name

ALGORITHM = 3
# How long a night can serve as normal, in steps, by the unit of the time axis.
HORIZONS = {"s": 731, "M": 24, "Y": 5}
# Absent nights get rows, as unobserved, in gaps of up to this many steps.
_LONGEST_GAP = 31
Columns = dict[str, NDArray[Any]]


def estimate(job: Job, folder: Folder, scene: Scene) -> Piece:
    """One pass forward in time over the `values`, which holds a single part in memory."""
    pieces, events, dark_loss = job.item
    stored = {
        step: hour
        for piece in pieces
        for step, hour in zip(piece.meta["steps"], piece.meta["hours"], strict=True)
    }
    steps = _with_gaps(list(stored))
    hours = np.array([stored.get(step, scene.usual_hour) for step in steps.tolist()])
    nights = scene.nights(steps, hours)
    stormy = np.zeros(len(steps), bool)
    for _, start, end in [] if events is None else windows(events):
        stormy |= nights.within(start, end)
    values = value_parts(folder, pieces)
    best = np.zeros(len(scene.ids), np.float32)
    for _, (coverage,) in read_nights(values, ["radiance_coverage"]):
        np.maximum(best, coverage, out=best)
    judged = _judge(values, best, steps, stormy, scene, dark_loss)
    files, parts, totals, reasons = _stage_nights(judged, steps, folder, scene)
    curve = pd.DataFrame(totals)
    dark, lit = curve["areas_dark"].to_numpy(), curve["areas_lit"].to_numpy()
    meta: dict[str, Any] = {"parts": parts}
    staged = estimate_parts(folder, Piece(job.name, job.key, files, meta))
    tally = Tally(steps, dark, dark + lit, reasons[:, TESTED].sum(axis=1))
    followed = followed_events(tally, nights, events, scene)
    tables = event_tables(staged, curve, tally, followed, scene)
    for name, table in tables.items():
        path = f"{name}/{name}.parquet"
        files[path] = folder.stage(path, encode_frame(table, scene.settings))
    meta |= {
        "first": nights.first.astype(str).tolist(),
        "last": nights.last.astype(str).tolist(),
        "reasons": reasons.sum(axis=0).tolist(),
        "never_seen": int(np.count_nonzero(~clear_enough(best, scene.settings["min_clear"]))),
        "step": scene.step,
        "missed": missed_events(followed, tally),
        "events": int((~tables["events"]["event"].str.startswith(UNPROVEN)).sum()),
        "findings": findings(tables["recovery"], tally, followed, scene),
    }
    return Piece(job.name, job.key, files, meta)


def _stage_nights(
    judged: Iterator[Columns], steps: NDArray[np.int64], folder: Folder, scene: Scene
) -> tuple[dict[str, tuple[str, int]], dict[str, list[int]], list[dict[str, float]], NDArray[Any]]:
    """Give the files, their steps, and each night's totals and count of each reason.

    Nights must be judged one after another, so a part is written while the next is judged.
    """

    def stage(path: str, times: NDArray[np.datetime64], batch: list[Columns]) -> tuple[str, int]:
        columns = {name: np.stack([night[name] for night in batch]) for name in batch[0]}
        codes = {"state": STATES, "reason": REASONS}
        data = encode_values(scene.ids, times, columns, NIGHTS, scene.settings, codes=codes)
        digest, size = folder.stage(path, data)
        (folder.staging / staged_name(path, digest)).sync()  # Or the publisher waits for them all.
        return digest, size

    staged: dict[str, Future[tuple[str, int]]] = {}
    parts, reasons = {}, []
    totals: list[dict[str, float]] = []
    with ThreadPoolExecutor(1) as writer:
        while batch := list(islice(judged, max(PART_ROWS // 4 // len(scene.ids), 1))):
            held = steps[len(totals) :][: len(batch)]
            times = scene.axis.times(held)
            path = f"estimates/{times[0].item():%Y%m%d}.parquet"
            for earlier in list(staged.values())[-2:-1]:  # So that parts do not pile up.
                earlier.result()
            staged[path] = writer.submit(stage, path, times, batch)
            parts[path] = held.tolist()
            for night in batch:
                reasons.append(np.bincount(night["reason"], minlength=len(REASONS)))
                totals.append(_totals(night, scene))
    files = {path: task.result() for path, task in staged.items()}
    return files, parts, totals, np.array(reasons)


def _with_gaps(steps: Sequence[int]) -> NDArray[np.int64]:
    ends = [*steps[1:], steps[-1] + 1]
    runs = (
        np.arange(step, end if end - step - 1 <= _LONGEST_GAP else step + 1)
        for step, end in zip(steps, ends, strict=True)
    )
    return np.concatenate(list(runs))


def _judge(
    parts: Sequence[Part],
    best: NDArray[np.float32],
    steps: NDArray[np.int64],
    stormy: NDArray[np.bool_],
    scene: Scene,
    dark_loss: float,
) -> Iterator[Columns]:
    absent = [np.full_like(best, np.nan), np.zeros_like(best)]
    places = Places(lon=scene.lon, lat=scene.lat, size=scene.weights.size, best_coverage=best)
    horizon = HORIZONS[scene.axis.unit]
    watch = Watch(places, floor=scene.floor, horizon=horizon, dark_loss=dark_loss)
    stored = read_nights(parts, ["radiance_mean", "radiance_coverage"])
    held = {step for _, nights in parts for step in nights}
    for step, in_event in zip(steps.tolist(), stormy, strict=True):
        radiance, coverage = next(stored)[1] if step in held else absent
        verdicts = watch.observe(step, radiance, coverage, learn=not in_event)
        night = {"radiance": radiance} | verdicts._asdict()
        if scene.people is not None:
            share = np.choose(verdicts.state, [0, verdicts.loss, np.nan])
            night["people_affected"] = (share * scene.people).astype(np.float32)
        yield night


def _totals(night: Columns, scene: Scene) -> dict[str, float]:
    """One point of the recovery curve. Light is compared over the areas whose loss is known."""
    state = night["state"]
    totals: dict[str, Any] = {
        f"areas_{STATES[n]}": np.count_nonzero(state == n) for n in (DARK, LIT, UNOBSERVED)
    }
    totals["areas_clear"] = np.count_nonzero(~np.isnan(night["radiance"]))
    compared = np.flatnonzero(~np.isnan(night["loss"]))
    size = scene.weights.size[compared]
    light, normal = (np.sum(size * night[name][compared]) for name in ("radiance", "normal"))
    totals["light_share"] = light / normal if normal else np.nan
    if scene.people is not None:
        unseen = state == UNOBSERVED
        totals["people_affected"] = np.nan if unseen.all() else np.nansum(night["people_affected"])
        totals["people_unobserved"] = np.nansum(scene.people[unseen])
    return totals
