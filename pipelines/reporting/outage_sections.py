"""The sections on a study's events: the overview, the map, the skill and the drivers."""

from collections.abc import Iterator, Sequence

import pandas as pd

from windthrow.engine.evaluation.splits import SPLITS
from windthrow.engine.times import Period
from windthrow.pipelines import plots
from windthrow.pipelines.modelling.text import number
from windthrow.pipelines.reporting import words
from windthrow.pipelines.reporting.atlas import Atlas, Layer, View
from windthrow.pipelines.reporting.contents import Contents
from windthrow.pipelines.reporting.page import Block, Columns, Gallery, Picture, Table, Text, Tiles
from windthrow.pipelines.reporting.storm_frames import storm_frames
from windthrow.storage import parquet

MOST_EVENTS = 12
_MOST_VALUES = 1_600_000
_FEW_EVENTS = 20
_STAGES = {"occurrence": "whether an area has an outage", "severity": "how large an outage is"}


def overview(contents: Contents) -> Iterator[Block]:
    tiles = {"areas": words.count(len(contents.areas))} if contents.areas is not None else {}
    if "table" in contents.outputs:
        events = contents.events
        tiles["events"] = words.count(len(events))
        if pd.notna(largest := events["observed"].iloc[0]):
            tiles[f"{contents.unit} in {events['event'].iloc[0]}"] = words.count(largest)
    if "storms" in contents.outputs:
        tiles["storms tracked"] = words.count(contents.outputs["storms"].meta["counts"]["storms"])
    if tiles.keys() - {"areas"}:
        yield Tiles(tiles)
    if "table" in contents.outputs and not contents.is_nightly and pd.notna(largest):
        yield from (Text(text, "note") for text in words.summed_peaks(contents.label))
    if "evaluation" in contents.outputs:
        yield Text(_verdict(contents))
    if left_out := contents.left_out:
        names = ", ".join(left_out)
        remedy = f"Use 'windthrow {'risk' if left_out == ['risk'] else 'run'}' again."
        yield Text(f"Left out, as unfinished or out of date: {names}. {remedy}", "warning")
    if "table" in contents.outputs:
        events = contents.events.assign(range=words.ranges(contents.events, "p10", "p90"))
        columns: Columns = {
            "event": ("Event", str),
            "observed": ("Observed", words.count),
            "expected": ("Predicted, held out", words.count),
            "range": ("P10 to P90", format),
            "gust_max": ("Peak gust (m/s)", words.tenths),
            "start": ("Start (UTC)", words.day),
        }
        labelled = events["observed"].notna().any()
        caption = f"The largest events, in {contents.unit}" if labelled else "The windiest events"
        yield Table.of(caption, events, columns, MOST_EVENTS)
    elif (storms := _worst_storms(contents)) is not None:
        columns = {
            "event": ("Storm", str),
            "start": ("Start (UTC)", words.minute),
            "gust_max": ("Peak gust (m/s)", words.tenths),
            "pressure_min": ("Lowest pressure (hPa)", words.count),
            "area_swept_km2": ("Area swept (km²)", words.count),
        }
        yield Table.of("The most severe storms", storms, columns, MOST_EVENTS)


def _verdict(contents: Contents) -> str:
    scores = contents.evaluated("scores")
    first, baselines = scores.iloc[0], scores[scores["baseline"]].dropna(subset="rmse")
    if pd.isna(first["rmse"]):
        return f"On held-out data the model's AUC is {number(first['auc'])}; 0.5 is chance."
    best = baselines.loc[baselines["rmse"].idxmin()]
    verb = "beats" if first["rmse"] < best["rmse"] else "does not beat"
    text = (
        f"On held-out data the model {verb} the best baseline, '{best['model']}': its error in an "
        f"area (RMSE) is {number(first['rmse'])} {contents.row_unit}, "
        f"against {number(best['rmse'])}."
    )
    if first["optimistic"]:
        return f"{text} This is optimistic, since the model was trained on the same storms."
    if first["events"] < _FEW_EVENTS:
        return f"{text} With only {first['events']} events, this is a rough guide."
    return text


def _worst_storms(contents: Contents) -> pd.DataFrame | None:
    if "storms" not in contents.outputs:
        return None
    names = ["storm_id", "start", "end", "gust_max", "pressure_min", "area_swept_km2"]
    storms = parquet.read(contents.outputs["storms"], "storms", [*names, "severity_index"])
    storms = storms.sort_values(["severity_index", "pressure_min"], ascending=[False, True])
    return storms.rename(columns={"storm_id": "event"}) if len(storms) else None


def event_maps(contents: Contents, atlas: Atlas, chosen: Sequence[str]) -> Iterator[Block]:
    has_table = "table" in contents.outputs
    events = contents.events if has_table else _worst_storms(contents)
    contents.check_events(chosen, pd.Series() if events is None else events["event"])
    if events is None:
        return
    layers = [
        Layer("expected", "Predicted", contents.unit),
        Layer("observed", "Observed", contents.unit),
        Layer("error", "Error", f"predicted minus observed {contents.unit}", "difference"),
        Layer("probability", "Chance of an outage", "%", "share"),
        Layer("gust_max", "Peak gust", "m/s", "measure"),
        Layer("p10", "P10", contents.unit, detail=True),
        Layer("p90", "P90", contents.unit, detail=True),
    ]
    room = min(atlas.room(len(layers) * has_table, _MOST_VALUES), MOST_EVENTS)
    shown = events.set_index("event").loc[list(chosen)].reset_index() if chosen else events[:room]
    rows = dict(list(contents.rows(shown["event"]).groupby("event"))) if has_table else {}
    storms = contents.outputs.get("storms")
    views = []
    for event in shown.itertuples():
        own, frames, note = rows.get(event.event), {}, ""
        if pd.notna(getattr(event, "start", None)):
            note = f"{words.minute(event.start)} to {words.minute(event.end)} UTC. "
            if storms is not None:
                window = Period.of(event.start, event.end)
                frames = storm_frames(storms, window, atlas)
        views.append(View(event.event, own, note + _standing(own), frames))
    yield from atlas.map("Event" if has_table else "Storm", layers, views)
    if len(shown) < len(events):
        which = "chosen" if chosen else "largest"
        text = f"The map holds the {len(shown)} {which} of {len(events):,} events."
        yield Text(f"{text} 'windthrow report --event NAME' chooses others.", "note")


def _standing(rows: pd.DataFrame | None) -> str:
    if rows is None or "held_out" not in rows:
        return ""
    if rows["held_out"].any():
        return "Each prediction is held out: its model was not trained on that outcome."
    if rows["observed"].notna().any():
        return "The model was trained on this event, so its predictions are no test of skill."
    return "No outages are known for this event, so the prediction is unchecked."


def skill(contents: Contents) -> Iterator[Block]:
    if "evaluation" not in contents.outputs:
        return
    scores = contents.evaluated("scores")
    first = scores.iloc[0]
    yield Text(
        f"Each model is scored on rows that it was not trained on, in {first['events']:,} events. "
        f"The split: {SPLITS[first['split']]}. Lines are 90 % intervals over the events."
    )
    pictures = [
        Picture.of(caption, plots.skill(contents, name))
        for name, caption in (
            ("rmse", "The error in the size of each area's outage."),
            ("within_event_auc", "How well the areas with an outage are picked out."),
        )
        if scores[name].notna().any()
    ]
    if "calibration" in contents.results.evaluation.tables:
        caption = "Calibration: chances on the grey line came true as often as said."
        pictures.append(Picture.of(caption, plots.calibration(contents)))
    if pd.notna(first["rmse"]):
        caption = "The total of each event. Points under the line were predicted too low."
        pictures.append(Picture.of(caption, plots.totals(contents)))
    yield Gallery(pictures)
    names = scores["model"].mask(scores["baseline"], scores["model"] + " (baseline)")
    columns: Columns = {
        "model": ("Model", str),
        "rmse": ("RMSE", number),
        "mae": ("MAE", number),
        "r2": ("R²", number),
        "auc": ("AUC", number),
        "within_event_auc": ("AUC in an event", number),
        "brier": ("Brier", number),
        "total_error": ("Error of totals", words.percent),
        "total_coverage": ("Totals in P10 to P90", words.percent),
    }
    caption = f"Held-out scores; RMSE and MAE in {contents.row_unit}"
    yield Table.of(caption, scores.assign(model=names), columns, len(scores))
    yield Text(
        "The baselines predict no outage (zero), the training mean (mean), the usual share of "
        "customers (rate), or a chance from the peak gust alone (wind). MAE rewards predicting "
        "too little, so read it beside zero. The AUC of a constant baseline falls under 0.5 when "
        "whole events are held out.",
        "note",
    )


def drivers(contents: Contents) -> Iterator[Block]:
    if "model" not in contents.outputs or not (model := contents.results.model).tables:
        return
    yield Text(
        "What the model leans on, which need not be what causes outages. A SHAP value is how far "
        "a feature moves one prediction from the average."
    )
    pictures = []
    if "importance" in model.tables:
        for stage in model.table("importance")["stage"].unique():
            subject = _STAGES.get(stage, stage)
            pictures += [
                Picture.of(
                    f"The features that decide {subject}.", plots.importance(contents, stage)
                ),
                Picture.of(
                    "The weightiest of them, with a dot for each of a sample of training rows.",
                    plots.dependence(contents, stage),
                ),
            ]
    ratios = model.table("ratios") if "ratios" in model.tables else pd.DataFrame()
    for kind in ratios["kind"].unique() if len(ratios) else ():
        caption = f"{kind.capitalize()} ratios. Above 1, outages rise with the feature."
        pictures.append(Picture.of(f"{caption} Red: p < 0.05.", plots.ratios(contents, kind)))
    yield Gallery(pictures)
    if len(ratios) and not ratios["clustered"].all():
        text = "With so few events, rows count as independent: the intervals are too narrow."
        yield Text(text, "note")
