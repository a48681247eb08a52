"""The one mechanism that publishes and resumes every stage. See docs/publishing.md."""

from windthrow.storage.publishing.output import Output, reading_once
from windthrow.storage.publishing.pieces import Folder, Format, Piece, StoredFile, key_of
from windthrow.storage.publishing.publisher import Publisher

__all__ = [
    "Folder",
    "Format",
    "Output",
    "Piece",
    "Publisher",
    "StoredFile",
    "key_of",
    "reading_once",
]
