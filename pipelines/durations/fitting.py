"""The model of a run, and the tables that go with it."""

import numpy as np
import pandas as pd

from windthrow.engine.durations import topology
from windthrow.engine.durations.classes import CLASS_COLUMNS, CLASS_LABELS, CLASSES
from windthrow.engine.durations.design import WEATHER_ONLY, Variant
from windthrow.engine.durations.model import DurationModel
from windthrow.engine.durations.network import Mapper
from windthrow.engine.durations.scores import Chances, confusion
from windthrow.pipelines.durations.experiments import predicted, scored
from windthrow.pipelines.durations.workbench import Workbench


def fit_model(
    bench: Workbench, encoders: dict[str, str], mapper: Mapper
) -> tuple[DurationModel, dict[str, pd.DataFrame]]:
    """The last use of the workbench, since it frees the weather before the fits need memory."""
    snapshot = _snapshot(bench)
    bench.free_history()
    name, trial, inputs = bench.request.rules.model, bench.trial, bench.inputs
    variants = [Variant(name, name), WEATHER_ONLY]
    chances = predicted(bench, variants)
    full, weather = map(trial.judge, bench.fit(variants))
    rate, shares = trial.usual()
    series = {"weather": inputs.weather, "forecast": inputs.forecast}
    model = DurationModel(
        ids=bench.request.reader.ids,
        causes=list(bench.request.rules.causes),
        columns={kind: values.names for kind, values in series.items() if values is not None},
        encoders=encoders,
        describer=trial.describer,
        network=bench.embeddings().network,
        full=full,
        weather=weather,
        rate=rate,
        shares=shares,
    )
    test = trial.test
    issued = full.issued(test.windows.seen, test.outages.seen, chances["frequencies"][0])
    chances = {"issued": [issued]} | chances
    predictions = model.rows(test.outages.area, test.outages.time)
    predictions["observed"] = np.array(CLASS_LABELS)[test.outages.label]
    predictions[CLASS_COLUMNS] = issued.classes
    return model, {
        "outlook": model.predict(inputs, model.latest(inputs.weather), mapper),
        "scores": scored(trial, chances),
        "confusion": _confusions(test.outages.label, chances),
        "predictions": predictions,
        **snapshot,
    }


def _confusions(labels: np.ndarray, chances: dict[str, list[Chances]]) -> pd.DataFrame:
    counts = [confusion(labels, own[0].classes).reshape(CLASSES**2) for own in chances.values()]
    names = ["variant", "observed", "predicted"]
    index = pd.MultiIndex.from_product([list(chances), CLASS_LABELS, CLASS_LABELS], names=names)
    return pd.DataFrame({"outages": np.concatenate(counts)}, index).reset_index()


def _snapshot(bench: Workbench) -> dict[str, pd.DataFrame]:
    """Of the training day with most outages, on which the most layers have links."""
    day, ids = bench.busiest_days[0], pd.array(bench.request.reader.ids, "str")
    layers, date = (
        bench.embeddings().network.snapshot(bench.inputs.day(day)),
        str(np.datetime64(day, "D")),
    )
    edges = [
        pd.DataFrame(
            {
                "day": date,
                "layer": name,
                "area": ids[n.source],
                "other": ids[n.target],
                "weight": n.weight,
            }
        )[n.source < n.target]
        for name, n in layers.items()
    ]
    return {
        "network": topology.describe(layers, len(ids)).assign(day=date),
        "edges": pd.concat(edges),
    }
