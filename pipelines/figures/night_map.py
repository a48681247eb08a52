"""The map of a blackout: before, during and after, over its recovery curve.

Panels and scales are placed as pixels, since each pair of axes takes longer than all the painting.
"""

import io
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from matplotlib import colormaps
from matplotlib.collections import PolyCollection
from matplotlib.colors import LinearSegmentedColormap, LogNorm, Normalize
from matplotlib.dates import AutoDateLocator, ConciseDateFormatter, date2num
from matplotlib.figure import Figure
from matplotlib.patches import Patch
from numpy.typing import NDArray
from PIL import Image

from windthrow.engine.grid import Grid
from windthrow.engine.lights.darkness import DARK, LIT, STATES, UNOBSERVED
from windthrow.engine.zonal import Weights, area_weights

LIT_COLOUR, UNOBSERVED_COLOUR, HATCH_COLOUR = (250, 236, 170), (205, 208, 214), (130, 135, 145)
_LOSS = LinearSegmentedColormap.from_list("loss", ["#f08a4b", "#b5223b", "#1d0b33"])
# In pixels: the page's width and left margin, a panel's side and pitch, and the bands of the page.
_WIDTH, _LEFT, _PANEL, _PITCH = 1400, 70, 390, 405
_HEADING, _CAPTION, _CURVE, _LEAST_ROW = 55, 35, 310, 180
_DPI = 100
# A night's light is plotted if this share of what the clearest night saw was clear.
_REPRESENTATIVE = 0.25


@dataclass(frozen=True, kw_only=True)
class Night:
    """A column of the map. The arrays are by area."""

    date: str
    radiance: NDArray[np.float32]
    loss: NDArray[np.float32]
    state: NDArray[np.int8]


def pixel_owners(shapes: NDArray[Any], weights: Weights) -> NDArray[np.int32]:
    """A picture of which area fills most of each pixel, or -1, over the cells that they cover."""
    grid, rows = weights.grid, weights.rows
    left, right = int(weights.column.min()), int((weights.column + weights.length).max())
    west, north = grid.bounds[0] + left * grid.dlon, grid.bounds[3] - rows.start * grid.dlat
    width, height = (right - left) * grid.dlon, len(rows) * grid.dlat
    sides = np.array([height, width * np.cos(np.radians(north - height / 2))])
    down, across = np.maximum(_PANEL * sides / sides.max(), 2).astype(int).tolist()
    dlat, dlon = height / down, width / across
    centre = {"lat0": north - dlat / 2, "lon0": (west + dlon / 2 + 180) % 360 - 180}
    picture = Grid(**centre, dlat=dlat, dlon=dlon, rows=down, columns=across)
    offsets, pixels, shares = area_weights(shapes, picture).cells
    largest, owners = np.zeros(down * across, np.float32), np.full(down * across, -1, np.int32)
    np.maximum.at(largest, pixels, shares)
    wins = shares == largest[pixels]
    np.maximum.at(owners, pixels[wins], np.repeat(np.arange(len(shapes)), np.diff(offsets))[wins])
    return owners.reshape(picture.shape)


def draw_blackout(
    owners: NDArray[np.int32],
    nights: dict[str, Night | None],
    curve: pd.DataFrame,
    *,
    title: str,
    floor: float,
    units: str,
) -> memoryview:
    """A PNG. `curve` holds the rows of `recovery` to plot, and `floor` is the sensor's noise."""
    row = max(len(owners), _LEAST_ROW)
    page = _Page(_HEADING + 2 * (_CAPTION + row) + _CURVE)
    page.write(_WIDTH / 2, _HEADING / 2, title, size=15)
    seen = np.concatenate([night.radiance for night in nights.values() if night])
    brightest = max(np.percentile(np.append(seen[np.isfinite(seen)], 0), 99.5), 10 * floor)
    light, glow = LogNorm(floor, brightest, clip=True), colormaps["inferno"]
    above, below = _HEADING + _CAPTION, _HEADING + 2 * _CAPTION + row
    for column, (name, night) in enumerate(nights.items()):
        middle = _LEFT + column * _PITCH + _PANEL // 2
        heading = f"{name}: {night.date if night else 'no clear night near the event'}"
        page.write(middle, above - 14, heading, size=12)
        if night is None:
            continue
        left = middle - owners.shape[1] // 2
        colours = glow(light(np.fmax(night.radiance, floor)), bytes=True)
        page.paste(left, above, _paint(colours, np.isnan(night.radiance), owners))
        colours = _LOSS(np.nan_to_num(night.loss), bytes=True)
        colours[night.state == LIT, :3] = LIT_COLOUR
        page.paste(left, below, _paint(colours, night.state == UNOBSERVED, owners))
        counts = (f"{np.sum(night.state == n):,} {STATES[n]}" for n in (DARK, LIT, UNOBSERVED))
        page.write(middle, below - 12, ", ".join(counts))
    marks = [mark for mark in (1, 3, 10, 30, 100, 300, 1000) if floor <= mark <= brightest]
    page.scale(above, row, glow, light, marks, f"Radiance ({units})")
    page.scale(below, row, _LOSS, Normalize(0, 100), [0, 50, 100], "Light lost where dark (%)")
    box = _LEFT / _WIDTH, 85 / page.height, (2 * _PITCH + _PANEL) / _WIDTH, 195 / page.height
    plot_curve(page.figure.add_axes(box), curve)
    return page.png()


class _Page:
    """A figure addressed in pixels from its top left corner."""

    def __init__(self, height: int) -> None:
        self.height, self.figure = height, Figure((_WIDTH / _DPI, height / _DPI), dpi=_DPI)
        self._pictures: list[tuple[int, int, NDArray[np.uint8]]] = []

    def write(self, x: float, y: float, text: str, **style: Any) -> None:
        style = {"ha": "center", "va": "center", "parse_math": False, **style}
        self.figure.text(x / _WIDTH, 1 - y / self.height, text, **style)

    def paste(self, x: int, y: int, picture: NDArray[np.uint8]) -> None:
        self._pictures.append((x, y, picture))

    def scale(
        self, top: int, length: int, colours: Any, norm: Any, marks: list[int], label: str
    ) -> None:
        left = _LEFT + 3 * _PITCH
        ramp = colours(np.linspace(1, 0, length)[:, None].repeat(16, axis=1), bytes=True)
        self.paste(left, top, ramp[..., :3])
        for mark in marks:
            self.write(left + 20, top + length * (1 - float(norm(mark))), str(mark), ha="left")
        self.write(left + 70, top + length / 2, label, rotation=90)

    def png(self) -> memoryview:
        raw, file = io.BytesIO(), io.BytesIO()
        self.figure.savefig(raw, format="raw", dpi=_DPI)
        size = _WIDTH, raw.getbuffer().nbytes // (4 * _WIDTH)
        image = Image.frombytes("RGBA", size, raw.getvalue()).convert("RGB")
        for x, y, picture in self._pictures:
            image.paste(Image.fromarray(picture), (x, y))
        image.save(file, "png", compress_level=1)
        return file.getbuffer()


def _paint(colours: NDArray[Any], unobserved: NDArray[np.bool_], owners: NDArray[Any]) -> Any:
    colours = np.where(unobserved[:, None], UNOBSERVED_COLOUR, colours[:, :3])
    image = np.vstack([colours, [255, 255, 255]]).astype(np.uint8).take(owners, axis=0)
    stripes = np.add.outer(np.arange(owners.shape[0]), np.arange(owners.shape[1])) % 8 == 0
    image[np.append(unobserved, False)[owners] & stripes] = HATCH_COLOUR
    return image


def plot_curve(axes: Any, curve: pd.DataFrame) -> None:
    days = date2num(curve["time"].dt.tz_localize(None).to_numpy())
    half = 0.45 * (np.diff(days).min() if len(days) > 1 else 1)
    lit, hidden, hatch = (np.divide(c, 255) for c in (LIT_COLOUR, UNOBSERVED_COLOUR, HATCH_COLOUR))
    styles: dict[str, dict[str, Any]] = {
        "dark": {"facecolor": "#b5223b"},
        "lit": {"facecolor": lit},
        "unobserved": {"facecolor": hidden, "edgecolor": hatch, "hatch": "///", "linewidth": 0},
    }
    counts = curve[[f"areas_{state}" for state in styles]].to_numpy()
    edges = 100 * np.cumsum(np.c_[0 * days, counts], axis=1) / counts.sum(axis=1, keepdims=True)
    sides = days[:, None] + half * np.array([-1, 1, 1, -1])
    for n, style in enumerate(styles.values()):
        corners = np.stack([sides, edges[:, [n, n, n + 1, n + 1]]], axis=2)
        axes.add_collection(PolyCollection(list(corners), **style), autolim=False)
    clear = curve["areas_clear"]
    share = 100 * curve["light_share"].where(clear >= _REPRESENTATIVE * clear.max())
    (line,) = axes.plot(days, share.to_numpy(), "k.-", label="light, % of normal")
    axes.xaxis.set_major_locator(locator := AutoDateLocator())
    axes.xaxis.set_major_formatter(ConciseDateFormatter(locator))
    top = np.clip(1.05 * share.fillna(0).max(), 130, 300)
    axes.set(xlim=(days[0] - 2 * half, days[-1] + 2 * half), ylim=(0, top), yticks=(0, 50, 100))
    axes.set_ylabel("% of areas")
    handles = [Patch(label=name, **style) for name, style in styles.items()]
    axes.figure.legend(handles=[*handles, line], loc="lower center", ncols=4, frameon=False)
