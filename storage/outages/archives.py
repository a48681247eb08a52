"""The files inside zip and tar archives, read in order and never unpacked by their own names."""

import gzip
import lzma
import tarfile
import zipfile
import zlib
from collections.abc import Iterator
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


def members(archive: Location, suffixes: tuple[str, ...]) -> Iterator[tuple[str, IO[bytes]]]:
    """The path and content of each member with one of the suffixes. Links are not followed."""
    unpacked, found = 0, False
    for count, (name, size, content) in enumerate(_entries(archive), 1):
        unpacked += size
        if count > MAX_MEMBERS or unpacked > MAX_UNPACKED_BYTES or size > MAX_MEMBER_BYTES:
            raise InputError(
                f"{archive} is past the limit for an archive: {MAX_MEMBERS:,} files, "
                f"{MAX_MEMBER_BYTES >> 30} GiB each and {MAX_UNPACKED_BYTES >> 30} GiB in all. "
                "Unpack it, and give the folder."
            )
        if content is None or name.rpartition("/")[2].startswith("."):
            continue
        if name.lower().endswith(ARCHIVES):
            raise InputError(f"{archive} holds another archive, {name}. Unpack the outer one.")
        if name.lower().endswith(suffixes):
            found = True
            yield name, content
    if not found:
        raise InputError(f"{archive} holds no snapshot or table of outages. Check the file.")


def _entries(archive: Location) -> Iterator[tuple[str, int, IO[bytes] | None]]:
    with archive.local() as path:
        if archive.name.lower().endswith(".zip"):
            with zipfile.ZipFile(path) as zipped:
                for entry in zipped.infolist():
                    try:
                        content = zipped.open(entry)
                    except (RuntimeError, NotImplementedError):
                        raise InputError(
                            f"{archive} is encrypted or uses an unusual compression. "
                            "Unpack it, and give the folder."
                        ) from None
                    with content:
                        yield entry.filename, entry.file_size, None if entry.is_dir() else content
        else:
            with tarfile.open(path) as tar:
                for item in tar:
                    yield item.name, item.size, tar.extractfile(item) if item.isfile() else None
