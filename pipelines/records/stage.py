"""Publishing the outages output, in two pieces: the series, and the labels made from it."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import TYPE_CHECKING, Any

import pandas as pd

from windthrow.engine.errors import InputError
from windthrow.engine.outages.series import DROPOUT, NOT_COVERED, STUCK
from windthrow.engine.times import Period
from windthrow.pipelines.records import feed as feeds
from windthrow.pipelines.records import labels, logs
from windthrow.pipelines.records.placing import Placer
from windthrow.pipelines.records.section import STAGE, FeedRules, Rules
from windthrow.pipelines.runtime import summary
from windthrow.pipelines.runtime.compute import Compute, Scheduler, connect
from windthrow.pipelines.runtime.jobs import Job, StagePlan, count_done
from windthrow.storage import parquet
from windthrow.storage.location import Location, Source
from windthrow.storage.outages import sources, store
from windthrow.storage.outages.columns import Reading
from windthrow.storage.outages.records import Records
from windthrow.storage.publishing import Folder, Output, Piece, Publisher, key_of
from windthrow.storage.tables import TableSource, describe, fingerprint

if TYPE_CHECKING:
    from windthrow.storage.areas import Areas

NO_EVENTS = (
    "No event was found. Give a list of events or the weather, or set a threshold of customers "
    "out that the record reaches."
)
_ALGORITHM = 3
# Each of many files may have its own remarks.
_MAX_REMARKS = 6
_KINDS = {
    "readings": "snapshots by area",
    "sightings": "snapshots of single outages",
    "incidents": "incidents",
    "totals": "event totals",
}


@dataclass(frozen=True, kw_only=True)
class Request:
    files: Sequence[Location | pd.DataFrame]
    areas: "Areas | None"
    rules: Rules
    area_id: str | None = None
    lines: TableSource | None = None
    population: Source | None = None
    events: pd.DataFrame | None = None
    period: Period = field(default_factory=Period)

    def __post_init__(self) -> None:
        if self.events is not None and self.rules.threshold_customers is not None:
            raise InputError("Both events and a threshold of customers were given. Give one.")

    @cached_property
    def jobs(self) -> tuple[Job, Job]:
        inputs = [_stamp(source) for source in (*self.files, self.lines, self.population)]
        rules = self.rules.model_dump(include=set(FeedRules.model_fields))
        series = key_of(_ALGORITHM, inputs, self.areas and self.areas.digest, self.area_id, rules)
        period = self.period.start, self.period.end
        peaks = key_of(series, self.rules.model_dump(), _stamp(self.events), period)
        return Job("series", series), Job("peaks", peaks)

    @property
    def reading(self) -> Reading:
        return Reading(
            columns=self.rules.columns,
            timezone=self.rules.timezone,
            date_order=self.rules.date_order,
            area_id=self.area_id,
            areas=None if self.areas is None else list(self.areas.ids),
        )

    @property
    def source(self) -> str:
        first = describe(self.files[0])
        return first if len(self.files) == 1 else f"{first} and the other outage files"


def _stamp(source: TableSource | None) -> Any:
    if source is None:
        return None
    # A snapshot's time is in its name.
    return [source.name if isinstance(source, Location) else None, fingerprint(source)]


def plan(request: Request, target: Source) -> StagePlan:
    output = Output.find(target, store.OUTAGES)
    series, peaks = request.jobs
    done = 2 if count_done(output, [peaks]) else count_done(output, [series])
    if not done:
        sources.check_header(request.files, request.reading)
    return StagePlan(stage=STAGE, tasks=2, done=done)


def publish(
    request: Request,
    target: Source,
    *,
    workers: int | None = None,
    scheduler: Scheduler = None,
    reword: Callable[[str], str] = str,
) -> Output:
    """`reword` is applied to each remark, which names options as the command line has them."""
    settings = request.rules.model_dump()
    with connect(workers, scheduler) as compute, Publisher(target, store.OUTAGES, settings) as to:
        series, peaks = (to.reuse(job.name, job.key) for job in request.jobs)
        if peaks is None or (series is None and peaks.meta["event_source"] != "totals"):
            series, peaks = _build(request, to, compute, series)
        else:
            summary.count(STAGE, "tables up to date", len(to.output.files()))
        for piece in filter(None, (series, peaks)):
            for label, number in piece.meta["counts"].items():
                summary.count(STAGE, label, number)
            for remark in piece.meta["remarks"]:
                summary.remark(STAGE, reword(remark))
        return to.finish({name: peaks.meta[name] for name in ("event_source", "events")})


def _build(
    request: Request, publisher: Publisher, compute: Compute, series: Piece | None
) -> tuple[Piece | None, Piece]:
    rules, folder = request.rules, publisher.folder
    placer = Placer(
        areas=request.areas, compute=compute, source=request.source, population=request.population
    )
    if series is not None and series is publisher.output.pieces.get("series"):
        feed, served = _stored_feed(publisher.output)
        summary.count(STAGE, "series up to date", 1)
    else:
        records = _read(request, compute)
        placer.counts += records.dropped
        placer.remarks += list(dict.fromkeys(records.remarks))[:_MAX_REMARKS]
        if records.totals:
            tables = labels.total_labels(records, placer, request.events, rules, request.period)
            peaks = _peaks_piece(request, folder, "totals", *tables, placer)
            publisher.record(peaks)
            return None, peaks
        feed = _feed(records, request, placer)
        served = labels.served_table(records, feed.series.areas)
        series = _series_piece(request, folder, feed, served, placer, compute.workers)
        publisher.record(series)
    tables = labels.feed_labels(feed, served, request.events, rules, request.period)
    found = "flag" if rules.threshold_customers is None else "threshold"
    peaks = _peaks_piece(request, folder, found if request.events is None else "list", *tables)
    publisher.record(peaks)
    return series, peaks


def _read(request: Request, compute: Compute) -> Records:
    records = sources.read_all(request.files, request.reading, compute.map)
    kinds = [words for name, words in _KINDS.items() if getattr(records, name)]
    if len(kinds) > 1:
        raise InputError(
            f"{request.source} mix {kinds[0]} with {kinds[1]}, which would count outages twice. "
            "Name the files of one kind."
        )
    if not kinds and records.unreadable:
        raise InputError(f"{records.unreadable[0]} Fetch it again.")
    if not kinds:
        raise InputError(f"No outage is in {request.source}. Add the files that hold them.")
    return records


def _feed(records: Records, request: Request, placer: Placer) -> feeds.Feed:
    if unreadable := records.unreadable:
        placer.counts["snapshots that cannot be read"] += len(unreadable)
        placer.remarks.append(unreadable[0])
    if records.readings:
        return feeds.from_readings(records, placer, request.rules)
    if records.sightings:
        return feeds.from_sightings(records, placer, request.rules)
    return logs.from_incidents(records, placer, request.rules, request.lines)


def _series_piece(
    request: Request,
    folder: Folder,
    feed: feeds.Feed,
    served: pd.DataFrame,
    placer: Placer,
    threads: int,
) -> Piece:
    series, settings = feed.series, request.rules.model_dump(include=set(FeedRules.model_fields))
    tables = {
        "feed": feed.steps,
        "gaps": store.gaps_table(series, feed.rejected),
        "served": served,
        "visits": feed.visits,
        "incidents": feed.incidents,
    }

    def stage(part: int) -> tuple[str, tuple[str, int]]:
        path = f"series/part-{part:05d}.parquet"
        return path, folder.stage(path, store.encode_series(series, part, settings))

    # The series is in this process, so sending it to a cluster would cost more than encoding it.
    files = dict(Compute(threads).map(stage, store.series_parts(series), label=STAGE))
    files |= _staged(folder, tables, settings)
    faults, timeline = series.unknown, series.timeline
    always = (faults.first == 0) & (faults.last == len(timeline) - 1)
    counts = {
        "snapshots": 0 if timeline.log else len(timeline),
        "incidents": 0 if feed.incidents is None else len(feed.incidents),
        "series rows": len(series.out.first),
        "gaps in the feed": timeline.before_gap.sum(),
        **{f"{why} snapshots left out": n for why, n in feed.rejected.value_counts().items()},
        "stuck runs left out": (faults.value == STUCK).sum(),
        "dropouts of one area": (faults.value == DROPOUT).sum(),
        "areas that the feed does not cover": (always & (faults.value == NOT_COVERED)).sum(),
        **placer.counts,
    }
    return Piece("series", request.jobs[0].key, files, _report(counts, placer.remarks))


def _peaks_piece(
    request: Request,
    folder: Folder,
    event_source: str,
    events: pd.DataFrame,
    peaks: pd.DataFrame,
    placer: Placer | None = None,
) -> Piece:
    counts = {
        "events": len(events),
        "events without any label": len(events) - peaks["event"].nunique(),
        "labels (area x event)": len(peaks),
        "labels above zero": (peaks["customers_out"] > 0).sum(),
        **(placer.counts if placer else {}),
    }
    remarks = [*(placer.remarks if placer else []), *([NO_EVENTS] if events.empty else [])]
    labelled = events["event"].isin(peaks["event"].unique())
    if len(unknown := events.loc[~labelled, "event"]):
        first, more = unknown.iloc[0], f" and {len(unknown) - 1:,} more" * (len(unknown) > 1)
        remarks.append(f"The record covers too little of event {first}{more} to give labels.")
    if "gap_hours" in events and (gapped := events[labelled & (events["gap_hours"] > 0)]).size:
        worst = gapped.loc[gapped["gap_hours"].idxmax()]
        counts["events with a gap, whose peaks may be too low"] = len(gapped)
        remarks.append(f"The longest gap is {worst['gap_hours']:.1f} h, in event {worst['event']}.")
    files = _staged(folder, {"events": events, "peaks": peaks}, request.rules.model_dump())
    meta = _report(counts, remarks) | {"event_source": event_source, "events": len(events)}
    return Piece("peaks", request.jobs[1].key, files, meta)


def _report(counts: dict[str, Any], remarks: list[str]) -> dict[str, Any]:
    """Kept with a piece, so that a rerun that skips it still says what was dropped."""
    return {"counts": {label: int(n) for label, n in counts.items()}, "remarks": remarks}


def _staged(folder: Folder, tables: dict[str, Any], settings: dict[str, Any]) -> dict[str, Any]:
    paths = {f"{name}/part-00000.parquet": table for name, table in tables.items()}
    return {
        path: folder.stage(path, store.encode_frame(table, settings))
        for path, table in paths.items()
        if table is not None
    }


def _stored_feed(output: Output) -> tuple[feeds.Feed, pd.DataFrame]:
    visits = parquet.read(output, "visits") if output.files("visits/") else None
    series, steps = store.read_series(output), parquet.read(output, "feed")
    return feeds.Feed(series=series, steps=steps, visits=visits), parquet.read(output, "served")
