"""Three periods in order of time: one to fit on, one to stop and calibrate on, and one to test."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import NamedTuple, Self

import numpy as np

from windthrow.engine.durations.classes import frequencies
from windthrow.engine.durations.design import Design
from windthrow.engine.durations.examples import Cases, Examples, climatology, draw
from windthrow.engine.durations.features import Describer
from windthrow.engine.durations.inputs import DAY_S, Inputs
from windthrow.engine.durations.model import Judged
from windthrow.engine.durations.network import Embeddings
from windthrow.engine.durations.scores import Chances, duration_scores, occurrence_scores
from windthrow.engine.durations.stages import Stages
from windthrow.engine.errors import InputError
from windthrow.engine.models.rows import Array

PERIODS, _FEWEST = ("training", "validation", "test"), (30, 10, 10)
# With fewer, a bootstrap has too few ways to draw them for its interval to mean much.
_FEWEST_WEEKS = 5


class TooFewOutagesError(InputError):
    """A period cannot be fitted or scored."""


class Periods(NamedTuple):
    """The first second of each period, and the second after the last."""

    training: int
    validation: int
    test: int
    end: int

    @classmethod
    def of(
        cls, inputs: Inputs, span: tuple[int, int], validation: int | None, test: int | None
    ) -> Self:
        """A start that is not given leaves a fifth of the outages to its period."""
        record = inputs.record
        assert record is not None
        first, end = max(span[0], record.begin), min(span[1], record.finish)
        starts = record.start[inputs.weather.covers(record.area, record.start)]
        starts = starts[(starts >= first) & (starts < end)]
        if not len(starts):
            raise InputError(
                "No outage has weather in its area at its start. "
                "Check that the outages, the weather and the period overlap."
            )

        def day_at(times: Array, share: float) -> int:
            return int(np.quantile(times, share)) // DAY_S * DAY_S if len(times) else first

        if test is None and validation is not None:
            test = max(day_at(starts[starts >= validation], 0.5), validation)
        test = day_at(starts, 0.8) if test is None else test
        validation = day_at(starts[starts < test], 0.75) if validation is None else validation
        return cls(max(first, inputs.weather.first * 3600), validation, test, end)

    def span(self, n: int) -> tuple[int, int]:
        return self[n], min(self[n + 1], self.end)

    def text(self, n: int) -> str:
        first, stop = self.span(n)
        return " to ".join(
            str(np.datetime64(s // DAY_S, "D")) for s in (first, max(stop - 1, first))
        )


def examples_of(
    inputs: Inputs, design: Design, periods: Periods, months: tuple[int, ...] | None = None
) -> list[Examples]:
    """The first two periods know only what was on record at the first cut-off of the test."""
    assert inputs.record is not None
    finish, found = inputs.record.finish, []
    for n, (name, fewest) in enumerate(zip(PERIODS, _FEWEST, strict=True)):
        until = finish if name == "test" else min(periods.test - design.horizon_s, finish)
        examples = draw(
            inputs,
            design,
            periods.span(n),
            known_until=until,
            months=months,
            testing=name == "test",
        )
        out = examples.windows.label != 0
        if (count := min(len(examples.outages), out.sum())) < fewest:
            raise TooFewOutagesError(
                f"The {name} period, {periods.text(n)}, has {count} usable outages and needs "
                f"{fewest}. Move the start of the validation or the test, or give a longer record."
            )
        if (~out).sum() < fewest:
            raise TooFewOutagesError(
                f"Nearly every window of the {name} period has an outage. "
                "Shorten the window, or use smaller areas."
            )
        found.append(examples)
    return found


@dataclass(frozen=True)
class Trial:
    """The examples of the three periods, with their features."""

    describer: Describer
    training: Examples
    validation: Examples
    test: Examples

    @classmethod
    def of(
        cls,
        examples: list[Examples],
        inputs: Inputs,
        design: Design,
        periods: Periods,
        embeddings: Mapping[str, Embeddings],
    ) -> Self:
        describer = Describer.fit(inputs, design, climatology(examples[0].counts), periods.span(0))

        def seen(cases: Cases, sequences: bool) -> Cases:
            found = describer.see(inputs, embeddings, cases.area, cases.time, sequences=sequences)
            return replace(cases, seen=found)

        filled = (
            Examples(seen(e.windows, False), seen(e.outages, True), e.counts) for e in examples
        )
        return cls(describer, *filled)

    def usual(self, *, with_validation: bool = True) -> tuple[Array, Array]:
        """Each area's rate and the classes' frequencies, from all that precedes a period."""
        before = [self.training, self.validation][: 1 + with_validation]
        rate = climatology(np.sum([examples.counts for examples in before], axis=0))
        return rate, frequencies(np.concatenate([examples.outages.label for examples in before]))

    def baseline(self, examples: Examples) -> Chances:
        rate, shares = self.usual(with_validation=examples is self.test)
        return Chances(rate[examples.windows.area], np.tile(shares, (len(examples.outages), 1)))

    def scores(
        self, examples: Examples, chances: Chances, reference: Chances | None = None
    ) -> dict[str, float]:
        reference = reference or self.baseline(examples)
        return (
            {"outages": len(examples.outages)}
            | occurrence_scores(examples.windows, chances.outage, reference.outage)
            | duration_scores(examples.outages, chances.classes, reference.classes)
        )

    def judge(self, stages: Stages) -> Judged:
        """A stage has skill where the whole interval of its gain is above zero."""
        verdicts = []
        for examples in (self.validation, self.test):
            scores = self.scores(examples, stages.chances(examples))
            enough = len(np.unique(examples.outages.time // (7 * DAY_S))) >= _FEWEST_WEEKS
            verdicts.append([enough and scores[f"{n}_gain_low"] > 0 for n in ("auc", "rps")])
        return Judged(stages=stages, validated=verdicts[0], tested=verdicts[1])
