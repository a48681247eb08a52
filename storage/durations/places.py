"""What does not change from day to day: land cover and transmission lines."""

from collections.abc import Sequence

import numpy as np
import pandas as pd
import shapely
from numpy.typing import NDArray

from windthrow.engine.areas import match_ids
from windthrow.engine.errors import InputError
from windthrow.storage import parquet
from windthrow.storage.areas import AreaSource, read_areas
from windthrow.storage.attributes.store import ATTRIBUTES
from windthrow.storage.durations.sources import Reader, stored
from windthrow.storage.tables import (
    TableSource,
    describe,
    mostly_numbers,
    read_table,
    refuse,
    to_numbers,
)

COVER_ATTRIBUTES = ("canopy_pct", "tree_class_pct")


def read_cover(source: TableSource, reader: Reader, columns: Sequence[str]) -> NDArray[np.float64]:
    """By area and column. The default is the attributes' tree cover, or a table's numbers."""
    name, output = describe(source), stored(source, ATTRIBUTES)
    given = parquet.read(output, "values") if output else source
    table = read_table(given, text=[reader.area], required=[reader.area, *columns])
    if not columns:
        others = [column for column in table if column != "area"]
        columns = [
            n for n in others if (n in COVER_ATTRIBUTES if output else mostly_numbers(table[n]))
        ]
    if not columns:
        raise InputError(f"{name} has no land cover. Name its columns with --cover-column.")
    match = match_ids(table["area"], reader.ids).require(name)
    repeated = pd.Index(match.positions).duplicated() & match.found
    refuse(table["area"], repeated, source=name, problem="is on an earlier row too. Keep one.")
    values = np.full((len(reader.ids), len(columns)), np.nan)
    for n, column in enumerate(columns):
        values[match.positions[match.found], n] = to_numbers(table[column], source=name)[
            match.found
        ]
    return values


def read_lines(source: AreaSource) -> NDArray[np.object_]:
    """A shape for each line."""
    shapes = read_areas(source, id=None).geometry
    if (shapely.get_dimensions(shapes) != 1).any():
        raise InputError("The transmission lines include polygons. Give a file of lines.")
    return shapes
