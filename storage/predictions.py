"""A file of predictions. It is replaced whole, and Parquet records what it was made from."""

import json
import mmap
import tempfile
from collections.abc import Iterable
from contextlib import suppress
from itertools import chain

import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq

from windthrow.engine.errors import DamagedError, InputError
from windthrow.storage.location import Location, Source
from windthrow.storage.models import arrow_table
from windthrow.storage.tables import write_table

_STAMP = {"format": "predictions", "version": 1}


class PredictionFile:
    def __init__(self, target: Source) -> None:
        self.place = Location.of(target)
        name = self.place.name.lower()
        self._is_parquet = name.endswith((".parquet", ".pq"))
        if not (self._is_parquet or name.removesuffix(".gz").endswith((".csv", ".tsv"))):
            raise InputError(f"{self.place} has no known format. End its name in .parquet or .csv.")

    def holds(self, key: str) -> bool:
        if self._is_parquet:
            with suppress(FileNotFoundError, pa.ArrowException):
                with self.place.fs.open(self.place.path, "rb") as file:
                    stamp = (pq.read_schema(file).metadata or {}).get(b"windthrow", "{}")
                return json.loads(stamp) == _STAMP | {"key": key}
        return False

    def read(self) -> pd.DataFrame:
        content = pa.BufferReader(self.place.read())
        try:
            table = pq.read_table(content)
        except pa.ArrowException, OSError:
            raise DamagedError(f"{self.place} is damaged. Delete it and predict again.") from None
        stamp = json.loads((table.schema.metadata or {}).get(b"windthrow", "{}"))
        if stamp.get("version", 0) > _STAMP["version"]:
            raise InputError(
                f"{self.place} is in predictions format {stamp['version']}, and this windthrow "
                f"reads up to {_STAMP['version']}. Upgrade windthrow."
            )
        return table.to_pandas()

    def write(self, frames: Iterable[pd.DataFrame], key: str) -> None:
        """Parquet passes through a temporary file, so only one frame is in memory at a time."""
        if not self._is_parquet:
            whole = pd.concat(frames, ignore_index=True)
            write_table(whole.drop(columns="geometry", errors="ignore"), self.place)
            return
        tables = map(arrow_table, frames)
        first = next(tables)
        stamp = {b"windthrow": json.dumps(_STAMP | {"key": key})}
        schema = first.schema.with_metadata(first.schema.metadata | stamp)
        with tempfile.TemporaryFile() as file:
            text = [field.name for field in schema if not pa.types.is_floating(field.type)]
            with pq.ParquetWriter(file, schema, use_dictionary=text) as writer:
                for table in chain([first], tables):
                    writer.write_table(table.cast(schema))
            file.flush()
            with mmap.mmap(file.fileno(), 0) as mapped, memoryview(mapped) as content:
                self.place.write(content)
