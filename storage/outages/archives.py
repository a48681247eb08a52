"""The files inside zip and tar archives, read in order and never unpacked by their own names."""

import gzip
import lzma
import os
import re
import tarfile
import zipfile
import zlib
from collections.abc import Callable, Iterable, Iterator
from operator import attrgetter
from pathlib import Path
from typing import IO

from windthrow.engine.errors import InputError
from windthrow.storage.location import Location

ARCHIVES = (".zip", ".tar", ".tar.gz", ".tgz", ".tar.bz2", ".tar.xz")
MAX_MEMBERS = 1_000_000
MAX_MEMBER_BYTES = 4 * 2**30
MAX_UNPACKED_BYTES = 256 * 2**30
UNREADABLE = (
    tarfile.TarError,
    zipfile.BadZipFile,
    gzip.BadGzipFile,
    lzma.LZMAError,
    zlib.error,
    EOFError,
)
# A zip of over 65,535 files counts them in this record, which only a short comment may follow.
_ZIP64_END = re.compile(rb"PK\x06\x06.{28}(?P<count>.{8}).{16}PK\x06\x07", re.DOTALL)
_ZIP_TAIL_BYTES = 2**16 + 128


def members(archive: Location, suffixes: tuple[str, ...]) -> Iterator[tuple[str, IO[bytes]]]:
    """The path and content of each member with one of the suffixes. Links are not followed."""
    found = False
    for name, content in _entries(archive):
        if content is None or name.rpartition("/")[2].startswith("."):
            continue
        if name.lower().endswith(ARCHIVES):
            raise InputError(f"{archive} holds another archive, {name}. Unpack the outer one.")
        if name.lower().endswith(suffixes):
            found = True
            yield name, content
    if not found:
        raise InputError(f"{archive} holds no snapshot or table of outages. Check the file.")


def _entries(archive: Location) -> Iterator[tuple[str, IO[bytes] | None]]:
    """The limits are checked before any content is read, unless the archive is a packed tar."""
    with archive.local() as path:
        if archive.name.lower().endswith(".zip"):
            if _stated_count(path) > MAX_MEMBERS:
                raise _too_large(archive)
            with zipfile.ZipFile(path) as zipped:
                for entry in list(_limited(zipped.infolist(), attrgetter("file_size"), archive)):
                    try:
                        content = zipped.open(entry)
                    except RuntimeError, NotImplementedError:
                        raise InputError(
                            f"{archive} is encrypted or uses an unusual compression. "
                            "Unpack it, and give the folder."
                        ) from None
                    with content:
                        yield entry.filename, None if entry.is_dir() else content
        else:
            with tarfile.open(path) as tar:
                items = _limited(tar, attrgetter("size"), archive)
                # Listing a packed tar first would unpack it twice.
                for item in list(items) if archive.name.lower().endswith(".tar") else items:
                    yield item.name, tar.extractfile(item) if item.isfile() else None


def _stated_count(path: Path) -> int:
    """The files in a large zip, or 0. `zipfile` tells only after it has listed them all."""
    with path.open("rb") as file:
        file.seek(max(file.seek(0, os.SEEK_END) - _ZIP_TAIL_BYTES, 0))
        found = _ZIP64_END.search(file.read())
    return int.from_bytes(found["count"], "little") if found else 0


def _limited[Entry](
    entries: Iterable[Entry], size_of: Callable[[Entry], int], archive: Location
) -> Iterator[Entry]:
    unpacked = 0
    for count, entry in enumerate(entries, 1):
        unpacked += (size := size_of(entry))
        if count > MAX_MEMBERS or unpacked > MAX_UNPACKED_BYTES or size > MAX_MEMBER_BYTES:
            raise _too_large(archive)
        yield entry


def _too_large(archive: Location) -> InputError:
    return InputError(
        f"{archive} is past the limit for an archive: {MAX_MEMBERS:,} files, "
        f"{MAX_MEMBER_BYTES >> 30} GiB each and {MAX_UNPACKED_BYTES >> 30} GiB in all. "
        "Unpack it, and give the folder."
    )
