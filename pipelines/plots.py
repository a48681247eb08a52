"""The report's plots, as matplotlib figures. Each takes a study that has been run, or a folder."""

from collections.abc import Sequence

import pandas as pd
from matplotlib.figure import Figure

from windthrow.engine.errors import InputError
from windthrow.pipelines.figures import answers, models
from windthrow.pipelines.figures.outage_map import outage_map
from windthrow.pipelines.reporting.contents import Contents
from windthrow.pipelines.reporting.sources import forecast_of, risk_of
from windthrow.pipelines.reporting.style import styled
from windthrow.pipelines.reporting.words import unit_of
from windthrow.pipelines.study.file import StudySource
from windthrow.storage import parquet
from windthrow.storage.areas import Areas
from windthrow.storage.forecasts import Forecast, Risk
from windthrow.storage.location import Source

Studied = StudySource | Contents
_NIGHTS_AROUND = 10
_SCORES = {
    "rmse": "RMSE ({unit} in an area; lower is better)",
    "mae": "MAE ({unit} in an area; lower is better)",
    "r2": "R² (1 is perfect)",
    "within_event_auc": "AUC within an event (0.5 is chance)",
    "auc": "AUC (0.5 is chance)",
    "brier": "Brier score (lower is better)",
}
# The stages whose SHAP values are on the scale of their link.
_SHAP_UNITS = {"monotone": ("log odds", "log rate"), "logistic": ("log odds", "")}
_SHAP_UNITS |= {"negbin": ("", "log rate"), "default": _SHAP_UNITS["monotone"]}


@styled
def event_map(study: Studied, event: str | None = None) -> Figure:
    """Predicted and observed outages in an event, by default the largest."""
    contents = Contents.of(study)
    event = contents.events["event"].iloc[0] if event is None else event
    rows = contents.rows([event])
    held_out = "held_out" in rows and rows["held_out"].any()
    headings = {"expected": "Predicted, held out" if held_out else "Predicted, as fitted"}
    headings = {n: h for n, h in (headings | {"observed": "Observed"}).items() if n in rows}
    assert contents.areas is not None
    tracks = None
    if "storms" in contents.outputs and "start" in contents.events:
        from windthrow.pipelines.features.objects import StormObjects

        window = contents.events[contents.events["event"] == event]
        tracks = StormObjects(contents.outputs["storms"]).main_tracks(
            window, contents.areas.geometry
        )
    label, title = contents.unit.capitalize(), contents.study.title
    return outage_map(contents.areas, rows, headings, label=label, tracks=tracks, title=title)


@styled
def skill(study: Studied, score: str = "rmse") -> Figure:
    """A held-out score of each model and baseline, with its 90 % interval."""
    contents = Contents.of(study)
    scores = contents.evaluated("scores")
    known = [name.removesuffix("_low") for name in scores if name.endswith("_low")]
    if score not in known:
        raise InputError(f"No score is named '{score}'. Use one of: {', '.join(known)}.")
    label = _SCORES.get(score, score).format(unit=contents.row_unit)
    return answers.score(scores, score, label)


@styled
def calibration(study: Studied) -> Figure:
    """The share of held-out rows with an outage, against the chance that they were given."""
    contents = Contents.of(study)
    scores, table = contents.evaluated("scores"), contents.evaluated("calibration")
    shown = scores.loc[~scores["baseline"] | (scores["model"] == "wind"), "model"]
    figure = models.calibration(table[table["model"].isin(shown)])
    figure.set_size_inches(5.5, 4)
    for axis in (figure.axes[0].xaxis, figure.axes[0].yaxis):
        axis.set_major_formatter("{x:.0%}")
    return figure


@styled
def totals(study: Studied) -> Figure:
    """Each held-out event's predicted total, against the observed one."""
    contents = Contents.of(study)
    figure = models.totals(contents.evaluated("events"))
    figure.set_size_inches(5.5, 4)
    panel = figure.axes[0]
    panel.set(xlabel=f"observed ({contents.unit})", ylabel=f"predicted ({contents.unit})", title="")
    panel.locator_params(nbins=5)
    for axis in (panel.xaxis, panel.yaxis):
        axis.set_major_formatter("{x:,.0f}")
    return figure


@styled
def importance(study: Studied, stage: str = "occurrence", *, features: int = 10) -> Figure:
    """The weightiest features of a stage of the model, by mean absolute SHAP value."""
    contents = Contents.of(study)
    rows = _explained(contents, "importance", "stage", stage).nlargest(features, "importance")
    figure = models.importance(rows)
    figure.set_size_inches(5, 1.2 + 0.25 * len(rows))
    figure.axes[0].set_xlabel(f"mean |SHAP|{_shap_unit(contents, stage)}")
    return figure


@styled
def dependence(
    study: Studied, stage: str = "occurrence", features: Sequence[str] | str | None = None
) -> Figure:
    """SHAP values against the values of up to eight features, by default the weightiest."""
    contents = Contents.of(study)
    rows = _explained(contents, "shap", "stage", stage)
    if features is None:
        features = rows["shap"].abs().groupby(rows["feature"]).mean().idxmax()
    names = [features] if isinstance(features, str) else features
    if not names or set(names) - set(rows["feature"]):
        raise InputError(f"Choose features from: {', '.join(rows['feature'].unique())}.")
    figure = models.dependence(rows[rows["feature"].isin(names)])
    units = contents.results.model.columns.units
    for panel in figure.axes:
        if unit := units.get(panel.get_xlabel()):
            panel.set_xlabel(f"{panel.get_xlabel()} ({unit})")
        panel.set_ylabel(f"SHAP, {stage}{_shap_unit(contents, stage)}")
    return figure


@styled
def ratios(study: Studied, kind: str = "odds") -> Figure:
    """The `odds` or `rate` ratios of a model with a logistic or negbin stage."""
    return models.ratios(_explained(Contents.of(study), "ratios", "kind", kind))


def _explained(contents: Contents, table: str, key: str, value: str) -> pd.DataFrame:
    contents.require("model")
    rows = contents.results.model.table(table)
    if value not in (known := rows[key].unique().tolist()):
        raise InputError(f"The model has no {key} '{value}'. Use {' or '.join(known)}.")
    return rows[rows[key] == value]


def _shap_unit(contents: Contents, stage: str) -> str:
    names, later = contents.results.model.card["model"].split("+"), stage != "occurrence"
    unit = _SHAP_UNITS.get(names[-later], ("", ""))[later]
    return f" ({unit})" if unit else ""


@styled
def recovery(study: Studied, event: str | None = None) -> Figure:
    """The dark areas and the light through a blackout, by default the darkest."""
    from windthrow.pipelines.figures.night_map import plot_curve

    contents = Contents.of(study)
    curve = parquet.read(contents.require("lights"), "recovery")
    darkest = curve.groupby("event")["areas_dark"].max().sort_values(ascending=False).index
    if event is None and darkest.empty:
        raise InputError("The lights show no blackout. List its nights in [events].")
    event = darkest[0] if event is None else event
    contents.check_events([event], darkest.to_series())
    nights = curve.index[curve["event"] == event]
    figure = Figure(figsize=(8, 3.4))
    panel = figure.add_axes((0.09, 0.24, 0.89, 0.66), title=event)
    plot_curve(panel, curve.loc[nights[0] - _NIGHTS_AROUND : nights[-1] + _NIGHTS_AROUND])
    return figure


@styled
def duration_confusion(study: Studied) -> Figure:
    """The test period's outages by observed and predicted duration."""
    from windthrow.engine.durations.classes import CLASS_LABELS
    from windthrow.storage.durations.store import Durations

    contents = Contents.of(study)
    contents.require("duration")
    table = Durations.open(contents.folder / "duration").confusion
    counts = table.loc[table["variant"] == "issued", "outages"].to_numpy()
    return answers.confusion(counts.reshape(len(CLASS_LABELS), -1), CLASS_LABELS, "duration")


@styled
def forecast_map(forecast: Source | Forecast, column: str = "expected") -> Figure:
    """A forecast's `expected`, `p10`, `p50` or `p90` count in each area."""
    forecast = forecast_of(forecast)
    if column not in ("expected", "p10", "p50", "p90"):
        raise InputError(f"column is '{column}'. Use expected, p10, p50 or p90.")
    areas, unit = forecast.table("areas"), unit_of(forecast.card["label"])
    label = f"{column.capitalize()} {unit}"
    figure = outage_map(Areas(areas), areas.assign(event=""), {column: ""}, label=label)
    figure.axes[0].set_title("")  # It would hold a sum, which quantiles do not have.
    figure.set_size_inches(0.65 * figure.get_size_inches())
    return figure


@styled
def forecast_wind(forecast: Source | Forecast) -> Figure:
    """The gust that the territory's windiest areas reach, over the members."""
    forecast = forecast_of(forecast)
    return answers.wind(forecast.table("wind"), forecast.card["gust_ms"])


@styled
def exceedance(risk: Source | Risk) -> Figure:
    """The territory's return levels, with their intervals."""
    risk = risk_of(risk)
    if (curve := risk.table("curve")).empty:
        raise InputError("The record is too short for return periods. Replay whole years.")
    return answers.exceedance(curve, unit_of(risk.card["label"]))
