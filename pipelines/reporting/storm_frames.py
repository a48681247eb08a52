"""The outlines and tracks of the storms near a map, for its time slider."""

from typing import Any

import numpy as np
import pandas as pd
import shapely

from windthrow.engine.times import Period
from windthrow.pipelines.features.objects import StormObjects
from windthrow.pipelines.reporting import words
from windthrow.pipelines.reporting.atlas import Atlas
from windthrow.storage.catalogue import Catalogue
from windthrow.storage.publishing import Output

MOST_FRAMES = 120
_MOST_OUTLINES, _OUTLINE_POINTS, _MOST_TRACKS = 1500, 25_000, 6
# Storms are drawn as far as this many widths of the map beyond it, and at least as many degrees.
_REACH = 1.5


def storm_frames(catalogue: Output, window: Period, atlas: Atlas) -> dict[str, Any]:
    objects = StormObjects(catalogue)
    found = objects.tracks(window, "geometry", "gust_max", "pressure_min")
    parts, owner = shapely.get_parts(shapely.from_wkb(found["geometry"]), return_index=True)
    near = shapely.box(*atlas.bounds).buffer(_REACH * max(atlas.span, 1)).bounds
    parts = shapely.clip_by_rect(atlas.placed(parts), *near)
    seen = shapely.get_dimensions(parts) == 2
    seen &= ~shapely.is_empty(parts)
    if not seen.any():
        return {"storm_note": "No storm object came near in this window."}
    pieces = found.iloc[owner[seen]].assign(geometry=parts[seen])
    times = pd.date_range(found["time"].min(), found["time"].max(), freq=objects.step)
    every = -(-len(times) // MOST_FRAMES)
    times = times[::every]
    shown = pieces[pieces["time"].isin(times)].nlargest(_MOST_OUTLINES, "area_km2")
    while (shapes := atlas.simplified(shown["geometry"].to_numpy(), _OUTLINE_POINTS)) is None:
        shown = shown.head(len(shown) // 2)
    notes = [f"The slider shows one time in {every}."] * (every > 1)
    if len(shown) < pieces["time"].isin(times).sum():
        notes.append("Only the larger storm objects are drawn.")
    frames = times.get_indexer(shown["time"])
    return {
        "times": _captions(pieces, times),
        "first": _peak(shown, frames, atlas),
        "storms": atlas.outlines(shapes) | {"frames": frames, "kinds": shown["kind"].tolist()},
        "tracks": _tracks(pieces.drop_duplicates("object_id"), times, atlas),
        "storm_note": " ".join(notes),
        "meanings": _meanings(catalogue.settings["thresholds"]),
        "domain": _domain(catalogue, atlas),
    }


def _meanings(thresholds: list[list[str]]) -> dict[str, str]:
    def listed(kind: str) -> str:
        return ", ".join(value for own, value in thresholds if own == kind)

    return {
        "wind": f"gusts of {listed('wind')} m/s or more",
        "pressure": f"{listed('pressure')} hPa or less",
    }


def _domain(catalogue: Output, atlas: Atlas) -> Any:
    """The weather's edge, at which outlines are cut off."""
    grid = Catalogue(catalogue).grid
    is_global = grid.columns * grid.dlon > 359
    return None if is_global else atlas.points(atlas.placed(np.array([shapely.box(*grid.bounds)])))


def _captions(pieces: pd.DataFrame, times: pd.DatetimeIndex) -> list[str]:
    captions = pd.Series([f"{words.minute(time)} UTC" for time in times], times)
    for kind, name, pick, text in (
        ("wind", "gust_max", "max", ", gusts to {:.0f} m/s"),
        ("pressure", "pressure_min", "min", ", low of {:.0f} hPa"),
    ):
        if name in pieces:
            peaks = pieces[pieces["kind"] == kind].groupby("time")[name].agg(pick)
            captions += peaks.map(text.format).astype("str").reindex(times, fill_value="")
    return captions.tolist()


def _peak(shown: pd.DataFrame, frames: np.ndarray, atlas: Atlas) -> int:
    """The frame to open on: that of the strongest gust near the areas, or the deepest low."""
    if shown.empty:
        return 0
    is_wind = (shown["kind"] == "wind").to_numpy()
    strength = shown["gust_max"].where(is_wind) if is_wind.any() else -shown["pressure_min"]
    over = shapely.intersects(shapely.envelope(shown["geometry"]), shapely.box(*atlas.bounds))
    return int(frames[np.lexsort((strength.fillna(-np.inf), over))[-1]])


def _tracks(objects: pd.DataFrame, times: pd.DatetimeIndex, atlas: Atlas) -> list[dict[str, Any]]:
    """The main tracks, with the point that each has reached at each frame, or -1."""
    tracks = []
    for name in StormObjects.main(objects)[:_MOST_TRACKS]:
        rows = objects[objects["track_id"] == name]
        line = shapely.multipoints(np.c_[np.unwrap(rows["lon"], period=360), rows["lat"]])
        tracks.append(
            {
                "kind": rows["kind"].iloc[0],
                "points": atlas.points(atlas.placed(np.array([line]))),
                "at": pd.Index(rows["time"]).get_indexer(times),
            }
        )
    return tracks
