"""Forecast and risk folders. See docs/forecast.md and docs/risk.md for their tables."""

import json
from collections.abc import Mapping
from functools import cached_property
from typing import Any, Self

import pandas as pd

from windthrow.storage.location import Bytes, Source
from windthrow.storage.models import TableFolder, encode_tables
from windthrow.storage.publishing import Format, Output


def _format(name: str, tables: str, *folders: str) -> Format:
    files = (f"{table}.parquet" for table in tables.split())
    return Format(name=name, version=1, owns=(f"{name}.json", *files, *folders), command=name)


FORECAST = _format("forecast", "areas totals levels members wind analogues objects")
RISK = _format("risk", "areas totals levels curve storms years", "values", "_draws")


class _Result(TableFolder):
    @classmethod
    def open(cls, source: Source) -> Self:
        """Subfolders, which grow with the archive, are not read."""
        files = Output.open(source, cls.form).files()
        return cls({file.path: file.read() for file in files if "/" not in file.path})

    @classmethod
    def encode(cls, card: dict[str, Any], tables: Mapping[str, pd.DataFrame]) -> dict[str, Bytes]:
        stamp = {"format": cls.form.name, "version": cls.form.version}
        text = json.dumps(stamp | card, indent=1, allow_nan=False)
        return encode_tables(tables, cls.form, {}) | {f"{cls.form.name}.json": text.encode()}

    @cached_property
    def card(self) -> dict[str, Any]:
        return json.loads(bytes(self.files[f"{self.form.name}.json"]))

    @property
    def areas(self) -> pd.DataFrame:
        return self.table("areas")

    @property
    def totals(self) -> pd.DataFrame:
        return self.table("totals")


class Forecast(_Result):
    """What `forecast` found. `card` is its forecast.json; `table(name)` gives any of `tables`."""

    form = FORECAST


class Risk(_Result):
    """What `risk` found. `card` is its risk.json; `table(name)` gives any of `tables`."""

    form = RISK
