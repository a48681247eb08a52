"""The `label` stage: a training table of wind objects with their outages."""

from collections.abc import Mapping, Sequence
from typing import Any

import geopandas as gpd
import pandas as pd
import pyarrow as pa

from windthrow.engine.areas import match_ids
from windthrow.engine.errors import InputError
from windthrow.engine.storms import features, labels
from windthrow.engine.storms.settings import gust_layers
from windthrow.engine.times import Instant, Period
from windthrow.pipelines.runtime import summary
from windthrow.pipelines.runtime.compute import Compute, Scheduler, connect
from windthrow.storage import parquet
from windthrow.storage.areas import Areas, AreaSource, read_areas
from windthrow.storage.catalogue import Catalogue, as_geoparquet
from windthrow.storage.location import Source
from windthrow.storage.outages import read_incidents
from windthrow.storage.publishing import Publisher, StoredFile, key_of
from windthrow.storage.tables import DateOrder, TableSource, describe
from windthrow.storage.training_table import TABLE, Role, encode_table

_ALGORITHM = 1
_PART = "part-objects.parquet"
_KEYS = ["object_id", "time", "threshold", "storm_id", "lon", "lat", "geometry"]


def label(
    storms: Source | Catalogue,
    outages: TableSource,
    *,
    areas: AreaSource,
    id: str = "area",
    to: Source,
    gust: float | str | None = None,
    class_limit: float | None = None,
    count_customers: bool = False,
    all_features: bool = False,
    start: Instant | None = None,
    end: Instant | None = None,
    timezone: str | None = None,
    date_order: DateOrder | None = None,
    columns: Mapping[str, str] | None = None,
    causes: Sequence[str] | None = None,
    workers: int | None = None,
    scheduler: Scheduler = None,
) -> gpd.GeoDataFrame:
    """Give each wind object over the network its features, outages and damage class.

    Args:
        storms: A catalogue.
        outages: Incidents, each with a start and either a point or the id of an area.
        areas: The network: service areas, regions or feeder lines.
        gust: Which of the catalogue's thresholds to label. By default the first.
        class_limit: The count at which class 2 starts. By default, by the 80 % rule.
        count_customers: Sum the incidents' customers (or transformers) instead of counting them.
        all_features: Add the features that the paper extracts but does not train on.
        start: When the outage record begins. By default, at its first outage. Likewise `end`.
    """
    catalogue = storms if isinstance(storms, Catalogue) else Catalogue(storms)
    if class_limit is not None and class_limit <= 1:
        raise InputError(f"The class limit is {class_limit:g}. Give a count above 1, such as 3.")
    threshold, network = _threshold(catalogue, gust), read_areas(areas, id=id)
    incidents = read_incidents(
        outages, timezone=timezone, date_order=date_order, columns=columns, causes=causes
    )
    for reason, number in incidents.attrs["dropped"].items():
        summary.count("label", reason, number)
    incidents = _placed(incidents, network, count_customers, describe(outages))
    span = Period.of(start or incidents["start"].min(), end or incidents["start"].max())
    settings = {"threshold": threshold, "count_customers": count_customers}
    content = pd.util.hash_pandas_object(incidents).to_numpy()
    inputs = (catalogue.output.digest, network.digest, content, vars(span))
    key = key_of(_ALGORITHM, inputs, settings, class_limit, all_features)
    with connect(workers, scheduler) as compute, Publisher(to, TABLE, settings) as publisher:
        if piece := publisher.reuse(_PART, key):
            summary.count("label", "tables up to date", 1)
        else:
            rows = _join(catalogue, threshold, incidents, network, span, compute)
            table, counts = _table(catalogue, rows, incidents, all_features, compute)
            data = _encode(table, class_limit, settings)
            publisher.record(piece := publisher.folder.piece(_PART, key, {_PART: data}, counts))
        output = publisher.finish()
    for name, number in piece.meta.items():
        summary.count("label", name, number)
    return parquet.to_frame(parquet.decode(output.folder.file(piece, _PART)))


def _threshold(catalogue: Catalogue, gust: float | str | None) -> str:
    held = [text for kind, text in catalogue.output.settings["thresholds"] if kind == "wind"]
    wanted = held[:1] if gust is None else [gust_layers(gust)[0].threshold]
    if not wanted or wanted[0] not in held:
        raise InputError(
            f"{catalogue.output.folder.root} has no wind objects{f' at {gust}' if gust else ''}. "
            "Run `windthrow storms` on gusts, with that threshold."
        )
    return wanted[0]


def _placed(rows: pd.DataFrame, network: Areas, customers: bool, source: str) -> pd.DataFrame:
    """`start`, `count`, and `region` or else `lon` and `lat`, in order of start."""
    rows = rows.assign(count=rows["customers"] if customers else 1.0)
    if rows.empty or rows["count"].isna().any():
        cause = "holds no outage" if rows.empty else "has outages without a count of customers"
        raise InputError(f"{source} {cause}. Check its columns and the causes asked for.")
    if "area" not in rows:
        return rows[["start", "count", "lon", "lat"]]
    match = match_ids(rows["area"], network.ids).require(source)
    summary.count("label", "outages in an unknown area", int((~match.found).sum()))
    rows = rows.assign(region=match.positions)[match.found]
    return rows[["start", "count", "region"]].reset_index(drop=True)


def _join(
    catalogue: Catalogue,
    threshold: str,
    incidents: pd.DataFrame,
    network: Areas,
    span: Period,
    compute: Compute,
) -> pd.DataFrame:
    """Objects outside the span of the outage record are unknown, not harmless, and stay out."""
    import dask

    step = pd.Timedelta(seconds=catalogue.output.meta["step_s"])
    first, last = (pd.Timestamp(time, tz="UTC") for time in (span.start, span.end))
    objects = catalogue.to_dask("objects")[["object_id", "time", "kind", "threshold", "geometry"]]
    shared = [dask.delayed(value, traverse=False) for value in (incidents, network.frame.geometry)]
    joined = objects.map_partitions(
        _attribute,
        *shared,
        step,
        threshold,
        (first, last + step),
        meta=pd.DataFrame(
            {"object_id": pd.Series(dtype="str"), "outage": pd.Series(dtype="int64")}
        ),
    )
    return joined.compute(scheduler=compute.client or "threads", num_workers=compute.workers)


def _attribute(
    objects: gpd.GeoDataFrame,
    incidents: pd.DataFrame,
    network: gpd.GeoSeries,
    step: pd.Timedelta,
    threshold: str,
    span: tuple[pd.Timestamp, pd.Timestamp],
) -> pd.DataFrame:
    wanted = (objects["kind"] == "wind") & (objects["threshold"] == threshold)
    wanted &= objects["time"].between(*span, inclusive="right")
    return labels.attribute(objects[wanted], incidents, network, step)


def _table(
    catalogue: Catalogue,
    rows: pd.DataFrame,
    incidents: pd.DataFrame,
    extended: bool,
    compute: Compute,
) -> tuple[pd.DataFrame, dict[str, int]]:
    output = catalogue.output
    if rows.empty:
        raise InputError(
            f"No wind object in {output.folder.root} lies over the areas while the outage record "
            "runs. Check that the catalogue covers their place and time."
        )
    weights = incidents["count"].reindex(rows["outage"], fill_value=0).to_numpy()
    totals = rows.assign(outages=weights).groupby("object_id")["outages"].sum()
    files = list(zip(output.files("objects/"), output.files("tracks/"), strict=True))
    objects = pd.concat(
        compute.map(_select, files, label="label", shared=[totals]), ignore_index=True
    )
    described = features.object_features(objects, output.settings["static"], extended=extended)
    attributed = rows.loc[rows["outage"] >= 0, "outage"].nunique()
    counts = {
        "objects over the network": len(objects),
        "objects with outages": int((totals > 0).sum()),
        "objects left out (other kind, off the network, or outside the record)": (
            output.meta["counts"]["objects"] - len(objects)
        ),
        "outages under an object": attributed,
        "outages under no object": len(incidents) - attributed,
        "of the paper's 35 features, absent for want of a field": len(
            set(features.USED) - set(described)
        ),
    }
    return pd.concat([objects[[*_KEYS, "outages"]], described], axis=1), counts


def _select(files: tuple[StoredFile, StoredFile], totals: pd.Series) -> pd.DataFrame:
    objects, tracks = (parquet.decode(file) for file in files)
    outages = totals.reindex(objects["object_id"].to_pandas())
    wanted = pa.array(outages.notna().to_numpy())
    tracks = tracks.drop_columns(["object_id", "time"])
    frames = [table.filter(wanted).to_pandas() for table in (objects, tracks)]
    return pd.concat(frames, axis=1).assign(outages=outages.dropna().to_numpy())


def _encode(table: pd.DataFrame, limit: float | None, settings: dict[str, Any]) -> memoryview:
    if not table["outages"].any():
        raise InputError(
            "No outage starts under a wind object. Check the outages' time zone and coordinates."
        )
    rule = {"class_limit_rule": limit is None}
    limit = limit or labels.class_limit(table["outages"])
    summary.remark("label", f"class 2 starts at {limit:g} outages")
    table.insert(len(_KEYS) + 1, "damage_class", labels.damage_classes(table["outages"], limit))
    roles: dict[str, Role] = {name: "key" if name in _KEYS else "feature" for name in table}
    roles["outages"] = roles["damage_class"] = "label"
    arrow = as_geoparquet(pa.Table.from_pandas(table, preserve_index=False))
    return encode_table(arrow, roles=roles, settings=settings | rule | {"class_limit": limit})
