"""The map of one event: which nights it shows, as a picture and as a layer for a GIS."""

from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
import shapely
from numpy.typing import NDArray

from windthrow.engine.errors import InputError
from windthrow.engine.lights.darkness import STATES
from windthrow.pipelines.figures.night_map import Night, draw_blackout, pixel_owners
from windthrow.pipelines.nights.aftermath import UNPROVEN, darkest_night
from windthrow.pipelines.nights.scene import Scene
from windthrow.pipelines.runtime.jobs import Job
from windthrow.storage import parquet
from windthrow.storage.catalogue import as_geoparquet
from windthrow.storage.lights.nightly_tables import estimate_parts, read_nights
from windthrow.storage.lights.store import NIGHTS
from windthrow.storage.publishing import Folder, Piece

# Frames shown on the curve on each side of the panels' nights.
_CONTEXT = 10
# A night further from the event than this many steps is not its before or after.
_NEAR = 30


def draw_piece(job: Job, folder: Folder, scene: Scene, shapes: NDArray[Any]) -> Piece:
    estimates, event = job.item
    parts = estimate_parts(folder, estimates)
    curve = parquet.decode(folder.file(estimates, "recovery/recovery.parquet")).to_pandas()
    steps = np.concatenate([held for _, held in parts])
    missed = estimates.meta["missed"]
    frames = _choose(curve, steps, event, missed)
    shown = {name: frame for name, frame in frames.items() if frame is not None}
    wanted, columns = steps[list(shown.values())], ["radiance", "loss", "state"]
    stored = dict(read_nights(parts, columns, steps=set(wanted), codes={"state": STATES}))
    nights = {
        name: Night(
            date=scene.date(curve["time"][n]), **dict(zip(columns, stored[steps[n]], strict=True))
        )
        for name, n in shown.items()
    }
    event = curve["event"].fillna("")[shown["During"]]
    heading = f"{event}, not seen in time" if event in missed else event
    if not event or event.startswith(UNPROVEN):
        judged = curve[["areas_dark", "areas_lit"]].any(axis=None)
        heading = "no blackout found" if judged else "no area has a verdict"
    picture = draw_blackout(
        pixel_owners(shapes, scene.weights),
        {name: nights.get(name) for name in frames},
        curve[(steps >= wanted[0] - _CONTEXT) & (steps <= wanted[-1] + _CONTEXT)],
        title=f"Night lights: {heading} ({scene.settings['product']})",
        floor=scene.floor,
        units=scene.settings["units"],
    )
    impacts = parquet.decode(folder.file(estimates, "impacts/impacts.parquet"))
    layer = _layer(impacts.filter(pc.field("event") == event), nights, scene, shapes)
    files = {"map.png": picture, "map.parquet": layer}
    return folder.piece(job.name, job.key, files, {"frames": frames})


def _layer(
    impacts: pa.Table, nights: dict[str, Night], scene: Scene, shapes: NDArray[Any]
) -> memoryview:
    table = impacts if len(impacts) else pa.table({"area": pa.array(scene.ids, pa.string())})
    for name, night in nights.items():
        table = table.append_column(f"state_{name.lower()}", pa.array(STATES).take(night.state))
        table = table.append_column(f"loss_{name.lower()}", pa.array(night.loss, from_pandas=True))
    table = as_geoparquet(table.append_column("geometry", pa.array(shapely.to_wkb(shapes))))
    dates = {name.lower(): night.date for name, night in nights.items()}
    return parquet.encode(table, NIGHTS, scene.settings | dates)


def _choose(
    curve: pd.DataFrame, steps: NDArray[np.int64], event: str | None, missed: dict[str, int]
) -> dict[str, int | None]:
    """The darkest night of the event, and the best-seen nights just before it and at its end.

    A `missed` event is shown by a night of its own, and not by the calm that came after.
    """
    inside = curve["event"].notna() if event is None else curve["event"] == event
    if event is not None and not inside.any():
        known = ", ".join(curve["event"].dropna().unique()) or "none"
        raise InputError(f"No stored night belongs to the event '{event}'. Choose from: {known}.")
    during = darkest_night(curve[inside] if inside.any() else curve)
    during = missed.get(curve["event"][during], during)
    same = np.flatnonzero(curve["event"] == curve["event"][during])
    first, last = (same[0], same[-1]) if len(same) else (during, during)
    near = (steps >= steps[first] - _NEAR) & (steps <= steps[last] + _NEAR)
    near &= (curve["event"].isna() | (curve["event"] == curve["event"][during])).to_numpy()
    seen = curve["areas_clear"].to_numpy() * near

    def best(candidates: NDArray[np.int64]) -> int | None:
        if not len(candidates) or not seen[candidates].any():
            return None
        return int(candidates[np.argmax(seen[candidates] >= 0.8 * seen[candidates].max())])

    later = np.r_[last : min(last + _CONTEXT, len(curve)), last - 1 : during : -1]
    return {
        "Before": best(np.arange(first - 1, max(first - 1 - _NEAR, -1), -1)),
        "During": during,
        "After": best(later[later > during]),
    }
