"""Scores of predicted counts. docs/evaluation.md defines each.

`predicted` has the columns probability, size, expected, p10, p50 and p90; what a model does not
predict is NaN, and so is any score that needs it.
"""

import numpy as np
import pandas as pd

from windthrow.engine.evaluation.bootstrap import pooled_auc, ranked_pairs, with_intervals
from windthrow.engine.models.names import GATE
from windthrow.engine.models.outlook import QUANTILES
from windthrow.engine.models.rows import Array, Rows

# An event is large with this share of the outages of the largest. A few rows give no sound AUC.
_LARGE_EVENT = 0.1
_CALIBRATION_EDGES = np.array([0.01, 0.03, *np.arange(1, 10) / 10])


def event_sums(predicted: pd.DataFrame, rows: Rows, event: Array) -> pd.DataFrame:
    """For each event, numbered from 0, the sums that every score is a function of."""
    y, weight, outage = rows.y.astype(np.float64), rows.weight.astype(np.float64), rows.y > 0
    probability, p10, p50, p90 = (predicted[n].to_numpy() for n in ("probability", *QUANTILES))
    expected, size = predicted["expected"].to_numpy(), predicted["size"].to_numpy()
    # A hurdle has no count where the exposure is unknown, so no model is scored there.
    counted = ~np.isnan(rows.exposure)
    called, sized, ranged = probability >= GATE, outage & counted, ~np.isnan(p90)
    errors = [(level, y - predicted[name].to_numpy()) for name, level in QUANTILES.items()]

    def total(values: Array | float, among: Array | bool = True) -> Array:
        return np.bincount(event, np.where(among, values * weight, 0))

    sums = {
        "rows": total(1),
        "brier": total((probability - outage) ** 2),
        "counted": total(1, counted),
        "observed": total(y, counted),
        "observed2": total(y**2, counted),
        "expected": total(expected, counted),
        "expected2": total(expected**2, counted),
        "product": total(expected * y, counted),
        "absolute": total(abs(expected - y), counted),
        "squared": total((expected - y) ** 2, counted),
        "sized": total(1, sized),
        "size_absolute": total(abs(size - y), sized),
        "size_squared": total((size - y) ** 2, sized),
        "ranged": total(1, ranged),
        "median_absolute": total(abs(p50 - y), ranged),
        "pinball": total(sum(np.maximum(q * e, (q - 1) * e) for q, e in errors) / 3, ranged),
        "inside": total(1, (p90 > 0) & (y >= p10) & (y <= p90)),
        "above": total(1, (p90 > 0) & (y > p90)),
        "threatened": total(1, p90 > 0),
    }
    known = np.where(np.isnan(probability), np.nan, 1)
    for name, among in (("positives", called), ("negatives", ~called)):
        right = among & (outage == (name == "positives"))
        sums |= {
            f"true_{name}": total(known * right),
            f"false_{name}": total(known * (among ^ right)),
        }
    right, sums["pairs"] = ranked_pairs(np.nan_to_num(probability), outage, weight, event)
    return pd.DataFrame(sums | {"right_pairs": right * known[0]})


def _scores(sums: dict[str, Array]) -> dict[str, Array]:
    def variation(first: str, second: str, both: str, count: str = "counted") -> Array:
        value = sums[both] - sums[first] * sums[second] / sums[count]
        return np.where(abs(value) > 1e-10 * abs(sums[both]), value, np.nan)

    hits, alarms = sums["true_positives"], sums["false_positives"]
    misses = sums["false_negatives"]
    observed = variation("observed", "observed", "observed2")
    expected = variation("expected", "expected", "expected2")
    return {
        "r2": 1 - sums["squared"] / observed,
        "pearson_r": variation("observed", "expected", "product") / np.sqrt(observed * expected),
        "mae": sums["absolute"] / sums["counted"],
        "nmae": sums["absolute"] / sums["observed"],
        "rmse": np.sqrt(sums["squared"] / sums["counted"]),
        "size_r2": 1
        - sums["size_squared"] / variation("observed", "observed", "observed2", "sized"),
        "size_mae": sums["size_absolute"] / sums["sized"],
        "brier": sums["brier"] / sums["rows"],
        "accuracy": (hits + sums["true_negatives"]) / sums["rows"],
        "precision": hits / (hits + alarms),
        "recall": hits / (hits + misses),
        "f1": 2 * hits / (2 * hits + alarms + misses),
        "mae_p50": sums["median_absolute"] / sums["ranged"],
        "pinball": sums["pinball"] / sums["ranged"],
        "coverage": sums["inside"] / sums["threatened"],
        "above_p90": sums["above"] / sums["threatened"],
    }


def count_scores(predicted: pd.DataFrame, rows: Rows) -> dict[str, float]:
    event = np.unique(rows.event, return_inverse=True)[1]
    sums = event_sums(predicted, rows, event)
    sums["total_absolute"] = (sums["expected"] - sums["observed"]).abs()
    outages = np.bincount(event, rows.weight * (rows.y > 0)) * (sums["pairs"] > 0)
    sums["large"] = large = (outages > 0) & (outages >= _LARGE_EVENT * outages.max())
    sums["large_auc"] = (sums["right_pairs"] / sums["pairs"]).where(large, 0)
    probability = predicted["probability"].to_numpy()

    def scores(drawn: Array) -> dict[str, Array]:
        pooled = {name: drawn @ values.to_numpy() for name, values in sums.items()}
        auc = np.full(len(drawn), np.nan)
        if not np.isnan(probability).any():
            auc = pooled_auc(probability, rows.y > 0, rows.weight.astype(float), event, drawn)
        error = pooled["total_absolute"] / pooled["observed"]
        within = pooled["large_auc"] / pooled["large"]
        return _scores(pooled) | {"auc": auc, "within_event_auc": within, "total_error": error}

    confusion = sums.filter(regex="^(true|false)_").sum(skipna=False).to_dict()
    return with_intervals(scores, len(sums)) | confusion


def event_scores(predicted: pd.DataFrame, rows: Rows, event: Array) -> pd.DataFrame:
    """Each event's totals and main scores, in the order of its number."""
    sums = event_sums(predicted, rows, event)
    with np.errstate(all="ignore"):
        scores = _scores({name: values.to_numpy() for name, values in sums.items()})
    kept = {name: scores[name] for name in ("r2", "mae", "rmse")}
    frame = sums[["rows", "observed", "expected"]].astype({"rows": int})
    return frame.assign(auc=sums["right_pairs"] / sums["pairs"], **kept)


def calibration_table(probability: Array, outage: Array) -> pd.DataFrame:
    """In bins of predicted probability: the rows, their mean probability and their outage rate."""
    frame = pd.DataFrame({"predicted": probability, "observed": outage}).dropna()
    bins = frame.groupby(np.digitize(frame["predicted"], _CALIBRATION_EDGES))
    return bins.mean().assign(rows=bins.size()).reset_index(drop=True)
