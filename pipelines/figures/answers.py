"""The figures of scores, forecasts and risk, each drawn from one stored table."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.dates import AutoDateLocator, ConciseDateFormatter
from matplotlib.figure import Figure

from windthrow.pipelines.figures.models import plain_ticks

# Okabe and Ito's colours, which readers with any common colour blindness tell apart.
COLOURS = ("#0072b2", "#d55e00", "#009e73", "#cc79a7", "#e69f00", "#56b4e9", "#000000")
_GREY = "#6b7280"


def _panel(width: float, height: float) -> tuple[Figure, Any]:
    figure = Figure(figsize=(width, height), layout="constrained")
    return figure, figure.add_subplot()


def score(scores: pd.DataFrame, name: str, label: str) -> Figure:
    """One score of each `model` that has it, with its interval. A `baseline` is grey."""
    rows = scores.dropna(subset=name)
    figure, panel = _panel(5, 1 + 0.35 * len(rows))
    places, colours = np.arange(len(rows)), np.where(rows["baseline"], _GREY, COLOURS[0])
    panel.hlines(places, rows[f"{name}_low"], rows[f"{name}_high"], colors=colours)
    panel.scatter(rows[name], places, c=colours)
    panel.set_yticks(places, rows["model"] + np.where(rows["baseline"], " (baseline)", ""))
    panel.set(xlabel=label, ylim=(len(rows) - 0.5, -0.5))
    return figure


def exceedance(curve: pd.DataFrame, unit: str) -> Figure:
    """Each scenario's return levels. An interval that is open above runs off the top."""
    figure, panel = _panel(5.5, 4)
    top = 1.15 * max(curve[["customers_out", "low", "high"]].max(axis=None), 1)
    for name, rows in curve.groupby("scenario", sort=False):
        years, is_open = rows["return_period_years"], rows["open_above"]
        (line,) = panel.plot(years, rows["customers_out"], label=name)
        band = {"color": line.get_color(), "alpha": 0.15, "linewidth": 0}
        panel.fill_between(years, rows["low"], rows["high"].mask(is_open, top), **band)
    if len(unbounded := curve.loc[curve["open_above"], "return_period_years"]):
        marks = {"marker": "^", "color": _GREY, "clip_on": False, "s": 14}
        panel.scatter(unbounded, np.full(len(unbounded), top), label="no upper bound", **marks)
    panel.set(xscale="log", ylim=(0, top), xlabel="return period (years)")
    panel.set_ylabel(f"{unit} in one storm")
    plain_ticks(panel.xaxis)
    panel.yaxis.set_major_formatter("{x:,.0f}")
    figure.legend(loc="outside lower center", ncols=3, frameon=False)
    return figure


def wind(spread: pd.DataFrame, windy_ms: float) -> Figure:
    """The members' gusts through time."""
    figure, panel = _panel(4.8, 2.1)
    times = spread["time"].dt.tz_localize(None).to_numpy()
    if (spread["p90"] > spread["p10"]).any():
        band = {"alpha": 0.25, "linewidth": 0, "label": "P10 to P90"}
        panel.fill_between(times, spread["p10"], spread["p90"], **band)
    panel.plot(times, spread["p50"], label="median")
    panel.axhline(windy_ms, color=_GREY, linestyle=":", label="windy")
    panel.xaxis.set_major_locator(locator := AutoDateLocator(minticks=2, maxticks=6))
    panel.xaxis.set_major_formatter(ConciseDateFormatter(locator))
    panel.set(ylabel="gust (m/s)", xlabel="time (UTC)", ylim=(0, None))
    figure.legend(loc="outside upper center", ncols=3, frameon=False, borderpad=0)
    return figure


def confusion(counts: np.ndarray, names: Sequence[str], label: str) -> Figure:
    """Counts by observed and predicted class, shaded by their share of the observed class."""
    figure, panel = _panel(5, 4.2)
    shares = counts / np.maximum(counts.sum(axis=1, keepdims=True), 1)
    panel.imshow(shares, cmap="Blues", vmin=0, vmax=1, aspect="auto")
    for (row, column), share in np.ndenumerate(shares):
        style = {"ha": "center", "va": "center", "color": "white" if share > 0.5 else "black"}
        panel.text(column, row, f"{counts[row, column]:,.0f}", **style)
    panel.set_xticks(range(len(names)), names, rotation=30, ha="right")
    panel.set_yticks(range(len(names)), names)
    panel.set(xlabel=f"predicted {label}", ylabel=f"observed {label}")
    return figure
