"""Telling the kinds of weather file apart by their content."""

from collections.abc import Mapping
from dataclasses import dataclass, field

import pandas as pd

from windthrow.storage import replies, tables
from windthrow.storage.location import Location
from windthrow.storage.stations import asos, lightning, open_meteo, plain
from windthrow.storage.stations.observed import Observed

SUFFIXES = (*tables.SUFFIXES, ".json", ".json.gz", ".txt")


@dataclass(frozen=True, kw_only=True)
class Reading:
    """How to read the files, where they do not say. `area_id` is the areas' own id column."""

    area_id: str = "area"
    site_id: str | None = None
    units: Mapping[str, str] = field(default_factory=dict)
    timezone: str | None = None
    date_order: tables.DateOrder | None = None


def read_source(source: tables.TableSource, how: Reading) -> Observed | lightning.Strikes:
    file = None if isinstance(source, pd.DataFrame) else Location.of(source)
    if file is not None and file.name.lower().removesuffix(".gz").endswith(".json"):
        return open_meteo.from_json(replies.read_json(file), str(file))
    # Open-Meteo's first header must outscore its second, which has only `time` of these.
    marks = ("utc_offset_seconds", "latitude", "longitude", "station", "valid", plain.TIME)
    header = tables.read_header(source, expected=[*marks, *lightning.COLUMNS])

    def has(*columns: str | tuple[str, ...]) -> bool:
        return all(tables.find_column(header, column) for column in columns)

    if has("ZDAY"):
        return lightning.read_strikes(source, date_order=how.date_order)
    if file is not None and has("utc_offset_seconds") and not has(plain.TIME):
        return open_meteo.from_csv(file, date_order=how.date_order)
    if has("valid", ("station", *asos.VARIABLES)):
        return asos.read_asos(source, header, timezone=how.timezone, date_order=how.date_order)
    return plain.read_plain(
        source,
        area_ids=(how.area_id, *plain.AREA_IDS),
        site_id=how.site_id,
        units=how.units,
        timezone=how.timezone,
        date_order=how.date_order,
    )
