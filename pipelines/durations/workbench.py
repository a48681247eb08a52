"""What the model and the experiments of one run share: inputs, networks, examples and fits."""

from collections.abc import Sequence
from dataclasses import replace
from functools import cached_property
from typing import Any

import numpy as np
import pyarrow as pa

from windthrow.engine.areas.shapes import centres
from windthrow.engine.durations.design import Design, Variant
from windthrow.engine.durations.inputs import DAY_S, STEP_S, Hourly, Inputs, Posts
from windthrow.engine.durations.layers import Layer, on_sphere
from windthrow.engine.durations.network import Embeddings, Network
from windthrow.engine.durations.stages import Stages
from windthrow.engine.durations.trial import PERIODS, Periods, Trial, examples_of
from windthrow.engine.errors import InputError
from windthrow.pipelines.durations.request import LOOKBACK_S, Request, mapper_of, seconds, span_of
from windthrow.pipelines.modelling.threads import one_thread
from windthrow.pipelines.runtime.compute import Compute

_REFERENCE_DAYS = 24


class Workbench:
    def __init__(self, request: Request, compute: Compute) -> None:
        """Reads all but the posts, and refuses a record that is too short, before any long work."""
        self.request, self.design, self._compute = request, request.rules.design, compute
        self._fixed: dict[str, Layer] = request.fixed_layers()
        self.inputs: Inputs = request.read()
        starts = seconds(request.rules.validation_start), seconds(request.rules.test_start)
        self.periods = Periods.of(self.inputs, span_of(request.period), *starts)
        self._examples = examples_of(self.inputs, self.design, self.periods)
        self._embeddings: dict[str, Embeddings] = {}
        self._fits: dict[Variant, Stages] = {}

    def add_posts(self, posts: dict[str, Posts]) -> None:
        first, stop = self.periods.span(0)
        for platform, found in posts.items():
            if not ((found.time > first) & (found.time <= stop - STEP_S)).any():
                raise InputError(
                    f"No post from {platform} is in the training period, {self.periods.text(0)}. "
                    "Leave that platform out, or start the validation later."
                )
        self.inputs = replace(self.inputs, posts=posts)
        pa.default_memory_pool().release_unused()  # Every table has now been read.

    def account(self) -> list[str]:
        """What each period holds, and which layers there are."""
        lines, record = [], self.inputs.record
        assert record is not None
        for n, name in enumerate(PERIODS):
            used, every = (
                self._examples[n].outages.weight.sum(),
                np.diff(np.searchsorted(record.start, self.periods.span(n)))[0],
            )
            lines.append(
                f"{name}: {self.periods.text(n)}, {used:,.0f} outages, and {every - used:,.0f} "
                "without weather or a known class"
            )
        network = self.embeddings().network
        return [*lines, f"layers: {', '.join(sorted([*network.fixed, *network.daily]))}"]

    @cached_property
    def busiest_days(self) -> list[int]:
        """The whole days of the training period, from the one with most outages."""
        (first, stop), record = self.periods.span(0), self.inputs.record
        assert record is not None
        days = np.arange(first // DAY_S, max(stop // DAY_S, first // DAY_S + 1))
        outages = record.started_anywhere(days * DAY_S - 1, (days + 1) * DAY_S - 1)
        return days[np.argsort(-outages, kind="stable")].tolist()

    def embeddings(self, kind: str = "multiplex") -> Embeddings:
        """The context is learnt on days from stormy to quiet, so that it serves both."""
        if kind not in self._embeddings:
            ranks = np.linspace(0, 1, _REFERENCE_DAYS) ** 2 * (len(self.busiest_days) - 1)
            days = [self.inputs.day(self.busiest_days[rank]) for rank in ranks.astype(int)]
            positions = on_sphere(*centres(self.request.areas.geometry))
            network = Network.fit(
                days, self._fixed, positions, self.design, merged=kind == "merged"
            )
            mapper = mapper_of(self._compute, "snapshots")
            self._embeddings[kind] = Embeddings(network, self.inputs, mapper)
        return self._embeddings[kind]

    @cached_property
    def trial(self) -> Trial:
        embeddings = {"multiplex": self.embeddings()}
        return Trial.of(self._examples, self.inputs, self.design, self.periods, embeddings)

    def free_history(self) -> None:
        """Keep only the hours that the outlook reads. No other trial can be made afterwards."""
        last = self.inputs.weather.last_s(self.trial.describer.expected.max(axis=0))
        hourly = {n: v for n, v in vars(self.inputs).items() if isinstance(v, Hourly)}
        recent: dict[str, Any] = {
            n: series.since(last - LOOKBACK_S) for n, series in hourly.items()
        }
        self.inputs = replace(self.inputs, **recent)
        self._embeddings = {
            kind: Embeddings(days.network, self.inputs, days.mapper)
            for kind, days in self._embeddings.items()
        }

    def other_trial(self, design: Design, months: tuple[int, ...] | None = None) -> Trial:
        """For another horizon or a season, on the same snapshots."""
        inputs = self.inputs
        if design != self.design:
            inputs = replace(inputs, forecast=self.request.read_forecast(design))
        examples = examples_of(inputs, design, self.periods, months)
        return Trial.of(examples, inputs, design, self.periods, {"multiplex": self.embeddings()})

    def fit(self, variants: Sequence[Variant], trial: Trial | None = None) -> list[Stages]:
        """Variants that differ only in name are fitted once."""
        fits = self._fits if trial is None else {}
        trial, keys = trial or self.trial, [replace(variant, name="") for variant in variants]
        due = [key for key in dict.fromkeys(keys) if key not in fits]
        if any(variant.network == "merged" for variant in due):
            self._add_merged(trial)
        shared = [(trial.training, trial.validation)]
        fits.update(
            zip(due, self._compute.map(_fit, due, label="models", shared=shared), strict=True)
        )
        return [fits[key] for key in keys]

    def _add_merged(self, trial: Trial) -> None:
        for examples in (trial.training, trial.validation, trial.test):
            for cases in (examples.windows, examples.outages):
                cutoff = cases.time - self.design.horizon_s
                cases.seen.table["merged"] = self.embeddings("merged").at(cases.area, cutoff)


def _fit(variant: Variant, periods: tuple) -> Stages:
    with one_thread():
        return Stages.fit(variant, *periods)
