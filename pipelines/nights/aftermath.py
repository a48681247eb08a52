"""The tables by event: `events`, each area's `impacts`, and the `recovery` curve."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from windthrow.engine.lights.blackouts import (
    BLACKOUT_SHARE,
    Nights,
    Tally,
    find_blackouts,
    follow,
    impacts,
    in_time,
)
from windthrow.engine.lights.darkness import STATES
from windthrow.pipelines.nights.scene import Scene, windows
from windthrow.storage.lights.nightly_tables import Part, read_nights

# Starts the name of the darkest run of nights, where none is widespread enough to be a blackout.
UNPROVEN = "darkest-"
_EVENTS_TOLD = 5


class Event(NamedTuple):
    """`early` says which of its `frames` came in time to show that an area was spared."""

    name: str
    start: np.datetime64
    end: np.datetime64
    frames: NDArray[np.int64]
    early: NDArray[np.bool_]


def followed_events(
    tally: Tally, nights: Nights, events: pd.DataFrame | None, scene: Scene
) -> list[Event]:
    """Without a list of events, they are the blackouts that the lights themselves show."""
    if events is None:
        times = scene.axis.times(tally.steps)
        kind = "blackout-" if tally.share.max() >= BLACKOUT_SHARE else UNPROVEN
        listed = [
            (f"{kind}{times[first].item():%Y-%m-%d}", nights.first[first], nights.last[last])
            for first, last in find_blackouts(tally)
        ]
    else:
        listed = sorted(windows(events), key=lambda window: window[1])
    found = []
    for n, (name, start, end) in enumerate(listed):
        frames = follow(tally, nights, start, end)
        for _, following, _ in listed[n + 1 : n + 2]:
            frames = frames[nights.first[frames] <= max(end, following - np.timedelta64(1, "s"))]
        # A found blackout's window ends with its last dark night, so the next one is too late.
        early = nights.within(start, end) if events is None else in_time(nights, start, end)
        found.append(Event(name, start, end, frames, early[frames]))
    return found


def event_tables(
    parts: Sequence[Part], curve: pd.DataFrame, tally: Tally, events: Sequence[Event], scene: Scene
) -> dict[str, pd.DataFrame]:
    times, names = scene.axis.times(tally.steps), pd.Series(None, curve.index, "str")
    tables = [_impacts("", parts, [], [], tally, scene).iloc[:0]]
    for name, _, _, frames, early in events:
        names.iloc[frames] = name
        tables.append(_impacts(name, parts, list(frames), list(early), tally, scene))
    found = pd.DataFrame([event[:3] for event in events], columns=["event", "start", "end"])
    return {
        "events": found.astype({"event": "str", "start": "M8[s]", "end": "M8[s]"}),
        "impacts": pd.concat(tables, ignore_index=True),
        "recovery": pd.concat([pd.DataFrame({"time": times, "event": names}), curve], axis=1),
    }


def missed_events(events: Sequence[Event], tally: Tally) -> dict[str, int]:
    """Those that were not well seen in time and left no blackout, with the best frame of each."""
    missed = {}
    for event in events:
        early = event.frames[event.early]
        told = tally.well_seen[early].any() or (tally.share[event.frames] >= BLACKOUT_SHARE).any()
        if len(early) and not told:
            missed[event.name] = int(early[tally.judged[early].argmax()])
    return missed


def darkest_night(curve: pd.DataFrame) -> int:
    """The label of the row of `recovery` with most light lost, or else with most areas judged."""
    lost = curve["areas_dark"] * (2 - curve["light_share"].fillna(1).clip(0, 1))
    return int(curve.index[np.lexsort((curve["areas_dark"] + curve["areas_lit"], lost))[-1]])


def findings(curve: pd.DataFrame, tally: Tally, events: Sequence[Event], scene: Scene) -> list[str]:
    """For the summary: the darkest events, and how much of the record could have shown one."""
    if not tally.judged.any():
        return [f"no area has a verdict: ingest more clear {scene.step}s from before the storm"]
    worst = curve.loc[[darkest_night(nights) for _, nights in curve.groupby("event")]]
    worst = worst.sort_values("areas_dark", ascending=False, kind="stable")
    named = {event.name: event for event in events}
    lines = [
        _finding(night, named[night["event"]], tally, scene)
        for _, night in worst[:_EVENTS_TOLD].iterrows()
    ]
    if more := len(worst[_EVENTS_TOLD:]):
        lines.append(f"and {more:,} more events, in the table `recovery`")
    if worst.empty and not tally.dark.any():
        lines.append("no blackout found: no area was seen dark")
    if blind := np.count_nonzero(~tally.well_seen):
        lines.append(
            f"too few verdicts to show a blackout on {blind:,} of {len(curve):,} dates: "
            "see `reason` in the table `estimates`"
        )
    if scene.people is None:
        lines.append("people are not counted: give a population")
    return lines


def _finding(night: pd.Series, event: Event, tally: Tally, scene: Scene) -> str:
    dark, lit, early = night["areas_dark"], night["areas_lit"], event.frames[event.early]
    if not dark + lit:
        return f"{event.name}: no area has a verdict, so nothing is known of it"
    seen = f"{dark:,} areas dark, {lit:,} lit and {night['areas_unobserved']:,} unobserved"
    worst = f"at worst {seen} ({scene.date(night['time'])})"
    if event.name.startswith(UNPROVEN):
        return f"no blackout found: {worst}, which may be noise"
    if dark and night.get("people_affected", 0) > 0:
        worst += f", about {_roughly(night['people_affected'])} people affected"
    if night.get("people_unobserved", 0) > 0:
        worst += f", with {_roughly(night['people_unobserved'])} people unobserved"
    if not tally.judged[early].any():
        unknown = "so an outage that was soon mended is unknown"
        worst = f"no {scene.step} of the event was seen, {unknown}. After it, {worst}"
    elif not tally.well_seen[early].any():
        worst = f"little of the event was seen in time; {worst}"
    return f"{event.name}: {worst}"


def _roughly(count: float) -> str:
    return f"{float(f'{count:.2g}'):,.0f}"


def _impacts(
    event: str,
    parts: Sequence[Part],
    frames: list[int],
    early: list[bool],
    tally: Tally,
    scene: Scene,
) -> pd.DataFrame:
    steps = set(tally.steps[frames].tolist())
    stored = read_nights(parts, ["state", "loss"], steps=steps, codes={"state": STATES})
    nights = (
        (scene.axis.times([step])[0], soon, state, loss)
        for (step, (state, loss)), soon in zip(stored, early, strict=True)
    )
    found = impacts(nights, len(scene.ids))
    table = pd.DataFrame({"area": pd.array(scene.ids, "str"), "event": event} | found)
    for name, count in (("people_affected", scene.people), ("customers_out", scene.customers)):
        if count is not None:
            table[name] = np.round(found["peak_loss"] * count)
    return table
