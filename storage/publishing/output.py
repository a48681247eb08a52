"""Reading an output through its records."""

import gc
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from functools import cached_property
from typing import Any

from windthrow.engine.errors import InputError
from windthrow.storage.location import Location, Source
from windthrow.storage.publishing import records
from windthrow.storage.publishing.pieces import Folder, Format, Piece, StoredFile, key_of

_remembered: ContextVar[dict[tuple[Any, ...], Output | None] | None] = ContextVar(
    "outputs", default=None
)


@contextmanager
def reading_once() -> Iterator[None]:
    """Load each output's records only once, for a caller that meanwhile writes nothing."""
    token, collecting = _remembered.set({}), gc.isenabled()
    # An archive's records are a million objects without cycles, which each collection would walk.
    gc.disable()
    try:
        yield
    finally:
        _remembered.reset(token)
        if collecting:
            gc.enable()


class Output:
    """What a folder has on record, as of the moment of opening."""

    def __init__(self, folder: Folder, state: records.State) -> None:
        self.folder = folder
        self.state = state

    @classmethod
    def find(cls, source: Source, form: Format) -> Output | None:
        """The output, finished or not, or None. Takes no lease and writes nothing."""
        folder = Folder(Location.of(source), form)
        found, key = _remembered.get(), (folder.root.fs, folder.root.path, form)
        found = {} if found is None else found
        if key not in found:
            state = records.load(folder)
            found[key] = None if state is None else cls(folder, state)
        return found[key]

    @classmethod
    def open(cls, source: Source, form: Format) -> Output:
        """The output, which must be fit to read."""
        root = Location.of(source).require()
        output = cls.find(root, form)
        if output is None:
            raise InputError(
                f"{root} is not a windthrow {form.name} output. "
                f"Make one with `windthrow {form.command}`."
            )
        if not (output.state.finished or form.incremental):
            raise InputError(
                f"{root} is unfinished. Run `windthrow {form.command}`, or its study, again."
            )
        return output

    @property
    def settings(self) -> dict[str, Any]:
        return self.state.settings

    @property
    def meta(self) -> dict[str, Any]:
        return self.state.meta

    @property
    def pieces(self) -> dict[str, Piece]:
        return self.state.pieces

    @property
    def digest(self) -> str:
        """Changes exactly when the content does; for the keys of later stages."""
        files = (piece.files.items() for piece in self.pieces.values())
        entries = sorted(f"{path} {entry[0]}" for some in files for path, entry in some)
        return key_of("\n".join(entries).encode())

    def files(self, prefix: str = "") -> list[StoredFile]:
        """The recorded files whose relative path starts with `prefix`, in order of path."""
        found = [
            self.folder.file(piece, path)
            for piece in self.pieces.values()
            for path in piece.files
            if path.startswith(prefix)
        ]
        return sorted(found, key=lambda file: file.path)

    def done(self, name: str, key: str) -> Piece | None:
        """The piece, if it was built with this key, whether published or waiting aside."""
        for pieces in (self.state.aside, self.pieces):
            if (piece := pieces.get(name)) and piece.key == key:
                return piece
        return None

    def is_present(self, piece: Piece) -> bool:
        """Whether a published piece's files have their sizes, and no damage that a reader found.

        One listing serves all pieces.
        """
        return all(self._sizes.get(path) == size for path, (_, size) in piece.files.items())

    def complained_of(self) -> list[StoredFile]:
        """The files that a reader could not read. It may only have met a writer."""
        names = set(self.folder.complaints.names())
        return [file for file in self.files() if file.name in names] if names else []

    @cached_property
    def _sizes(self) -> dict[str, int]:
        sizes = self.folder.root.sizes()
        return sizes | {file.path: -1 for file in self.complained_of() if not file.is_whole()}
