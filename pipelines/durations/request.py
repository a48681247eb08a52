"""The inputs of the duration stage, and reading them."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from functools import cached_property, partial
from typing import Any

import numpy as np

from windthrow.engine.durations import layers
from windthrow.engine.durations.design import Design
from windthrow.engine.durations.inputs import DAY_S, Hourly, Inputs, Posts
from windthrow.engine.durations.network import Mapper, spread_of, standardised
from windthrow.engine.errors import InputError
from windthrow.engine.times import Instant, Period
from windthrow.pipelines.durations.section import STAGE, Rules
from windthrow.pipelines.runtime import summary
from windthrow.pipelines.runtime.compute import Compute
from windthrow.pipelines.study.section import as_list
from windthrow.storage.areas import Areas, AreaSource
from windthrow.storage.durations import encoders
from windthrow.storage.durations.hourly import read_forecast, read_weather
from windthrow.storage.durations.outages import read_record
from windthrow.storage.durations.places import read_cover, read_lines
from windthrow.storage.durations.posts import READY, Posted, platform_name
from windthrow.storage.durations.sources import Reader, stamp
from windthrow.storage.location import Location
from windthrow.storage.publishing import key_of
from windthrow.storage.tables import TableSource, describe

# Raise this when a change to the models changes their results.
_ALGORITHM = 3
_TEXTS_A_TASK = 2048
_EVER = 2**33
# A prediction reads up to 72 hours, and a snapshot up to 48, before a cut-off up to 48 before it.
LOOKBACK_S = 5 * DAY_S


def seconds(time: Instant | None) -> int | None:
    start = Period.of(time).start
    return None if start is None else int(start.astype(np.int64))


def span_of(period: Period) -> tuple[int, int]:
    """The first second, and the one after the last."""
    first = -_EVER if period.start is None else int(period.start.astype(np.int64))
    return first, _EVER if period.end is None else int(period.end.astype(np.int64)) + 1


def tables_of(given: TableSource | Sequence[TableSource]) -> list[TableSource]:
    if not (tables := list(as_list(given))):
        raise InputError("No weather was given. Give the output of `zonal` or `stations`.")
    return tables


def mapper_of(compute: Compute, label: str) -> Mapper:
    def run(
        function: Callable[[Any, Any], Any], items: Sequence[Any], shared: Any
    ) -> Iterator[Any]:
        return compute.map(function, items, label=label, shared=[shared])

    return run


def embed(posted: dict[str, Posted], names: dict[str, str], compute: Compute) -> dict[str, Posts]:
    """`names` gives each platform's encoder."""

    def encode(texts: Sequence[str], name: str) -> Any:
        tasks = [texts[n : n + _TEXTS_A_TASK] for n in range(0, len(texts), _TEXTS_A_TASK)]
        # PyTorch already spreads one batch over this machine's cores.
        where = compute if compute.client else Compute(1)
        return np.vstack(list(where.map(encoders.encode, tasks, label="posts", shared=[name])))

    return {n: posts.embedded(partial(encode, name=names[n])) for n, posts in posted.items()}


@dataclass(frozen=True, kw_only=True)
class Request:
    areas: Areas
    outages: TableSource
    weather: Sequence[TableSource]
    rules: Rules
    lines: AreaSource | None = None
    land_cover: TableSource | None = None
    forecast: TableSource | None = None
    posts: TableSource | None = None
    period: Period = field(default_factory=Period)

    def __post_init__(self) -> None:
        for setting, needed in (
            ("cover_columns", "land_cover"),
            ("forecast_lead_hours", "forecast"),
            ("encoders", "posts"),
        ):
            if getattr(self.rules, setting) and getattr(self, needed) is None:
                raise InputError(f"{setting} is set, but no {needed} is given. Give it too.")

    @cached_property
    def reader(self) -> Reader:
        return Reader(
            ids=self.areas.ids.tolist(),
            id_column=self.areas.id_column,
            timezone=self.rules.timezone,
            date_order=self.rules.date_order,
        )

    @property
    def settings(self) -> dict[str, Any]:
        return self.rules.model_dump(exclude={"experiments"})

    @cached_property
    def posts_key(self) -> str:
        reading = self.rules.model_dump(include={"encoders", "timezone", "date_order"})
        return key_of(_ALGORITHM, stamp(self.posts), self.areas.digest, reading)

    @cached_property
    def key(self) -> str:
        tables = (self.outages, *self.weather, self.land_cover, self.forecast)
        lines: Any = self.lines
        if lines is not None:
            in_memory = isinstance(lines, Areas) or hasattr(lines, "geometry")
            lines = (
                [n.wkb for n in read_lines(lines)]
                if in_memory
                else Location.of(lines).require().stamp()
            )
        stamps = [*map(stamp, tables), lines]
        return key_of(self.posts_key, stamps, self.settings, vars(self.period))

    def encoders_of(self, posted: dict[str, Posted]) -> dict[str, str]:
        given = {platform_name(name): value for name, value in self.rules.encoders.items()}
        if unused := [n for n in given if n not in posted or posted[n].texts is None]:
            raise InputError(
                f"An encoder is named for '{unused[0]}', but the posts have no text from it. "
                f"Their platforms are: {', '.join(posted)}."
            )
        return {
            name: READY if posts.texts is None else given.get(name, encoders.default_encoder(name))
            for name, posts in posted.items()
        }

    def read(self) -> Inputs:
        """All but the posts."""
        record = read_record(self.outages, self.reader, self.rules.causes)
        if not len(record.start):
            raise InputError(
                f"{describe(self.outages)} has no outage whose cause is "
                f"{' or '.join(self.rules.causes)}. Name other causes, or count every forced "
                "outage with --cause all."
            )
        fields = self.rules.fields
        weather, lightning = read_weather(self.weather, self.reader, self._held, fields=fields)
        forecast = self.read_forecast(self.rules.design)
        if self.forecast is not None and forecast is None:
            ahead = self.rules.horizon_hours + self.rules.window_hours
            raise InputError(
                f"{describe(self.forecast)} has no forecast in the period that was issued "
                f"{ahead:g} hours ahead, the horizon and the window together. "
                "Give longer leads, or shorten one of those."
            )
        return Inputs(weather=weather, lightning=lightning, forecast=forecast, record=record)

    def read_forecast(self, design: Design) -> Hourly | None:
        if self.forecast is None:
            return None
        ahead_s, lead = design.horizon_s + design.window_s, self.rules.forecast_lead_hours
        return read_forecast(
            self.forecast, self.reader, self._held, ahead_s=ahead_s, lead_hours=lead
        )

    def fixed_layers(self) -> dict[str, layers.Layer]:
        fixed = {}
        if self.lines is not None:
            fixed["lines"] = layers.crossed(self.areas.geometry, read_lines(self.lines))
            if not len(fixed["lines"].source):
                raise InputError(
                    "No transmission line reaches two areas. Give each line as one feature, in the "
                    "areas' region, or leave the lines out."
                )
        if self.land_cover is not None:
            cover = read_cover(self.land_cover, self.reader, self.rules.cover_columns)
            cover = standardised(cover, spread_of(cover))
            fixed["land_cover"] = layers.similar(cover, self.rules.neighbours)
        return fixed

    @property
    def _held(self) -> tuple[int, int]:
        first, stop = span_of(self.period)
        return first - LOOKBACK_S, stop


def report_dropped(reader: Reader) -> None:
    for label, number in reader.dropped.items():
        summary.count(STAGE, f"{label} left out", number)
