"""The sections on night lights and on how long outages last."""

from collections.abc import Iterator
from dataclasses import replace

from windthrow.engine.durations.classes import CLASS_COLUMNS, CLASS_LABELS
from windthrow.engine.lights.darkness import REASONS
from windthrow.pipelines import plots
from windthrow.pipelines.modelling.text import number
from windthrow.pipelines.reporting import words
from windthrow.pipelines.reporting.atlas import Atlas, Layer, View
from windthrow.pipelines.reporting.contents import Contents
from windthrow.pipelines.reporting.page import (
    Block,
    Columns,
    Gallery,
    Picture,
    Table,
    Text,
    data_address,
)
from windthrow.storage.durations.store import Durations

_MOST_BLACKOUTS, _MOST_VALUES = 12, 400_000
_LIGHT_LAYERS = (
    Layer("peak_loss", "Light lost at worst", "%", "share"),
    Layer("nights_dark", "Seen dark", "nights", "measure"),
    Layer("nights_unobserved", "Not seen", "nights", "measure"),
    Layer("people_affected", "People affected", "people, estimated"),
    Layer("customers_out", "Customers out", "customers, estimated"),
)
_UNOBSERVED = {
    "in areas that no date shows, as outside the files": ["never_seen"],
    "for cloud, masks or absent dates": ["not_seen", "cloud_nearby"],
    "for want of a steady baseline": ["no_baseline", "uncertain"],
    "for unusual brightness, as of snow": ["bright"],
    "in areas with no light to lose": ["unlit"],
}
_VARIANTS = {
    "issued": "as issued",
    "weather": "weather alone",
    "frequencies": "past frequencies (baseline)",
    "shuffled": "shuffled labels (baseline)",
}


def night_lights(contents: Contents, atlas: Atlas) -> Iterator[Block]:
    if (output := contents.outputs.get("lights")) is None:
        return
    yield Text(
        "Blackouts as a satellite saw them, without any utility's records. An area under cloud is "
        "unknown, not dark, and an outage that ends between passes is missed."
    )
    for file in output.files("map.png"):
        caption = "Before, during and after one event, with its recovery."
        yield Picture(caption, data_address(file.read(), "png"), wide=True)
    yield from _unobserved(contents)
    if (impacts := contents.stored("lights", "impacts")) is None:
        return
    groups = impacts.assign(
        dark=impacts["nights_dark"] > 0, unknown=impacts["peak_loss"].isna()
    ).groupby("event")
    summed = [n for n in ("dark", "unknown", "people_affected", "customers_out") if n in groups.obj]
    events = groups[summed].sum(min_count=1).assign(longest=groups["nights_dark"].max())
    events = events.sort_values("dark", ascending=False, kind="stable").reset_index()
    steps = f"{output.pieces['estimates'].meta['step']}s"
    layers = [replace(x, unit=steps) if x.unit == "nights" else x for x in _LIGHT_LAYERS]
    room = min(atlas.room(len(_LIGHT_LAYERS), _MOST_VALUES), _MOST_BLACKOUTS)
    views = [View(name, groups.get_group(name)) for name in events["event"][:room]]
    yield from atlas.map("Blackout", layers, views)
    if len(views) < len(events):
        yield Text(f"The map holds the {len(views)} widest of {len(events):,} blackouts.", "note")
    columns: Columns = {
        "event": ("Blackout", str),
        "dark": ("Areas seen dark", words.count),
        "unknown": ("Areas unknown", words.count),
        "longest": (f"Most {steps} dark", words.count),
        "people_affected": ("People, estimated", words.count),
        "customers_out": ("Customers, estimated", words.count),
    }
    yield Table.of("The widest blackouts", events, columns, _MOST_BLACKOUTS)


def _unobserved(contents: Contents) -> Iterator[Block]:
    if (nights := contents.stored("lights", "recovery")) is None:
        return
    meta = contents.outputs["lights"].pieces["estimates"].meta
    counts, total = dict(zip(REASONS, meta["reasons"], strict=True)), sum(meta["reasons"])
    counts["never_seen"] = meta["never_seen"] * len(nights)
    counts["not_seen"] -= counts["never_seen"]
    shares = {why: sum(counts[n] for n in names) / total for why, names in _UNOBSERVED.items()}
    if causes := [f"{words.percent(share)} {why}" for why, share in shares.items() if share]:
        yield Text(
            f"There is no verdict for {words.percent(sum(shares.values()))} of the "
            f"area-{meta['step']}s from {words.day(nights['time'].min())} to "
            f"{words.day(nights['time'].max())}: {'; '.join(causes)}."
        )


def duration(contents: Contents, atlas: Atlas) -> Iterator[Block]:
    if "duration" not in contents.outputs:
        return
    stored = Durations(contents.outputs["duration"])
    yield from (Text(note) for note in stored.notes)
    if len(outlook := stored.outlook):
        layers = [Layer("probability", "An outage starts", "% chance", "share")] + [
            Layer(name, f"Lasts {label}", "% chance, given an outage", "share")
            for name, label in zip(CLASS_COLUMNS, CLASS_LABELS, strict=True)
        ]
        latest = outlook[outlook["time"] == outlook["time"].max()]
        start, end = (words.minute(latest[name].iloc[0]) for name in ("time", "until"))
        yield from atlas.map("Outlook", layers, [View(f"{start} to {end} UTC", latest)])
    columns: Columns = {
        "variant": ("Prediction", str),
        "auc": ("AUC of a start", number),
        "average_precision": ("Average precision", number),
        "macro_f1": ("Macro F1 of duration", number),
        "rps": ("Ranked probability score (lower is better)", number),
    }
    scores = stored.scores.replace({"variant": _VARIANTS})
    yield Table.of("Scores in the held-out test period", scores, columns)
    if stored.confusion["outages"].sum():
        caption = "Held-out outages by duration. Those on the diagonal were predicted correctly."
        yield Gallery([Picture.of(caption, plots.duration_confusion(contents))])
