"""map.png: the largest events of a study, with the tracks of their storms."""

import io
from dataclasses import dataclass
from typing import Any

import pandas as pd
import pyarrow as pa

from windthrow.pipelines.features.assembly import Assembly
from windthrow.pipelines.features.objects import StormObjects
from windthrow.pipelines.runtime import summary
from windthrow.pipelines.runtime.jobs import Job, StagePlan, count_done
from windthrow.pipelines.study.file import Study
from windthrow.pipelines.study.outputs import MAP
from windthrow.pipelines.study.results import Results
from windthrow.pipelines.study.section import Context
from windthrow.storage import parquet
from windthrow.storage.publishing import Output, Publisher, key_of
from windthrow.storage.training_table import TABLE

_ALGORITHM = 1
_EVENTS, _DOTS_AN_INCH = 3, 130
_LABELS = {"outages": "Outages", "customer_hours": "Customer-hours out"}


@dataclass(frozen=True)
class MapStage:
    study: Study
    context: Context
    assembly: Assembly

    def plan(self) -> list[StagePlan]:
        done = count_done(Output.find(self.context.output, MAP), [self._job()])
        return [StagePlan(stage="map", tasks=1, done=done)]

    def run(self) -> None:
        job = self._job()
        with Publisher(self.context.output, MAP, {}) as publisher:
            if publisher.reuse(job.name, job.key):
                summary.count("map", "maps up to date", 1)
            elif picture := self._draw(held_out=job.item):
                publisher.record(publisher.folder.piece(job.name, job.key, {"map.png": picture}))
                summary.count("map", "maps written", 1)
            else:
                publisher.record(publisher.folder.piece(job.name, job.key, {}))
            if publisher.finish().files():
                summary.remark("map", f"in {self.context.output / 'map.png'}")

    def _job(self) -> Job:
        """The predictions follow from the table and the model's settings."""
        study, storms = self.study, self.assembly.storms
        plans = study.model.plan(self.context) if study.has_model else []
        held_out = any(plan.stage == "evaluate" and plan.done for plan in plans)
        key = key_of(
            [_ALGORITHM, study.title, self.context.require_areas("map").digest, held_out],
            Output.open(self.context.output / "table", TABLE).digest,
            study.has_model and study.model.model_dump_json(),
            storms and storms.digest,
        )
        return Job("map", key, held_out)

    def _draw(self, *, held_out: bool) -> bytes | None:
        from windthrow.pipelines.figures.outage_map import outage_map

        stored = Output.open(self.context.output / "table", TABLE)
        columns = parquet.decode(stored.files()[0]).column_names
        label = self.study.table.label
        wanted = [name for name in ("area", "event", "start", "end", label) if name in columns]
        gusts = ["gust_max"] * ("gust_max" in columns and label not in columns)
        table = parquet.to_frame(
            pa.concat_tables(parquet.decode(file, wanted + gusts) for file in stored.files())
        )
        values = table.groupby(["area", "event"])[gusts or wanted[-1:]]
        rows: dict[str, str] = {}
        options: dict[str, Any] = {"label": _LABELS.get(label, "Customers out")}
        if gusts:
            rows, options = {"gust_max": "Peak gust"}, {"label": "Gust (m/s)", "counts": False}
        elif label not in columns:
            return None
        elif self.study.has_model:
            rows["expected"] = "Predicted, held out" if held_out else "Predicted, as fitted"
        shown = values.sum(min_count=1)
        if "expected" in rows:
            shown = shown.join(self._expected(held_out=held_out))
        shown, rows = shown.reset_index(), rows if gusts else rows | {label: "Observed"}
        known = shown.dropna(subset=next(iter(rows)))
        largest = known.groupby("event")[list(rows)[-1]].sum().nlargest(_EVENTS).index
        figure = outage_map(
            self.context.require_areas("map"),
            shown.set_index("event").loc[largest].reset_index(),
            rows,
            tracks=self._tracks(table[table["event"].isin(largest)].drop_duplicates("event")),
            title=self.study.title,
            **options,
        )
        figure.savefig(picture := io.BytesIO(), format="png", dpi=_DOTS_AN_INCH)
        return picture.getvalue()

    def _expected(self, *, held_out: bool) -> pd.Series:
        """By area and event, summed over the nights where the table has a row for each."""
        results = Results(self.context.output)
        rows = results.evaluation.predictions if held_out else results.predictions
        if held_out:
            rows = rows[rows["model"] == rows["model"].iloc[0]]
        return rows.groupby(["area", "event"])["expected"].sum(min_count=1)

    def _tracks(self, windows: pd.DataFrame) -> pd.DataFrame | None:
        """The main tracks near the areas in each window: of lows, if there are any."""
        if (catalogue := self.assembly.storms) is None or "start" not in windows:
            return None
        return StormObjects(catalogue).main_tracks(
            windows, self.context.require_areas("map").geometry
        )
