"""The map of a blackout: before, during and after, over its recovery curve."""

import io
import json
from typing import Any

import numpy as np
import pandas as pd
import shapely
from numpy.typing import NDArray

from windthrow.engine.errors import InputError
from windthrow.engine.lights.blackouts import Tally
from windthrow.engine.lights.darkness import DARK, LIT, STATES, UNOBSERVED
from windthrow.pipelines.nights.scene import Scene
from windthrow.pipelines.runtime.jobs import Job
from windthrow.storage import parquet
from windthrow.storage.lights.nightly_tables import estimate_parts, read_nights
from windthrow.storage.publishing import Folder, Piece

LIT_COLOUR, UNOBSERVED_COLOUR, HATCH_COLOUR = (250, 236, 170), (205, 208, 214), (130, 135, 145)
_PIXELS = 460
# Frames shown on the curve on each side of the panels' nights.
_CONTEXT = 10
# A night further from the event than this many steps is not its before or after.
_NEAR = 30


def draw_piece(job: Job, folder: Folder, scene: Scene, shapes: NDArray[Any]) -> Piece:
    estimates, event = job.item
    parts = estimate_parts(folder, estimates)
    curve = parquet.decode(folder.file(estimates, "recovery/recovery.parquet")).to_pandas()
    steps = np.concatenate([held for _, held in parts])
    dark = curve["areas_dark"].to_numpy()
    frames = _choose(curve, Tally(steps, dark, dark + curve["areas_lit"].to_numpy()), event)
    wanted = {steps[frame] for frame in frames.values() if frame is not None}
    columns = ["radiance", "loss", "state"]
    stored = dict(read_nights(parts, columns, steps=wanted, codes={"state": STATES}))
    nights = {name: None if n is None else stored[steps[n]] for name, n in frames.items()}
    picture = _draw(shapes, scene, curve, steps, frames, nights)
    return folder.piece(job.name, job.key, {"map.png": picture}, {"frames": frames})


def _choose(curve: pd.DataFrame, tally: Tally, event: str | None) -> dict[str, int | None]:
    """The darkest night of the event, and the best-seen nights just before it and at its end."""
    inside = curve["event"].notna() if event is None else curve["event"] == event
    if event is not None and not inside.any():
        known = ", ".join(curve["event"].dropna().unique()) or "none"
        raise InputError(f"No stored night belongs to the event '{event}'. Choose from: {known}.")
    frames = np.flatnonzero(inside) if inside.any() else np.arange(len(curve))
    lost = tally.dark * (2 - curve["light_share"].fillna(1).clip(0, 1).to_numpy())
    during = int(frames[np.lexsort((tally.judged[frames], lost[frames]))[-1]])
    same = np.flatnonzero(curve["event"] == curve["event"][during])
    first, last = (same[0], same[-1]) if len(same) else (during, during)
    near = (tally.steps >= tally.steps[first] - _NEAR) & (tally.steps <= tally.steps[last] + _NEAR)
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


def _owners(shapes: NDArray[Any], scene: Scene) -> NDArray[np.int32]:
    """A picture of which area each pixel shows, or -1."""
    from rasterio.features import rasterize
    from rasterio.transform import from_bounds

    left, bottom, right, top = scene.weights.grid.bounds
    shown = np.flatnonzero(scene.weights.inside)
    shapes = shapes[shown]
    if right > 180:
        shapes = shapely.transform(shapes, lambda xy: xy + (xy[:, :1] < 0) * np.array([360, 0]))
    west, south, east, north = shapely.total_bounds(shapes)
    west, south, east, north = (
        max(west, left),
        max(south, bottom),
        min(east, right),
        min(north, top),
    )
    pad = 0.01 * max(east - west, north - south)
    west, south, east, north = west - pad, south - pad, east + pad, north + pad
    sides = np.array([north - south, (east - west) * np.cos(np.radians((north + south) / 2))])
    rows, columns = np.maximum(_PIXELS * sides / sides.max(), 2).astype(int).tolist()
    transform = from_bounds(west, south, east, north, columns, rows)
    pairs = zip(_as_mappings(shapes), shown.tolist(), strict=True)
    return rasterize(pairs, (rows, columns), fill=-1, transform=transform, dtype="int32")


def _as_mappings(shapes: NDArray[Any]) -> list[dict[str, Any]]:
    """Through GeoJSON text, which is several times faster than each shape's own interface."""
    return json.loads(f"[{','.join(shapely.to_geojson(shapes))}]")


def _paint(colours: NDArray[Any], unobserved: NDArray[np.bool_], owners: NDArray[Any]) -> Any:
    image = np.vstack([colours[:, :3], [255, 255, 255]]).astype(np.uint8)[owners]
    hidden = np.append(unobserved, False)[owners]
    image[hidden] = UNOBSERVED_COLOUR
    image[hidden & (np.add(*np.indices(owners.shape)) % 8 == 0)] = HATCH_COLOUR
    return image


def _draw(
    shapes: NDArray[Any],
    scene: Scene,
    curve: pd.DataFrame,
    steps: NDArray[np.int64],
    frames: dict[str, int | None],
    nights: dict[str, list[NDArray[Any]] | None],
) -> memoryview:
    from matplotlib.cm import ScalarMappable
    from matplotlib.colors import LinearSegmentedColormap, LogNorm, Normalize
    from matplotlib.figure import Figure

    owners = _owners(shapes, scene)
    seen = np.concatenate([night[0] for night in nights.values() if night])
    top = np.percentile(np.append(seen[np.isfinite(seen)], 0), 99.5)
    light = ScalarMappable(LogNorm(scene.floor, max(top, 10 * scene.floor), clip=True), "inferno")
    ramp = LinearSegmentedColormap.from_list("loss", ["#f08a4b", "#b5223b", "#1d0b33"])
    loss = ScalarMappable(Normalize(0, 100), ramp)
    panel = np.clip(4 * owners.shape[0] / owners.shape[1], 2, 4)
    figure = Figure((14, 2 * panel + 4.2), dpi=100)
    ratios = {"width_ratios": [1, 1, 1, 0.04], "height_ratios": [panel, panel, 2.2]}
    margins = {"left": 0.05, "right": 0.94, "top": 0.91, "bottom": 0.09, "wspace": 0.06}
    layout = figure.add_gridspec(3, 4, hspace=0.2, **ratios, **margins)
    form = {"s": "%Y-%m-%d", "M": "%Y-%m", "Y": "%Y"}[scene.axis.unit]
    for column, (name, frame) in enumerate(frames.items()):
        above, below = (figure.add_subplot(layout[row, column]) for row in (0, 1))
        above.set_axis_off()
        below.set_axis_off()
        if frame is None or (night := nights[name]) is None:
            above.set_title(f"{name}: no clear night is stored")
            continue
        radiance, lost, state = night
        colours = light.to_rgba(np.fmax(radiance, scene.floor), bytes=True)
        above.imshow(_paint(colours, np.isnan(radiance), owners))
        above.set_title(f"{name}: {curve['time'][frame]:{form}}")
        colours = loss.to_rgba(100 * np.nan_to_num(lost), bytes=True)
        colours[state == LIT, :3] = LIT_COLOUR
        below.imshow(_paint(colours, state == UNOBSERVED, owners))
        counts = (f"{np.sum(state == n):,} {STATES[n]}" for n in (DARK, LIT, UNOBSERVED))
        below.set_title(", ".join(counts), fontsize=10)
    units = scene.settings["units"]
    figure.colorbar(light, figure.add_subplot(layout[0, 3]), label=f"Radiance ({units})")
    figure.colorbar(loss, figure.add_subplot(layout[1, 3]), label="Light lost in dark areas (%)")
    _curve(figure.add_subplot(layout[2, :3]), curve, steps, frames)
    event = curve["event"][frames["During"]]
    title = "Night lights" if pd.isna(event) else f"Night lights: {event}"
    figure.suptitle(f"{title} ({scene.settings['product']})", fontsize=15, parse_math=False)
    picture = io.BytesIO()
    figure.savefig(picture, format="png", metadata={"Software": None})
    return picture.getbuffer()


def _curve(
    axes: Any, curve: pd.DataFrame, steps: NDArray[np.int64], frames: dict[str, int | None]
) -> None:
    from matplotlib.dates import ConciseDateFormatter
    from matplotlib.patches import Patch

    chosen = [frame for frame in frames.values() if frame is not None]
    shown = curve[(steps >= steps[chosen[0]] - _CONTEXT) & (steps <= steps[chosen[-1]] + _CONTEXT)]
    times = shown["time"].dt.tz_localize(None).to_numpy()
    width = 0.9 * (np.diff(times).min() if len(times) > 1 else np.timedelta64(24, "h"))
    counts = shown[[f"areas_{state}" for state in ("dark", "lit", "unobserved")]].to_numpy()
    shares = 100 * counts / counts.sum(axis=1, keepdims=True)
    lit, hidden, hatch = (np.divide(c, 255) for c in (LIT_COLOUR, UNOBSERVED_COLOUR, HATCH_COLOUR))
    styles: dict[str, dict[str, Any]] = {
        "dark": {"facecolor": "#b5223b"},
        "lit": {"facecolor": lit},
        "unobserved": {"facecolor": hidden, "edgecolor": hatch, "hatch": "///", "linewidth": 0},
    }
    for n, style in enumerate(styles.values()):
        axes.bar(times, shares[:, n], width, shares[:, :n].sum(axis=1), **style)
    (line,) = axes.plot(times, 100 * shown["light_share"], "k.-", label="light, % of normal")
    axes.xaxis.set_major_formatter(ConciseDateFormatter(axes.xaxis.get_major_locator()))
    axes.set(ylim=(0, 130), ylabel="% of areas")
    handles = [Patch(label=name, **style) for name, style in styles.items()]
    axes.figure.legend(handles=[*handles, line], loc="lower center", ncols=4, frameon=False)
