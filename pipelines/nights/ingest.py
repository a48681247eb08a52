"""Night-light files of any product into a Zarr store."""

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

import numpy as np

from windthrow.engine.errors import InputError
from windthrow.engine.lights.mosaic import Box
from windthrow.engine.times import Instant, Period
from windthrow.pipelines.nights.merging import Arrivals, includes, layers_of, merge_block
from windthrow.pipelines.nights.sources import Sources, survey
from windthrow.pipelines.runtime import summary
from windthrow.pipelines.runtime.compute import Scheduler, connect
from windthrow.pipelines.runtime.damage import find_damage, forget
from windthrow.pipelines.runtime.jobs import Job, StagePlan, build, count_done
from windthrow.storage.cube import Cube, CubeWriter, Field
from windthrow.storage.lights.arrays import clips_of
from windthrow.storage.lights.geotiffs import File, is_gap_filled
from windthrow.storage.lights.granules import is_hdf5
from windthrow.storage.lights.names import SUFFIXES
from windthrow.storage.lights.store import LIGHTS, field_of
from windthrow.storage.location import Source, expand
from windthrow.storage.publishing import Output, key_of

if TYPE_CHECKING:
    import xarray as xr

type Rasters = Source | xr.DataArray | xr.Dataset
STAGE = "ingest lights"
# Decoding HDF5 holds the GIL. Past this many cells, that costs more than starting processes.
_CELLS_FOR_PROCESSES = 50_000_000
# A box may well be drawn this much wider than its files.
_MARGIN_SHARE = 0.05


def ingest_lights(
    files: Rasters | Sequence[Rasters],
    *,
    to: Source,
    bbox: Sequence[float] | None = None,
    start: Instant | None = None,
    end: Instant | None = None,
    band: str | None = None,
    date_order: str | None = None,
    replace: bool = False,
    verify: bool = False,
    workers: int | None = None,
    scheduler: Scheduler = None,
) -> "xr.Dataset":
    """Create or extend a store of night lights, and give it as a lazy dataset, without masks.

    `files` are paths, URLs, wildcards or folders of one product, or xarray rasters with a `time`.
    `bbox` is west, south, east and north in degrees. `band` names the radiance band, `date_order`
    is dmy or mdy, `replace` overwrites stored nights, and `verify` reads the store for damage.
    """
    cube = write_store(
        files,
        to=to,
        bbox=bbox,
        period=Period.of(start, end),
        band=band,
        date_order=date_order,
        replace=replace,
        verify=verify,
        workers=workers,
        scheduler=scheduler,
    )
    return cube.to_xarray()


def write_store(
    files: Rasters | Sequence[Rasters],
    *,
    to: Source,
    bbox: Sequence[float] | None = None,
    period: Period | None = None,
    band: str | None = None,
    date_order: str | None = None,
    replace: bool = False,
    verify: bool = False,
    workers: int | None = None,
    scheduler: Scheduler = None,
) -> Cube:
    box, found = checked_box(bbox), _gather(files)
    with connect(workers, scheduler) as compute, CubeWriter(to, LIGHTS) as writer:
        stored = writer.stored
        sources = survey(
            found,
            stored,
            compute,
            bbox=box,
            period=period or Period(),
            band=band,
            date_order=date_order,
        )
        forget(writer.output, find_damage(writer.output, compute, verify=verify))
        granules, grid = sources.granules, sources.layout.grid
        cube = writer.define(sources.layout, _fields(sources), sources.attrs)
        _report(sources, cube)
        heavy = len(sources.frames) * grid.rows * grid.columns > _CELLS_FOR_PROCESSES
        build(
            writer,
            compute,
            merge_block,
            block_jobs(sources, cube),
            stage=STAGE,
            shared=[replace],
            processes=heavy and is_hdf5(granules[0].file),
        )
        cube = Cube(writer.finish())
    _report_damage(cube)
    return cube


def _gather(sources: Any) -> list[File]:
    listed = list(sources) if isinstance(sources, list | tuple) else [sources]
    rasters = [source for source in listed if hasattr(source, "coords")]
    named = [source for source in listed if not hasattr(source, "coords")]
    files = expand(named, suffixes=SUFFIXES) if named or not rasters else []
    return [*files, *(clip for raster in rasters for clip in clips_of(raster))]


def plan_ingest(
    files: Sequence[Source],
    *,
    to: Source,
    bbox: Sequence[float] | None,
    band: str | None,
    date_order: str | None,
) -> tuple[StagePlan, Cube | None]:
    """What `write_store` would do, and the store as it is now. Reads the files' headers."""
    output = Output.find(to, LIGHTS)
    stored = Cube(output) if output and any(name.isdigit() for name in output.pieces) else None
    found, box = expand(files, suffixes=SUFFIXES), checked_box(bbox)
    with connect() as compute:
        sources = survey(
            found, stored, compute, bbox=box, period=Period(), band=band, date_order=date_order
        )
    layout, layers = sources.layout, _fields(sources).values()
    frame = np.prod(layout.grid.shape) * sum(np.dtype(field.dtype).itemsize for field in layers)
    plan = StagePlan(
        stage=STAGE,
        tasks=len({position // layout.block_steps for position in sources.frames}),
        done=count_done(output, block_jobs(sources, stored)) if stored else 0,
        store_bytes=int(frame) * len(sources.frames),
        task_memory_bytes=int(frame) * (layout.block_steps + 2),
    )
    return plan, stored


def _fields(sources: Sources) -> dict[str, Field]:
    layers = {layer for granule in sources.granules for layer in layers_of(granule)} | {"radiance"}
    if sources.attrs["product"].startswith("VIIRS"):
        layers.add("looks")  # These composites hold 0 where nothing was seen.
    return {layer: field_of(layer, sources.attrs["units"]) for layer in layers}


def checked_box(bbox: Sequence[float] | None) -> Box | None:
    if bbox is None:
        return None
    if (
        len(bbox) != 4
        or not -90 <= bbox[1] < bbox[3] <= 90
        or not 0 < abs(bbox[2] - bbox[0]) <= 360
    ):
        raise InputError(
            f"The box, {list(bbox)}, is not west, south, east and north in degrees. Reorder it."
        )
    west, south, east, north = map(float, bbox)
    return west, south, east, north


def block_jobs(sources: Sources, cube: Cube) -> list[Job]:
    """A block that has taken in all of its files keeps its key, and so is not built again."""
    arrivals: dict[int, Arrivals] = {}
    for position, granules in sorted(sources.frames.items()):
        index, step = divmod(position, cube.layout.block_steps)
        arrivals.setdefault(index, Arrivals(cube.block(index), {})).steps[step] = granules
    jobs = []
    for item in arrivals.values():
        block, marks = item.block, item.marks
        key = block.piece.key if block.piece else ""
        if not key or not includes(item.taken, marks):
            key = key_of(key, {step: sorted(files) for step, files in marks.items()})
        jobs.append(Job(block.name, key, item))
    return jobs


def _report_damage(cube: Cube) -> None:
    for block in cube.blocks():
        if block.piece and not block.piece.key:
            first, last = block.times[block.held()][[0, -1]].astype("M8[D]")
            summary.remark(STAGE, f"{first} to {last} is damaged: ingest its files to repair it")


def _report(sources: Sources, cube: Cube) -> None:
    product = sources.attrs["product"]
    summary.count(STAGE, "files", len(sources.granules))
    for label, number in sources.counts.items():
        summary.count(STAGE, label, number)
    given = [
        {layer for granule in frame for layer in granule.layers}
        for frame in sources.frames.values()
    ]
    nights = [layers for layers in given if "radiance" in layers]
    summary.count(STAGE, "dates", len(nights))
    flags = {"flags", "cloud_mask", "quality", "looks"} & set(cube.fields)
    bare = sum(not flags <= layers for layers in nights)
    summary.count(STAGE, "dates without their flags or counts, so unobserved", bare)
    summary.remark(STAGE, f"{cube}: {product}, {cube.layout.grid}")
    if (bare_share := 1 - sources.covered) > _MARGIN_SHARE:
        summary.remark(
            STAGE,
            f"none of these files reaches {bare_share:.0%} of the store's box: "
            "areas there are unobserved unless other files cover them",
        )
    if any(is_gap_filled(granule.layers.get("radiance", "")) for granule in sources.granules):
        summary.remark(STAGE, "the radiance is a gap-filled band: any cloud left in it looks lit")
