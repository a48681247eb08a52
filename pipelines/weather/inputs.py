"""The sources of an ingest, each with the marks that show whether it was ingested before."""

import os
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

from windthrow.engine.errors import InputError
from windthrow.storage.location import Location, Source, expand
from windthrow.storage.publishing import key_of
from windthrow.storage.weather import era5
from windthrow.storage.weather.containers import SUFFIXES, is_http
from windthrow.storage.weather.sources import is_zarr

if TYPE_CHECKING:
    import xarray as xr

type WeatherSource = Source | xr.Dataset | xr.DataArray
ARCO, CDS = "arco", "cds"
NAMELESS = ""
_REQUESTS_AT_ONCE = 16


@dataclass(frozen=True)
class Input:
    """`name` stands for the path in the records. Without a `stamp`, it is always read."""

    source: "Location | xr.Dataset"
    name: str = NAMELESS
    stamp: str | None = None


def short_key(*parts: Any) -> str:
    return key_of(*parts)[:16]


def as_listed(sources: WeatherSource | Sequence[WeatherSource]) -> list[Any]:
    single = isinstance(sources, str | os.PathLike | Location) or hasattr(sources, "coords")
    listed = [sources] if single else list(sources)  # type: ignore[arg-type]
    if not listed:
        raise InputError("No weather was given. Name at least one file.")
    return listed


def gather(sources: list[Any], store: Location | None) -> list[Input]:
    """Files, folders, patterns, `arco` and datasets as inputs, in the order given."""
    found: dict[Any, Any] = {}
    for source in sources:
        if hasattr(source, "coords"):
            if not hasattr(source, "data_vars") and source.name is None:
                raise InputError("The array has no name. Give it one, such as 'gust'.")
            found[id(source)] = source if hasattr(source, "data_vars") else source.to_dataset()
            continue
        if source == ARCO or str(source).rstrip("/").endswith(f"://{era5.ARCO_PATH}"):
            source = era5.ARCO_URL
        place = Location.of(source)
        places = [place] if is_http(place) else expand(place, suffixes=SUFFIXES)
        found |= {each.path: each for each in places if each != store}
    if not found:
        raise InputError(f"{store} is both the source and the store. Write to another folder.")
    if all(getattr(source, "is_local", True) for source in found.values()):
        return [_input(source) for source in found.values()]
    with ThreadPoolExecutor(_REQUESTS_AT_ONCE) as threads:
        return list(threads.map(_input, found.values()))


def _input(source: "Location | xr.Dataset") -> Input:
    if not isinstance(source, Location) or (is_http(source) and is_zarr(source)):
        return Input(source)
    try:
        stamp = source.stamp()
    except FileNotFoundError:  # A web server may refuse to describe what it would send.
        return Input(source)
    return Input(source, short_key(source.path.partition("?")[0]), short_key(stamp))
