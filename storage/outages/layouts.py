"""Tables of outages, told apart by their columns."""

from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd
import shapely
from numpy.typing import NDArray

from windthrow.engine.errors import InputError
from windthrow.engine.outages.readings import Readings
from windthrow.engine.outages.series import to_seconds
from windthrow.storage.outages.cells import Cells
from windthrow.storage.outages.columns import NONE, ROLES, Reading
from windthrow.storage.outages.incidents import duration_roles, incident_records, needed_roles
from windthrow.storage.outages.polylines import decode_polygons
from windthrow.storage.outages.records import Records, Sightings
from windthrow.storage.tables import TableSource, describe, header_key, read_header

# The area of a table that names none, such as a utility's own totals.
SYSTEM = "system"
# Kinds of table that come with a record, and hold no outages.
SIDE_TABLES = ("served", "snapshot list", "notes")
_EAGLEI = {"fipscode", "runstarttime"}
_EAGLEI_NOTES = ({"minpctcovered", "maxpctcovered"}, {"fema", "dqi"})


def table_kind(headers: list[str], reading: Reading, source: str) -> str:
    """What a table holds, by its header. One error lists every column that it lacks."""
    keys = set(map(header_key, headers))
    if keys == {"countyfips", "customers"}:
        return "served"
    if keys >= {"snapshotutc", "status"} and not keys & {"area", "lon", "lat"}:
        return "snapshot list"
    if any(keys >= notes for notes in _EAGLEI_NOTES):
        return "notes"
    roles = reading.roles(headers)
    meant = roles.keys() | {role for role, name in reading.columns.items() if name != NONE}
    lasting = "start" in meant and bool({"end", "duration_minutes", "duration_hours"} & meant)
    if "first_seen" in meant:
        kind, needed = "features", ["last_seen", "customers"]
    elif "time" in meant:
        kind, needed = "snapshots", ["customers"]
    elif "event" in meant and not (lasting or "duration" in keys):
        kind, needed = "totals", ["area", "customers"]
    else:
        kind, needed = "incidents", needed_roles(headers, roles, reading)
    areas = reading.areas or ()
    if not {"area", "polyline"} & meant and {"lon", "lat"} & meant:
        needed += ["lon", "lat"]
    elif not {"area", "polyline", "line"} & meant and len(areas) > 1 and SYSTEM not in areas:
        needed.append("area")
    reading.require(headers, source, *needed)
    if lasting and "time" in roles:
        raise InputError(
            f"{source} has both '{roles['time']}' and '{roles['start']}'. For a log of "
            "incidents add --column time=none, and for snapshots --column start=none."
        )
    if kind == "incidents":
        duration_roles(headers, roles, source)
    return kind


def table_records(source: TableSource, reading: Reading) -> Records:
    headers = read_header(source, expected=reading.expected)
    kind = table_kind(headers, reading, describe(source))
    if kind == "served":
        cells = Cells.read(source, Reading(), headers)
        served = {"area": cells.text("area"), "customers": cells.amounts("customers")}
        return Records(served=[pd.DataFrame(served)])
    if kind == "snapshot list":
        cells = Cells.read(source, Reading(timezone="UTC"), headers)
        status = cells.frame[next(name for name in headers if header_key(name) == "status")]
        listed = {"time": to_seconds(cells.times("time")), "whole": status.str.lower() == "ok"}
        return Records(snapshots=[pd.DataFrame(listed)])
    if kind == "notes":
        return Records()
    if set(map(header_key, headers)) >= _EAGLEI:  # Its times are UTC whatever the other files'.
        reading = replace(reading, timezone="UTC")
    cells = Cells.read(source, reading, headers)
    if kind == "features":
        records = _map_features(cells)
    elif kind == "snapshots":
        records = _snapshots(cells)
    elif kind == "totals" or ("event" in cells and _one_window_an_event(cells)):
        records = _totals(cells)
    else:
        records = incident_records(cells)
    used = (f"{role} is '{cells.roles[role]}'" for role in ROLES if role in cells)
    records.remarks.insert(0, f"Columns: {', '.join(used)}.")
    return records


def _one_window_an_event(cells: Cells) -> bool:
    if "start" not in cells or "end" not in cells or "id" in cells or cells["event"].is_unique:
        return False
    windows = cells.frame[[cells.roles[role] for role in ("event", "start", "end")]]
    return len(windows.drop_duplicates()) == cells["event"].nunique()


def _totals(cells: Cells) -> Records:
    for role in ("area", "event"):
        cells.refuse(role, cells[role].isna(), f"names no {role}. Give one, or remove the row.")
    rows = pd.DataFrame({"area": cells.text("area"), "event": cells.text("event")})
    rows = rows.assign(customers_out=cells.amounts("customers"), cause=cells.text("cause"))
    rows = rows.assign(planned=cells.planned())
    repeat = cells.frame.duplicated()
    cells.refuse(
        "customers",
        cells.frame.drop(columns=cells.roles["customers"]).duplicated() & ~repeat,
        "differs from an earlier total for the same area and event. Keep one of them.",
    )
    if "start" in cells and "end" in cells:
        rows = rows.assign(start=cells.times("start"), end=cells.times("end"))
    rows.attrs = {"source": cells.source}
    records = Records(totals=[rows[~repeat]])
    records.dropped["rows that repeat an outage"] += int(repeat.sum())
    return records


def _snapshots(cells: Cells) -> Records:
    series = next((cells[role] for role in ("id", "area", "lon") if role in cells), None)
    within = pd.Series(0, cells.frame.index) if series is None else series
    seconds = to_seconds(cells.times("time", within=within))
    if not {"id", "lon", "lat", "polyline", "cause", "planned"} & cells.roles.keys():
        return _readings(cells, seconds)
    varying = {cells.roles["time"], cells["customers"].name}
    keys = cells.row_keys([name for name in cells.frame.columns if name not in varying])
    listed = pd.DataFrame({"time": np.unique(seconds), "whole": True})
    records = sighting_records(cells, seconds, seconds, keys, *_places(cells))
    return replace(records, snapshots=[listed])


def _readings(cells: Cells, seconds: NDArray[np.int64]) -> Records:
    """Rows that differ in another column, such as the utility, add up. Others are repeats."""
    customers = cells.amounts("customers")
    count = cells.roles["customers"]
    spare = [name for name in cells.frame.columns if header_key(name) == "sum" and name != count]
    if spare:  # EAGLE-I years that were joined by hand keep the count under either name.
        customers = customers.fillna(replace(cells, roles={"sum": spare[0]}).amounts("sum"))
    area = cells.text("area") if "area" in cells else SYSTEM
    rows = pd.DataFrame({"area": area, "time": seconds, "customers": customers})
    records = Records()
    records.dropped["rows without a place"] += int(rows["area"].isna().sum())
    storms = np.unique(seconds[cells.storm().to_numpy(bool)]) if "storm" in cells else None
    if rows.duplicated(["area", "time"]).any():
        others = cells.frame.drop(columns=[count, *spare, cells.roles["time"]])
        rows["source"] = pd.util.hash_pandas_object(others, index=False)
        once = rows.groupby(["area", "time", "source"])["customers"].max()
        records.dropped["rows that repeat a reading"] += int(rows["area"].count()) - len(once)
        rows = once.groupby(["area", "time"]).sum(min_count=1).reset_index()
    rows = rows[rows["area"].notna()]
    (code, ids), (step, times) = pd.factorize(rows["area"]), pd.factorize(rows["time"].to_numpy())
    readings = Readings(
        ids=list(ids),
        times=times,
        area=code.astype(np.int32),
        step=step.astype(np.int32),
        customers=rows["customers"].to_numpy(),
        storms=storms,
    )
    return replace(records, readings=[readings])


def _map_features(cells: Cells) -> Records:
    first, last = (to_seconds(cells.times(role)) for role in ("first_seen", "last_seen"))
    cells.refuse("last_seen", last < first, "is before the first sighting. Correct it.")
    identity = [cells.roles[role] for role in ("start", "area", "lon", "lat") if role in cells]
    return sighting_records(cells, first, last, cells.row_keys(identity), *_places(cells))


def _places(cells: Cells) -> tuple[NDArray[Any], NDArray[Any]]:
    """Each row's position among the distinct places: an area, else an outline, else a point."""
    if "area" in cells:
        place, ids = pd.factorize(cells.text("area"))
        return place, ids.to_numpy(object)
    place, shapes = np.full(len(cells.frame), -1), np.empty(0, object)
    if "polyline" in cells:
        place, texts = pd.factorize(cells["polyline"].astype("str"))
        shapes = decode_polygons(texts, source=cells.source)
        place[np.r_[shapely.is_missing(shapes), True][place]] = -1
    if "lon" in cells or "polyline" not in cells:
        lon, lat = (values.to_numpy() for values in cells.points().values())
        bare = place < 0
        code, points = distinct_points(lon[bare], lat[bare])
        place[bare] = np.where(code < 0, -1, code + len(shapes))
        shapes = np.r_[shapes, points]
    return place, shapes


def distinct_points(lon: NDArray[Any], lat: NDArray[Any]) -> tuple[NDArray[Any], NDArray[Any]]:
    """Each row's position among the distinct points, or -1 where a coordinate is missing."""
    code, points = pd.factorize(lon + 1j * lat)
    return code, shapely.points(points.real, points.imag)


def sighting_records(
    cells: Cells, first: Any, last: Any, outage: Any, place: Any, places: NDArray[Any]
) -> Records:
    start = pd.Series(pd.NaT, cells.frame.index, "datetime64[us, UTC]")
    if "start" in cells and "id" in cells:
        start = cells.times("start", required=False, repeated="first")
    rows = pd.DataFrame(
        {
            "first": first,
            "last": last,
            "place": place,
            "customers": cells.amounts("customers"),
            "outage": outage,
            "incident": cells.text("id"),
            "start": start,
            "cause": cells.text("cause"),
            "planned": cells.planned(),
            "storm": cells.storm(),
        }
    )
    counted = rows["customers"].notna()
    records = Records(sightings=[Sightings(rows[counted], places)])
    records.dropped["features without a count of customers"] += int((~counted).sum())
    return records
