"""A forecast as the summary prints it."""

from typing import Any

import pandas as pd

from windthrow.pipelines.forecasts.tables import Tables
from windthrow.pipelines.modelling.text import aligned
from windthrow.pipelines.reporting import words

_REGIONS_SHOWN = 10
_TITLES = {"expected": "expected", "p10": "P10", "p50": "P50", "p90": "P90", "change": "change"}


def count(value: float, sign: str = "") -> str:
    return "-" if pd.isna(value) else f"{value:{sign},.0f}"


def _named(total: pd.Series) -> str:
    if not total["lower_bound"]:
        return total["region"]
    return f"{total['region']} ({words.covered(total)} areas){', at least' * (total['areas'] > 0)}"


def describe(card: dict[str, Any], tables: Tables) -> str:
    members = f"{card['members']} member{'s' * (card['members'] > 1)}"
    lines = [f"issued {card['issued']}, {members}, for {card['start']} to {card['end']}"]
    totals = tables["totals"]
    regions = totals.iloc[1:].sort_values("expected", ascending=False).head(_REGIONS_SHOWN)
    shown = pd.concat([totals.iloc[:1].assign(region="territory"), regions])
    names = [name for name in _TITLES if name in shown]
    rows = [
        [_named(row), *(count(row[name], "+" * (name == "change")) for name in names)]
        for _, row in shown.iterrows()
    ]
    lines.append(aligned([card["label"], *(_TITLES[name] for name in names)], rows))
    lines += [f"WARNING: {warning}" for warning in card["warnings"]]
    lines += words.summed_peaks(card["label"])
    if card["previous_issued"]:
        where = ", where it covered the same areas" * bool(shown["change"].isna().any())
        lines.append(f"the change is since the run issued {card['previous_issued']}{where}")
    if (levels := tables.get("levels")) is not None:
        for row in levels[levels["region"].isna()].itertuples():
            named = f" ({row.level})" * (row.level != f"{row.customers_out:.15g}")
            chance = f"{row.probability:.0%}"
            if row.lower_bound:
                chance = words.at_least(f"{min(row.probability, 0.99):.0%}")
            lines.append(f"chance of over {count(row.customers_out)}{named}: {chance}")
    if (analogues := tables.get("analogues")) is not None:
        rows = [
            [row.event, f"{row.difference_ms:.1f}", count(row.customers_out)]
            for row in analogues.itertuples()
        ]
        lines.append(aligned(["most like", "gusts differ by, m/s", "observed"], rows))
    return "\n".join(lines + card["notes"])
