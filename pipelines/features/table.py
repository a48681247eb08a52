"""The area x event table, with one part for each month in which events start."""

from collections import Counter, defaultdict
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa

from windthrow.engine.areas.shapes import centres
from windthrow.engine.errors import InputError
from windthrow.engine.features.attributes import is_code, is_damage, is_numbering
from windthrow.engine.features.selection import OBJECTS, Selection, select
from windthrow.engine.times import Period
from windthrow.pipelines.features.objects import StormObjects
from windthrow.pipelines.features.rows import COVERAGE, Columns, Event, Rows
from windthrow.pipelines.features.section import TableSection
from windthrow.pipelines.features.series import Weather
from windthrow.pipelines.runtime import summary
from windthrow.pipelines.runtime.compute import Compute
from windthrow.pipelines.runtime.jobs import Job, StagePlan, build, count_done
from windthrow.storage.areas import Areas
from windthrow.storage.location import Source
from windthrow.storage.publishing import Folder, Output, Piece, Publisher, key_of
from windthrow.storage.training_table import TABLE, Role, encode_table

_ALGORITHM = 1
_KEYS = ("area", "event", "start", "end")
_RESERVED = [*_KEYS, *TableSection.LABELS, COVERAGE]
_EVENTS_SHOWN = 5


@dataclass(frozen=True, kw_only=True)
class Table:
    """What a table is made from. `rule` says how its `windows` were found.

    `labels` and `lights` have rows by `area` and `event`, and `attributes` by `area`.
    """

    areas: Areas
    windows: pd.DataFrame
    rule: dict[str, Any]
    section: TableSection
    weather: Weather
    storms: StormObjects | None = None
    object_settings: dict[str, Any] = field(default_factory=dict)
    attributes: pd.DataFrame | None = None
    labels: pd.DataFrame | None = None
    lights: pd.DataFrame | None = None

    @cached_property
    def static(self) -> Columns:
        return static_columns(self.areas, self.attributes, self.labels)

    @cached_property
    def unfit(self) -> list[str]:
        """Ids and measures of outages, which are features only if the study names them."""
        named = {"customers", "lon", "lat"}
        named.update(self.section.features or (), self.section.extra_features)
        own = set(self.areas.frame) - set(() if self.attributes is None else self.attributes)
        return [
            name
            for name, values in self.static.items()
            if name not in named
            and (is_damage(name) or (name in own and (is_code(name) or is_numbering(values))))
        ]

    @cached_property
    def selection(self) -> Selection:
        fields = self.weather.units
        lights = [] if self.lights is None else list(self.lights.columns.drop(["area", "event"]))
        return select(
            fields=fields,
            kinds=[
                k for k, spec in OBJECTS.items() if self.storms and spec.observed.field in fields
            ],
            columns=[*lights, *(name for name in self.static if name not in self.unfit)],
            only=self.section.features,
            extra=self.section.extra_features,
        )

    @cached_property
    def roles(self) -> dict[str, Role]:
        """The exposure and the centre are there even where they are not among the features."""
        roles: dict[str, Role] = dict.fromkeys(_KEYS, "key")
        if self.labels is not None:
            roles[self.section.label] = "label"
        if "customers" in self.static:
            roles["customers"] = "exposure"
        for name in self.selection.units:
            roles.setdefault(name, "feature")
        keys = ["lon", "lat", *[COVERAGE] * bool(self.selection.measures)]
        return roles | {name: "key" for name in keys if name not in roles}

    @cached_property
    def settings(self) -> dict[str, Any]:
        chosen = self.section.model_dump(include={"near_km", "min_coverage"})
        chosen |= {"windows": self.rule, "features": list(self.selection.units)}
        objects = self.object_settings if self.selection.kinds else {}
        return chosen | {"weather": self.weather.description | objects}

    @cached_property
    def jobs(self) -> list[Job]:
        months = defaultdict(list)
        for event in self._events():
            start = event.window.start
            months["undated" if start is None else str(start)[:7]].append(event)
        used = {name: values for name, values in self.static.items() if name in self.roles}
        common = key_of(_ALGORITHM, self.areas.digest, used, self.settings, [*self.roles.items()])
        return [
            Job(name, key_of(common, [self._depends(event) for event in events]), events)
            for name, events in sorted(months.items())
        ]

    def _events(self) -> list[Event]:
        given = [] if self.labels is None else [self.labels[["area", "event", self.section.label]]]
        given += [] if self.lights is None else [self.lights]
        indexed = [frame.astype({"area": "str"}).set_index(["event", "area"]) for frame in given]
        known = pd.concat(indexed, axis=1).reset_index() if given else self.windows.iloc[:0]
        places = pd.Index(self.areas.ids).get_indexer(known.get("area", []))
        known = known.set_axis(places)[places >= 0].sort_index(kind="stable")
        values = known[[name for name in known if name not in _KEYS and name in self.roles]]
        rows, events = known.groupby("event").indices, []
        for name, *ends in self.windows.sort_values(["start", "event"]).itertuples(index=False):
            times = (None if pd.isna(t) else np.datetime64(t.tz_convert(None), "s") for t in ends)
            own = values.iloc[rows.get(name, [])]
            events.append(Event(name=name, window=Period(*times), known=own))
        return events

    def _depends(self, event: Event) -> list[Any]:
        window, known = event.window, event.known
        spans = dict.fromkeys((m.field, m.span(window)) for m in self.selection.measures)
        files = self.storms.files(window) if self.storms and self.selection.kinds else []
        return [
            [event.name, window.start, window.end, known.index.to_numpy(), known.to_numpy(float)],
            [self.weather.digests(name, span) for name, span in spans],
            [file.digest for file in files],
        ]

    def plan(self, to: Source) -> StagePlan:
        done = count_done(Output.find(to, TABLE), self.jobs)
        sizes = [len(job.item) * len(self.areas) * len(self.roles) * 4 for job in self.jobs]
        return StagePlan(
            stage="table",
            tasks=len(self.jobs),
            done=done,
            store_bytes=sum(sizes) * (len(sizes) - done) // max(len(sizes), 1),
            task_memory_bytes=4 * max(sizes, default=0),
        )

    def publish(self, to: Source, compute: Compute) -> Output:
        options = self.section.model_dump(include={"near_km", "min_coverage"})
        rows = Rows(self.areas.ids, self.static, self.selection, **options)
        shared = (rows, self.weather, self.storms, self.roles, self.settings)
        jobs = self.jobs
        with Publisher(to, TABLE, self.settings) as publisher:
            parts = build(
                publisher, compute, _part, jobs, stage="table", unit="parts", shared=shared
            )
            counts = sum((Counter(part.meta["counts"]) for part in parts), Counter())
            self._report(counts, parts)
            return publisher.finish({"rows": counts["rows"], "events": counts["events"]})

    def _report(self, counts: Counter[str], parts: list[Piece]) -> None:
        unseen, holed = (
            _listed([event for part in parts for event in part.meta[kind]])
            for kind in ("unseen", "holed")
        )
        needed = f"{self.section.min_coverage:.0%} of the window"
        remedy = "Add the missing hours, or lower `min_coverage` in [table]."
        if not counts["rows"]:
            raise InputError(f"No event has weather for {needed}: {unseen}. {remedy}")
        for label, number in counts.items():
            summary.count("table", label, number)
        summary.remark("table", f"features: {', '.join(self.selection.units)}")
        if self.unfit and self.section.features is None:
            summary.remark(
                "table",
                f"Left out, as ids or measures of outages: {', '.join(self.unfit)}. "
                "To use one, name it in `extra_features` in [table].",
            )
        if self.labels is not None and "customers" not in self.static:
            summary.remark(
                "table",
                "The areas have no count of customers, so nothing caps a prediction. "
                "If a column holds it, name that with `customers` in [areas].",
            )
        if unseen:
            summary.remark(
                "table", f"Left out, with weather for under {needed}: {unseen}. {remedy}"
            )
        if holed:
            summary.remark("table", f"Some hours are missing, so peaks may be too low: {holed}.")


def static_columns(
    areas: Areas, attributes: pd.DataFrame | None, labels: pd.DataFrame | None
) -> Columns:
    """Each area's centre and numbers. A column named like a key or a label is left out."""
    frame = pd.DataFrame(areas.frame).set_index("area")
    sources = [frame] if attributes is None else [frame, attributes.set_index("area")]
    if labels is not None and "customers" in labels:
        sources.insert(0, labels.groupby("area")[["customers"]].max())
    columns = {}
    for source in sources:
        numbers = source.select_dtypes(["number", "bool"]).reindex(frame.index)
        for name in numbers.columns.difference(_RESERVED, sort=False):
            values = numbers[name].to_numpy(float, na_value=np.nan)
            if np.isfinite(values).any():
                columns[name] = np.where(np.isfinite(values), values, np.nan)
    return columns | dict(zip(("lon", "lat"), centres(areas.geometry), strict=True))


def _listed(events: list[str]) -> str:
    more = len(events) - _EVENTS_SHOWN
    return ", ".join(events[:_EVENTS_SHOWN]) + f" and {more:,} more" * (more > 0)


def _part(
    job: Job,
    folder: Folder,
    rows: Rows,
    weather: Weather,
    storms: StormObjects | None,
    roles: dict[str, Role],
    settings: dict[str, Any],
) -> Piece:
    names = [name for name in roles if name not in _KEYS]
    tables, unseen, holed, counts = [], [], [], Counter[str]()
    for event in job.item:
        measured = rows.weather(event.window, weather, storms)
        columns = measured | rows.spread(event.known)
        missing = {name: np.isnan(values) for name, values in columns.items()}
        # A row that shows nothing of its event would teach, or be predicted as, a calm one.
        observed = [~gaps for name, gaps in missing.items() if roles[name] == "feature"]
        kept = np.any(observed, axis=0) if measured else np.ones(len(rows.ids), bool)
        tables.append(rows.table(event, columns, names).filter(kept))
        if not kept.any():
            unseen.append(event.name)
        elif measured and (measured[COVERAGE][kept] < 1).any():
            holed.append(event.name)
        counts["events"] += int(kept.any())
        counts["rows"] += int(kept.sum())
        counts["rows left out for missing weather"] += int((~kept).sum())
        for name, gaps in missing.items():
            counts[f"rows without {name}"] += int((gaps & kept).sum())
    table = pa.concat_tables(tables)
    data = encode_table(table, roles=roles, settings=settings, units=rows.selection.units)
    files = {f"part-{job.name}.parquet": data} if len(table) else {}
    meta = {"counts": dict(+counts), "unseen": unseen, "holed": holed}
    return folder.piece(job.name, job.key, files, meta)
