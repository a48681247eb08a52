"""A forecast on one printed page. It has no script, so it also survives being mailed."""

from collections.abc import Iterator

import pandas as pd

from windthrow.pipelines import plots
from windthrow.pipelines.reporting import words
from windthrow.pipelines.reporting.page import (
    Block,
    Columns,
    Page,
    Picture,
    Section,
    Table,
    Text,
    Tiles,
)
from windthrow.storage.forecasts import Forecast

# As many rows as fit one sheet of A4 or US Letter.
_AREAS, _REGIONS, _LEVELS, _ANALOGUES = 6, 5, 5, 3
_OUTLOOK: Columns = {
    "expected": ("Expected", format),
    "range": ("P10 to P90", format),
    "change": ("Change", words.signed),
    "probability": ("Chance", format),
    "worst_time": ("Worst wind (UTC)", words.weekday),
}


def briefing(forecast: Forecast) -> Page:
    card = forecast.card
    members = f"{card['members']:,} member{'s' * (card['members'] != 1)}"
    period = f"{words.minute(card['start'])} to {words.minute(card['end'])} UTC"
    issued = f" Issued {words.minute(card['issued'])} UTC." if card["issued"] else ""
    unit = words.unit_of(card["label"])
    sections = [
        Section("headline", "", list(_headline(forecast, unit))),
        Section("where", "", [Picture.of("", plots.forecast_map(forecast), "png")]),
        Section("when", "", list(_beside_the_map(forecast, unit))),
        Section("lists", "", list(_lists(forecast, unit))),
        Section("notes", "", [Text(" ".join(_notes(forecast)), "note")]),
    ]
    title = f"Outage forecast: {card['title']}" if card["title"] else "Outage forecast"
    return Page(title, f"{period}, from {members}.{issued}", sections)


def _headline(forecast: Forecast, unit: str) -> Iterator[Block]:
    whole, tiles = _written(forecast.table("totals")[:1]).iloc[0], {}
    where = f" in {whole['covered']} areas" if whole["lower_bound"] else ""
    tiles[f"{unit}, expected{where}"] = whole.fillna(words.UNKNOWN)["expected"]
    if pd.notna(whole["range"]):
        tiles["P10 to P90"] = whole["range"]
    if pd.notna(whole.get("worst_time")):
        tiles["worst wind (UTC)"] = words.weekday(whole["worst_time"])
    if pd.notna(whole.get("change")):
        before = forecast.card["previous_issued"]
        since = f"the run of {words.weekday(before)}" if before else "the previous run"
        tiles[f"since {since}"] = words.signed(whole["change"])
    yield Tiles(tiles)
    if warnings := forecast.card["warnings"]:
        yield Text(" ".join(warnings), "warning")
    for text in words.summed_peaks(forecast.card["label"]):
        levels = " The staffing levels are compared with that sum." * ("levels" in forecast.tables)
        yield Text(text + levels, "note")


def _beside_the_map(forecast: Forecast, unit: str) -> Iterator[Block]:
    if "levels" in forecast.tables:
        levels = forecast.table("levels")
        columns: Columns = {
            "level": ("Level", str),
            "customers_out": (unit.capitalize(), words.count),
            "probability": ("Chance", format),
            "previous_probability": ("Last run", format),
        }
        if len(whole := levels[levels["region"].isna()]):
            yield Table.of("Passing the staffing levels", _written(whole), columns, _LEVELS)
    if "wind" in forecast.tables:
        share = words.percent(forecast.card["area_share"])
        yield Picture.of(
            f"The gust that {share} of the areas reach.", plots.forecast_wind(forecast)
        )


def _lists(forecast: Forecast, unit: str) -> Iterator[Block]:
    totals, areas = forecast.table("totals"), forecast.table("areas")
    if len(totals) > 1:
        columns: Columns = {"region": ("Region", str), "covered": ("Areas covered", format)}
        columns |= _OUTLOOK
        yield Table.of(f"Regions, in {unit}", _worst_first(totals[1:]), columns, _REGIONS)
    columns = {"area": ("Area", str)} | _OUTLOOK | {"gust_ms": ("Gust (m/s)", words.count)}
    columns["long"] = ("Lasts over 6 h", words.chance)
    areas = areas.assign(area=words.area_names(areas), long=areas.get("duration_p_over_6h"))
    room = _AREAS + max(_REGIONS - (len(totals) - 1), 0)
    yield Table.of(f"The worst areas, in {unit}", _worst_first(areas), columns, room)
    if "analogues" in forecast.tables and len(analogues := forecast.table("analogues")):
        columns = {
            "event": ("Storm", str),
            "customers_out": (f"Observed {unit}", words.count),
            "start": ("Date", words.day),
            "gust_ms": ("Peak gust (m/s)", words.count),
            "difference_ms": ("Gusts differ by (m/s)", words.tenths),
        }
        yield Table.of("The most similar past storms", analogues, columns, _ANALOGUES)


def _worst_first(rows: pd.DataFrame) -> pd.DataFrame:
    return _written(rows.sort_values("expected", ascending=False, kind="stable"))


def _written(rows: pd.DataFrame) -> pd.DataFrame:
    """With the figures that can be lower bounds as text, which says so where they are."""
    texts = {"range": words.ranges(rows, "p10", "p90").reindex(rows.index)}
    for name in rows.filter(["expected", "probability", "previous_probability"]):
        write = words.count if name == "expected" else words.chance
        texts[name] = rows[name].map(write, na_action="ignore").astype("str")
    for name, text in texts.items():
        flag = "previous_lower_bound" if name.startswith("previous_") else "lower_bound"
        if flag in rows:
            texts[name] = text.mask(rows[flag].fillna(False), text.dropna().map(words.at_least))
    if "areas_unknown" in rows and rows["lower_bound"].any():
        texts["covered"] = rows.apply(words.covered, axis=1)
    return rows.assign(**texts)


def _notes(forecast: Forecast) -> Iterator[str]:
    card = forecast.card
    yield from card["notes"]
    if "objects" in forecast.tables:
        objects = forecast.table("objects")
        damaging = objects.loc[objects["predicted_class"] == 2, "member"].nunique()
        yield f"{damaging} of {card['members']} members hold a storm object of high damage."
    yield "An area's chance is that of any outage."
    yield "One outcome in ten is under P10, and one in ten over P90."
    yield f"Model: {card['model']}."
