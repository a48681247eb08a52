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
        kind = "blackout" if tally.share.max() >= BLACKOUT_SHARE else "darkest"
        listed = [
            (f"{kind}-{times[first].item():%Y-%m-%d}", nights.first[first], nights.last[last])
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
