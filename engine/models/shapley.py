"""What each feature adds to a hurdle's predictions: SHAP values, and the GLM's ratios."""

from dataclasses import replace

import numpy as np
import pandas as pd

from windthrow.engine.models.baselines import Constant
from windthrow.engine.models.glm import Regression
from windthrow.engine.models.hurdle import Hurdle
from windthrow.engine.models.rows import Array, Rows, Task
from windthrow.engine.models.training import Stage

EXPLAINED_ROWS = 300
_ORDERS = 12


def explanations(model: Hurdle, sample: Rows) -> dict[str, pd.DataFrame]:
    """The tables `shap`, `importance` and `ratios`, as far as the model has them."""
    stages: dict[Task, Stage | None] = {"occurrence": model.occurrence}
    stages["severity" if model.occurrence else "direct"] = model.severity
    features, values, ratios = model.columns.features, [], []
    for task, stage in stages.items():
        if stage is None or isinstance(stage, Constant):
            continue
        rows = _representative(sample.examples(task)[0])
        exact = getattr(stage, "contributions", None)
        shap = exact(rows) if exact else sampled_shap(stage, rows)
        columns = {
            "stage": task,
            "row": np.repeat(np.arange(len(rows)), len(features)),
            "feature": features * len(rows),
            "value": rows.x.ravel(),
            "shap": shap.ravel().astype(np.float64),
        }
        values.append(pd.DataFrame(columns))
        if isinstance(stage, Regression):
            ratios.append(stage.ratios(features))
    tables = {"ratios": pd.concat(ratios, ignore_index=True)} if ratios else {}
    if values:
        tables["shap"] = shap = pd.concat(values, ignore_index=True)
        means = shap["shap"].abs().groupby([shap["stage"], shap["feature"]]).mean()
        tables["importance"] = means.reset_index(name="importance").sort_values(
            ["stage", "importance"], ascending=[True, False], ignore_index=True
        )
    return tables


def _representative(rows: Rows) -> Rows:
    chance = rows.weight / rows.weight.sum(dtype=np.float64)
    count = min(len(rows), EXPLAINED_ROWS)
    return rows[np.random.default_rng(0).choice(len(rows), count, False, chance / chance.sum())]


def sampled_shap(stage: Stage, rows: Rows) -> Array:
    """Štrumbelj and Kononenko (2014): turn a random row into each row, one feature at a time."""
    rng = np.random.default_rng(0)
    count, width = rows.x.shape
    shap = np.zeros((count, width))
    steps = np.arange(width + 1)[:, None, None]
    for _ in range(_ORDERS):
        rank = rng.permuted(np.tile(np.arange(width), (count, 1)), axis=1)
        path = np.where(rank < steps, rows.x, rows.x[rng.permutation(count)])
        repeated = rows[np.tile(np.arange(count), width + 1)]
        mixed = replace(repeated, x=path.reshape(-1, width))
        gains = np.diff(stage.predict(mixed).reshape(width + 1, count), axis=0).T
        shap += np.take_along_axis(gains, rank, axis=1)
    return shap / _ORDERS
