"""Weather files by their content, inside zips or far away, and copies of them on local disk."""

import shutil
import tempfile
import zipfile
from contextlib import ExitStack
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

from windthrow.engine.errors import InputError
from windthrow.storage.location import Location

Kind = Literal["hdf5", "netcdf3", "cdf5", "grib", "zip"]
SUFFIXES = (".nc", ".nc4", ".netcdf", ".grib", ".grib1", ".grib2", ".grb", ".grb2", ".zip", ".zarr")
_SIGNATURES: dict[bytes, Kind] = {
    b"\x89HDF": "hdf5",
    b"CDF\x01": "netcdf3",
    b"CDF\x02": "netcdf3",
    b"CDF\x05": "cdf5",
    b"PK\x03\x04": "zip",
}
# A GRIB message may follow a bulletin's header.
_HEAD_BYTES = 256


def is_http(place: Location) -> bool:
    return place.path.startswith(("http://", "https://"))


@dataclass(frozen=True)
class SourceFile:
    """A file, or a member of a zip."""

    place: Location
    member: str | None = None

    def __str__(self) -> str:
        return f"{self.place} ({self.member})" if self.member else str(self.place)

    @property
    def is_seekable(self) -> bool:
        """Whether parts can be read in place. Web servers need not offer that."""
        return self.member is None and not is_http(self.place)


class Copies(ExitStack):
    """Local copies of files, made at most once and deleted on exit."""

    def __init__(self) -> None:
        super().__init__()
        self._paths: dict[tuple[str, str | None], Path] = {}

    def path(self, file: SourceFile) -> Path:
        if file.member is None and file.place.is_local:
            return Path(file.place.path)
        key = file.place.path, file.member
        if key not in self._paths:
            folder = self.enter_context(tempfile.TemporaryDirectory(prefix="windthrow-"))
            self._copy(file, Path(folder, "copy"))
            self._paths[key] = Path(folder, "copy")
        return self._paths[key]

    def _copy(self, file: SourceFile, target: Path) -> None:
        if file.member is not None:
            with zipfile.ZipFile(self.path(SourceFile(file.place))) as archive:
                size = archive.getinfo(file.member).file_size
                if size > shutil.disk_usage(target.parent).free:
                    raise InputError(
                        f"{file} unpacks to {size / 1e9:,.1f} GB, which does not fit in "
                        f"{tempfile.gettempdir()}. Unzip it elsewhere, or set TMPDIR."
                    )
                with archive.open(file.member) as member, target.open("wb") as copy:
                    shutil.copyfileobj(member, copy, 2**20)
        elif is_http(file.place):
            from windthrow.storage.download import download

            download(file.place.path, target)
        else:
            file.place.fs.get_file(file.place.path, str(target))

    def kind(self, file: SourceFile) -> Kind | None:
        if file.is_seekable:
            head = file.place.fs.cat_file(file.place.path, start=0, end=_HEAD_BYTES)
        else:
            with self.path(file).open("rb") as opened:
                head = opened.read(_HEAD_BYTES)
        return _SIGNATURES.get(head[:4]) or ("grib" if b"GRIB" in head else None)

    def members(self, place: Location) -> list[SourceFile]:
        with zipfile.ZipFile(self.path(SourceFile(place))) as archive:
            names = [entry.filename for entry in archive.infolist() if not entry.is_dir()]
        return [SourceFile(place, name) for name in sorted(names)]
