"""`duration`: fit the two stages, test them, and run the paper's experiments."""

from collections.abc import Mapping, Sequence
from importlib import import_module
from typing import get_args

import pandas as pd
import pyarrow as pa
from pydantic import ValidationError

from windthrow.engine.durations.inputs import Posts
from windthrow.engine.errors import InputError
from windthrow.engine.times import Instant, Period
from windthrow.pipelines.durations.request import (
    Request,
    embed,
    mapper_of,
    report_dropped,
    tables_of,
)
from windthrow.pipelines.durations.section import STAGE, Experiment, Rules
from windthrow.pipelines.runtime import summary
from windthrow.pipelines.runtime.compute import Compute, Scheduler, connect
from windthrow.pipelines.runtime.jobs import Job, StagePlan, count_done
from windthrow.storage import parquet
from windthrow.storage.areas import AreaSource, read_areas
from windthrow.storage.durations.posts import READY, posts_from, posts_table, read_posts
from windthrow.storage.durations.store import DURATION, Durations
from windthrow.storage.location import Bytes, Source
from windthrow.storage.publishing import Output, Piece, Publisher
from windthrow.storage.tables import DateOrder, TableSource


def duration(
    outages: TableSource,
    *,
    weather: TableSource | Sequence[TableSource],
    areas: AreaSource,
    id: str = "area",
    to: Source,
    lines: AreaSource | None = None,
    land_cover: TableSource | None = None,
    forecast: TableSource | None = None,
    posts: TableSource | None = None,
    model: str | None = None,
    experiments: str | Sequence[str] | None = None,
    causes: str | Sequence[str] | None = None,
    validation_start: Instant | None = None,
    test_start: Instant | None = None,
    horizon_hours: float | None = None,
    window_hours: int | None = None,
    history_hours: int | None = None,
    fields: Sequence[str] | None = None,
    cover_columns: Sequence[str] | None = None,
    forecast_lead_hours: float | None = None,
    encoders: Mapping[str, str] | None = None,
    alpha: float | None = None,
    beta: float | None = None,
    neighbours: int | None = None,
    dimensions: int | None = None,
    text_dimensions: int | None = None,
    timezone: str | None = None,
    date_order: DateOrder | None = None,
    start: Instant | None = None,
    end: Instant | None = None,
    workers: int | None = None,
    scheduler: Scheduler = None,
) -> Durations:
    """Fit and test a model of whether an outage starts in each area, and how long it lasts.

    `outages` is the folder that `outages` wrote, and `weather` one or more that `zonal` or
    `station_weather` wrote; DataFrames like their tables do too. docs/duration.md gives each
    setting and its default.
    """
    given = {n: value for n, value in locals().items() if n in Rules.model_fields}
    try:
        rules = Rules(**{name: value for name, value in given.items() if value is not None})
    except ValidationError as error:
        problem = error.errors()[0]
        where = f"{problem['loc'][0]} is {problem['input']}. " if problem["loc"] else ""
        message = problem["msg"].removeprefix("Value error, ").rstrip(".")
        raise InputError(f"{where}{message[0].upper()}{message[1:]}.") from None
    request = Request(
        areas=read_areas(areas, id=id),
        outages=outages,
        weather=tables_of(weather),
        rules=rules,
        lines=lines,
        land_cover=land_cover,
        forecast=forecast,
        posts=posts,
        period=Period.of(start, end),
    )
    return Durations(publish(request, to, workers=workers, scheduler=scheduler))


def plan(request: Request, target: Source) -> StagePlan:
    jobs = [Job(name, request.key) for name in {"model", *request.rules.experiments}]
    done = count_done(Output.find(target, DURATION), jobs)
    return StagePlan(stage=STAGE, tasks=len(jobs), done=done)


def publish(
    request: Request, target: Source, *, workers: int | None, scheduler: Scheduler
) -> Output:
    """Experiments that were run before are kept for as long as they are up to date."""
    wanted, key = ["model", *dict.fromkeys(request.rules.experiments)], request.key
    with (
        connect(workers, scheduler) as compute,
        Publisher(target, DURATION, request.settings) as to,
    ):
        pieces = {name: to.reuse(name, key) for name in ("model", *get_args(Experiment))}
        encoded = to.reuse("posts", request.posts_key)
        if due := [name for name in wanted if pieces[name] is None]:
            pieces |= _build(request, due, encoded, to, compute)
        summary.count(STAGE, "results written", len(due))
        summary.count(STAGE, "results up to date", len(wanted) - len(due))
        for piece in filter(None, map(pieces.get, wanted)):
            summary.remark(STAGE, piece.meta["report"])
        output = to.finish()
    summary.remark(STAGE, f"in {output.folder.root}")
    return output


def _build(
    request: Request, due: list[str], encoded: Piece | None, to: Publisher, compute: Compute
) -> dict[str, Piece]:
    from windthrow.pipelines.durations.experiments import EXPERIMENTS, as_text
    from windthrow.pipelines.durations.fitting import fit_model
    from windthrow.pipelines.durations.workbench import Workbench
    from windthrow.storage.durations.models import model_files, require_safetensors

    if request.rules.model == "hmn" or "baselines" in due:
        import_module("windthrow.engine.durations.neural")  # Fails now, if it is going to.
        require_safetensors()
    bench = Workbench(request, compute)
    posts, encoders = _posts(request, encoded, to, compute)
    bench.add_posts(posts)
    report_dropped(request.reader)
    pieces = {}
    for name in sorted(due, key="model".__eq__):
        if name == "model":
            model, tables = fit_model(bench, encoders, mapper_of(compute, "snapshots"))
            notes = tables["outlook"].attrs["notes"]
            lines = [*bench.account(), as_text(tables["scores"]), *notes]
            files, meta = model_files(model), {"notes": notes}
        else:
            table = EXPERIMENTS[name](bench)
            tables, lines = {f"experiments/{name}": table}, [f"{name}:", as_text(table)]
            files, meta = {}, {}
        files |= {f"{n}/part-00000.parquet": _encoded(rows, request) for n, rows in tables.items()}
        pieces[name] = to.folder.piece(
            name, request.key, files, meta | {"report": "\n".join(lines)}
        )
        to.record(pieces[name])
    return pieces


def _posts(
    request: Request, encoded: Piece | None, to: Publisher, compute: Compute
) -> tuple[dict[str, Posts], dict[str, str]]:
    """With each platform's encoder. Encoding is the slowest step, so its result is kept."""
    ids = request.reader.ids
    if request.posts is None:
        return {}, {}
    if encoded is not None:
        tables = (parquet.decode(to.folder.file(encoded, path)) for path in sorted(encoded.files))
        return dict(posts_from(table, ids) for table in tables), encoded.meta["encoders"]
    posted = read_posts(request.posts, request.reader, request.areas.geometry)
    names = request.encoders_of(posted)
    posts = embed(posted, names, compute)
    if READY not in names.values():
        files = {
            f"posts/part-{n:05d}.parquet": parquet.encode(posts_table(*entry, ids), DURATION)
            for n, entry in enumerate(posts.items())
        }
        to.record(to.folder.piece("posts", request.posts_key, files, {"encoders": names}))
    return posts, names


def _encoded(frame: pd.DataFrame, request: Request) -> Bytes:
    table = pa.Table.from_pandas(frame, preserve_index=False).replace_schema_metadata()
    return parquet.encode(table, DURATION, request.settings)
