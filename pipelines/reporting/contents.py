"""What a study has to show, read no further than it is asked for."""

from collections.abc import Collection, Iterator
from functools import cached_property
from typing import Any

import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq

from windthrow.engine.errors import InputError
from windthrow.pipelines.reporting.words import area_names, unit_of, without_places
from windthrow.pipelines.study.file import Study, StudySource, read_study
from windthrow.pipelines.study.outputs import PLACES
from windthrow.pipelines.study.results import Results
from windthrow.pipelines.study.section import Context
from windthrow.storage import parquet
from windthrow.storage.forecasts import Risk
from windthrow.storage.location import Bytes, Location
from windthrow.storage.publishing import Output, key_of

_KEYS = ["area", "event"]
_SPREAD = ["probability", "p10", "p50", "p90"]
_STAGES = {"model": "train", "evaluation": "evaluate", "risk": "train"}


class Contents:
    def __init__(self, study: Study, context: Context) -> None:
        self.study, self.areas, self._context = study, context.areas, context
        self.folder, self.results = context.output, Results(context.output)
        self.label = study.table.label
        self.is_nightly = study.lights is not None and study.lights.use == "nightly"
        self.row_unit = unit_of(self.label)
        # That of an event's total, which sums the nights where the table has a row for each.
        self.unit = "customer-nights out" if self.is_nightly else self.row_unit

    @classmethod
    def of(cls, source: StudySource | Contents) -> Contents:
        if isinstance(source, Contents):
            return source
        study = read_study(source)
        areas = study.areas.read() if study.areas else None
        contents = cls(study, Context(output=Location.of(study.output), areas=areas))
        if not contents.outputs:
            raise InputError(f"{contents.folder} holds no results yet. Use `windthrow run` first.")
        return contents

    @cached_property
    def _found(self) -> dict[str, Output]:
        """Without what is left over from a section that the study no longer has."""
        study = self.study
        used = dict(study) | {
            "storms": study.weather and "storms" not in study.skip,
            "wind": study.event_source not in (None, "list"),
            "table": study.has_table,
            "model": study.has_model,
            "risk": study.has_model,
        }
        found = {p.name: p.find(self.folder) for p in PLACES if used.get(p.stage)}
        if not study.model.evaluate:
            found.pop("evaluation", None)
        return {name: output for name, output in found.items() if output is not None}

    @cached_property
    def _modelled(self) -> set[str]:
        """The model's stages that are up to date with the table."""
        plans = self.study.model.plan(self._context) if self.study.has_model else []
        return {plan.stage for plan in plans if plan.done}

    @cached_property
    def outputs(self) -> dict[str, Output]:
        """Those fit to show, by name."""
        return {
            name: output
            for name, output in self._found.items()
            if (output.state.finished or output.folder.form.incremental) and self._is_current(name)
        }

    def _is_current(self, name: str) -> bool:
        if name == "risk" and "train" in self._modelled:
            replayed = Risk.open(self.folder / "risk").card["model_digest"]
            return replayed == key_of(dict(self.results.model.files))
        return name not in _STAGES or _STAGES[name] in self._modelled

    @property
    def left_out(self) -> list[str]:
        """The outputs that are unfinished, or were made from another table or model."""
        return [name for name in self._found if name not in self.outputs]

    @property
    def digest(self) -> str:
        """Changes with anything that a report shows."""
        areas = self.areas and [self.areas.digest, area_names(self.areas.frame).tolist()]
        outputs = {name: [output.digest, output.settings] for name, output in self.outputs.items()}
        return key_of(areas, outputs, self.left_out, self.has_predictions, self.described)

    @cached_property
    def described(self) -> dict[str, Any]:
        """The study's settings, fit to hand on."""
        return without_places(self.study.settings)

    @property
    def has_predictions(self) -> bool:
        return "predict" in self._modelled

    def require(self, name: str) -> Output:
        if name not in self.outputs:
            raise InputError(
                f"{self.folder} has no {name} that is up to date. "
                "Check that the study makes it, and run the study."
            )
        return self.outputs[name]

    def evaluated(self, table: str) -> pd.DataFrame:
        self.require("evaluation")
        return self.results.evaluation.table(table)

    def stored(self, output: str, table: str) -> pd.DataFrame | None:
        """A table of an output, if there are both and it has rows."""
        if output not in self.outputs or not self.outputs[output].files(f"{table}/"):
            return None
        rows = parquet.read(self.outputs[output], table)
        return rows if len(rows) else None

    @cached_property
    def events(self) -> pd.DataFrame:
        """A row for each event of the table, the largest first."""
        how = {"start": "min", "end": "max", "gust_max": "max", "weather_coverage": "min"}
        parts = []
        for rows in self._parts(["event", "observed", *how]):
            groups = rows.groupby("event")
            parts.append(
                groups.agg({name: way for name, way in how.items() if name in rows}).assign(
                    rows=groups.size(),
                    labelled=groups["observed"].count(),
                    observed=groups["observed"].sum(min_count=1),
                )
            )
        groups = pd.concat(parts).groupby("event")
        events = groups[["observed", "rows", "labelled"]].sum(min_count=1)
        if ways := {name: way for name, way in how.items() if name in parts[0]}:
            events = events.join(groups.agg(ways))
        if "evaluation" in self.outputs:
            totals = self.evaluated("events")
            totals = totals[totals["model"] == totals["model"].iloc[0]].set_index("event")
            events = events.join(totals.filter(["expected", "p10", "p90"]))
        order = [name for name in ("observed", "gust_max") if name in events]
        return events.sort_values(order, ascending=False, kind="stable").reset_index()

    def check_events(self, names: Collection[str], known: pd.Series) -> None:
        if absent := sorted(set(names) - set(known)):
            raise InputError(
                f"The study has no event '{absent[0]}'. Use names such as {', '.join(known[:5])}."
            )

    def rows(self, events: Collection[str] | None = None) -> pd.DataFrame:
        """By area and event: what was observed and predicted, and whether it was `held_out`.

        An event that the evaluation did not hold out has the fitted model's predictions.
        """
        if events is not None:
            self.check_events(events, self.events["event"])
        rows = pd.concat(self._parts([*_KEYS, "observed", "customers", "gust_max"], events))
        if self.is_nightly:
            rows = rows.groupby(_KEYS, as_index=False)["observed"].sum(min_count=1)
        wanted, found = rows["event"].unique().tolist(), []
        if "evaluation" in self.outputs:
            stored = self.results.evaluation.files["predictions.parquet"]
            first = ("model", "==", self.evaluated("scores")["model"].iloc[0])
            found.append(self._predicted(stored, wanted, first).assign(held_out=True))
            wanted = sorted(set(wanted) - set(found[0]["event"]))
        if wanted and self.has_predictions:
            stored = (self.folder / "predictions.parquet").map()
            found.append(self._predicted(stored, wanted).assign(held_out=False))
        if not found:
            return rows.reset_index(drop=True)
        rows = rows.merge(pd.concat(found).astype({"held_out": "boolean"}), "left", _KEYS)
        return rows.assign(error=rows["expected"] - rows["observed"])

    def _parts(
        self, columns: list[str], events: Collection[str] | None = None
    ) -> Iterator[pd.DataFrame]:
        """The table a file at a time, with its label as `observed`."""
        for file in self.require("table").files():
            wanted = [self.label if name == "observed" else name for name in columns]
            chosen = [] if events is None else [("event", "in", list(events))]
            rows = _read(file.read(mapped=True), wanted, chosen)
            rows = rows.rename(columns={self.label: "observed"})
            yield rows if "observed" in rows else rows.assign(observed=float("nan"))

    def _predicted(self, stored: Bytes, events: list[str], *filters: Any) -> pd.DataFrame:
        rows = _read(stored, [*_KEYS, "expected", *_SPREAD], [("event", "in", events), *filters])
        if self.is_nightly:  # Chances and quantiles do not add up over the nights.
            return rows.groupby(_KEYS, as_index=False)["expected"].sum(min_count=1)
        return rows


def _read(stored: Bytes, columns: list[str], filters: list[Any]) -> pd.DataFrame:
    """Those of the columns that the file has."""
    file = pq.ParquetFile(pa.BufferReader(pa.py_buffer(stored)))
    present = [name for name in columns if name in file.schema_arrow.names]
    table = file.read(list(dict.fromkeys(present + [f[0] for f in filters])), use_threads=False)
    if filters:
        table = table.filter(pq.filters_to_expression(filters))
    return table.select(present).to_pandas()
