"""What must be said of a replay, and the replay as the summary prints it."""

import calendar
from typing import Any

import numpy as np
import pandas as pd

from windthrow.engine.risk.levels import CONFIDENCE, FEWEST_YEARS
from windthrow.engine.risk.record import LEAST_COVERAGE
from windthrow.pipelines.forecasts.text import count
from windthrow.pipelines.modelling.text import aligned
from windthrow.pipelines.replay.tables import Exposure, Tables

_STORMS_SHOWN = 5


def caveats(exposure: Exposure, tables: Tables, event_source: str) -> list[str]:
    record, storms = exposure.record, exposure.storms
    skipped = int((~storms["replayed"]).sum())
    notes = {
        f"{skipped:,} storms lack too much weather to be replayed, and their months are set "
        "aside.": skipped > 0
    }
    if not record.years:
        text = (
            f"The weather covers no month to {LEAST_COVERAGE:.0%}, so it cannot say how often "
            "storms come: they are ranked, with no annual figures. Ingest unbroken years for those."
        )
        return [text, *(note for note, applies in notes.items() if applies)]
    seen = np.flatnonzero(record.coverage)
    gaps = 1 - float(record.coverage.ravel()[seen[0] : seen[-1] + 1].mean())
    unseen = ", ".join(calendar.month_abbr[n + 1] for n in np.flatnonzero(~record.seasons).tolist())
    levels = tables["levels"]
    first_open = levels.loc[levels["open_above"], "return_period_years"].min()
    today = tables["areas"].iloc[: len(exposure.areas)]
    unknown = int(today["expected_annual"].isna().sum())
    notes |= {
        f"{gaps:.0%} of the record is missing. Each month's storms count against the years that "
        "have that month.": gaps >= 0.005,
        f"No year has weather for {unseen}, so the figures leave those months out.": bool(unseen),
        f"With under {FEWEST_YEARS} years, the annual figures have no interval.": (
            record.years < FEWEST_YEARS
        ),
        f"{record.years:.1f} years cannot bound a level of {first_open:g} years or more from "
        "above, so those intervals are open.": not pd.isna(first_open),
        "Levels for periods longer than the record are not extrapolated: only a lower bound is "
        "given.": bool(levels["beyond_record"].any()),
        f"{unknown:,} areas lack weather or a customers count, and have no figures.": unknown > 0,
        "The model learnt from chosen events and not from every windy spell, so it may overstate "
        'small storms. Train with source = "weather" in [events] to avoid that.': (
            event_source != "weather"
        ),
        "A what-if shows what the model associates with an attribute, which need not be its "
        "effect.": len(tables["totals"]) > 1,
    }
    return [note for note, applies in notes.items() if applies]


def describe(card: dict[str, Any], tables: Tables) -> str:
    span = f"{card['start'][:10]} to {card['end'][:10]}"
    lines = [f"{card['storms']:,} storms from {span}"]
    if card["years"]:
        lines[0] += f", in {card['years']:.1f} years' worth of weather"
        header = [card["label"], "estimate", f"{CONFIDENCE:.0%} interval"]
        lines.append(aligned(header, _figures(tables)))
    worst = tables["storms"].dropna(subset="expected")
    worst = worst[worst["scenario"] == card["scenarios"][0]].head(_STORMS_SHOWN)
    rows = [[row.event, count(row.expected)] for row in worst.itertuples()]
    lines.append(aligned(["worst storms", "expected today"], rows))
    return "\n".join(lines + card["notes"])


def _figures(tables: Tables) -> list[list[str]]:
    def reach(low: float, high: float, sign: str = "") -> str:
        return "-" if pd.isna(low) else f"{count(low, sign)} to {count(high, sign)}"

    today, *others = tables["totals"].itertuples()
    annual = today.expected_annual, today.expected_annual_low, today.expected_annual_high
    rows = [["a year, on average", count(annual[0]), reach(*annual[1:])]]
    for row in others:
        change = [count(row.change, "+"), reach(row.change_low, row.change_high, "+")]
        rows.append([f"  with {row.scenario}", *change])
    levels = tables["levels"]
    for row in levels[levels["area"].isna() & (levels["scenario"] == today.scenario)].itertuples():
        interval = f"{count(row.low)} or more" if row.open_above else reach(row.low, row.high)
        rows.append([f"{row.return_period_years:g}-year storm", count(row.customers_out), interval])
    return rows
