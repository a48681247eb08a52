"""Scores and ratios as the summary prints them."""

import numpy as np
import pandas as pd

from windthrow.engine.evaluation.splits import SPLITS

_COUNTS = {
    "r2": "R2",
    "mae": "MAE",
    "rmse": "RMSE",
    "auc": "AUC",
    "within_event_auc": "AUC in event",
    "f1": "F1",
    "brier": "Brier",
    "mae_p50": "MAE of P50",
    "above_p90": "above P90",
    "total_error": "total error",
}
_CLASSES = {
    "macro_f1": "macro F1",
    "weighted_f1": "weighted F1",
    "precision": "precision",
    "recall": "recall",
    "f1_2": "F1 of class 2",
    "auc": "AUC",
    "brier": "Brier",
}
_PAPERS = {
    "night-lights": {"accuracy": "accuracy", "precision": "precision", "recall": "recall"}
    | {"f1": "F1", "auc": "AUC", "mae": "MAE", "nmae": "nMAE", "rmse": "RMSE", "r2": "R2"}
    | {"size_r2": "R2 of size"},
    "tract": {"accuracy": "accuracy", "auc": "AUC", "mae": "MAE", "nmae": "nMAE", "r2": "R2"}
    | {"pearson_r": "Pearson r"},
}


def number(value: float) -> str:
    if not np.isfinite(value):
        return "-"
    return f"{value:,.0f}" if abs(value) >= 100 else f"{value:.{1 if abs(value) >= 10 else 3}f}"


def aligned(header: list[str], rows: list[list[str]]) -> str:
    widths = [max(map(len, column)) for column in zip(header, *rows, strict=True)]
    return "\n".join(
        "  ".join([row[0].ljust(widths[0]), *map(str.rjust, row[1:], widths[1:], strict=True)])
        for row in (header, *rows)
    )


def score_table(scores: pd.DataFrame, labels: list[str], paper: str | None = None) -> str:
    shown = _CLASSES if "macro_f1" in scores else _PAPERS.get(paper or "", _COUNTS)
    shown = {name: title for name, title in shown.items() if scores[name].notna().any()}
    values = scores[list(shown)].to_numpy()
    rows = [[label, *map(number, row)] for label, row in zip(labels, values, strict=True)]
    return aligned(["", *shown.values()], rows)


def comparison(scores: pd.DataFrame, paper: str | None) -> str:
    """A table for each split, and the interval of the first model's main score."""
    blocks = []
    for split, rows in scores.groupby("split", sort=False):
        first = rows.iloc[0]
        labels = (rows["model"] + np.where(rows["baseline"], " (baseline)", "")).tolist()
        blocks += [
            f"{SPLITS[split]}, {first['events']:,} events:",
            score_table(rows, labels, paper),
        ]
        for name, title in (("r2", "R2"), ("macro_f1", "macro F1")):
            if np.isfinite(first.get(f"{name}_low", np.nan)):
                reach = f"{number(first[f'{name}_low'])} to {number(first[f'{name}_high'])}"
                blocks.append(f"90 % interval over events of {first['model']}'s {title}: {reach}")
    return "\n".join(blocks)


def ratio_table(ratios: pd.DataFrame) -> str:
    rows = [
        [f"{row.kind}: {row.feature}", *map(number, (row.ratio, row.low, row.high, row.p_value))]
        for row in ratios.itertuples()
    ]
    table = aligned(["ratio per standard deviation", "ratio", "2.5 %", "97.5 %", "p"], rows)
    if ratios["clustered"].all():
        return table
    return f"{table}\nWith so few events, rows count as independent: the intervals are too narrow."
