"""The paper's experiments. Each gives a table of scores on the test period."""

from collections import defaultdict
from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Any

import pandas as pd

from windthrow.engine.durations.design import BASELINES, Variant, ablations
from windthrow.engine.durations.scores import Chances
from windthrow.engine.durations.trial import TooFewOutagesError, Trial
from windthrow.pipelines.durations.workbench import Workbench

HORIZONS_HOURS = (1, 3, 6, 9, 12)
SEASONS = {
    "Dec-Feb": (12, 1, 2),
    "Mar-May": (3, 4, 5),
    "Jun-Aug": (6, 7, 8),
    "Sep-Nov": (9, 10, 11),
}
_SHOWN = {"auc": "AUC", "average_precision": "AP", "macro_f1": "macro F1", "rps": "RPS"}
_SHOWN |= {"rps_gain": "RPS gain", "rps_added": "RPS added"}
# One fit to shuffled labels can rank the test well or badly by luck.
_SHUFFLES = 5


def predicted(
    bench: Workbench, variants: Sequence[Variant], trial: Trial | None = None
) -> dict[str, list[Chances]]:
    """Each variant's chances in the test, then those of shuffled labels and of the frequencies."""
    model = bench.request.rules.model
    variants = [*variants, *(Variant("shuffled", model, shuffle=n + 1) for n in range(_SHUFFLES))]
    fitted, trial, found = bench.fit(variants, trial), trial or bench.trial, defaultdict(list)
    for variant, stages in zip(variants, fitted, strict=True):
        found[variant.name].append(stages.chances(trial.test))
    return found | {"frequencies": [trial.baseline(trial.test)]}


def scored(
    trial: Trial, chances: dict[str, list[Chances]], reference: Chances | None = None
) -> pd.DataFrame:
    """A variant with several fits gets their mean, in an interval that spans all of theirs."""
    rows = pd.DataFrame(
        {"variant": name} | trial.scores(trial.test, own, reference)
        for name, fits in chances.items()
        for own in fits
    )
    ends = {"low": "min", "high": "max", "outages": "first"}
    rules = {name: ends.get(name.rpartition("_")[2], "mean") for name in rows.columns[1:]}
    return rows.groupby("variant", sort=False).agg(rules).reset_index()


def _baselines(bench: Workbench) -> pd.DataFrame:
    """With the scores in validation, by which a model can be chosen without the test."""
    trial, held = bench.trial, bench.trial.validation
    table = scored(trial, predicted(bench, BASELINES))
    chances = {
        v.name: n.chances(held) for v, n in zip(BASELINES, bench.fit(BASELINES), strict=True)
    }
    chances["frequencies"] = trial.baseline(held)
    scores = pd.DataFrame({name: trial.scores(held, own) for name, own in chances.items()}).T
    return table.join(
        scores[["auc", "average_precision", "rps"]].add_prefix("validation_"), "variant"
    )


def _ablations(bench: Workbench) -> pd.DataFrame:
    """`_added` is the gain over the variant with neither posts nor network."""
    chances = predicted(bench, ablations(bench.request.rules.model, list(bench.inputs.posts)))
    paired = scored(bench.trial, chances, chances["neither"][0]).filter(like="_gain")
    added = paired.rename(columns=lambda name: name.replace("_gain", "_added"))
    return scored(bench.trial, chances).join(added)


def _horizons(bench: Workbench) -> pd.DataFrame:
    designs = {f"{n} h": replace(bench.design, horizon_hours=n) for n in HORIZONS_HOURS}
    return _cases(bench, {name: (design, None) for name, design in designs.items()})


def _seasons(bench: Workbench) -> pd.DataFrame:
    return _cases(bench, {name: (bench.design, months) for name, months in SEASONS.items()})


def _cases(bench: Workbench, cases: dict[str, Any]) -> pd.DataFrame:
    model, tables = bench.request.rules.model, {}
    for case, choice in cases.items():
        try:
            trial = bench.other_trial(*choice)
            tables[case] = scored(trial, predicted(bench, [Variant(model, model)], trial))
        except TooFewOutagesError:
            tables[case] = pd.DataFrame({"variant": ["too few outages"]})
    return pd.concat(tables, names=["case"]).reset_index("case")


EXPERIMENTS: dict[str, Callable[[Workbench], pd.DataFrame]] = {
    "baselines": _baselines,
    "ablations": _ablations,
    "horizons": _horizons,
    "seasons": _seasons,
}


def as_text(scores: pd.DataFrame) -> str:
    """The main scores with their intervals."""
    shown = scores.filter(["case", "variant"])
    for name, title in _SHOWN.items():
        if name in scores:
            rows = scores[[name, f"{name}_low", f"{name}_high"]].itertuples(index=False)
            cells = [
                "" if pd.isna(row[0]) else "{:.3f} ({:.3f}, {:.3f})".format(*row) for row in rows
            ]
            shown = shown.assign(**{title: cells})
    return shown.to_string(index=False)
