"""The section on risk: yearly losses, return periods and the worst storms."""

from collections.abc import Iterator
from typing import Any

import pandas as pd

from windthrow.pipelines import plots
from windthrow.pipelines.reporting import words
from windthrow.pipelines.reporting.atlas import Atlas, Layer, View
from windthrow.pipelines.reporting.page import Block, Columns, Gallery, Picture, Table, Text, Tiles
from windthrow.storage.forecasts import Risk

_MOST_VALUES, _MOST_STORMS, _MOST_LEVELS = 800_000, 10, 40


def risk_blocks(risk: Risk, atlas: Atlas) -> Iterator[Block]:
    card, totals = risk.card, risk.table("totals")
    unit, interval = words.unit_of(card["label"]), f"{words.percent(card['confidence'])} interval"
    tiles = {"storms replayed": words.count(card["storms"])}
    tiles["years observed"] = words.tenths(card["years"])
    if pd.notna(yearly := totals["expected_annual"].iloc[0]):
        tiles[f"{unit} a year, expected"] = words.count(yearly)
    yield Tiles(tiles)
    yield Text("Every storm of the record, replayed through the model on today's areas.")
    yield from (Text(note, "note") for note in card["notes"])
    if pd.notna(yearly):
        yield from _yearly(risk, atlas, unit, interval)
    levels = risk.table("levels")
    beside: list[Block] = []
    if len(risk.table("curve")):
        caption = f"The size of storm that is passed once in so many years, with its {interval}."
        beside.append(Picture.of(caption, plots.exceedance(risk)))
    if len(whole := levels[levels["area"].isna()]):
        columns: Columns = {"scenario": ("Scenario", str)} if len(card["scenarios"]) > 1 else {}
        columns |= {
            "return_period_years": ("Years", "{:,g}".format),
            "level": ("Level", format),
            "range": (interval, format),
        }
        whole = whole.assign(
            level=whole["customers_out"]
            .map(words.count)
            .mask(whole["beyond_record"], "past the record"),
            range=[_reach(row) for row in whole.itertuples()],
        )
        beside.append(Table.of(f"Return levels, in {unit}", whole, columns, _MOST_LEVELS))
    yield Gallery(beside)
    storms = risk.table("storms")
    columns = {
        "event": ("Storm", str),
        "expected": ("Expected today", words.count),
        "customers_out": ("Observed then", words.count),
        "gust_ms": ("Peak gust (m/s)", words.tenths),
        "start": ("Start (UTC)", words.day),
    }
    today = storms[storms["scenario"] == card["scenarios"][0]]
    yield Table.of(f"The worst storms, in {unit}", today, columns, _MOST_STORMS)


def _reach(level: Any) -> str:
    if not level.open_above:
        return f"{words.count(level.low)} to {words.count(level.high)}"
    return "no bound" if pd.isna(level.low) else f"{words.count(level.low)} or more"


def _yearly(risk: Risk, atlas: Atlas, unit: str, interval: str) -> Iterator[Block]:
    yearly, totals = f"{unit} a year", risk.table("totals")
    layers = [
        Layer("expected_annual", "Expected", yearly),
        Layer("change", "Change from today", yearly, "difference"),
        Layer("expected_annual_low", f"{interval} from", yearly, detail=True),
        Layer("expected_annual_high", f"{interval} to", yearly, detail=True),
    ]
    areas, levels = risk.table("areas"), risk.table("levels").dropna(subset="area")
    for n, (years, rows) in enumerate(levels.groupby("return_period_years")):
        layers.append(Layer(f"level_{n}", f"{years:,g}-year storm", unit))
        level = rows.set_index(["scenario", "area"])["customers_out"].rename(layers[-1].column)
        areas = areas.join(level, on=["scenario", "area"])
    views = [View(*pair) for pair in areas.groupby("scenario", sort=False)]
    room = atlas.room(len(layers), _MOST_VALUES)
    yield from atlas.map("Scenario", layers, views[:room])
    if room < len(views):
        yield Text(f"The map holds the first {room} of {len(views)} scenarios.", "note")
    totals = totals.assign(
        range=words.ranges(totals, "expected_annual_low", "expected_annual_high"),
        change_range=words.ranges(totals, "change_low", "change_high", words.signed),
    )
    columns: Columns = {
        "scenario": ("Scenario", str),
        "expected_annual": ("Expected", words.count),
        "range": (interval, format),
        "change": ("Change from today", words.signed),
        "change_range": (f"{interval} of the change", format),
    }
    yield Table.of(f"The whole territory, in {yearly}", totals, columns, len(totals))
