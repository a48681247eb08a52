"""The figures of a model and of an evaluation, each drawn from one stored table."""

import io
from collections.abc import Callable
from typing import Any

import matplotlib
import numpy as np
import pandas as pd
from matplotlib.figure import Figure
from matplotlib.ticker import LogLocator

from windthrow.storage.location import Bytes
from windthrow.storage.models import Evaluation, Model

FEATURES_SHOWN = 20
_PANELS_ACROSS = 4
_CLASS_COLOURS = ("#9db4c0", "#e9a23b", "#b2182b")
_CLASS_NAMES = ("no damage", "low damage", "high damage")


def _panels(count: int, width: float = 3.4, height: float = 3.0) -> tuple[Figure, list[Any]]:
    across = min(count, _PANELS_ACROSS)
    down = -(-count // across)
    figure = Figure(figsize=(max(width * across, 5), height * down), layout="constrained")
    return figure, [figure.add_subplot(down, across, n + 1) for n in range(count)]


def _by(table: pd.DataFrame, key: str, **size: float) -> tuple[Figure, list[tuple[Any, Any]]]:
    """A titled panel for each value of `key`, with its rows."""
    groups = list(table.groupby(key, sort=False))
    figure, axes = _panels(len(groups), **size)
    for panel, (name, _) in zip(axes, groups, strict=True):
        panel.set_title(name, fontsize=10)
    return figure, [(panel, rows) for panel, (_, rows) in zip(axes, groups, strict=True)]


def _bars(table: pd.DataFrame, key: str, label: str) -> Figure:
    figure, panels = _by(table, key, width=4.5, height=4.5)
    for panel, rows in panels:
        top = rows.nlargest(FEATURES_SHOWN, "importance")[::-1]
        panel.barh(top["feature"], top["importance"], xerr=top.get("std"))
        panel.set_xlabel(label)
    return figure


def importance(table: pd.DataFrame) -> Figure:
    return _bars(table, "stage", "mean absolute SHAP value")


def permutation(table: pd.DataFrame) -> Figure:
    return _bars(table, "model", "fall in held-out macro F1")


def dependence(shap: pd.DataFrame) -> Figure:
    """Each stage's eight weightiest features."""
    weight = shap["shap"].abs().groupby([shap["stage"], shap["feature"]]).mean()
    top = weight.sort_values(ascending=False).groupby("stage").head(2 * _PANELS_ACROSS)
    shown = sorted(top.index, key=lambda pair: pair[0])
    figure, axes = _panels(len(shown))
    for panel, (stage, feature) in zip(axes, shown, strict=True):
        rows = shap[(shap["stage"] == stage) & (shap["feature"] == feature)]
        panel.scatter(rows["value"], rows["shap"], s=6, alpha=0.6)
        panel.axhline(0, color="grey", linewidth=0.5)
        panel.set(xlabel=feature, ylabel=f"SHAP value, {stage}")
    return figure


def ratios(table: pd.DataFrame) -> Figure:
    """The tract paper's forest plot."""
    figure, panels = _by(table, "kind", width=5, height=1.5 + 0.3 * table["feature"].nunique())
    for panel, rows in panels:
        places = np.arange(len(rows))
        colours = np.where(rows["p_value"] < 0.05, _CLASS_COLOURS[2], "grey")
        panel.hlines(places, rows["low"], rows["high"], colors=colours)
        panel.scatter(rows["ratio"], places, c=colours)
        panel.axvline(1, color="black", linewidth=0.5)
        panel.set(xscale="log", xlabel="ratio per standard deviation, 95 % interval")
        panel.set_yticks(places, rows["feature"])
        panel.invert_yaxis()
        plain_ticks(panel.xaxis)
    return figure


def plain_ticks(axis: Any) -> None:
    """Logarithmic axes label their ticks with mathtext, which is switched off."""
    low, high = axis.get_view_interval()
    steps = (1,) if high > 300 * low else (1, 2, 5) if high > 3 * low else range(1, 10)
    axis.set_major_locator(LogLocator(subs=steps))
    axis.set_major_formatter("{x:,g}")
    axis.set_minor_formatter("")


def calibration(table: pd.DataFrame) -> Figure:
    figure, (panel,) = _panels(1, 7, 5)
    panel.plot([0, 1], [0, 1], color="grey", linewidth=0.5)
    for name, rows in table.groupby("model", sort=False):
        panel.plot(rows["predicted"], rows["observed"], marker="o", markersize=3, label=name)
    panel.set(xlabel="predicted probability", ylabel="share of held-out rows with an outage")
    figure.legend(loc="outside right upper", fontsize=8)
    return figure


def totals(events: pd.DataFrame) -> Figure:
    """The first model's held-out event totals."""
    rows = events[events["model"] == events.dropna(subset="expected")["model"].iloc[0]]
    figure, (panel,) = _panels(1, 5.5, 5)
    panel.vlines(rows["observed"], rows["p10"], rows["p90"], alpha=0.5, label="P10 to P90")
    panel.scatter(rows["observed"], rows["expected"], s=14, label="expected")
    reach = [0, rows[["observed", "expected"]].max(axis=None)]
    panel.plot(reach, reach, color="grey", linewidth=0.5)
    panel.set(title=rows["model"].iloc[0], xlabel="observed total", ylabel="held-out prediction")
    panel.legend()
    return figure


def confusion(table: pd.DataFrame) -> Figure:
    """Each cell is a share of its observed class."""
    figure, panels = _by(table, "model")
    for panel, rows in panels:
        counts = rows["rows"].to_numpy().reshape(3, 3)
        shares = counts / np.maximum(counts.sum(axis=1, keepdims=True), 1)
        panel.imshow(shares, cmap="Blues", vmin=0, vmax=1)
        for (row, column), share in np.ndenumerate(shares):
            colour = "white" if share > 0.5 else "black"
            panel.text(column, row, f"{share:.2f}", ha="center", va="center", color=colour)
        panel.set(xticks=range(3), yticks=range(3), xlabel="predicted", ylabel="observed class")
    return figure


def screening(table: pd.DataFrame) -> Figure:
    """The storm paper's normal curves, for the features that part the classes most."""
    means = table.groupby("feature")["mean"]
    whole = table[table["damage_class"] == "all"].set_index("feature")
    apart = ((means.max() - means.min()) / whole["std"]).fillna(0).nlargest(2 * FEATURES_SHOWN)
    figure, panels = _by(
        table.set_index("feature").loc[apart.index].reset_index(), "feature", height=2
    )
    styles = {"all": ("black", "all")} | {
        str(n): pair for n, pair in enumerate(zip(_CLASS_COLOURS, _CLASS_NAMES, strict=True))
    }
    z = np.linspace(-3.5, 3.5, 80)
    for panel, rows in panels:
        for fit in rows[rows["std"] > 0].itertuples():
            colour, name = styles[fit.damage_class]
            density = np.exp(-(z**2) / 2) / (fit.std * np.sqrt(2 * np.pi))
            panel.plot(fit.mean + fit.std * z, density, color=colour, label=name)
        panel.set_yticks([])
    panels[0][0].legend(fontsize=7)
    return figure


def objects(predictions: pd.DataFrame) -> Figure:
    """The first model's held-out objects: outlines where there are few enough, else centres."""
    rows = predictions[predictions["model"] == predictions["model"].iloc[0]]
    figure, (panel,) = _panels(1, 7, 7)
    for number, (colour, name) in enumerate(zip(_CLASS_COLOURS, _CLASS_NAMES, strict=True)):
        some = rows[rows["predicted_class"] == number]
        if "geometry" in some and 0 < len(some) <= 2000:
            some.boundary.plot(ax=panel, color=colour, linewidth=0.5, alpha=0.5, aspect=None)
        panel.scatter(some["lon"], some["lat"], s=5, color=colour, label=name)
    panel.set_aspect(1 / max(np.cos(np.radians(rows["lat"].mean())), 0.1))
    panel.set(xlabel="longitude", ylabel="latitude")
    panel.set_title(f"Storm objects by held-out predicted class: {rows['model'].iloc[0]}")
    panel.legend()
    return figure


_TABLES: dict[Callable[[pd.DataFrame], Figure], str] = {
    importance: "importance",
    dependence: "shap",
    ratios: "ratios",
    calibration: "calibration",
    totals: "events",
    confusion: "confusion",
    permutation: "permutation",
    screening: "screening",
}


def png_figures(saved: Model | Evaluation) -> dict[str, Bytes]:
    tables = {draw: saved.table(name) for draw, name in _TABLES.items() if name in saved.tables}
    if confusion in tables and {"lon", "lat"} <= set(predictions := saved.table("predictions")):
        tables[objects] = predictions
    files: dict[str, Bytes] = {}
    # Users' column names are text, whatever dollar signs they hold.
    with matplotlib.rc_context({"text.parse_math": False}):
        for draw, table in tables.items():
            picture = io.BytesIO()
            draw(table).savefig(picture, format="png", dpi=110, metadata={"Software": None})
            files[f"{draw.__name__}.png"] = picture.getvalue()
    return files
