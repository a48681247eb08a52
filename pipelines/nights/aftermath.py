"""The tables by event: `events`, each area's `impacts`, and the `recovery` curve."""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from windthrow.engine.lights.blackouts import (
    AFTERMATH,
    BLACKOUT_SHARE,
    Nights,
    Tally,
    find_blackouts,
    impacts,
)
from windthrow.engine.lights.darkness import STATES
from windthrow.pipelines.nights.scene import Scene, windows
from windthrow.storage.lights.nightly_tables import Part, read_nights

Window = tuple[str, np.datetime64, np.datetime64]
# Starts the name of the darkest run of nights, where none is widespread enough to be a blackout.
UNPROVEN = "darkest-"
_EVENTS_TOLD = 5


def event_tables(
    parts: Sequence[Part],
    curve: pd.DataFrame,
    tally: Tally,
    nights: Nights,
    events: pd.DataFrame | None,
    scene: Scene,
) -> dict[str, pd.DataFrame]:
    """Without a list of events, they are the blackouts that the lights themselves show."""
    times = scene.axis.times(tally.steps)
    if events is None:
        kind = "blackout-" if tally.share.max() >= BLACKOUT_SHARE else UNPROVEN
        listed = [
            (f"{kind}{times[first].item():%Y-%m-%d}", nights.first[first], nights.last[last])
            for first, last in find_blackouts(tally)
        ]
    else:
        listed = sorted(windows(events), key=lambda window: window[1])
    names = pd.Series(None, curve.index, "str")
    tables = [_impacts("", parts, [], [], tally, scene).iloc[:0]]
    for n, (name, start, end) in enumerate(listed):
        early = nights.within(start, end + AFTERMATH)
        frames = np.flatnonzero(early)
        if len(frames):
            frames = np.arange(frames[0], tally.recovery(frames[-1]) + 1)
        for _, following, _ in listed[n + 1 : n + 2]:
            frames = frames[nights.first[frames] <= max(end, following - np.timedelta64(1, "s"))]
        names.iloc[frames] = name
        tables.append(_impacts(name, parts, list(frames), list(early[frames]), tally, scene))
    found = pd.DataFrame(listed, columns=["event", "start", "end"])
    return {
        "events": found.astype({"event": "str", "start": "M8[s]", "end": "M8[s]"}),
        "impacts": pd.concat(tables, ignore_index=True),
        "recovery": pd.concat([pd.DataFrame({"time": times, "event": names}), curve], axis=1),
    }


def darkest_night(curve: pd.DataFrame) -> int:
    """The label of the row of `recovery` with most light lost, or else with most areas judged."""
    lost = curve["areas_dark"] * (2 - curve["light_share"].fillna(1).clip(0, 1))
    return int(curve.index[np.lexsort((curve["areas_dark"] + curve["areas_lit"], lost))[-1]])


def findings(curve: pd.DataFrame, tally: Tally, scene: Scene) -> list[str]:
    """For the summary: the darkest events, and how much of the record could have shown one."""
    if not tally.judged.any():
        return ["no area has a verdict: ingest more clear nights from before the storm"]
    worst = curve.loc[[darkest_night(nights) for _, nights in curve.groupby("event")]]
    worst = worst.sort_values("areas_dark", ascending=False, kind="stable")
    lines = [_finding(night, scene) for _, night in worst[:_EVENTS_TOLD].iterrows()]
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


def _finding(night: pd.Series, scene: Scene) -> str:
    event, dark, lit = night["event"], night["areas_dark"], night["areas_lit"]
    if not dark + lit:
        return f"{event}: no area has a verdict, so nothing is known of it"
    seen = f"{dark:,} areas dark, {lit:,} lit and {night['areas_unobserved']:,} unobserved"
    worst = f"at worst {seen} ({scene.date(night['time'])})"
    if event.startswith(UNPROVEN):
        return f"no blackout found: {worst}, which may be noise"
    if dark and night.get("people_affected", 0) > 0:
        worst += f", about {float(f'{night.people_affected:.2g}'):,.0f} people affected"
    return f"{event}: {worst}"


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
