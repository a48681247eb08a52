"""GRIB, message by message, so that any mix of parameters, step types and runs can be read."""

from collections import defaultdict
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import eccodes
import numpy as np
from numpy.typing import NDArray

from windthrow.engine.errors import InputError
from windthrow.engine.weather import fields, timing
from windthrow.engine.weather.merging import grade_of
from windthrow.engine.weather.placement import Placement, place
from windthrow.storage.cube import FINAL, PRELIMINARY
from windthrow.storage.weather.containers import Copies, SourceFile
from windthrow.storage.weather.series import Index, Selection, Series, Window

_ALOFT = ("isobaric", "hybrid", "theta", "potentialVorticity", "sigma", "pressureFromGround")
_MONTHLY_STREAMS = ("moda", "mnth", "edmo", "edmm", "wamd", "wamo")
_MISSING = 1e30


class _Message(NamedTuple):
    offset: int
    length: int
    time: np.datetime64
    lead_s: int
    interval_s: int
    member: int
    status: int
    packing_error: float
    step_type: str


@dataclass(frozen=True)
class _Parameter:
    name: str
    long_name: str
    units: str
    placement: Placement
    messages: list[_Message]


@dataclass(frozen=True)
class GribFrames:
    """`extents` has the offset and length of each message from position `first` on."""

    file: SourceFile
    extents: NDArray[np.int64]
    first: int = 0

    def read(self, positions: NDArray[np.int64], window: Window, copies: Copies) -> NDArray[Any]:
        place = self.file.place
        seekable = self.file.is_seekable and not place.is_local
        frames = []
        with place.fs.open(place.path) if seekable else open(copies.path(self.file), "rb") as file:
            for offset, length in self.extents[positions - self.first].tolist():
                file.seek(offset)
                frames.append(_decode(file.read(length))[window].copy())
        return np.stack(frames)

    def only(self, positions: NDArray[np.int64]) -> GribFrames:
        first, last = int(positions.min()), int(positions.max())
        return GribFrames(self.file, self.extents[first : last + 1], first)


def _decode(message: bytes) -> NDArray[np.float64]:
    handle = eccodes.codes_new_from_message(message)
    try:
        eccodes.codes_set(handle, "missingValue", _MISSING)
        values = eccodes.codes_get_values(handle)
        rows, columns = (eccodes.codes_get_long(handle, key) for key in ("Nj", "Ni"))
        if eccodes.codes_get_long(handle, "jPointsAreConsecutive"):
            return values.reshape(columns, rows).T
        return values.reshape(rows, columns)
    finally:
        eccodes.codes_release(handle)


def index_grib(file: SourceFile, selection: Selection, copies: Copies) -> Index:
    index = Index()
    parameters: dict[tuple[Any, ...], _Parameter | None] = {}
    with open(copies.path(file), "rb") as opened:
        while (handle := eccodes.codes_grib_new_from_file(opened)) is not None:
            try:
                keys = ("paramId", "typeOfLevel", "level", "md5GridSection")
                key = tuple(eccodes.codes_get(handle, name) for name in keys)
                if key not in parameters:
                    parameters[key] = _parameter(handle, selection, index)
                if parameter := parameters[key]:
                    parameter.messages.append(_message(handle))
            finally:
                eccodes.codes_release(handle)
    found = [parameter for parameter in parameters.values() if parameter]
    chosen = selection.choose({each.name: fields.plain_name(each.name) for each in found})
    for parameter in found:
        if parameter.name in chosen:
            by_kind = defaultdict(list)
            for message in parameter.messages:
                by_kind[message.step_type, selection.forecast and message.interval_s].append(
                    message
                )
            index.series += [_series(file, parameter, some) for some in by_kind.values()]
    return index


def _parameter(handle: int, selection: Selection, index: Index) -> _Parameter | None:
    def get(key: str) -> Any:
        return eccodes.codes_get(handle, key)

    name = get("shortName")
    if _optional(handle, "stream", str) in _MONTHLY_STREAMS:
        raise InputError(fields.MONTHLY)
    if get("typeOfLevel").startswith(_ALOFT) or "unknown" in (name, get("units")):
        index.skipped[name] = "is not a known surface field"
        return None
    if get("gridType") != "regular_ll" or _optional(handle, "alternativeRowScanning", int):
        raise InputError(
            f"'{name}' is on a {get('gridType')} grid. Regrid it to regular latitudes and "
            "longitudes, for example by asking the archive for grid=0.25/0.25."
        )
    if get("level") and not name[0].isdigit() and fields.plain_name(name) not in fields.FIELDS:
        name = f"{name}_{get('level')}"
    north, south, west, east = (
        get(f"{axis}Of{end}GridPointInDegrees")
        for axis in ("latitude", "longitude")
        for end in ("First", "Last")
    )
    direction = -1 if get("iScansNegatively") else 1
    width = direction * ((east - west) * direction % 360 or 360)
    lats, lons = np.linspace(north, south, get("Nj")), np.linspace(west, west + width, get("Ni"))
    return _Parameter(name, get("name"), get("units"), place(lats, lons, selection.bbox), [])


def _message(handle: int) -> _Message:
    def number(key: str) -> int:
        return eccodes.codes_get_long(handle, key)

    def moment(date: int, clock: int) -> np.datetime64:
        day = f"{date // 10000:04d}-{date // 100 % 100:02d}-{date % 100:02d}"
        return np.datetime64(f"{day}T{clock // 100:02d}:{clock % 100:02d}", "s")

    time = moment(number("validityDate"), number("validityTime"))
    lead_s = int((time - moment(number("dataDate"), number("dataTime"))).astype(np.int64))
    start, end = number("startStep"), number("endStep")
    return _Message(
        offset=number("offset"),
        length=number("totalLength"),
        time=time,
        lead_s=lead_s,
        interval_s=lead_s * (end - start) // end if end else 0,
        member=_optional(handle, "number", int) or 0,
        status=PRELIMINARY if _optional(handle, "expver", str) == "0005" else FINAL,
        packing_error=_optional(handle, "packingError", float) or 0.0,
        step_type=eccodes.codes_get_string(handle, "stepType"),
    )


def _optional(handle: int, key: str, kind: type) -> Any:
    return eccodes.codes_get(handle, key, kind) if eccodes.codes_is_defined(handle, key) else None


def _series(file: SourceFile, parameter: _Parameter, messages: list[_Message]) -> Series:
    messages = sorted(messages, key=lambda message: message.time)
    column = dict(zip(_Message._fields, map(np.array, zip(*messages, strict=True)), strict=True))
    meaning = fields.meaning(parameter.name, parameter.units or "1")
    assert meaning is not None
    meaning = fields.with_step_type(meaning, messages[0].step_type)
    if meaning.statistic != "instant" and column["interval_s"].any():
        interval_s = fields.one_interval_s(meaning, column["interval_s"])
        meaning = replace(meaning, interval_s=interval_s, stated=True)
    errors = column["packing_error"] * meaning.conversion.factor
    return Series(
        source=str(file),
        variable=parameter.name,
        long_name=parameter.long_name,
        meaning=meaning,
        placement=parameter.placement,
        reader=GribFrames(file, np.column_stack([column["offset"], column["length"]])),
        times=timing.snapped(column["time"]),
        status=column["status"].astype(np.uint8),
        grades=np.array([grade_of(error) for error in errors], np.int8),
        positions=np.arange(len(messages)),
        members=column["member"],
        leads_s=column["lead_s"],
    )
