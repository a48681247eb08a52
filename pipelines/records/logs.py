"""From logs of incidents to a checked series by area."""

from dataclasses import replace

import numpy as np
import pandas as pd

from windthrow.engine.errors import InputError
from windthrow.engine.outages import incidents, quality
from windthrow.engine.outages.series import NO_TIME, Timeline, from_seconds, to_seconds
from windthrow.pipelines.records.feed import Feed, allocated, incident_table
from windthrow.pipelines.records.placing import Placer, some
from windthrow.pipelines.records.section import FeedRules
from windthrow.storage.outages.incidents import placed
from windthrow.storage.outages.layouts import SYSTEM, distinct_points
from windthrow.storage.outages.records import Records
from windthrow.storage.tables import TableSource


def from_incidents(
    records: Records, placer: Placer, rules: FeedRules, lines: TableSource | None
) -> Feed:
    logs = [placed(rows, lines, placer.counts) for rows in records.incidents]
    if len({("area" in rows, "lon" in rows) for rows in logs}) > 1:
        raise InputError(f"{placer.source} mix area ids with points. Run each kind apart.")
    rows = incidents.count_once(pd.concat(logs, ignore_index=True), placer.counts)
    chosen = incidents.choose(rows, rules.causes, rules.exclude_causes, placer.counts)
    rows = _cut_short(rows, chosen, placer)
    start, end = to_seconds(rows["start"]), to_seconds(rows["end"])
    still_out = end == NO_TIME
    closed = np.maximum(end, start + 1)  # A momentary outage counts, for a second.
    begin, finish = int(min(records.begins, default=start.min())), int(closed.max())
    times = [np.maximum(seconds, begin) for seconds in (start, closed)]
    timeline = quality.log_timeline(*times, span=(begin, finish), complete=rules.unlisted == "zero")
    placer.remarks += _silences(timeline)
    rows["first"] = np.searchsorted(timeline.times, times[0])
    rows["last"] = np.where(still_out, len(timeline), np.searchsorted(timeline.times, times[1])) - 1
    # An incident still open after so long is a forgotten ticket or a disused line.
    abandoned = still_out & (finish - start > incidents.LONG_S)
    placer.counts["incidents open for over 30 days, kept out of labels"] += int(abandoned.sum())
    if abandoned.any():
        placer.remarks.append(f"Open for over 30 days: {some(_names(rows[abandoned]))}.")
    placer.counts["incidents without a count of customers"] += int(rows["weight"].isna().sum())
    if (rows["customers"].isna() & rows["weight"].notna()).any():
        placer.remarks.append("The log has no customers, so customers_out counts outages.")
    if "lon" in rows:
        rows["place"], places = distinct_points(rows["lon"].to_numpy(), rows["lat"].to_numpy())
    else:
        rows["place"], ids = pd.factorize(rows.get("area", pd.Series(SYSTEM, rows.index)))
        places = ids.to_numpy(object)
    lasting = ~abandoned & (rows["weight"] != 0) & (rows["first"] <= rows["last"])
    rows["weight"] = rows["weight"].fillna(0)
    feed, shares = allocated(rows[lasting], chosen[lasting], places, timeline, placer, rules)
    unended = rows["outage"][still_out | rows["cut"]]
    rows = rows.assign(end=from_seconds(np.where(still_out, finish, end)))
    found = incidents.join_steps(rows[chosen])
    found = found.assign(open=found["outage"].isin(unended))
    return replace(feed, incidents=incident_table(found, shares, feed.series.areas))


def _cut_short(rows: pd.DataFrame, chosen: np.ndarray, placer: Placer) -> pd.DataFrame:
    """An implausible end is unknown. Leaving the row out would hide it from its own storm too."""
    cut = incidents.overlong(rows) & chosen
    if not cut.any():
        return rows.assign(cut=False)
    length = rows["end"] - rows["start"]
    usual = length.median().floor("s")
    named = _names(rows[cut]) + " (" + length[cut].dt.days.astype("str") + " days)"
    placer.counts["incidents of implausible length, cut short"] += int(cut.sum())
    placer.remarks.append(
        f"Far longer than the log's other incidents, so counted only for their median of "
        f"{usual / pd.Timedelta(hours=1):.1f} h: {some(named)}. Check the start and end."
    )
    return rows.assign(cut=cut, end=rows["end"].mask(cut, rows["start"] + usual))


def _names(rows: pd.DataFrame) -> pd.Series:
    begun = rows["start"].dt.strftime("the incident of %Y-%m-%dT%H:%MZ")
    return ("incident " + rows["incident"]).fillna(begun)


def _silences(timeline: Timeline) -> list[str]:
    steps = np.flatnonzero(timeline.before_gap)
    if not len(steps):
        return []
    begin, end = (from_seconds(timeline.times[at]).strftime("%F") for at in (steps, steps + 1))
    return [
        f"The log is silent for too long to be calm: {some(begin + ' to ' + end)}. That time is "
        "unknown. Add the missing rows, or give --unlisted zero if it is complete."
    ]
