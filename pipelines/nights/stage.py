"""`lights`: a night-light store into values, estimates, a map and a training table."""

from collections.abc import Collection
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from windthrow.engine.areas.shapes import centres
from windthrow.engine.errors import InputError
from windthrow.engine.lights.darkness import REASONS, STATES, UNOBSERVED
from windthrow.engine.lights.features import MIN_CLEAR
from windthrow.engine.times import Instant, Period
from windthrow.engine.zonal import Weights
from windthrow.pipelines.nights import estimates
from windthrow.pipelines.nights.scene import Scene, windows
from windthrow.pipelines.nights.values import value_jobs, value_part
from windthrow.pipelines.regions.weights import weights_on
from windthrow.pipelines.runtime import summary
from windthrow.pipelines.runtime.compute import Compute, Scheduler, connect
from windthrow.pipelines.runtime.damage import find_damage, forget
from windthrow.pipelines.runtime.jobs import Job, StagePlan, build, count_done
from windthrow.storage import parquet
from windthrow.storage.areas import Areas, read_areas
from windthrow.storage.attributes.store import read_attributes
from windthrow.storage.cube import Cube
from windthrow.storage.lights.masked import tables_of
from windthrow.storage.lights.store import LIGHTS, MEASURED, NIGHTS
from windthrow.storage.location import Location, Source
from windthrow.storage.outages.events import read_events
from windthrow.storage.outages.store import OUTAGES
from windthrow.storage.publishing import Output, Piece, Publisher, key_of
from windthrow.storage.tables import find_column, to_numbers

if TYPE_CHECKING:
    import dask.dataframe as dd

STAGE = "lights"
DARK_LOSS = 0.25


@dataclass(frozen=True, kw_only=True)
class Request:
    """The options of `lights`. `table` is where to write the training table, if anywhere.

    `attributes` is an output of `attributes`, whose columns stand in for the areas' own.
    """

    period: Period
    events: pd.DataFrame | None = None
    outages: Output | None = None
    table: Location | None = None
    population: Source | None = None
    attributes: Source | None = None
    keep: Collection[str] = ()
    min_clear: float = MIN_CLEAR
    dark_loss: float = DARK_LOSS
    map_event: str | None = None
    values_only: bool = False

    def __post_init__(self) -> None:
        for name in ("min_clear", "dark_loss"):
            if not 0 <= (share := getattr(self, name)) <= 1:
                raise InputError(f"{name} is {share}. Give a share from 0 to 1.")

    def settings(self, cube: Cube) -> dict[str, Any]:
        """Those that the values depend on."""
        return {
            "product": cube.attrs["product"],
            "units": cube.attrs["units"],
            "layers": [layer for layer in MEASURED if layer in cube.fields],
            "keep": sorted(set(self.keep)),
            "min_clear": self.min_clear,
        }


def lights(
    store: Source,
    *,
    areas: Any,
    id: str = "area",
    to: Source,
    events: Any = None,
    outages: Source | None = None,
    population: Source | None = None,
    attributes: Source | None = None,
    start: Instant | None = None,
    end: Instant | None = None,
    keep: Collection[str] = (),
    min_clear: float = MIN_CLEAR,
    dark_loss: float = DARK_LOSS,
    map_event: str | None = None,
    values_only: bool = False,
    workers: int | None = None,
    scheduler: Scheduler = None,
) -> "dd.DataFrame":
    """Summarise masked night lights by area, estimate who is dark, and draw it. Gives `values`.

    `events` lists `event`, `start` and `end`; without it, blackouts are found in the lights. With
    it, or with the folder that `outages` wrote, the paper's training table goes to `table` too.
    `population` is a raster of people per cell, or a column of the areas. `attributes` is the
    folder that `attributes` wrote, for its `customers` and `population`. `keep` lifts masks.
    """
    request = Request(
        period=Period.of(start, end),
        **labelling(events, outages, Location.of(to) / "table"),
        population=population,
        attributes=attributes,
        keep=[keep] if isinstance(keep, str) else keep,
        min_clear=min_clear,
        dark_loss=dark_loss,
        map_event=map_event,
        values_only=values_only,
    )
    places = read_areas(areas, id=id)
    output = write_lights(store, places, to, request, workers=workers, scheduler=scheduler)
    return parquet.read_lazily(output, "values")


def labelling(events: Any, outages: Source | None, table: Location) -> dict[str, Any]:
    """The `events`, `outages` and `table` of a request. Outage records bring their own events."""
    records = None if outages is None else Output.open(outages, OUTAGES)
    if events is None and records is not None:
        events = parquet.read(records, "events", ["event", "start", "end"]).dropna()
    if events is None:
        return {}
    return {"events": read_events(events), "outages": records, "table": table}


def write_lights(
    store: Source,
    areas: Areas,
    to: Source,
    request: Request,
    *,
    workers: int | None,
    scheduler: Scheduler,
) -> Output:
    cube = Cube.open(store, LIGHTS)
    common, jobs = _jobs(cube, areas, request)
    if not jobs:
        raise InputError(f"{cube} holds no night in the period. Check the start and end.")
    areas, weights = _on_the_grid(cube, areas)
    scene = _scene(cube, areas, weights, request)
    if request.outages is not None and not scene.nightly:
        raise InputError(
            f"{cube} holds composites, which have no time of pass to label. Use nights."
        )
    settings = scene.settings | {"dark_loss": request.dark_loss}
    with connect(workers, scheduler) as compute, Publisher(to, NIGHTS, settings) as publisher:
        forget(publisher.output, find_damage(publisher.output, compute))
        values = build(
            publisher, compute, value_part, jobs, stage=STAGE, unit="parts", shared=[scene]
        )
        kept = sum(piece.meta["kept"] for piece in values)
        total = len(areas) * sum(len(piece.meta["steps"]) for piece in values)
        summary.count(STAGE, f"area-{scene.step}s over {request.min_clear:.0%} clear", kept)
        summary.count(STAGE, f"area-{scene.step}s missing, not clear enough", total - kept)
        if not request.values_only:
            _assess(publisher, compute, values, scene, areas, request)
        output = publisher.finish()
        if request.table is not None and request.events is not None:
            from windthrow.pipelines.nights.training import write_table

            inputs = cube, scene, values, request.events, request.outages
            write_table(*inputs, to=request.table, compute=compute, common=common)
        return output


def plan_lights(cube: Cube, areas: Areas, to: Source, request: Request) -> StagePlan:
    """The parts of `values`. The estimates and the map follow them whenever one changes."""
    _, jobs = _jobs(cube, areas, request)
    layers = len(request.settings(cube)["layers"])
    rows = [len(areas) * len(job.item[1]) for job in jobs]
    frame = cube.layout.grid.rows * cube.layout.grid.columns * 4 * cube.layout.chunk_steps
    return StagePlan(
        stage=STAGE,
        tasks=len(jobs),
        done=count_done(Output.find(to, NIGHTS), jobs),
        store_bytes=sum(rows) * (20 * layers + 24),
        task_memory_bytes=2 * frame * len(cube.fields) + 60 * layers * max(rows, default=0),
    )


def _jobs(cube: Cube, areas: Areas, request: Request) -> tuple[str, list[Job]]:
    common = key_of(areas.digest, cube.layout.to_json(), request.settings(cube))
    return common, value_jobs(cube, len(areas), common, request.period)


def _on_the_grid(cube: Cube, areas: Areas) -> tuple[Areas, Weights]:
    """Without the areas that the store misses, which would swamp every count as unobserved."""
    weights = weights_on(cube, areas, stage=STAGE)
    if (inside := weights.inside).all():
        return areas, weights
    offsets = weights.offsets[np.r_[True, inside]]
    weights = replace(weights, offsets=offsets, size=weights.size[inside])
    return replace(areas, frame=areas.frame[inside].reset_index(drop=True)), weights


def _scene(cube: Cube, areas: Areas, weights: Weights, request: Request) -> Scene:
    lon, lat = centres(areas.geometry)
    if request.attributes is not None:
        given = read_attributes(request.attributes).set_index("area").reindex(areas.ids)
        if given.isna().all(axis=None):
            raise InputError(
                f"{Location.of(request.attributes)} has no value for these areas. "
                "Run `windthrow attributes` with the same areas."
            )
        areas = replace(areas, frame=areas.frame.assign(**{n: given[n].to_numpy() for n in given}))
    return Scene(
        tables=tables_of(cube, request.keep),
        ids=areas.ids,
        lon=lon,
        lat=lat,
        people=_people(areas, request.population),
        customers=_column(areas, "customers"),
        weights=weights,
        axis=cube.layout.axis,
        settings=request.settings(cube),
    )


def _people(areas: Areas, population: Source | None) -> NDArray[np.float64] | None:
    counts = _column(areas, "population" if population is None else str(population))
    if population is None or counts is not None:
        return counts
    if not Location.of(population).exists():
        raise InputError(
            f"The population, {Location.of(population)}, is neither a raster nor a column of the "
            f"areas ({', '.join(areas.frame.columns.drop('geometry'))}). Check the name."
        )
    from windthrow.pipelines.places.rasters import population_in

    return population_in(areas.geometry, population)


def _column(areas: Areas, name: str) -> NDArray[np.float64] | None:
    column = find_column(list(areas.frame.columns), name)
    if column is None:
        return None
    counts = to_numbers(areas.frame[column], source="The areas").to_numpy(np.float64)
    return np.where(counts < 0, np.nan, counts)  # Census files mark the unknown with -999.


def _assess(
    publisher: Publisher,
    compute: Compute,
    values: list[Piece],
    scene: Scene,
    areas: Areas,
    request: Request,
) -> None:
    from windthrow.pipelines.nights.mapping import draw_piece

    events, dark_loss = request.events, request.dark_loss
    listed = None if events is None else windows(events)
    read = [(piece.files, piece.meta) for piece in values]
    key = key_of(estimates.ALGORITHM, read, areas.digest, scene.people, scene.customers)
    job = Job("estimates", key_of(key, listed, dark_loss), (values, events, dark_loss))
    task = estimates.estimate
    (piece,) = build(publisher, compute, task, [job], stage=STAGE, unit="estimates", shared=[scene])
    for code, number in enumerate(piece.meta["reasons"]):
        state = STATES[code] if code < UNOBSERVED else f"unobserved ({REASONS[code]})"
        summary.count(STAGE, f"area-{scene.step}s {state}", number)
    never = "areas never seen, as outside the files or always masked"
    summary.count(STAGE, never, piece.meta["never_seen"])
    summary.count(STAGE, "events found" if events is None else "events", piece.meta["events"])
    summary.remark(STAGE, "\n".join(piece.meta["findings"]))
    job = Job("map", key_of(piece.key, request.map_event), (piece, request.map_event))
    shared = scene, areas.geometry
    build(publisher, compute, draw_piece, [job], stage=STAGE, unit="maps", shared=shared)
    summary.remark(STAGE, f"map: {publisher.folder.root / 'map.png'}, and map.parquet for a GIS")
