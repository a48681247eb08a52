"""A file in a bucket with its sidecars, as GDAL wants to see them."""

from typing import Any

from rasterio.abc import FileContainer

from windthrow.storage.location import Location


class Siblings(FileContainer):
    """One listing answers every question, where GDAL would list the whole folder for each file."""

    def __init__(self, file: Location) -> None:
        self._fs, self._folder = file.fs, file.parent.path
        stem = file.name.rpartition(".")[0] or file.name
        found = file.fs.find(self._folder, prefix=stem, detail=True)
        self._sizes = {path: info["size"] for path, info in found.items()}

    def open(self, path: str, mode: str = "rb", **_: Any) -> Any:
        return self._fs.open(path, "rb", size=self.size(path))

    def size(self, path: str) -> int:
        if path not in self._sizes:
            raise FileNotFoundError(path)
        return self._sizes[path]

    def isfile(self, path: str) -> bool:
        return path in self._sizes

    def isdir(self, path: str) -> bool:
        return path == self._folder

    def ls(self, path: str) -> list[str]:
        return [name.removeprefix(f"{self._folder}/") for name in self._sizes]

    def mtime(self, path: str) -> int:
        return 0

    def rm(self, path: str) -> None:
        raise PermissionError(f"{path} is only read")
