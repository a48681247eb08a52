"""Zarr stores as sources, ARCO-ERA5 among them."""

import asyncio
from dataclasses import dataclass, replace
from functools import partial
from http import HTTPStatus
from typing import Any

import numpy as np
import xarray as xr
import zarr
from fsspec.implementations.asyn_wrapper import AsyncFileSystemWrapper
from numpy.typing import NDArray
from xarray.backends.zarr import ZarrBackendEntrypoint
from zarr.storage import FsspecStore, LocalStore, MemoryStore

from windthrow.engine.errors import InputError
from windthrow.engine.times import Period
from windthrow.storage.cube import FINAL, PRELIMINARY
from windthrow.storage.location import Location
from windthrow.storage.weather import era5
from windthrow.storage.weather.arrays import Slices
from windthrow.storage.weather.containers import Copies, is_http
from windthrow.storage.weather.datasets import index_dataset
from windthrow.storage.weather.series import Index, Selection


class _WebStore(MemoryStore):
    """Fetches each object with retries. Only "not found" reads as an absent chunk."""

    def __init__(self, url: str) -> None:
        super().__init__(read_only=True)
        self._url = url

    async def get(self, key: str, prototype: Any = None, byte_range: Any = None) -> Any:
        from windthrow.storage.download import DownloadError, fetch

        folder, mark, query = self._url.partition("?")
        try:
            content = await asyncio.to_thread(fetch, f"{folder}/{key}{mark}{query}")
        except DownloadError as error:
            if error.status == HTTPStatus.NOT_FOUND:
                return None
            raise
        held = MemoryStore({key: prototype.buffer.from_bytes(content)})
        return await held.get(key, prototype, byte_range)


def _store(place: Location) -> Any:
    if place.is_local:
        return LocalStore(place.path, read_only=True)
    if is_http(place):
        return _WebStore(place.path)
    # Left to itself, Zarr would open a second client for the bucket and never close it.
    fs = AsyncFileSystemWrapper(place.fs, asynchronous=True)
    return FsspecStore(fs, read_only=True, path=place.path)


@dataclass(frozen=True)
class ZarrArray:
    place: Location
    zarr_format: Any
    name: str

    def read(self, slices: Slices, copies: Copies) -> NDArray[Any]:
        store = _store(self.place)
        array = zarr.open_array(store, path=self.name, mode="r", zarr_format=self.zarr_format)
        return np.asarray(array[slices])


def index_zarr(place: Location, selection: Selection) -> Index:
    group = zarr.open_group(_store(place), mode="r")
    version, consolidated = group.metadata.zarr_format, group.metadata.consolidated_metadata
    dataset = ZarrBackendEntrypoint().open_dataset(
        _store(place), consolidated=bool(consolidated), zarr_format=version, decode_timedelta=False
    )
    array_of = partial(ZarrArray, place, version)
    if "valid_time_start" not in dataset.attrs:
        return index_dataset(dataset, str(place), selection, array_of)
    return _index_arco(dataset, place, selection, array_of)


def _index_arco(dataset: xr.Dataset, place: Location, selection: Selection, array_of: Any) -> Index:
    """Its axis runs far past the hours that are filled, which only its attributes give."""
    attrs, asked = dataset.attrs, selection.period
    final = Period.of(attrs["valid_time_start"], attrs["valid_time_stop"])
    filled = Period.of(final.start, attrs.get("valid_time_stop_era5t", final.end))
    if asked.start is None and not place.is_local:
        raise InputError("It holds terabytes. Give a start, and an end or a bbox if you like.")
    names = [era5.archive_name(field) for field in selection.fields or era5.DEFAULT_FIELDS]
    names = [name for name in names if name in dataset.data_vars]
    index = index_dataset(dataset[names], str(place), replace(selection, fields=None), array_of)
    series = []
    for each in index.series:
        each = each.within(filled)
        status = np.where(final.holds(each.times), np.uint8(FINAL), np.uint8(PRELIMINARY))
        series.append(replace(each, status=status, meaning=replace(each.meaning, stated=True)))
    if series and not any(len(each.within(asked).times) for each in series):
        raise InputError(f"It is filled from {filled.start} to {filled.end}. Ask within that.")
    return replace(index, series=series, archive=True)
