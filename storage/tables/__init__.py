"""Users' tables, as people and spreadsheets save them. See docs/inputs.md."""

from windthrow.storage.tables.dates import DateOrder, to_times
from windthrow.storage.tables.headers import find_column, header_key
from windthrow.storage.tables.reading import (
    SUFFIXES,
    TableSource,
    describe,
    fingerprint,
    listed,
    read_batches,
    read_header,
    read_table,
)
from windthrow.storage.tables.sections import read_sections
from windthrow.storage.tables.values import mostly_numbers, refuse, to_numbers, to_text
from windthrow.storage.tables.writing import write_table

__all__ = [
    "SUFFIXES",
    "DateOrder",
    "TableSource",
    "describe",
    "find_column",
    "fingerprint",
    "header_key",
    "listed",
    "mostly_numbers",
    "read_batches",
    "read_header",
    "read_sections",
    "read_table",
    "refuse",
    "to_numbers",
    "to_text",
    "to_times",
    "write_table",
]
