"""From records to a checked series by area, for snapshots and what logs share with them."""

from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
import pandas as pd
import shapely
from numpy.typing import NDArray

from windthrow.engine.errors import InputError
from windthrow.engine.outages import allocation, incidents, quality, readings
from windthrow.engine.outages.measures import spread
from windthrow.engine.outages.series import (
    NOT_COVERED,
    Seconds,
    Series,
    Spans,
    Timeline,
    expand_runs,
    from_seconds,
    sum_overlaps,
)
from windthrow.pipelines.records.placing import Placer, are_ids, some
from windthrow.pipelines.records.section import FeedRules
from windthrow.storage.outages.records import Records, Sightings
from windthrow.storage.outages.store import feed_table

# ArcGIS servers cut their replies at one of these numbers of features.
_PAGE_SIZES = (1000, 2000)


@dataclass(frozen=True, kw_only=True)
class Feed:
    """`steps` is the `feed` table; `rejected` gives the reason for each snapshot left out."""

    series: Series
    steps: pd.DataFrame
    visits: pd.DataFrame | None = None
    incidents: pd.DataFrame | None = None
    rejected: pd.Series = field(default_factory=lambda: pd.Series(index=[], dtype="str"))


def from_readings(records: Records, placer: Placer, rules: FeedRules) -> Feed:
    """Empties `records.readings`, which are as large as the series."""
    if rules.causes or rules.exclude_causes:
        raise InputError(f"{placer.source} gives no causes to choose from. Leave the causes out.")
    batches = records.readings
    times = np.unique(np.concatenate([batch.times for batch in batches]))
    flags = [batch.storms for batch in batches if batch.storms is not None]
    areas, position = placer.match([name for batch in batches for name in batch.ids])
    positions = np.split(position, np.cumsum([len(batch.ids) for batch in batches])[:-1])
    read = sum(
        len(batch.area) if (at >= 0).all() else (at[batch.area] >= 0).sum()
        for batch, at in zip(batches, positions, strict=True)
    )
    spans = readings.by_area(batches, positions, len(areas), times)
    batches.clear()
    placer.counts["rows that repeat a reading"] += read - len(spans.first)
    total, rows = readings.totals(spans.first, spans.value, len(times))
    good, timeline, rejected = _screen(times, np.ones(len(times), bool), total, rows, placer, rules)
    out, unknown = quality.screen_readings(
        spans,
        np.where(good, good.cumsum() - 1, -1).astype(np.int32),
        timeline,
        stuck_hours=rules.stuck_hours,
        silence_is_zero=rules.unlisted == "zero",
    )
    steps = feed_table(
        timeline,
        customers_out=readings.totals(out.first, out.value, len(timeline))[0],
        outside=0.0,
        reported=total[good],
        storm=np.isin(timeline.times, np.concatenate([times[:0], *flags])),
    )
    series = Series(areas=areas, timeline=timeline, out=out, unknown=unknown)
    return Feed(series=series, steps=steps, rejected=rejected)


def _screen(
    times: Seconds, whole: Any, total: Any, rows: Any, placer: Placer, rules: FeedRules
) -> tuple[NDArray[np.bool_], Timeline, pd.Series]:
    """Which snapshots to trust, their timeline, and why the others are left out."""
    if not whole.any():
        raise InputError(
            f"Every snapshot in {placer.source} was cut short by the server. Fetch all its pages."
        )
    reason = pd.Series("truncated", times, "str").mask(whole)
    seen, total, rows = times[whole], total[whole], rows[whole]
    reason.loc[seen[quality.frozen_snapshots(seen, total, rows)]] = "frozen"
    reason.loc[seen[quality.partial_snapshots(seen, total)]] = "truncated"
    good = reason.isna().to_numpy()
    timeline = quality.snapshot_timeline(times[good], gap_hours=rules.gap_hours)
    return good, timeline, reason.dropna()


def from_sightings(records: Records, placer: Placer, rules: FeedRules) -> Feed:
    rows, places = _joined(records.sightings, placer)
    times, whole = _snapshot_list(records, rows, placer)
    rows = _on_steps(_seen_once(rows, placer), times)
    total, shown = (_by_step(rows, weight, len(times)) for weight in (rows["customers"], 1))
    _, timeline, rejected = _screen(times, whole, total, shown, placer, rules)
    rows = rows.assign(first=times[rows["first"]], last=times[rows["last"]])
    rows = _on_steps(rows, timeline.times).assign(weight=lambda rows: rows["customers"])
    if rules.causes or rules.exclude_causes:  # The cause is often found only when a crew arrives.
        rows["cause"] = rows.groupby("outage")["cause"].transform("last")
    chosen = incidents.choose(rows, rules.causes, rules.exclude_causes, placer.counts)
    feed, shares = allocated(rows, chosen, places, timeline, placer, rules)
    found = None
    if rows["incident"][chosen].notna().any():
        found = incidents.from_sightings(rows[chosen], timeline)
        found = incident_table(found, shares, feed.series.areas)
    return replace(feed, incidents=found, rejected=rejected)


def _joined(parts: list[Sightings], placer: Placer) -> tuple[pd.DataFrame, NDArray[Any]]:
    """All rows, with each place once."""
    if len(parts) == 1:
        return parts[0].rows.reset_index(drop=True), parts[0].places
    named = {are_ids(part.places) for part in parts if len(part.places)}
    if len(named) > 1:
        raise InputError(f"{placer.source} mix area ids with shapes. Run each kind apart.")
    places = np.concatenate([part.places for part in parts])
    code, _ = pd.factorize(places if True in named else shapely.to_wkb(places))
    codes = np.split(code, np.cumsum([len(part.places) for part in parts])[:-1])
    frames = [
        part.rows.assign(place=np.r_[renumbered, -1][part.rows["place"]])
        for part, renumbered in zip(parts, codes, strict=True)
    ]
    distinct, first = np.unique(code, return_index=True)
    return pd.concat(frames, ignore_index=True), places[first[distinct >= 0]]


def _snapshot_list(records: Records, rows: pd.DataFrame, placer: Placer) -> tuple[Seconds, Any]:
    """Every snapshot's time, and whether it is whole. Files of one time are pages of it."""
    if not records.snapshots:
        placer.remarks.append("No list of snapshots was given, so the features' times stand in.")
        times = np.unique(rows[["first", "last"]])
        return times, np.ones(len(times), bool)
    files = pd.concat(records.snapshots)
    whole = files.groupby("time")["whole"].any()
    if "features" in files:
        sizes = files.groupby("time")["features"].sum()
        whole &= ~((sizes == sizes.max()) & sizes.isin(_PAGE_SIZES))
    return whole.index.to_numpy(), whole.to_numpy()


def _seen_once(rows: pd.DataFrame, placer: Placer) -> pd.DataFrame:
    """The rows in order of time. An outage that a snapshot shows twice counts at its largest."""
    rows = rows.iloc[np.lexsort((-rows["customers"], rows["first"]))]
    # Outages without an id are the same only if they are equal in size too.
    keys = rows[["outage", "first"]].assign(size=rows["customers"].where(rows["incident"].isna()))
    repeat = keys.duplicated()
    placer.counts["rows that repeat an outage"] += int(repeat.sum())
    return rows[~repeat]


def _on_steps(rows: pd.DataFrame, times: Seconds) -> pd.DataFrame:
    first = np.searchsorted(times, rows["first"])
    last = np.searchsorted(times, rows["last"], side="right") - 1
    return rows.assign(first=first, last=last)[first <= last]


def _by_step(rows: pd.DataFrame, weight: Any, steps: int) -> NDArray[np.float64]:
    weight = np.broadcast_to(np.asarray(weight, float), len(rows))
    begun, ended = (np.bincount(at, weight, steps + 1) for at in (rows["first"], rows["last"] + 1))
    return np.maximum((begun - ended).cumsum()[:steps].round(6), 0)


def allocated(
    rows: pd.DataFrame,
    chosen: NDArray[np.bool_],
    places: NDArray[Any],
    timeline: Timeline,
    placer: Placer,
    rules: FeedRules,
) -> tuple[Feed, Any]:
    """The feed of the chosen rows, which run from step `first` to `last`, and the shares."""
    steps = len(timeline)
    reported = _by_step(rows, rows["weight"], steps)
    storm = _by_step(rows, rows["storm"].fillna(False), steps) > 0
    areas, shares = placer.shares(places)
    unknown = _uncovered(shares, rows["outage"].nunique(), steps, placer, rules)
    rows = rows[chosen]
    placer.counts["rows without a place"] += int((rows["place"] < 0).sum())
    located = rows.loc[rows["place"] >= 0, ["place", "first", "last", "weight", "outage"]]
    row, entry = spread(shares.indptr, located["place"].to_numpy())
    links = located.iloc[row].assign(area=shares.indices[entry])
    links["weight"] *= shares.data[entry]
    total, inside = (_by_step(part, part["weight"], steps) for part in (rows, links))
    outside = np.maximum(total - inside, 0)
    if outside.max() >= 0.5:
        placer.remarks.append(
            f"Up to {outside.max():,.0f} customers at a time were out outside all areas "
            f"({outside.sum() / total.sum():.1%} of all counted)."
        )
    if are_ids(places):  # A table by area may cover a whole country, and a map is one system.
        total, outside = inside, np.zeros(steps)
    series = Series(
        areas=areas,
        timeline=timeline,
        out=_summed(links, len(areas), timeline),
        unknown=unknown,
    )
    table = feed_table(
        timeline, customers_out=total, outside=outside, reported=reported, storm=storm
    )
    return Feed(series=series, steps=table, visits=_visits(links, series)), shares


def _summed(links: pd.DataFrame, areas: int, timeline: Timeline) -> Spans:
    area, first, last, value = (links[n].to_numpy() for n in ("area", "first", "last", "weight"))
    if timeline.log:
        return sum_overlaps(areas, area, first, last, value)
    from scipy import sparse

    counts = last - first + 1
    cells = np.repeat(area, counts), expand_runs(first, counts)
    matrix = sparse.csr_array((np.repeat(value, counts), cells), shape=(areas, len(timeline)))
    matrix.eliminate_zeros()
    step = matrix.indices.astype(np.int32)
    return Spans(offsets=matrix.indptr.astype(np.int64), first=step, last=step, value=matrix.data)


def _visits(links: pd.DataFrame, series: Series) -> pd.DataFrame:
    """When each outage was first and last seen in each area. In a log, only steps share one."""
    if not (series.timeline.log and links["outage"].is_unique):
        grouped = links.groupby(["area", "outage"], sort=False)
        links = grouped.agg({"first": "min", "last": "max"}).reset_index()
    first, last = (from_seconds(series.timeline.times[links[name]]) for name in ("first", "last"))
    return pd.DataFrame(
        {"area": series.areas[links["area"]], "first_seen": first, "last_seen": last}
    )


def _uncovered(shares: Any, outages: int, steps: int, placer: Placer, rules: FeedRules) -> Spans:
    affected = np.bincount(shares.indices, minlength=shares.shape[1]) > 0
    if rules.unlisted is None and placer.areas is not None:
        uncovered = allocation.beyond_territory(placer.areas.geometry, affected, outages)
        if placer.strays and not affected.all():
            uncovered = ~affected
            unlisted = some(np.asarray(placer.areas.ids)[uncovered])
            placer.remarks.append(
                "Areas that the record never lists may be among those ids, so they have no labels: "
                f"{unlisted}. Correct the ids, or give --unlisted zero if they are other places."
            )
    else:
        uncovered = ~affected & (rules.unlisted == "missing")
    area = np.flatnonzero(uncovered)
    every = np.ones(len(area), np.int32)
    return Spans.of(len(affected), area, 0 * every, (steps - 1) * every, NOT_COVERED * every)


def incident_table(rows: pd.DataFrame, shares: Any, areas: pd.Index) -> pd.DataFrame:
    """The incidents that lie in an area, each under the area that holds most of it."""
    rows = rows[np.r_[np.diff(shares.indptr) > 0, False][rows["place"]]]
    owner = np.repeat(np.arange(shares.shape[0]), np.diff(shares.indptr))
    largest = np.lexsort((-shares.data, owner))[shares.indptr[rows["place"]]]
    rows = rows.assign(area=areas[shares.indices[largest]])
    rows = rows.assign(duration_hours=(rows["end"] - rows["start"]) / pd.Timedelta(hours=1))
    names = ["incident", "area", "start", "end", "duration_hours", "open", "customers", "cause"]
    return rows[names + [name for name in ("lon", "lat") if name in rows]].sort_values(
        "start", kind="stable"
    )
