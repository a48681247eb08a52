"""Files and folders on local disk or at any fsspec URL."""

import glob
import mmap
import os
import re
import tempfile
import uuid
from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

import fsspec
from fsspec.implementations.local import LocalFileSystem

from windthrow.engine.errors import InputError, MissingExtraError
from windthrow.storage import buckets

Bytes = bytes | bytearray | memoryview


def redact(text: str) -> str:
    """Drop the user, password and query of every URL in the text: they may be credentials."""
    return re.sub(r"(\w+://)(?:[^/\s]*@)?([^?\s]*)(?:\?[^\s'\")]*)?", r"\1\2", text)


@dataclass(frozen=True)
class Location:
    """A path with its file system. It pickles, and prints without credentials."""

    fs: Any
    path: str

    @classmethod
    def of(cls, source: Source) -> Location:
        if isinstance(source, Location):
            return source
        url = os.fspath(source)
        if "://" not in url:
            return cls(LocalFileSystem(), Path(url).expanduser().absolute().as_posix())
        if url.partition("://")[0] in buckets.EXTRAS:
            return cls._in_bucket(url)
        try:
            fs, path = fsspec.core.url_to_fs(url)
        except (ImportError, ValueError) as error:
            raise InputError(redact(f"{url} cannot be opened: {error}. Check the URL.")) from None
        return cls(fs, path.rstrip("/"))

    @classmethod
    def _in_bucket(cls, url: str) -> Location:
        protocol, _, path = url.partition("://")
        if ":" in path.partition("/")[0] and "@" in path:
            raise InputError(
                f"{protocol}://{path.rpartition('@')[2]} was given with credentials in its URL. "
                "Take them out, and set them in the environment."
            )
        if not path.partition("/")[0]:
            raise InputError(f"{url} names no bucket. Write it like {protocol}://bucket/folder.")
        try:
            return cls(buckets.file_system(protocol), path.rstrip("/"))
        except ImportError:
            raise MissingExtraError(redact(url), buckets.EXTRAS[protocol]) from None

    def __truediv__(self, name: str) -> Location:
        return Location(self.fs, f"{self.path}/{name}")

    def __str__(self) -> str:
        if self.is_local:
            return self.path.removeprefix(Path.cwd().as_posix() + "/")
        return redact(self.fs.unstrip_protocol(self.path))

    def __repr__(self) -> str:
        return f"Location({str(self)!r})"

    @property
    def is_local(self) -> bool:
        return isinstance(self.fs, LocalFileSystem)

    @property
    def protocol(self) -> str:
        return self.fs.unstrip_protocol(self.path).partition("://")[0]

    @property
    def name(self) -> str:
        return str(self).rpartition("/")[2]

    @property
    def parent(self) -> Location:
        return Location(self.fs, self.path.rpartition("/")[0])

    def exists(self) -> bool:
        self.fs.invalidate_cache(self.path)
        return bool(self.fs.exists(self.path))

    def require(self) -> Location:
        if not self.exists():
            raise InputError(f"{self} does not exist. Check the path.")
        return self

    def names(self) -> list[str]:
        """What the folder holds directly; nothing if it is absent."""
        self.fs.invalidate_cache(self.path)
        try:
            listed = getattr(self.fs, "list_folder", partial(self.fs.ls, detail=False))(self.path)
        except FileNotFoundError, NotADirectoryError:
            return []
        return sorted(path.rstrip("/").rpartition("/")[2] for path in listed)

    def sizes(self) -> dict[str, int]:
        """The size of every file below the folder, by relative path."""
        self.fs.invalidate_cache(self.path)
        found = self.fs.find(self.path, detail=True)
        return {path[len(self.path) + 1 :]: info["size"] for path, info in found.items()}

    def stamp(self) -> list[str]:
        """Values that change when the file, or a file in the folder, does. Reads no content."""
        self.fs.invalidate_cache(self.path)
        info = self.fs.info(self.path)
        files = self.fs.find(self.path, detail=True) if info["type"] == "directory" else {"": info}
        marks: tuple[str, ...] = ("size", "mtime", "ETag", "etag", "LastModified", "created")
        if self.is_local:  # "created" is the inode's change time there, which a copy alters.
            marks = marks[:-1]
        return [str([files[path].get(mark) for mark in marks]) for path in sorted(files)]

    def read(self) -> bytes:
        return self.fs.cat_file(self.path)

    def map(self) -> Bytes:
        """The content, without a copy where the file is local."""
        if not self.is_local:
            return self.read()
        with open(self.path, "rb") as file:
            if not os.fstat(file.fileno()).st_size:
                return b""
            return memoryview(mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ))

    def sync(self) -> None:
        """Wait until a local file is on the disk itself."""
        if self.is_local:
            with open(self.path, "r+b") as file:
                os.fsync(file.fileno())

    def write(self, data: Bytes, *, scratch: Location | None = None, sync: bool = True) -> None:
        """Replace the file whole: one PUT, or on disk a file renamed from `scratch`."""
        if not self.is_local:
            self.fs.pipe_file(self.path, bytes(data))
            return
        folder = scratch or self.parent
        unfinished = f"{folder.path}/.{uuid.uuid4().hex}.partial"
        os.makedirs(folder.path, exist_ok=True)
        os.makedirs(self.parent.path, exist_ok=True)
        try:
            with open(unfinished, "wb") as file:
                file.write(data)
            if sync:
                Location(self.fs, unfinished).sync()
            os.replace(unfinished, self.path)
        finally:
            with suppress(FileNotFoundError):
                os.remove(unfinished)

    def create(self, data: bytes) -> None:
        """Write the file unless it exists with other content, which raises FileExistsError."""
        if self.is_local:
            os.makedirs(self.parent.path, exist_ok=True)
            with open(self.path, "xb") as file:
                file.write(data)
            return
        try:
            self.fs.pipe_file(self.path, data, mode="create")
        except OSError:  # Servers word the refusal in different ways.
            if not self.exists():
                raise
            if self.read() != data:  # A request whose reply was lost is sent again.
                raise FileExistsError(str(self)) from None

    def each(self, request: Callable[[Any], Any], items: Collection[Any]) -> list[Any]:
        """`request(item)` for each item, many at once where this place is far away."""
        if self.is_local or len(items) < 2:
            return [request(item) for item in items]
        with ThreadPoolExecutor(buckets.REQUESTS_AT_ONCE) as threads:
            return list(threads.map(request, items))

    def move(self, moves: dict[str, str]) -> None:
        """Move files within this folder. Object storage has no rename, so there it copies."""
        sources = [(self / name).path for name in moves]
        targets = [(self / name).path for name in moves.values()]
        if self.is_local:
            for source, target in zip(sources, targets, strict=True):
                os.makedirs(os.path.dirname(target), exist_ok=True)
                os.replace(source, target)
        else:
            self.each(lambda pair: self.fs.cp_file(*pair), list(zip(sources, targets, strict=True)))
            self.remove(list(moves))

    def remove(self, names: Iterable[str]) -> None:
        """Delete files within this folder, if they exist."""
        paths = [(self / name).path for name in names]
        if hasattr(self.fs, "remove_files"):
            self.fs.remove_files(paths)
        else:
            self.each(self._remove_file, paths)

    def _remove_file(self, path: str) -> None:
        with suppress(FileNotFoundError):
            self.fs.rm_file(path)

    @contextmanager
    def local(self) -> Iterator[Path]:
        """The file on local disk, for libraries that open nothing else."""
        if self.is_local:
            yield Path(self.path)
            return
        with tempfile.TemporaryDirectory(prefix="windthrow-") as folder:
            copy = Path(folder, self.name)
            self.fs.get_file(self.path, str(copy))
            yield copy


Source = str | os.PathLike[str] | Location


def expand(sources: Source | Sequence[Source], *, suffixes: Collection[str]) -> list[Location]:
    """The files that paths, wildcards and folders stand for, each once, in the order given.

    A folder stands for its files with one of the lower-case `suffixes`, at any depth. A Zarr
    store counts as one file.
    """
    listed = [sources] if isinstance(sources, str | os.PathLike | Location) else sources
    found = [file for source in listed for file in _matches(Location.of(source), tuple(suffixes))]
    if not found:
        raise InputError("No input file was given. Name at least one.")
    return list({file.path: file for file in found}.values())


def _matches(place: Location, suffixes: tuple[str, ...]) -> list[Location]:
    if glob.has_magic(str(place)) and not place.exists():
        paths = sorted(place.fs.glob(place.path))
        if not paths:
            raise InputError(f"No file matches {place}. Check the pattern.")
        return [Location(place.fs, path) for path in paths]
    place.require()
    if place.path.startswith(("http://", "https://")) or not place.fs.isdir(place.path):
        return [place]
    files = []
    for folder, subfolders, names in place.fs.walk(place.path):
        if {"zarr.json", ".zgroup", ".zmetadata"} & set(names):
            subfolders.clear()
            if folder == place.path or ".zarr" in suffixes:
                files.append(folder)
            continue
        wanted = (name for name in names if name.lower().endswith(suffixes) and name[0] != ".")
        files += [f"{folder}/{name}" for name in wanted]
    if not files:
        raise InputError(f"{place} holds no {', '.join(suffixes)} file. Name the files to read.")
    return [Location(place.fs, path) for path in sorted(files)]
