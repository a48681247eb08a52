"""Weather without a grid, published as the table that `zonal` writes."""

import os
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any

import numpy as np

from windthrow.engine.areas.shapes import centres
from windthrow.engine.errors import InputError
from windthrow.engine.times import Instant, Period
from windthrow.engine.zonal import area_weights
from windthrow.pipelines.runtime import summary
from windthrow.pipelines.runtime.compute import Compute, Scheduler, connect
from windthrow.pipelines.runtime.jobs import Job, StagePlan, build
from windthrow.pipelines.stations import blocks
from windthrow.pipelines.stations.network import Measured, Network
from windthrow.storage import parquet
from windthrow.storage.areas import Areas, AreaSource, read_areas
from windthrow.storage.location import Location, Source, redact
from windthrow.storage.publishing import Output, Publisher, key_of
from windthrow.storage.stations import lightning, plain
from windthrow.storage.stations import open_meteo_client as client
from windthrow.storage.stations.observed import MAX_VALUES, Observed
from windthrow.storage.stations.sources import SUFFIXES, Reading, read_source
from windthrow.storage.stations.store import STATIONS
from windthrow.storage.tables import DateOrder, TableSource, fingerprint, listed

if TYPE_CHECKING:
    import dask.dataframe as dd

STAGE = "stations"
_VERSION = 2


@dataclass(frozen=True, kw_only=True)
class Request:
    """The inputs of the stage, as `station_weather` describes them."""

    files: TableSource | Sequence[TableSource] = ()
    sites: TableSource | None = None
    site_id: str | None = None
    units: Mapping[str, str] = field(default_factory=dict)
    timezone: str | None = None
    date_order: DateOrder | None = None
    max_distance_km: float = 50.0
    open_meteo: bool = False
    open_meteo_url: str | None = None
    period: Period = field(default_factory=Period)

    def __post_init__(self) -> None:
        if not self.max_distance_km >= 0:
            raise InputError(f"max_distance_km is {self.max_distance_km}. Give 0 or more.")

    def sources(self) -> list[TableSource]:
        """The files, less the table of sites, which may lie in the same folder."""
        sources = listed(self.files, suffixes=SUFFIXES)
        if not (sources or self.open_meteo):
            raise InputError("No weather was given. Name files, or fetch from Open-Meteo.")
        if isinstance(self.sites, str | os.PathLike | Location):
            path = Location.of(self.sites).path
            sources = [s for s in sources if not (isinstance(s, Location) and s.path == path)]
        return sources

    def queries(self, areas: Areas, to: Source) -> list[client.Query]:
        if not self.open_meteo:
            return []
        cache, url = Location.of(to) / "downloads", self.open_meteo_url
        return client.queries(*centres(areas.geometry), self.period, cache=cache, url=url)

    def key(self, areas: Areas, queries: list[client.Query]) -> str | None:
        """Covers all that the result depends on; None while Open-Meteo may still fill in."""
        if any(query.kept is None for query in queries):
            return None
        return key_of(
            _VERSION,
            [areas.digest, areas.id_column],
            [fingerprint(source) for source in self.sources()],
            None if self.sites is None else fingerprint(self.sites),
            [[redact(query.url), query.params] for query in queries],
            [self.site_id, dict(self.units), self.timezone, self.date_order, self.max_distance_km],
            vars(self.period),
        )


def station_weather(
    files: TableSource | Sequence[TableSource] = (),
    *,
    areas: AreaSource,
    id: str = "area",
    to: Source,
    sites: TableSource | None = None,
    site_id: str | None = None,
    units: Mapping[str, str] | None = None,
    timezone: str | None = None,
    date_order: DateOrder | None = None,
    max_distance_km: float = 50.0,
    open_meteo: bool = False,
    open_meteo_url: str | None = None,
    start: Instant | None = None,
    end: Instant | None = None,
    workers: int | None = None,
    scheduler: Scheduler = None,
) -> "dd.DataFrame":
    """Hourly weather for each area, as `values` under `to`.

    `files` are Open-Meteo replies, ASOS downloads, NOAA lightning tiles or plain tables, and
    `open_meteo` fetches ERA5 for the period. An area takes the sites inside it, or else the
    nearest that reported within `max_distance_km`. `sites` lists positions by `site_id`, and
    `units` gives those of a plain table's columns.
    """
    request = Request(
        files=files,
        sites=sites,
        site_id=site_id,
        units=units or {},
        timezone=timezone,
        date_order=date_order,
        max_distance_km=max_distance_km,
        open_meteo=open_meteo,
        open_meteo_url=open_meteo_url,
        period=Period.of(start, end),
    )
    output = publish(request, read_areas(areas, id=id), to, workers=workers, scheduler=scheduler)
    return parquet.read_lazily(output, "values")


def publish(
    request: Request, areas: Areas, to: Source, *, workers: int | None, scheduler: Scheduler
) -> Output:
    queries = request.queries(areas, to)
    key = request.key(areas, queries)
    with connect(workers, scheduler) as compute, Publisher(to, STATIONS) as publisher:
        output = publisher.output
        if _is_current(output, key) and all(map(output.is_present, output.pieces.values())):
            summary.count(STAGE, "parts up to date", len(output.pieces))
            return output
        observed, strikes = _read(request, areas, queries, compute)
        jobs, layout = _jobs(observed, strikes, request, areas)
        publisher.configure(layout.settings)
        task = blocks.build_block
        parts = build(publisher, compute, task, jobs, stage=STAGE, unit="parts", shared=[layout])
        summary.count(STAGE, "rows", sum(part.meta["rows"] for part in parts))
        summary.remark(STAGE, f"fields: {', '.join(layout.settings['units'])}")
        return publisher.finish({"inputs": key})


def plan(request: Request, areas: Areas, to: Source) -> StagePlan:
    """The number of parts is known only once the files have been read."""
    output = Output.find(to, STATIONS)
    if output and _is_current(output, request.key(areas, request.queries(areas, to))):
        return StagePlan(stage=STAGE, tasks=len(output.pieces), done=len(output.pieces))
    request.sources()
    return StagePlan(stage=STAGE, tasks=None)


def _is_current(output: Output, key: str | None) -> bool:
    return key is not None and output.state.finished and output.meta.get("inputs") == key


def _read(
    request: Request, areas: Areas, queries: list[client.Query], compute: Compute
) -> tuple[list[Observed], lightning.Strikes | None]:
    how = Reading(
        area_id=areas.id_column,
        site_id=request.site_id,
        units=request.units,
        timezone=request.timezone,
        date_order=request.date_order,
    )
    observed, tiles, values = [], [], 0

    def take(source: Observed | lightning.Strikes) -> None:
        nonlocal values
        if isinstance(source, Observed):
            observed.append(source)
            values += len(source.time) * len(source.fields)
        else:
            tiles.append(source)
            values += len(source.day)
        if values > MAX_VALUES:
            raise InputError(
                f"The weather holds over {MAX_VALUES:,} values, which is the limit. "
                "Give fewer files, or use gridded weather."
            )

    for source in compute.map(read_source, request.sources(), label="reading", shared=[how]):
        take(source)
        summary.count(STAGE, "files read", 1)
    for source, fetched in client.fetch_all(queries):
        take(source)
        summary.count(STAGE, "replies fetched" if fetched else "replies already held", 1)
    summary.count(STAGE, "impossible values dropped", sum(s.impossible for s in observed))
    if skipped := sorted({column for source in observed for column in source.skipped}):
        summary.remark(STAGE, f"columns not used: {', '.join(skipped[:20])}")
    return observed, lightning.join_strikes(tiles) if tiles else None


def _jobs(
    observed: list[Observed], strikes: lightning.Strikes | None, request: Request, areas: Areas
) -> tuple[list[Job], blocks.Layout]:
    fields = _fields(observed, request, areas) if observed else {}
    kinds: dict[str, Any] = {n: (f.units, f.statistic, f.interval_s) for n, f in fields.items()}
    tiles = None
    if strikes is not None:
        tiles, kinds["lightning"] = (
            area_weights(areas.geometry, lightning.GRID),
            (lightning.UNITS, "sum", 86400),
        )
        if not tiles.inside.any():
            raise InputError("The lightning tiles cover the contiguous US, where no area lies.")
    settings = {
        "units": {name: kind[0] for name, kind in sorted(kinds.items())},
        "statistics": {name: kind[1] for name, kind in kinds.items()},
        "intervals_s": {name: kind[2] for name, kind in kinds.items()},
        "steps_s": {name: field.step_s for name, field in fields.items()},
        "max_distance_km": request.max_distance_km,
    }
    placements = {name: (field.placement, field.sites) for name, field in fields.items()}
    layout = blocks.Layout(ids=areas.ids, placements=placements, tiles=tiles, settings=settings)
    jobs = blocks.jobs(fields, strikes, layout, request.period, areas.digest) if kinds else []
    if not jobs:
        raise InputError("The weather has no value in the period. Check the start and the end.")
    return jobs, layout


def _fields(observed: list[Observed], request: Request, areas: Areas) -> dict[str, Measured]:
    positions = None
    if request.sites is not None:
        ids: tuple[str, ...] = (areas.id_column, *plain.AREA_IDS)
        ids = (*ids, *plain.STATION_IDS) if observed[0].by_area else (*plain.STATION_IDS, *ids)
        positions = plain.read_sites(
            request.sites, ids=[request.site_id] if request.site_id else ids
        )
    network = Network(observed, areas, positions)
    summary.count(STAGE, "sites", len(network.sites))
    summary.count(STAGE, "sites without an area or a position", len(network.unplaced))
    reach = request.max_distance_km
    found = {n: network.measure(n, request.period, max_distance_km=reach) for n in network.fields}
    fields = {name: field for name, field in found.items() if field is not None}
    if fields:
        served = np.any([field.placement.served for field in fields.values()], axis=0)
        if not served.any():
            raise InputError(
                f"No site lies in an area or within {reach:g} km of one. "
                "Check the positions, or raise max_distance_km."
            )
        summary.count(STAGE, "areas without a site in reach", int((~served).sum()))
    return fields
