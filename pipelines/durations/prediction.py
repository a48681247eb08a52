"""`predict_duration`: a saved model's chances for each area."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import pandas as pd

from windthrow.engine.durations.inputs import STEP_S, Inputs, Posts
from windthrow.engine.durations.model import SILENCE_S, DurationModel
from windthrow.engine.errors import InputError
from windthrow.engine.times import Instant, Period
from windthrow.pipelines.durations.request import (
    LOOKBACK_S,
    embed,
    mapper_of,
    report_dropped,
    span_of,
    tables_of,
)
from windthrow.pipelines.durations.section import STAGE
from windthrow.pipelines.runtime import summary
from windthrow.pipelines.runtime.compute import Compute, Scheduler, connect
from windthrow.storage.areas import AreaSource, read_areas
from windthrow.storage.durations.hourly import read_forecast, read_weather
from windthrow.storage.durations.outages import read_record
from windthrow.storage.durations.posts import READY, read_posts
from windthrow.storage.durations.sources import Reader
from windthrow.storage.durations.store import Durations
from windthrow.storage.location import Location, Source
from windthrow.storage.tables import DateOrder, TableSource, describe, write_table

MAX_ROWS = 20_000_000


def predict_duration(
    model: Source | Durations | DurationModel,
    *,
    weather: TableSource | Sequence[TableSource],
    outages: TableSource | None = None,
    forecast: TableSource | None = None,
    forecast_lead_hours: float | None = None,
    posts: TableSource | None = None,
    areas: AreaSource | None = None,
    id: str = "area",
    start: Instant | None = None,
    end: Instant | None = None,
    timezone: str | None = None,
    date_order: DateOrder | None = None,
    to: Source | None = None,
    workers: int | None = None,
    scheduler: Scheduler = None,
) -> pd.DataFrame:
    """For each area and window, the chance of an outage and of each class of duration.

    The windows run from `start` to `end`, or to the last that the weather allows. Without `start`
    there is one: that last. Where an input of the model is lacking, its weather-only companion is
    used. `attrs["notes"]` says so, and says where there is no skill. Only posts that are placed by
    `lon` and `lat` need `areas`.
    """
    if not isinstance(model, DurationModel):
        model = (model if isinstance(model, Durations) else Durations.open(model)).model
    design, (first, stop) = model.design, span_of(Period.of(start, end))
    reader = Reader(ids=model.ids, id_column=id, timezone=timezone, date_order=date_order)
    held = (first - LOOKBACK_S, stop - 1 - design.horizon_s)
    series, lightning = read_weather(
        tables_of(weather), reader, held, names=model.columns["weather"]
    )
    inputs = Inputs(weather=series, lightning=lightning)
    if outages is not None:
        inputs = replace(inputs, record=read_record(outages, reader, model.causes))
    if forecast is not None and "forecast" in model.columns:
        ahead_s, names = design.horizon_s + design.window_s, model.columns["forecast"]
        found = read_forecast(
            forecast, reader, held, ahead_s=ahead_s, lead_hours=forecast_lead_hours, names=names
        )
        inputs = replace(inputs, forecast=found)
    times = model.latest(series)
    if start is not None:
        stop = stop if end is not None else max(times[0], first) + 1
        times = np.arange(first // STEP_S * STEP_S, stop, design.window_s)
    if len(times) * len(model.ids) > MAX_ROWS:
        raise InputError(f"The period has over {MAX_ROWS:,} rows of area and window. Shorten it.")
    with connect(workers, scheduler) as compute:
        if posts is not None and model.encoders:
            span = (int(times[0]) - design.horizon_s - SILENCE_S, int(times[-1]) - design.horizon_s)
            shapes = None if areas is None else _shapes(areas, id, reader)
            inputs = replace(inputs, posts=_posts(posts, model, reader, shapes, span, compute))
        frame = model.predict(inputs, times, mapper_of(compute, "snapshots"))
    report_dropped(reader)
    summary.count(STAGE, "rows of area and window", len(frame))
    summary.remark(STAGE, "\n".join(frame.attrs["notes"]))
    if to is not None:
        write_table(frame, to)
        summary.remark(STAGE, f"in {Location.of(to)}")
    return frame


def _shapes(source: AreaSource, id: str, reader: Reader) -> np.ndarray:
    """In the model's order."""
    areas = read_areas(source, id=id)
    position, shapes = reader.positions(areas.frame["area"]), np.full(len(reader.ids), None)
    shapes[position[position >= 0]] = areas.geometry[position >= 0]
    return shapes


def _posts(
    source: TableSource,
    model: DurationModel,
    reader: Reader,
    shapes: np.ndarray | None,
    span: tuple[int, int],
    compute: Compute,
) -> dict[str, Posts]:
    """Only those within `span` are encoded."""
    posted = {n: posts.within(span) for n, posts in read_posts(source, reader, shapes).items()}
    posted = {n: posts for n, posts in posted.items() if n in model.encoders and len(posts.time)}
    if any(model.encoders[n] == READY and posts.texts is not None for n, posts in posted.items()):
        raise InputError(f"{describe(source)} has text, but the model reads {READY}. Give those.")
    found = embed(posted, model.encoders, compute)
    for platform, posts in found.items():
        if (width := model.describer.bases[platform].shape[1]) != posts.vectors.shape[1]:
            raise InputError(
                f"{describe(source)} has embeddings of {posts.vectors.shape[1]} numbers for "
                f"{platform}, and the model reads {width}. Use the encoder that it was fitted with."
            )
    return found
