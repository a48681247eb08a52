"""The stage that gathers what is known about each area into one table."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

import pandas as pd
import pyarrow as pa

from windthrow.engine.errors import InputError
from windthrow.pipelines.places.joining import Joined
from windthrow.pipelines.runtime import summary
from windthrow.pipelines.runtime.compute import Compute, Scheduler, connect
from windthrow.pipelines.runtime.jobs import StagePlan
from windthrow.storage import parquet
from windthrow.storage.areas import Areas, AreaSource, read_areas
from windthrow.storage.attributes import acs as census
from windthrow.storage.attributes.keyed import ID_NAMES, Keyed, attribute_name, read_keyed, read_svi
from windthrow.storage.attributes.store import ATTRIBUTES
from windthrow.storage.location import Location, Source
from windthrow.storage.publishing import Output, Piece, Publisher, key_of
from windthrow.storage.tables import SUFFIXES, TableSource, fingerprint, listed

STAGE = "attributes"
_VERSION = 1
type Tables = TableSource | Sequence[TableSource]


@dataclass(frozen=True, kw_only=True)
class Request:
    """The inputs of the stage, as `attributes` describes them."""

    acs: Tables = ()
    acs_year: int | None = None
    acs_url: str | None = None
    svi: TableSource | None = None
    tables: Tables = ()
    table_id: str | None = None
    columns: Sequence[str] = ()
    canopy: Source | None = None
    land_cover: Source | None = None
    tree_classes: Sequence[int] = ()
    population: Source | None = None
    rasters: Mapping[str, Source] = field(default_factory=dict)
    customers: str | None = None

    def __post_init__(self) -> None:
        if (self.land_cover is None) != (not self.tree_classes):
            raise InputError(
                "A land-cover raster and its tree classes go together. Give both; "
                "NLCD's forest is 41, 42 and 43, and ESA WorldCover's trees are 10."
            )
        if not (self.acs_year or any(self.files().values()) or self.measures()):
            raise InputError("No attributes were given. Give ACS, SVI, a table or a raster.")

    def files(self) -> dict[str, list[TableSource]]:
        return {
            "acs": listed(self.acs, suffixes=(".json", "-data.csv", "-data.csv.gz", ".zip")),
            "svi": [] if self.svi is None else [self.svi],
            "tables": listed(self.tables, suffixes=SUFFIXES),
        }

    def measures(self) -> dict[str, tuple[Source, Any, tuple[int, ...]]]:
        """Each raster's attribute: its file, the kind of measure and any classes."""
        named = [
            ("canopy_pct", self.canopy, "percent", ()),
            (
                "canopy_pct" if self.canopy is None else "tree_class_pct",
                self.land_cover,
                "classes",
                tuple(sorted(self.tree_classes)),
            ),
            ("population", self.population, "count", ()),
            *((attribute_name(name), file, "mean", ()) for name, file in self.rasters.items()),
        ]
        given = [entry for entry in named if entry[1] is not None]
        measures = {name: (file, kind, codes) for name, file, kind, codes in given if file}
        if len(measures) < len(given):
            raise InputError("Two rasters would give the same attribute. Rename one.")
        return measures

    @property
    def settings(self) -> dict[str, Any]:
        return {
            "acs_year": self.acs_year,
            "table_id": self.table_id,
            "columns": list(self.columns),
            "tree_classes": sorted(self.tree_classes),
            "customers": self.customers,
        }

    def keys(self, areas: Areas) -> dict[str, str]:
        """The key of each piece: one for each raster, which is the slow part, then the table."""
        keys = {
            f"rasters/{name}": key_of(_VERSION, areas.digest, fingerprint(file), kind, classes)
            for name, (file, kind, classes) in self.measures().items()
        }
        stamps = {kind: list(map(fingerprint, files)) for kind, files in self.files().items()}
        return keys | {
            "values": key_of(_VERSION, areas.ids, keys, stamps, areas.id_column, self.settings)
        }


def attributes(
    areas: AreaSource,
    *,
    id: str = "area",
    to: Source,
    acs: Tables = (),
    acs_year: int | None = None,
    acs_url: str | None = None,
    svi: TableSource | None = None,
    tables: Tables = (),
    table_id: str | None = None,
    columns: Sequence[str] = (),
    canopy: Source | None = None,
    land_cover: Source | None = None,
    tree_classes: Sequence[int] = (),
    population: Source | None = None,
    rasters: Mapping[str, Source] | None = None,
    customers: str | None = None,
    workers: int | None = None,
    scheduler: Scheduler = None,
) -> pd.DataFrame:
    """Publish one row for each area under `to`, and return it.

    `acs` files, or the Census API's release of `acs_year`, give `households`, `poverty_rate`,
    `pct_pre1950` and `median_income`; `svi` gives `svi`; `canopy`, or `land_cover` with
    `tree_classes`, gives `canopy_pct`; `population` gives the total of people per cell; and each
    of `rasters` gives its mean. `tables` give their columns of numbers by `table_id`. `columns`
    chooses among a table's columns, and adds further ones of ACS and SVI. `customers` names the
    attribute to use as the exposure.
    """
    request = Request(
        acs=acs,
        acs_year=acs_year,
        acs_url=acs_url,
        svi=svi,
        tables=tables,
        table_id=table_id,
        columns=[columns] if isinstance(columns, str) else columns,
        canopy=canopy,
        land_cover=land_cover,
        tree_classes=tree_classes,
        population=population,
        rasters=rasters or {},
        customers=customers,
    )
    places = read_areas(areas, id=id)
    if places is not areas:
        summary.count(STAGE, "invalid shapes repaired", places.repaired)
    return parquet.read(
        publish(request, places, to, workers=workers, scheduler=scheduler), "values"
    )


def publish(
    request: Request, areas: Areas, to: Source, *, workers: int | None, scheduler: Scheduler
) -> Output:
    keys = request.keys(areas)
    with connect(workers, scheduler) as compute, Publisher(to, ATTRIBUTES, request.settings) as out:
        reused = {name: out.reuse(name, key) for name, key in keys.items()}
        piece, current = reused["values"], all(reused.values())
        if piece is None or not current:
            joined = Joined(list(areas.ids))
            joined.add_tables(_tables(request, areas, Location.of(to)), columns=request.columns)
            for name, (file, *_) in request.measures().items():
                values = _raster(name, keys[f"rasters/{name}"], request, areas, out, compute)
                joined.add(name, values, str(Location.of(file)))
            piece = _values(joined, request, keys["values"], out)
            out.record(piece)
        summary.count(STAGE, "tables up to date" if current else "tables written", 1)
        for label, number in piece.meta["counts"].items():
            summary.count(STAGE, label, number)
        for remark in piece.meta["remarks"]:
            summary.remark(STAGE, remark)
        return out.finish()


def plan(request: Request, areas: Areas, to: Source) -> StagePlan:
    keys, output = request.keys(areas), Output.find(to, ATTRIBUTES)
    done = sum(bool(output and output.done(name, key)) for name, key in keys.items())
    return StagePlan(stage=STAGE, tasks=len(keys), done=done)


def _tables(request: Request, areas: Areas, to: Location) -> Iterator[Keyed]:
    files, columns = request.files(), request.columns
    yield from (census.read_acs(file, columns=columns) for file in files["acs"])
    if request.acs_year is not None:
        cache = to / "downloads"
        yield from census.fetch_acs(
            request.acs_year, areas.ids, columns=columns, cache=cache, url=request.acs_url
        )
    yield from (read_svi(file, columns=columns) for file in files["svi"])
    ids = [request.table_id] if request.table_id else [areas.id_column, *ID_NAMES]
    for file in files["tables"]:
        yield read_keyed(file, id=list(dict.fromkeys(ids)), columns=columns)


def _raster(
    name: str, key: str, request: Request, areas: Areas, out: Publisher, compute: Compute
) -> pd.Series:
    path = f"rasters/{name}.parquet"
    if piece := out.reuse(f"rasters/{name}", key):
        summary.count(STAGE, "rasters up to date", 1)
        return parquet.decode(out.folder.file(piece, path)).to_pandas()[name]
    from windthrow.pipelines.places.rasters import Measure, summarise

    file, kind, classes = request.measures()[name]
    values = summarise(areas.geometry, file, Measure(kind, classes), compute)
    if pd.isna(values).all():
        raise InputError(
            f"{Location.of(file)} has no value for any area. Check its extent and no-data value."
        )
    table = pa.table({"area": pa.array(areas.ids, pa.string()), name: values})
    out.record(out.folder.piece(f"rasters/{name}", key, {path: parquet.encode(table, ATTRIBUTES)}))
    summary.count(STAGE, "rasters read", 1)
    return pd.Series(values)


def _values(joined: Joined, request: Request, key: str, out: Publisher) -> Piece:
    if request.customers is not None:
        served = joined.columns.get(attribute_name(request.customers))
        if served is None or served.dtype.kind != "f":
            raise InputError(
                f"customers is '{request.customers}', which is no attribute of numbers. "
                f"Name one of: {', '.join(list(joined.columns)[:20])}."
            )
        joined.columns["customers"] = served
    columns = dict(sorted(joined.columns.items()))
    counts = joined.counts | {f"areas without {n}": int(v.isna().sum()) for n, v in columns.items()}
    remarks = [*joined.remarks, f"attributes: {', '.join(columns)}"]
    table = pa.table({"area": joined.areas} | {name: pa.array(v) for name, v in columns.items()})
    files = {"values/part.parquet": parquet.encode(table, ATTRIBUTES, request.settings)}
    return out.folder.piece("values", key, files, {"counts": counts, "remarks": remarks})
