"""Pieces of an output, their keys, and the checked files that they consist of."""

import json
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import xxhash

from windthrow.engine.errors import DamagedError
from windthrow.storage.location import Bytes, Location
from windthrow.storage.publishing import traffic

CONTROL_FOLDER = "_windthrow"


def digest_of(data: Bytes) -> str:
    return xxhash.xxh3_64_hexdigest(data)


def key_of(*parts: Any) -> str:
    """A digest of JSON values, bytes, arrays and times: all that a piece depends on."""
    return xxhash.xxh3_128_hexdigest(_ENCODER.encode(parts).encode())


def _plain(value: Any) -> Any:
    if isinstance(value, Bytes):
        return digest_of(value)
    if isinstance(value, np.ndarray):
        if value.dtype.kind in "OT":
            return value.tolist()
        return [str(value.dtype), value.shape, digest_of(value.tobytes())]
    if isinstance(value, np.datetime64 | np.timedelta64):
        return str(value)
    if isinstance(value, np.generic):
        return value.item()
    raise TypeError(f"A key cannot cover a {type(value).__name__}")


_ENCODER = json.JSONEncoder(sort_keys=True, default=_plain, check_circular=False)


@dataclass(frozen=True, kw_only=True)
class Format:
    """A kind of output.

    `owns` lists the names that it writes directly in its folder, and `command` makes it.
    An `incremental` output shows each piece once recorded. Any other keeps a finished result
    in place until its replacement is complete.
    """

    name: str
    version: int
    owns: tuple[str, ...]
    command: str
    incremental: bool = False


@dataclass(frozen=True)
class Piece:
    """Files that are published together: relative path to digest and size."""

    name: str
    key: str
    files: dict[str, tuple[str, int]]
    meta: dict[str, Any] = field(default_factory=dict)


@dataclass(frozen=True)
class Folder:
    """Where an output lives. Tasks receive this, and can only stage files through it."""

    root: Location
    form: Format

    @property
    def control(self) -> Location:
        return self.root / f"{CONTROL_FOLDER}/{self.form.name}"

    @property
    def staging(self) -> Location:
        return self.control / "staged"

    @property
    def complaints(self) -> Location:
        """An empty file for each path that a reader found damaged, for the next writer to check.

        A rerun cannot afford to read everything, and damage need not change a size or a time.
        """
        return self.control / "damaged"

    def stage(self, path: str, data: Bytes) -> tuple[str, int]:
        """Write a file where no reader sees it, and give its entry for `Piece.files`."""
        digest = digest_of(data)
        (self.staging / staged_name(path, digest)).write(data, sync=False)
        traffic.add(written_bytes=memoryview(data).nbytes)
        return digest, memoryview(data).nbytes

    def piece(
        self, name: str, key: str, files: Mapping[str, Bytes], meta: dict[str, Any] | None = None
    ) -> Piece:
        """Stage files as one piece, for a `Publisher` to record."""
        entries = self.root.each(lambda file: self.stage(*file), files.items())
        return Piece(name, key, dict(zip(files, entries, strict=True)), meta or {})

    def file(self, piece: Piece, path: str) -> StoredFile:
        return StoredFile(self, path, *piece.files[path])


def staged_name(path: str, digest: str) -> str:
    return f"{digest_of(path.encode())}-{digest}"


@dataclass(frozen=True)
class StoredFile:
    """A recorded file. Reading it gives exactly the recorded bytes, or fails."""

    folder: Folder
    path: str
    digest: str
    size: int

    def read(self, *, mapped: bool = False) -> Bytes:
        """The content. `mapped` saves copying a local file that is needed only briefly."""
        if (data := self._find(mapped)) is not None:
            return data
        published, cause = self.folder.root / self.path, "absent"
        if published.exists():
            cause = "damaged, or was replaced during this read"
            with suppress(Exception):  # A reader need not be able to write.
                (self.folder.complaints / self.name).write(b"", sync=False)
        raise DamagedError(
            f"{published} is on record but {cause}. To repair it, run its study again, "
            f"or `windthrow {self.folder.form.command}` with its inputs."
        )

    def is_whole(self) -> bool:
        return self._find(mapped=False) is not None

    @property
    def name(self) -> str:
        return staged_name(self.path, self.digest)

    def _find(self, mapped: bool) -> Bytes | None:
        published, staged = self.folder.root / self.path, self.folder.staging / self.name
        # A writer may move the file from staging between two looks, hence the third.
        for place in (published, staged, published):
            try:
                data = place.map() if mapped else place.read()
            except FileNotFoundError:
                continue
            if digest_of(data) == self.digest:
                traffic.add(read_bytes=self.size)
                return data
        return None
