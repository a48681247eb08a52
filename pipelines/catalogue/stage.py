"""The `storms` stage."""

from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING

import numpy as np

from windthrow.engine.storms.ids import Ids
from windthrow.engine.storms.objects import Setup
from windthrow.engine.storms.settings import Tracking
from windthrow.engine.storms.statistics import StaticRaster
from windthrow.engine.times import Instant
from windthrow.pipelines.catalogue import gaps, histories, thresholds
from windthrow.pipelines.catalogue.blocks import build_block
from windthrow.pipelines.catalogue.report import report
from windthrow.pipelines.catalogue.request import Request
from windthrow.pipelines.runtime import summary
from windthrow.pipelines.runtime.compute import Compute, Scheduler, connect
from windthrow.pipelines.runtime.jobs import StagePlan, build, count_done
from windthrow.pipelines.weather.source import weather_cube
from windthrow.storage import catalogue
from windthrow.storage.catalogue import CATALOGUE, Catalogue
from windthrow.storage.cube import Cube, Layout
from windthrow.storage.location import Source
from windthrow.storage.publishing import Output, Piece, Publisher, key_of

if TYPE_CHECKING:
    import xarray as xr

# Measured on stormy simulated fields, for each cell of each frame in a block.
_STORED_BYTES_A_CELL, _MEMORY_BYTES_A_CELL = 1.5, 16


def storms(
    store: "Source | Cube | xr.Dataset",
    *,
    to: Source,
    gust: float | str | Sequence[float | str] = 15,
    pressure: float = 1000,
    tracking: Tracking = "overlap",
    divide_lows_hpa: float | None = None,
    static: Mapping[str, Source] | None = None,
    reference: tuple[Instant, Instant] | None = None,
    start: Instant | None = None,
    end: Instant | None = None,
    workers: int | None = None,
    scheduler: Scheduler = None,
) -> Catalogue:
    """Find, outline, describe and track storm objects, redoing only the blocks that changed.

    Args:
        store: A weather store, or an xarray dataset.
        to: The catalogue's folder.
        gust: Thresholds of wind objects: m/s, or a local percentile such as "p98".
        pressure: The threshold of pressure objects, in hPa.
        tracking: "overlap", or "paper" for the rules of Tervo et al. (2021).
        divide_lows_hpa: Divide each pressure object among its lows that are at least this deep.
        static: Rasters to summarise under each object, by name.
        reference: The period behind percentiles. By default, what the store held at the first run.
    """
    with weather_cube(store) as cube, connect(workers, scheduler) as compute:
        request = Request.of(
            cube,
            Output.find(to, CATALOGUE) if "p" in str(gust).lower() else None,
            gust=gust,
            pressure=pressure,
            tracking=tracking,
            divide_lows_hpa=divide_lows_hpa,
            static=static,
            reference=reference,
            start=start,
            end=end,
        )
        with Publisher(to, CATALOGUE, request.settings) as publisher:
            return Catalogue(_publish(request, publisher, compute))


def load_storms(source: Source) -> Catalogue:
    """A finished catalogue."""
    return Catalogue(source)


def plan_storms(request: Request, output: Output | None) -> StagePlan:
    wanted = [request.static_piece(name) for name in request.static]
    for layer in request.method.layers:
        if layer.is_percentile and request.reference:
            key = thresholds.threshold_key(request.cube, layer, request.reference)
            wanted.append((thresholds.threshold_path(layer), key))
    found = [output and output.done(*name_and_key) for name_and_key in wanted]
    jobs = request.jobs(request.salt([piece and piece.files for piece in found]))
    done = count_done(output, jobs)
    if output and done == len(jobs):
        # A shorter period builds no block, and still changes the catalogue.
        published = sum("objects" in piece.meta for piece in output.pieces.values())
        done -= published > done
    return estimate(request.cube.layout, len(jobs), done)


def estimate(layout: Layout, blocks: int, done: int) -> StagePlan:
    cells = int(np.prod(layout.block_shape))
    return StagePlan(
        stage="storms",
        tasks=blocks,
        done=done,
        fetch_bytes=0,
        store_bytes=int((blocks - done) * cells * _STORED_BYTES_A_CELL),
        task_memory_bytes=cells * _MEMORY_BYTES_A_CELL,
    )


def _publish(request: Request, publisher: Publisher, compute: Compute) -> Output:
    layout, method, settings = request.cube.layout, request.method, request.settings
    setup, salt = _prepare(request, publisher, compute)
    jobs = request.jobs(salt)
    pieces = build(publisher, compute, build_block, jobs, stage="storms", shared=(setup, settings))
    spans = [stretch.span for stretch in request.stretches]
    missing = {
        name: gaps.unobserved(pieces, spans, layout.block_steps, name) for name in method.fields
    }
    unseen = {n: np.r_[spans[0].start - 1, steps, spans[-1].stop] for n, steps in missing.items()}
    ids, earlier = Ids(layout.grid, layout.axis, method.layers), dict(publisher.output.pieces)
    tracked = build(
        publisher,
        compute,
        histories.build_history,
        histories.history_jobs(pieces, spans, unseen, publisher.folder, ids, compute, salt),
        stage="storms",
        unit="blocks of tracks",
        shared=(ids, method.base, settings),
    )
    if settings == publisher.output.settings and publisher.output.state.finished:
        _count_renamed(earlier, tracked, publisher, compute)
    gap_file = {
        "gaps/gaps.parquet": catalogue.encode(gaps.gap_table(missing, layout.axis), settings)
    }
    if not publisher.reuse("gaps", key_of(gap_file)):
        publisher.record(publisher.folder.piece("gaps", key_of(gap_file), gap_file))
    per_layer = np.sum([piece.meta["objects"] for piece in pieces], axis=0).tolist()
    counts = {name: sum(piece.meta[name] for piece in tracked) for name in ("tracks", "storms")}
    first, last = layout.axis.times([spans[0].start, spans[-1][-1]]).astype(str).tolist()
    meta = {"grid": vars(layout.grid), "step_s": layout.axis.step, "start": first, "end": last}
    output = publisher.finish(meta | {"counts": {"objects": sum(per_layer)} | counts})
    report(request, output, per_layer, missing)
    return output


def _prepare(request: Request, publisher: Publisher, compute: Compute) -> tuple[Setup, str]:
    """Reduce the static rasters and compute the percentiles, unless they are stored."""
    cube, folder = request.cube, publisher.folder
    grid, inputs, static, percentiles = cube.layout.grid, [], {}, {}
    for name, source in request.static.items():
        path, key = request.static_piece(name)
        if not (piece := publisher.reuse(path, key)):
            from windthrow.storage.static import reduce_to_grid

            images = {n: image.ravel() for n, image in vars(reduce_to_grid(source, grid)).items()}
            publisher.record(
                piece := folder.piece(path, key, {path: catalogue.encode_arrays(images)})
            )
        images = catalogue.decode_arrays(folder.file(piece, path))
        static[name] = StaticRaster(**{n: image.reshape(grid.shape) for n, image in images.items()})
        inputs.append(piece.files)
    for layer in request.method.layers:
        if layer.is_percentile and request.reference:
            piece = thresholds.local_threshold(cube, layer, request.reference, publisher, compute)
            percentiles[layer.threshold] = thresholds.read(folder, piece).reshape(grid.shape)
            inputs.append(piece.files)
    setup = Setup(
        grid=grid,
        method=request.method,
        fields=request.fields,
        percentiles=percentiles,
        static=static,
    )
    return setup, request.salt(inputs)


def _count_renamed(
    earlier: dict[str, Piece], tracked: list[Piece], publisher: Publisher, compute: Compute
) -> None:
    folder = publisher.folder
    replaced = [
        (folder.file(old, path), folder.file(piece, path))
        for piece in tracked
        if (old := earlier.get(piece.name)) and publisher.output.is_present(old)
        for path in piece.files
        if path.startswith("tracks/") and old.files[path] != piece.files[path]
    ]
    found = compute.map(histories.renamed_tracks, replaced, label="storms: comparing ids")
    summary.count("storms", "tracks renamed", len({name for names in found for name in names}))
