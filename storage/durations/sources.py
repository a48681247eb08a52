"""A source is another stage's output, or a user's table of the same columns."""

from collections import Counter
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from windthrow.engine.areas import match_ids
from windthrow.engine.outages.series import to_seconds
from windthrow.storage.area_values import ZONAL
from windthrow.storage.attributes.store import ATTRIBUTES
from windthrow.storage.location import Location
from windthrow.storage.outages.store import OUTAGES
from windthrow.storage.publishing import Format, Output
from windthrow.storage.stations.store import STATIONS
from windthrow.storage.tables import DateOrder, TableSource, fingerprint, refuse, to_times

AREA = ("area", "place", "fips", "fips_code", "county_fips", "geoid")
TIME = ("time", "time_utc", "timestamp", "datetime", "valid_time", "created_at")


def stored(source: TableSource, *forms: Format) -> Output | None:
    """The output in a folder, or in the one above a table such as `zonal/values`."""
    if isinstance(source, pd.DataFrame):
        return None
    place = Location.of(source).require()
    for form in forms if place.fs.isdir(place.path) else ():
        folder = place.parent if place.name in form.owns else place
        if Output.find(folder, form):
            return Output.open(folder, form)
    return None


def stamp(source: TableSource | None) -> Any:
    """Changes when the source does."""
    if source is None:
        return None
    if output := stored(source, ZONAL, STATIONS, OUTAGES, ATTRIBUTES):
        return output.digest
    if isinstance(source, pd.DataFrame):
        vectors = [name for name in source if len(source) and np.ndim(source[name].iloc[0])]
        cells = [np.concatenate(source[name].dropna().tolist()) for name in vectors]
        return [fingerprint(source.drop(columns=vectors)), cells]
    return fingerprint(source)


@dataclass(frozen=True, kw_only=True)
class Reader:
    """Turns ids into positions and times into seconds, and counts what is left out."""

    ids: list[str]
    id_column: str = "area"
    timezone: str | None = None
    date_order: DateOrder | None = None
    dropped: Counter[str] = field(default_factory=Counter)

    @property
    def area(self) -> tuple[str, ...]:
        """The names that a table's column of areas may have."""
        return (*AREA, self.id_column)

    def positions(self, ids: pd.Series) -> NDArray[np.intp]:
        return match_ids(ids, self.ids).positions

    def times(self, cells: pd.Series, source: object, *, late: bool = True) -> pd.Series:
        """A time in the hour that clocks repeat is the later one, which cannot leak."""
        return to_times(
            cells,
            source=source,
            timezone=self.timezone,
            date_order=self.date_order,
            repeated="second" if late else "first",
        )

    def seconds(self, cells: pd.Series, source: object, *, late: bool = True) -> NDArray[np.int64]:
        times = self.times(cells, source, late=late)
        refuse(cells, times.isna(), source=source, problem="is no time. Give every row one.")
        return to_seconds(times)
