"""The record of an output: a snapshot, then a journal of the pieces recorded since.

Record files are named `<epoch>-<sequence>.<kind>.json`. Only the newest snapshot and the
journal of its epoch count, so whatever a superseded writer adds under its old epoch is ignored.
"""

import json
from dataclasses import dataclass, field
from typing import Any

from windthrow.engine.errors import DamagedError, InputError
from windthrow.storage.location import Location
from windthrow.storage.publishing.pieces import Folder, Piece

_READ_ATTEMPTS = 5


@dataclass
class State:
    """`aside` holds pieces that wait to replace a result; `obsolete`, files still to delete."""

    settings: dict[str, Any] = field(default_factory=dict)
    meta: dict[str, Any] = field(default_factory=dict)
    finished: bool = False
    pieces: dict[str, Piece] = field(default_factory=dict)
    aside: dict[str, Piece] = field(default_factory=dict)
    obsolete: list[str] = field(default_factory=list)

    def apply(self, pieces: list[Piece], *, aside: bool) -> None:
        if aside:
            self.aside.update((piece.name, piece) for piece in pieces)
            return
        for piece in pieces:
            if old := self.pieces.get(piece.name):
                self.obsolete += [path for path in old.files if path not in piece.files]
            self.pieces[piece.name] = piece


def load(folder: Folder) -> State | None:
    """The current state, or None where nothing was ever recorded."""
    records = folder.control / "records"
    for _ in range(_READ_ATTEMPTS):
        names = [name for name in records.names() if name.endswith(".json")]
        snapshots = [name for name in names if name.endswith(".snapshot.json")]
        if not snapshots:
            return None
        newest = snapshots[-1]
        epoch = newest.partition("-")[0]
        journal = [name for name in names if name > newest and name.startswith(epoch)]
        try:
            texts = records.each(Location.read, [records / name for name in (newest, *journal)])
            return _replay(folder, [json.loads(text) for text in texts])
        except FileNotFoundError:
            continue  # A writer compacted the journal meanwhile.
        except InputError:
            raise
        except ValueError, KeyError, TypeError:
            break
    raise DamagedError(
        f"The records in {records} are damaged. Restore them from a copy, "
        f"or run `windthrow {folder.form.command}` into a new folder."
    )


def _replay(folder: Folder, entries: list[dict[str, Any]]) -> State:
    snapshot, *journal = entries
    if snapshot["version"] > folder.form.version:
        raise InputError(
            f"{folder.root} is in {folder.form.name} format {snapshot['version']}, and this "
            f"windthrow reads up to {folder.form.version}. Upgrade windthrow."
        )
    state = State(snapshot["settings"], snapshot["meta"], snapshot["finished"])
    state.obsolete = snapshot["obsolete"]
    state.apply(_pieces(snapshot["pieces"]), aside=False)
    state.apply(_pieces(snapshot["aside"]), aside=True)
    for entry in journal:
        state.apply(_pieces(entry["pieces"]), aside=entry["aside"])
    return state


def _pieces(entries: list[dict[str, Any]]) -> list[Piece]:
    return [Piece(**entry) for entry in entries]


class Journal:
    """Writes the records of one epoch."""

    def __init__(self, folder: Folder, epoch: int) -> None:
        self._form = folder.form
        self._records = folder.control / "records"
        self._scratch = folder.staging
        self._epoch = epoch
        self.entries = 0

    def append(self, pieces: list[Piece], *, aside: bool) -> None:
        self._write("journal", {"aside": aside, "pieces": pieces})

    def snapshot(self, state: State) -> str:
        """Write the whole state, and give the name to `compact` up to."""
        pieces = {"pieces": list(state.pieces.values()), "aside": list(state.aside.values())}
        form = {"format": self._form.name, "version": self._form.version}
        return self._write("snapshot", form | vars(state) | pieces)

    def compact(self, snapshot: str) -> None:
        self._records.remove(name for name in self._records.names() if name < snapshot)

    def _write(self, kind: str, content: dict[str, Any]) -> str:
        name = f"{self._epoch:08d}-{self.entries:08d}.{kind}.json"
        text = json.dumps(content, default=vars, separators=(",", ":"))
        (self._records / name).write(text.encode(), scratch=self._scratch)
        self.entries += 1
        return name
