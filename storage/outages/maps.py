"""Snapshots of an outage map: a GeoJSON file for each, with its time in its name."""

import re
from collections import defaultdict
from typing import Any

import numpy as np
import orjson
import pandas as pd
import shapely

from windthrow.engine.errors import InputError
from windthrow.engine.outages.series import to_seconds
from windthrow.storage.outages.archives import UNREADABLE
from windthrow.storage.outages.cells import Cells
from windthrow.storage.outages.columns import Reading
from windthrow.storage.outages.layouts import sighting_records
from windthrow.storage.outages.records import Records
from windthrow.storage.tables import to_times

SNAPSHOTS = (".geojson", ".json", ".geojson.gz", ".json.gz")
MAX_SNAPSHOT_BYTES = 256 * 2**20
_FEATURES_HELD = 500_000
_FIELDS = ("customers", "id", "start", "cause", "planned", "storm")
_STAMP = re.compile(
    r"(?<!\d)((?:19|20)\d\d)[-_/.]?(\d\d)[-_/.]?(\d\d)[T_/ -]?(\d\d)[-_:.h]?(\d\d)"
    r"(?:[-_:.]?(\d\d)(?:\.\d+)?)?(?:[_ -]?(Z|UTC)(?![a-z])|([-+](?:0\d|1[0-4]):?[03]0))?(?!\d)",
    re.IGNORECASE,
)
_EPOCH = re.compile(r"(?<!\d)(1\d{9})(?:\d{3})?(?!\d)")


class MapReader:
    """Gathers snapshots, keeping each distinct shape once."""

    def __init__(self, reading: Reading) -> None:
        self._reading = reading
        self._shapes: dict[bytes, int] = {}
        self._fields: dict[str, list[Any]] = defaultdict(list)
        self._roles: dict[frozenset[str], dict[str, str]] = {}
        self._files: list[tuple[str, str, bool, int]] = []
        self._unreadable: list[str] = []

    @property
    def full(self) -> bool:
        """Features wait as Python objects, which take ten times the memory of records."""
        return len(self._fields["place"]) >= _FEATURES_HELD

    def add(self, name: str, content: Any) -> None:
        """A file that was cut short, or holds a server's error, is a snapshot that failed."""
        stamp = _time_in(name)
        try:
            text = content.read(MAX_SNAPSHOT_BYTES + 1)
            if len(text) > MAX_SNAPSHOT_BYTES:
                raise InputError(
                    f"{name} is over the limit of {MAX_SNAPSHOT_BYTES >> 20} MiB for a snapshot. "
                    "Give a file for each time."
                )
            document = orjson.loads(text.removeprefix(b"\xef\xbb\xbf"))
            features = document["features"]
            properties = [dict(feature["properties"] or {}) for feature in features]
            shapes = [orjson.dumps(feature.get("geometry")) for feature in features]
            notes = document.get("properties") or document
            cut = bool(document.get("exceededTransferLimit") or notes.get("exceededTransferLimit"))
        except InputError:
            raise
        except (ValueError, KeyError, TypeError, AttributeError, *UNREADABLE) as error:
            cause = error if isinstance(error, ValueError) else "no list of features"
            self._unreadable.append(f"{name} is not a whole GeoJSON FeatureCollection ({cause}).")
            return
        self._files.append((name, stamp, not cut, len(features)))
        if not features:
            return
        roles = self._roles_of(frozenset().union(*properties), name)
        for role in _FIELDS:
            field = roles.get(role)
            self._fields[role] += [row.get(field) for row in properties]
        known = self._shapes
        self._fields["place"] += [known.setdefault(shape, len(known)) for shape in shapes]

    def _roles_of(self, fields: frozenset[str], name: str) -> dict[str, str]:
        if fields not in self._roles:
            self._roles[fields] = self._reading.require(sorted(fields), name, "customers")
        return self._roles[fields]

    def records(self) -> Records:
        if not self._files:
            return Records(unreadable=self._unreadable)
        names, stamps, whole, sizes = zip(*self._files, strict=True)
        clock = pd.Series(stamps, names, "str", "time in its name")
        seconds = to_seconds(
            to_times(clock, source="The snapshots", timezone=self._reading.timezone)
        )
        listed = pd.DataFrame({"time": seconds, "whole": whole, "features": sizes})
        parts = [Records(snapshots=[listed], unreadable=self._unreadable)]
        if sum(sizes):
            place = np.array(self._fields["place"])
            files = pd.Categorical(names).repeat(sizes)
            parts.append(self._sightings(files, np.repeat(seconds, sizes), place))
        return Records.join(parts)

    def _sightings(self, files: pd.Categorical, seconds: Any, place: Any) -> Records:
        roles = {role: field for found in self._roles.values() for role, field in found.items()}
        roles = {role: field for role, field in roles.items() if role in _FIELDS}
        columns = {field: self._fields[role] for role, field in roles.items()}
        frame = pd.DataFrame(columns | {"shape": place}, pd.CategoricalIndex(files))
        frame = frame.astype({field: "str" for field in columns if frame[field].dtype == object})
        shapes = shapely.from_geojson(np.array(list(self._shapes), object), on_invalid="ignore")
        west, south, east, north = shapely.bounds(shapes).T
        astray = (np.fmax(-west, east) > 180) | (np.fmax(-south, north) > 90)
        if astray[place].any():
            raise InputError(
                f"{files[astray[place].argmax()]} is not in longitude and latitude. "
                "Convert it to EPSG:4326."
            )
        cells = Cells(frame, roles, "The snapshots", self._reading)
        identity = [roles["start"], "shape"] if "start" in roles else ["shape"]
        place = np.where(np.isnan(west)[place], -1, place)
        return sighting_records(cells, seconds, seconds, cells.row_keys(identity), place, shapes)


def _time_in(name: str) -> str:
    """The last time written in a file's name or, failing that, its folders."""
    for text in (name.rpartition("/")[2], name):
        if epoch := _EPOCH.findall(text):
            return f"{np.datetime64(int(epoch[-1]), 's')}Z"
        if stamps := _STAMP.findall(text):
            year, month, day, hour, minute, second, utc, offset = stamps[-1]
            return f"{year}-{month}-{day}T{hour}:{minute}:{second or '00'}{'Z' if utc else offset}"
    raise InputError(
        f"{name} has no time in its name. Name snapshots like outages_20260313T175500Z.geojson."
    )
