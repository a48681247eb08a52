"""Finding a store's absent and damaged files, mostly without reading them."""

import re
from collections.abc import Collection
from typing import Any

from windthrow.storage.cube.layout import MIB
from windthrow.storage.publishing import Output, StoredFile

# A local store this small is read whole, which takes no time that anyone would notice.
_SMALL_STORE_BYTES = 256 * MIB
# On local disk, "created" is the inode's change time, which no edit can leave as it was.
_CHANGE_TIMES = ("LastModified", "updated", "last_modified", "created", "mtime")
_CHUNK = re.compile(r"(\w+)/c\.(\d+)\.0\.0")


def suspects(output: Output, *, known: Collection[str], everything: bool) -> list[StoredFile]:
    """The files to read: those `known` or reported to be damaged, or changed since recorded."""
    root, files = output.folder.root, output.files()
    small = root.is_local and sum(file.size for file in files) <= _SMALL_STORE_BYTES
    if everything or small:
        return files
    known = {*known, *(file.path for file in output.complained_of())}
    root.fs.invalidate_cache(root.path)
    listed = root.fs.find(root.path, detail=True)
    records = (output.folder.control / "records").path
    times = (_changed(info) for path, info in listed.items() if path.startswith(records))
    recorded = max((time for time in times if time is not None), default=None)

    def is_suspect(file: StoredFile) -> bool:
        info = listed.get(f"{root.path}/{file.path}")
        if info is None or info["size"] != file.size or file.path in known:
            return True
        return recorded is not None and _changed(info) > recorded

    return [file for file in files if is_suspect(file)]


def _changed(info: dict[str, Any]) -> Any:
    return next((info[key] for key in _CHANGE_TIMES if info.get(key) is not None), None)


def damaged_among(files: list[StoredFile]) -> list[str]:
    return [file.path for file in files if not file.is_whole()]


def is_chunk(path: str) -> bool:
    """Whether the file holds a field's values, as opposed to coordinates or Zarr's documents."""
    return _CHUNK.fullmatch(path) is not None


def lost_blocks(damaged: list[str]) -> dict[str, set[int]]:
    """The blocks that each field has lost."""
    lost: dict[str, set[int]] = {}
    for found in filter(None, map(_CHUNK.fullmatch, damaged)):
        lost.setdefault(found[1], set()).add(int(found[2]))
    return lost
