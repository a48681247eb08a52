"""Attributes from several tables, put in the order of the areas."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field

import numpy as np
import pandas as pd

from windthrow.engine.areas import connecticut_note, match_ids
from windthrow.engine.errors import InputError
from windthrow.storage.attributes.keyed import Keyed
from windthrow.storage.tables import refuse


@dataclass
class Joined:
    """Columns in the order of `areas`, and what the summary should say about them."""

    areas: Sequence[str]
    columns: dict[str, pd.Series] = field(default_factory=dict)
    counts: dict[str, int] = field(default_factory=dict)
    remarks: list[str] = field(default_factory=list)
    _origins: dict[str, str] = field(default_factory=dict)

    def add(self, name: str, values: pd.Series, source: str) -> None:
        """Sources may share an attribute, as files for two states do, but must agree on it."""
        if (held := self.columns.get(name)) is not None:
            if (differs := held.notna() & values.notna() & (held != values)).any():
                first = int(np.argmax(differs))
                raise InputError(
                    f"{self._origins[name]} and {source} disagree on '{name}': {held[first]} and "
                    f"{values[first]} for {self.areas[first]}. Leave one out, or rename a column."
                )
            values = held.combine_first(values)
        self.columns[name] = values
        self._origins.setdefault(name, source)

    def add_tables(self, tables: Iterable[Keyed], *, columns: Sequence[str]) -> None:
        """Join the tables by id. Each of the chosen `columns` must be in one of them."""
        found: set[str] = set()
        for table in tables:
            found.update(table.asked)
            self._add_table(table)
        if absent := [name for name in columns if name not in found]:
            raise InputError(f"No attribute table has a column '{absent[0]}'. Check its spelling.")

    def _add_table(self, table: Keyed) -> None:
        if table.ids.empty:
            raise InputError(f"{table.source} has a header and no rows. Export it again.")
        match = match_ids(table.ids, self.areas).require(table.source)
        rows = pd.DataFrame(table.columns).set_axis(match.positions)[match.found]
        distinct = ~rows.reset_index(names="").duplicated().to_numpy()
        rows = rows[distinct]
        problem = "is on an earlier row too, with other values. Keep one row for each area."
        ids = table.ids[match.found][distinct]
        refuse(ids, rows.index.duplicated(), source=table.source, problem=problem)
        for name, values in rows.reindex(range(len(self.areas))).items():
            self.add(name, values, table.source)
        for label, number in (
            ("rows without an area", int((~match.found).sum())),
            ("ids matched under another spelling", match.respelled),
            ("sentinel values read as missing", table.sentinels),
        ):
            self.counts[label] = self.counts.get(label, 0) + number
        if note := connecticut_note(match, self.areas):
            self.remarks.append(f"{table.source}: {note}")
        if table.left_out:
            names = ", ".join(table.left_out[:10])
            self.remarks.append(f"{table.source}: labels and codes left out, unless named: {names}")
