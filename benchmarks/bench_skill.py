"""Held-out skill of the default model on real outages, beside simple baselines.

Scores are computed here from the stored predictions, with scikit-learn. The default was
developed on the Taiwan table, so its scores there are development scores.
Data: Taipower and the Central Weather Bureau; EAGLE-I (ORNL, PNNL) and ERA5-Land.
"""

from pathlib import Path

import numpy as np
import pandas as pd
from sklearn import metrics

from benchmarks.measure import Report, real_data
from windthrow import pipelines

LARGE_EVENTS = ("Soudelor", "Dujuan", "MerantiAndMalakas")
LEVELS = {"p10": 0.1, "p50": 0.5, "p90": 0.9}
TARGETS = {
    "R2": {"at_least": 0.28},
    "pooled AUC": {"at_least": 0.925},
    "within-event AUC": {"at_least": 0.82},
    "MAE of P50": {"at_most": 160},
    "% above P90, where it is above 0": {"at_least": 7, "at_most": 13},
    "% less pinball loss than the training rate": {"at_least": 40},
} | {f"total of {e}, over observed": {"at_least": 1 / 1.5, "at_most": 1.5} for e in LARGE_EVENTS}


def taiwan_scores(held, table):
    """`held` has one model's leave-one-event-out predictions for the rows of `table`."""
    held = held.merge(table[["area", "event", "customers"]], validate="1:1")
    y, rate = held["customers_out"], held["customers_out"] / held["customers"]
    events = {name: held[held["event"] == name] for name in LARGE_EVENTS}
    loss = baseline = 0
    for name, level in LEVELS.items():
        rates = {e: rate[held["event"] != e].quantile(level) for e in held["event"].unique()}
        plain = held["event"].map(rates) * held["customers"]
        loss += metrics.mean_pinball_loss(y, held[name], alpha=level)
        baseline += metrics.mean_pinball_loss(y, plain, alpha=level)
    within = [
        metrics.roc_auc_score(e["customers_out"] > 0, e["probability"]) for e in events.values()
    ]
    values = [
        metrics.r2_score(y, held["expected"]),
        metrics.roc_auc_score(y > 0, held["probability"]),
        np.mean(within),
        metrics.mean_absolute_error(y, held["p50"]),
        100 * (y > held["p90"])[held["p90"] > 0].mean(),
        100 * (1 - loss / baseline),
        *(rows["expected"].sum() / rows["customers_out"].sum() for rows in events.values()),
    ]
    return dict(zip(TARGETS, values, strict=True))


def _taiwan(report, title, evaluation, table, targets):
    for label, value in taiwan_scores(evaluation.predictions, table).items():
        report.figure(f"{title}: {label}", value, **targets.get(label, {}))
    scores = evaluation.scores.set_index("model")
    for end in ("low", "high"):
        report.figure(f"{title}: R2, {end} end of 90 % over events", scores[f"r2_{end}"]["default"])
    report.figure(f"{title}: R2 of the training mean", scores["r2"]["mean"])
    report.figure(f"{title}: pooled AUC of peak gust", scores["auc"]["wind"])
    report.figure(f"{title}: within-event AUC of peak gust", scores["within_event_auc"]["wind"])


def northwest_table(folder):
    """County by UTC day. A day with no listed episode counts as quiet, which is not proven."""
    hours = pd.read_parquet(folder / "weather_hourly.parquet")
    hours["wind"] = np.hypot(hours["u10"], hours["v10"])
    days = hours.groupby([hours["fips"].astype(int), hours["time"].dt.floor("D").rename("start")])
    table = days.agg(wind_max=("wind", "max"), wind_mean=("wind", "mean"))
    table = table.assign(precip_sum=days["tp_mm"].sum(min_count=1), precip_max=days["tp_mm"].max())
    episodes = pd.read_csv(folder / "episodes.csv")
    start = pd.to_datetime(episodes["start_time"], utc=True).dt.floor("D").rename("start")
    peaks = episodes.groupby(["fips", start])["max_customers"].max()
    table = table.assign(customers_out=peaks.reindex(table.index, fill_value=0)).reset_index()
    table = table[table["start"].between(start.min(), start.max())]
    table = table.merge(pd.read_csv(folder / "points.csv")).rename(columns={"fips": "area"})
    return table.assign(event=table["start"].dt.strftime("%Y-%m-%d"))


def _northwest(report, folder):
    table = northwest_table(folder)
    found = pipelines.evaluate(table, models=["default", "logistic-binary"], test_start="2020")
    scores = found.scores.set_index("model")
    for model in ("default", "logistic-binary", "wind"):
        report.figure(f"Northwest, 2020-21 held out: AUC of {model}", scores["auc"][model])
    for end in ("low", "high"):
        value = scores[f"auc_{end}"]["default"]
        report.figure(f"Northwest: AUC of default, {end} end of 90 % over days", value)
    skill = 1 - scores["brier"]["default"] / scores["brier"]["rate"]
    report.figure("Northwest: Brier skill of default over the training rate", skill)
    held = found.predictions.query("model == 'default'")
    outage = held["customers_out"] > 0
    precision = metrics.average_precision_score(outage, held["probability"])
    report.figure("Northwest: average precision of default", precision)
    report.figure("Northwest: share of county-days with an outage", outage.mean())
    report.figure("Northwest: mean predicted probability", held["probability"].mean())


def run(report: Report, scratch: Path) -> None:
    if not (data := real_data()):
        return
    taiwan = data / "taiwan"
    ready = taiwan / "table.parquet"
    _taiwan(report, "Taiwan table", pipelines.evaluate(ready), pd.read_parquet(ready), TARGETS)
    study = {
        "output": str(scratch),
        "areas": {"file": str(taiwan / "villages.geojson"), "id": "area"},
        "weather": {"files": str(taiwan / "weather_*.nc")},
        "events": {"file": str(taiwan / "events.csv")},
        "outages": {"files": str(taiwan / "outages.csv")},
    }
    pipelines.run(study)
    evaluation = pipelines.load_evaluation(scratch / "evaluation")
    _taiwan(report, "Taiwan grids", evaluation, pd.read_parquet(scratch / "table"), {})
    _northwest(report, data / "northwest")
