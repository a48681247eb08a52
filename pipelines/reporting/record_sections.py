"""The sections on what the data lacks and how the results were made."""

import json
from collections.abc import Iterator
from typing import Any

import numpy as np
import pandas as pd

from windthrow.pipelines.reporting import words
from windthrow.pipelines.reporting.contents import Contents
from windthrow.pipelines.reporting.page import Block, Columns, Folded, Table, Text
from windthrow.pipelines.runtime.versions import versions
from windthrow.pipelines.study.inventory import holdings
from windthrow.storage.cube import Cube
from windthrow.storage.weather.store import status_along

_MOST_GAPS, _LONGEST_VALUE = 10, 400


def gaps(contents: Contents) -> Iterator[Block]:
    checks = (_unknown_rows, _weather_gaps, _feed_gaps, _cloud)
    if blocks := [block for check in checks for block in check(contents)]:
        yield Text("What is missing counts as unknown, never as calm weather or as no outage.")
        yield from blocks


def _unknown_rows(contents: Contents) -> Iterator[Block]:
    if "table" not in contents.outputs or contents.areas is None:
        return
    events, areas = contents.events, len(contents.areas)
    short = pd.DataFrame({"event": events["event"]})
    if not contents.is_nightly:
        short["absent"] = areas - events["rows"]
    if contents.study.has_labels:
        short["unlabelled"] = events["rows"] - events["labelled"]
    lacking = short.iloc[:, 1:].sum(axis=1) > 0
    if "weather_coverage" in events:
        short["coverage"] = events["weather_coverage"]
        lacking |= short["coverage"] < 1
    if not lacking.any():
        yield Text("No event lacks data for any area.")
        return
    columns: Columns = {
        "event": ("Event", str),
        "unlabelled": (
            f"{'Area-nights' if contents.is_nightly else 'Areas'} with unknown outages",
            words.count,
        ),
        "absent": ("Areas left out", words.count),
        "coverage": ("Least weather seen", words.percent),
    }
    yield Table.of("Events with gaps", short[lacking], columns, _MOST_GAPS)


def _weather_gaps(contents: Contents) -> Iterator[Block]:
    if "weather.zarr" not in contents.outputs:
        return
    cube = Cube(contents.outputs["weather.zarr"])
    if (span := cube.span()) is None:
        return
    first, last = cube.layout.axis.floor(np.array(span))
    rows = []
    for name in cube.fields:
        held = np.flatnonzero(np.r_[True, status_along(cube, name)[first : last + 1] > 0, True])
        absent = (np.diff(held) - 1) * cube.layout.axis.step / 3600
        rows.append((name, (len(held) - 2) / (last + 1 - first), np.sum(absent > 0), absent.max()))
    columns: Columns = {
        "field": ("Field", str),
        "held": ("Steps held", words.percent),
        "gaps": ("Gaps", words.count),
        "longest": ("Longest gap (hours)", words.count),
    }
    caption = f"Weather from {words.minute(span[0])} to {words.minute(span[1])} UTC"
    yield Table.of(caption, pd.DataFrame(rows, columns=list(columns)), columns, len(rows))


def _feed_gaps(contents: Contents) -> Iterator[Block]:
    if (found := contents.stored("outages", "gaps")) is None:
        return
    found = found.assign(
        area=found["area"].fillna("the whole feed"),
        hours=(found["end"] - found["start"]) / pd.Timedelta(hours=1),
    )
    columns: Columns = {
        "area": ("Area", str),
        "start": ("From (UTC)", words.minute),
        "hours": ("Hours", words.tenths),
        "reason": ("Reason", str),
    }
    longest = found.sort_values("hours", ascending=False, kind="stable")
    yield Table.of("The longest gaps in the outage records", longest, columns, _MOST_GAPS)


def _cloud(contents: Contents) -> Iterator[Block]:
    if (nights := contents.stored("lights", "recovery")) is not None:
        counts = nights[["areas_unobserved", "areas_dark", "areas_lit"]].sum()
        yield Text(
            f"Night lights give no verdict for {words.percent(counts.iloc[0] / counts.sum())} of "
            f"the areas and dates from {words.day(nights['time'].min())} to "
            f"{words.day(nights['time'].max())}. The section on night lights says why."
        )


def provenance(contents: Contents) -> Iterator[Block]:
    outputs = pd.DataFrame(
        [
            (name, f"{o.folder.form.name} {o.folder.form.version}", o.digest[:12], holdings(o))
            for name, o in contents.outputs.items()
        ],
        columns=["Output", "Format", "Digest", "Holds"],
    )
    yield Table.of("What this report was made from", outputs, {n: (n, str) for n in outputs})
    yield Folded("The study file", [_settings(contents.described)])
    used = {name: output.settings for name, output in contents.outputs.items()}
    yield Folded(
        "The settings that each output was made with", [_settings(words.without_places(used))]
    )
    written = ", ".join(f"{name} {version}" for name, version in versions().items())
    yield Text(f"Report written with {written}. A digest changes when its output does.", "note")


def _settings(settings: dict[str, Any]) -> Table:
    rows = [
        (name, text if len(text) <= _LONGEST_VALUE else f"{text[:_LONGEST_VALUE]}…")
        for name, text in _flat(settings)
    ]
    return Table("", ["Setting", "Value"], list(rows), [True, True])


def _flat(settings: dict[str, Any], prefix: str = "") -> Iterator[tuple[str, str]]:
    for name, value in settings.items():
        if isinstance(value, dict):
            yield from _flat(value, f"{prefix}{name}.")
        elif value not in (None, [], ""):
            yield f"{prefix}{name}", _written(value)


def _written(value: Any) -> str:
    if isinstance(value, list):
        return ", ".join(map(_written, value))
    if isinstance(value, dict):
        return "; ".join(f"{name}: {text}" for name, text in _flat(value))
    return value if isinstance(value, str) else json.dumps(value)
