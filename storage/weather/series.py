"""One variable of one source, indexed: when and where its frames are, and how to read them."""

from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from typing import TYPE_CHECKING, Any, Protocol

import numpy as np
from numpy.typing import NDArray

from windthrow.engine.errors import InputError, WindthrowError
from windthrow.engine.times import Period
from windthrow.engine.weather.fields import FIELDS, PRECIPITATION_PARTS, Meaning, plain_name
from windthrow.engine.weather.placement import Box, Placement
from windthrow.storage.cube.layout import CHUNK_BYTES, MIB
from windthrow.storage.location import redact

if TYPE_CHECKING:
    from windthrow.storage.weather.containers import Copies

Window = tuple[slice, slice]
# Small source chunks are read this much at a time.
_BATCH_BYTES = 8 * MIB
# The source chunks that span one stretch of time are decoded once and held, up to this much.
_LARGEST_BATCH_BYTES = 384 * MIB
# Beyond this lie only fill values, such as NetCDF's for cells that were never written.
_LARGEST_VALUE = 1e19
PER_FRAME = ("times", "status", "grades", "positions", "members", "leads_s")


class UnreadableError(InputError):
    """A source is corrupt, so that it fails alone and the others go on."""

    @classmethod
    def of(cls, source: str, error: Exception) -> UnreadableError:
        cause = redact(str(error).partition("\n")[0])[:120] or type(error).__name__
        return cls(f"{source} cannot be read ({cause}). Download it again, or leave it out.")


class Reader(Protocol):
    def read(self, positions: NDArray[np.int64], window: Window, copies: "Copies") -> NDArray[Any]:
        """The window of these frames, still packed, as (frame, row, column)."""

    def only(self, positions: NDArray[np.int64]) -> Reader:
        """A reader that is small to send to a task, and can read at least these frames."""


@dataclass(frozen=True, kw_only=True)
class Selection:
    """What to take from the sources. `fields` holds plain names or a file's own.

    A `forecast` may have members, running totals, and intervals that change with lead time.
    """

    bbox: Box | None = None
    period: Period = field(default_factory=Period)
    fields: tuple[str, ...] | None = None
    forecast: bool = False

    def choose(self, variables: dict[str, str]) -> list[str]:
        """Those of the variables, given with their plain names, that were asked for."""
        if self.fields is None:
            return list(variables)
        wanted = {name.lower() for name in self.fields}
        if "precipitation" in wanted and "precipitation" not in variables.values():
            wanted |= set(PRECIPITATION_PARTS)
        return [own for own, plain in variables.items() if {own.lower(), plain} & wanted]

    @property
    def plain_fields(self) -> list[str]:
        return [plain_name(name) for name in self.fields or ()]


@dataclass(frozen=True)
class Packing:
    """value = stored * scale + offset, and a stored value among `fills` is missing."""

    scale: float = 1.0
    offset: float = 0.0
    fills: tuple[float, ...] = ()
    unsigned: bool = False

    def unpack(self, stored: NDArray[Any]) -> NDArray[np.floating]:
        packed = (self.scale, self.offset) != (1, 0)
        numbers = stored.view(stored.dtype.str.replace("i", "u")) if self.unsigned else stored
        narrow = stored.dtype.kind == "f" and stored.itemsize <= 4 and not packed
        values: NDArray[Any] = numbers.astype(np.float32 if narrow else np.float64)
        for fill in self.fills:
            values[stored == fill] = np.nan
        if packed:
            values *= self.scale
            values += self.offset
        return values


@dataclass(frozen=True, kw_only=True)
class Series:
    """The arrays hold one entry a frame, in order of valid time.

    `positions` number the frames as the reader does, and `span` of them in a row are stored
    together. A `copied` file is fetched or unzipped whole for any read.
    `leads_s` is the time since the start of the forecast, or 0.
    """

    source: str
    variable: str
    long_name: str
    meaning: Meaning
    placement: Placement
    reader: Reader
    packing: Packing = Packing()
    span: int = 1
    copied: bool = False
    times: NDArray[np.datetime64]
    status: NDArray[np.uint8]
    grades: NDArray[np.int8]
    positions: NDArray[np.int64]
    members: NDArray[np.int64]
    leads_s: NDArray[np.int64]

    def take(self, frames: slice | NDArray[Any]) -> Series:
        return replace(self, **{name: getattr(self, name)[frames] for name in PER_FRAME})

    def reach(self, first: np.datetime64 | None, last: np.datetime64 | None) -> slice:
        """The frames from the first time to the last, both included."""
        start = 0 if first is None else np.searchsorted(self.times, first)
        stop = len(self.times) if last is None else np.searchsorted(self.times, last, "right")
        return slice(int(start), int(stop))

    def within(self, period: Period) -> Series:
        return self.take(self.reach(period.start, period.end))

    @property
    def frame_bytes(self) -> int:
        rows, columns = self.placement.window
        return int((rows.stop - rows.start) * (columns.stop - columns.start)) * 4

    @property
    def batch_frames(self) -> int:
        """How many frames to read at once, so that a source chunk is decoded only once."""
        together = self.span * self.frame_bytes
        if together <= _LARGEST_BATCH_BYTES:
            return self.span * max(_BATCH_BYTES // together, 1)
        return -(-self.span // -(-together // _LARGEST_BATCH_BYTES))


@dataclass(kw_only=True)
class Index:
    """What a source holds. `skipped` gives each unused variable's reason.

    An `archive` never changes a final frame, so what is already stored need not be fetched.
    """

    series: list[Series] = field(default_factory=list)
    skipped: dict[str, str] = field(default_factory=dict)
    snapped: int = 0
    archive: bool = False


class Cursor:
    """Reads a series forward, as float32 in stored units on the grid."""

    def __init__(self, series: Series, copies: "Copies") -> None:
        self.series, self._copies = series, copies
        batches = series.positions // series.batch_frames
        self._ends = np.append(np.flatnonzero(np.diff(batches)) + 1, len(batches))
        self._held, self._batch = range(0), np.empty(0)

    def frames(self, start: int, stop: int) -> Iterator[tuple[slice, NDArray[np.float32]]]:
        """Yield a few frames at a time, with their place in the series."""
        few = max(CHUNK_BYTES // self.series.frame_bytes, 1)
        while start < stop:
            if start not in self._held:
                self._load(start)
            end = min(start + few, stop, self._held.stop)
            frames = self._normalise(self._batch[start - self._held.start : end - self._held.start])
            if end == self._held.stop:
                self._held, self._batch = range(0), np.empty(0)
            yield slice(start, end), frames
            start = end

    def _load(self, start: int) -> None:
        series = self.series
        stop = int(self._ends[np.searchsorted(self._ends, start, side="right")])
        self._held, self._batch = range(0), np.empty(0)
        try:
            window = series.placement.window
            self._batch = series.reader.read(series.positions[start:stop], window, self._copies)
        except WindthrowError, MemoryError:
            raise
        except Exception as error:  # Each format's library has errors of its own.
            raise UnreadableError.of(series.source, error) from None
        self._held = range(start, stop)

    def _normalise(self, stored: NDArray[Any]) -> NDArray[np.float32]:
        series = self.series
        values = series.packing.unpack(stored)
        low, high = _extremes(values)
        if max(-low, high) > _LARGEST_VALUE:
            values[np.abs(values) > _LARGEST_VALUE] = np.nan
            low, high = _extremes(values)
        conversion = series.meaning.conversion
        self._check(*conversion.apply(np.array([low, high])))
        return series.placement.arrange(conversion.apply(values).astype(np.float32, copy=False))

    def _check(self, low: float, high: float) -> None:
        series = self.series
        if (known := FIELDS.get(series.meaning.field)) is None:
            return
        if high < known.plausible[0] or low > known.plausible[1]:
            remedy = "Correct its units attribute"
        elif low < known.lowest:
            remedy = "If that stands for missing, declare it as the variable's _FillValue"
        else:
            return
        raise InputError(
            f"{series.source}: '{series.variable}' gives a {series.meaning.field} of {low:.6g} "
            f"{known.units}, which is impossible. {remedy}."
        )


def _extremes(values: NDArray[np.floating]) -> tuple[float, float]:
    """NaN where there is no value."""
    return float(np.fmin.reduce(values, axis=None)), float(np.fmax.reduce(values, axis=None))
