"""A model or an evaluation is one piece, made again only when its key changes."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from windthrow.pipelines.runtime import summary
from windthrow.storage.location import Bytes, Location, Source
from windthrow.storage.publishing import Format, Output, Publisher, key_of

# Raise this when a change to the models changes their results.
ALGORITHM = 1
# The files of a folder, and the text that sums it up.
Made = tuple[dict[str, Bytes], str]


@dataclass(frozen=True)
class Request:
    """A folder to make from the table with this digest."""

    form: Format
    digest: str
    settings: dict[str, Any]

    @property
    def key(self) -> str:
        return key_of(self.form.name, ALGORITHM, self.digest, self.settings)

    def is_done(self, target: Source) -> bool:
        output = Output.find(target, self.form)
        return output is not None and output.done(self.form.name, self.key) is not None

    def publish(self, target: Source | None, make: Callable[[], Made]) -> dict[str, Bytes]:
        """The folder's files: as stored if they are up to date, else made and stored."""
        stage, name = self.form.command, self.form.name
        if target is None:
            files, report = make()
            summary.remark(stage, report)
            return files
        with Publisher(target, self.form, self.settings) as publisher:
            if piece := publisher.reuse(name, self.key):
                files = {path: publisher.folder.file(piece, path).read() for path in piece.files}
                report = piece.meta["report"]
            else:
                files, report = make()
                publisher.record(publisher.folder.piece(name, self.key, files, {"report": report}))
            publisher.finish()
        summary.count(stage, f"{name}s {'up to date' if piece else 'written'}", 1)
        summary.remark(stage, f"{report}\nin {Location.of(target)}")
        return files
