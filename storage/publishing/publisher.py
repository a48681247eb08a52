"""The writer of an output.

Tasks stage files. The holder of the lease journals them, checks that it still holds the lease,
and only then moves them to their fixed names. A crash at any point leaves either the old piece
or the new one on record with all its bytes, and the next writer completes the moves.
"""

import json
from collections.abc import Collection, Iterator
from contextlib import contextmanager, suppress
from functools import partial
from operator import call
from types import TracebackType
from typing import Any, Self

from windthrow.engine.errors import BusyError, InputError
from windthrow.storage.location import Location, Source
from windthrow.storage.publishing import records
from windthrow.storage.publishing.lease import Lease
from windthrow.storage.publishing.output import Output
from windthrow.storage.publishing.pieces import Folder, Format, Piece, staged_name


class Publisher:
    """A context manager that holds the lease. `output` is the live view of what is recorded."""

    def __init__(self, target: Source, form: Format, settings: dict[str, Any] | None = None):
        """`settings` are stored with the result; None keeps the stored ones."""
        self.folder = Folder(Location.of(target), form)
        self._settings = settings
        self._chosen: dict[str, Piece] = {}
        self._uncompacted = False

    def __enter__(self) -> Self:
        self._refuse_foreign_files()
        self._lease = Lease(self.folder)
        try:
            self._journal = records.Journal(self.folder, self._lease.epoch)
            self._state = records.load(self.folder) or records.State()
            self.output = Output(self.folder, self._state)
            self._complaints = self.folder.complaints.names() if self._state.pieces else []
            if self._lease.inherited or self._state.obsolete or self.folder.staging.names():
                self._settle()
            self.configure(self._state.settings if self._settings is None else self._settings)
        except BaseException:
            self._lease.release()
            raise
        return self

    def __exit__(
        self, kind: type[BaseException] | None, error: BaseException | None, _: TracebackType | None
    ) -> None:
        try:
            if self._uncompacted:
                with suppress(OSError, BusyError):  # The journal already holds everything.
                    self._snapshot()
        finally:
            self._lease.release()

    def configure(self, settings: dict[str, Any]) -> None:
        """Set the settings of the result, before any piece is recorded."""
        state = self._state
        self._settings = settings = json.loads(json.dumps(settings))
        replacing = state.finished or (bool(state.pieces) and settings != state.settings)
        self._aside = replacing and not self.folder.form.incremental

    def reuse(self, name: str, key: str) -> Piece | None:
        """Take the piece into the result if it was built with this key and is still there."""
        piece = self.output.done(name, key)
        if piece and (piece is self._state.aside.get(name) or self.output.is_present(piece)):
            self._chosen[name] = piece
            return piece
        return None

    def record(self, *pieces: Piece) -> None:
        """Take staged pieces into the result. Once this returns, no rerun builds them again."""
        state = self._state
        if not self._aside and (state.finished or state.settings != self._settings):
            state.settings, state.finished = self._settings or {}, False
            self._snapshot()
        elif self._journal.entries == 0:
            self._snapshot()
        moves = self._moves(pieces)
        with self._superseded_if_absent():
            for name in moves:  # Here and not in the task, which can meanwhile go on computing.
                (self.folder.staging / name).sync()
        self._journal.append(list(pieces), aside=self._aside)
        self._lease.check()
        self._uncompacted = True
        state.apply(list(pieces), aside=self._aside)
        self._chosen.update((piece.name, piece) for piece in pieces)
        if not self._aside:
            self._move(moves)

    def finish(self, meta: dict[str, Any] | None = None) -> Output:
        """Make the pieces reused or recorded the result, in one step.

        An incremental output keeps its other pieces; any other output drops them.
        """
        state = self._state
        kept = state.pieces if self.folder.form.incremental else {}
        pieces = dict(sorted((kept | self._chosen).items()))
        result: tuple[Any, ...] = (
            pieces,
            self._settings or {},
            json.loads(json.dumps(meta or {})),
            True,
            {},
        )
        if result != (state.pieces, state.settings, state.meta, state.finished, state.aside):
            state.obsolete += [
                path
                for name, old in state.pieces.items()
                for path in old.files
                if name not in pieces or path not in pieces[name].files
            ]
            state.pieces, state.settings, state.meta, state.finished, state.aside = result
            self._settle()
        self.folder.complaints.remove(self._complaints)
        return Output(self.folder, state)

    def _snapshot(self) -> None:
        name = self._journal.snapshot(self._state)
        self._lease.check()
        self._journal.compact(name)
        self._uncompacted = False

    def _settle(self) -> None:
        """Record the state, then bring the files into line with it."""
        state = self._state
        staged = set(self.folder.staging.names())
        self._snapshot()
        moves = self._moves(state.pieces.values(), among=staged) if staged else {}
        self._move(moves)
        waiting = self._moves(state.aside.values(), among=staged)
        self.folder.staging.remove(staged - moves.keys() - waiting.keys())
        state.aside = {
            name: piece
            for name, piece in state.aside.items()
            if all(staged_name(path, entry[0]) in waiting for path, entry in piece.files.items())
            and not self._moves([piece], among=moves)
        }
        if state.obsolete:
            current = {path for piece in state.pieces.values() for path in piece.files}
            self._lease.check()
            self.folder.root.remove(set(state.obsolete) - current)
            state.obsolete = []
            self._snapshot()

    def _moves(
        self, pieces: Collection[Piece], among: Collection[str] | None = None
    ) -> dict[str, str]:
        """Staged name to path, for those of the pieces' files that wait in staging."""
        moves, carried = {}, []
        for piece in pieces:
            old = self._state.pieces.get(piece.name)
            for path, (digest, _) in piece.files.items():
                name = staged_name(path, digest)
                if among is None or name in among:
                    moves[name] = path
                # A piece may carry a file over from the one that it replaces.
                if among is None and old is not None and old.files.get(path, [""])[0] == digest:
                    carried.append(self.folder.staging / name)
        for file, waits in zip(
            carried, self.folder.root.each(Location.exists, carried), strict=True
        ):
            if not waits:
                del moves[file.path.rpartition("/")[2]]
        return moves

    def _move(self, moves: dict[str, str]) -> None:
        root = self.folder.root
        prefix = self.folder.staging.path[len(root.path) + 1 :]
        with self._superseded_if_absent():
            root.move({f"{prefix}/{name}": path for name, path in moves.items()})

    @contextmanager
    def _superseded_if_absent(self) -> Iterator[None]:
        try:
            yield
        except FileNotFoundError:
            self._lease.check()  # A successor empties the staging folder.
            raise

    def _refuse_foreign_files(self) -> None:
        root, form = self.folder.root, self.folder.form
        is_file, names = root.each(call, [partial(root.fs.isfile, root.path), root.names])
        if is_file:
            raise InputError(f"{root} is a file. Give a folder to write the {form.name} to.")
        taken = sorted(set(names) & set(form.owns))
        if taken and not (self.folder.control / "records").names():
            raise InputError(
                f"{root} already holds '{taken[0]}', which `windthrow {form.command}` did not "
                "write and will not replace. Choose another folder."
            )
