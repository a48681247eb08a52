"""The `events` and `peaks` tables, from a feed or from event totals."""

import numpy as np
import pandas as pd

from windthrow.engine.areas import match_ids
from windthrow.engine.errors import InputError
from windthrow.engine.outages import incidents
from windthrow.engine.outages.events import describe_events, find_events
from windthrow.engine.outages.measures import count_outages, measure
from windthrow.engine.outages.quality import log_coverage
from windthrow.engine.outages.series import to_seconds
from windthrow.engine.times import Period
from windthrow.pipelines.records.feed import Feed
from windthrow.pipelines.records.placing import Placer
from windthrow.pipelines.records.section import Rules
from windthrow.storage.outages.records import Records

MAX_LABELS = 50_000_000


def within(events: pd.DataFrame, period: Period) -> pd.DataFrame:
    """The events that start in the period, or have no known start."""
    start = events["start"].dt.tz_convert(None).to_numpy()
    return events[period.holds(start) | np.isnat(start)].reset_index(drop=True)


def feed_labels(
    feed: Feed, served: pd.DataFrame, events: pd.DataFrame | None, rules: Rules, period: Period
) -> tuple[pd.DataFrame, pd.DataFrame]:
    series, steps = feed.series, feed.steps
    if events is None:
        threshold = rules.threshold_customers
        active = steps["storm"] if threshold is None else steps["customers_out"] >= threshold
        events = find_events(
            series.timeline,
            active.to_numpy(),
            merge_hours=rules.merge_hours,
            bridge_hours=rules.bridge_hours,
        )
    events = within(events, period)
    if len(events) * len(series.areas) > MAX_LABELS:
        raise InputError(
            f"{len(events):,} events in {len(series.areas):,} areas are over the limit of "
            f"{MAX_LABELS:,} labels. Raise the threshold, or shorten the period."
        )
    totals = (steps[name].to_numpy() for name in ("customers_out", "reported"))
    events = describe_events(events, series.timeline, *totals)
    peaks = measure(series, events, min_coverage=rules.min_coverage)
    if series.timeline.log and rules.unlisted != "zero":
        windows = to_seconds(events["start"]), to_seconds(events["end"])
        shares = log_coverage(series.timeline, steps["reported"].to_numpy(), *windows)
        peaks["coverage"] = shares[peaks["event"].to_numpy()]
        peaks = peaks[peaks["coverage"] >= rules.min_coverage].reset_index(drop=True)
    area, event = peaks["area"].to_numpy(), peaks["event"].to_numpy()
    if feed.visits is not None:
        peaks.insert(3, "outages", count_outages(series, events, feed.visits)[area, event])
    if "customers" in served:
        peaks.insert(3, "customers", served["customers"].to_numpy()[area])
    peaks = peaks.assign(area=series.areas[area], event=events["event"].array[event])
    if series.timeline.log:  # An incident without a count of customers is not a zero.
        known = (peaks["customers_out"] > 0) | (peaks["outages"] == 0)
        uncounted = events["event"].isin(peaks["event"][~known])
        for name in ("peak_customers_out", "system_peak"):
            events[name] = events[name].mask(uncounted & (events[name] == 0))
        peaks = peaks[known]
    return events, peaks


def served_table(records: Records, areas: pd.Index) -> pd.DataFrame:
    """Every area, with its `customers` where a table such as MCC.csv gives them."""
    table = pd.DataFrame({"area": areas})
    if records.served:
        given = pd.concat(records.served)
        position = match_ids(given["area"], areas).positions
        table["customers"] = given["customers"].groupby(position).last()
    return table


def total_labels(
    records: Records, placer: Placer, events: pd.DataFrame | None, rules: Rules, period: Period
) -> tuple[pd.DataFrame, pd.DataFrame]:
    rows = pd.concat(
        [part.assign(file=n) for n, part in enumerate(records.totals)], ignore_index=True
    )
    chosen = incidents.choose(rows, rules.causes, rules.exclude_causes, placer.counts)
    rows["customers_out"] = rows["customers_out"].where(chosen, 0)
    if events is None:
        rows["event"] = rows.groupby(rows["event"].str.casefold())["event"].transform("first")
        windows = rows.reindex(columns=["event", "start", "end"]).drop_duplicates("event")
        events = windows.astype(dict.fromkeys(("start", "end"), "datetime64[us, UTC]"))
    named = match_ids(rows["event"], events["event"])
    if not named.found.any():
        raise InputError(
            f"{placer.source} holds totals for events such as '{rows['event'].iloc[0]}', and no "
            "event has that name. Give a list of these events with their start and end."
        )
    placer.counts["events in the totals that the list lacks"] += len(named.unmatched)
    code, ids = pd.factorize(rows["area"])
    areas, position = placer.match(list(ids))
    rows = rows.assign(area=position[code], event=named.positions)
    rows = rows[(rows["area"] >= 0) & named.found]
    by_file = rows.groupby(["area", "event", "file"])["customers_out"].sum(min_count=1).dropna()
    bounds = by_file.groupby(["area", "event"]).agg(["min", "max"])
    if len(clash := bounds.index[bounds["min"] != bounds["max"]]):
        raise InputError(
            f"{placer.source} give two totals for area {areas[clash[0][0]]} in event "
            f"{events['event'].iloc[clash[0][1]]}. Keep one of them."
        )
    totals = bounds["max"].rename("customers_out")
    if rules.unlisted == "zero":
        listed = pd.MultiIndex.from_frame(rows[["area", "event"]])
        every = pd.MultiIndex.from_product([range(len(areas)), np.unique(rows["event"])])
        totals = totals.reindex(every.difference(listed).union(totals.index), fill_value=0.0)
    area, event = (totals.index.get_level_values(level) for level in (0, 1))
    peaks = served_table(records, areas).iloc[area]
    peaks.insert(1, "event", events["event"].array[event])
    peaks.insert(2, "customers_out", totals.to_numpy())
    events = within(events, period)
    return events, peaks[peaks["event"].isin(events["event"])]
