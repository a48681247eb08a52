"""Compressed NetCDF-4 read in parallel.

HDF5 inflates under a global lock. Here it only hands over the stored chunks, which libdeflate
inflates without the lock or the GIL, and in about half the time. From a bucket it only says where
they lie, so that no thread holds the lock while they are fetched.
"""

from collections.abc import Callable, Iterator
from contextlib import ExitStack
from functools import partial
from itertools import product
from typing import Any

import deflate
import h5py
import numpy as np
from fsspec.caching import BlockCache
from numpy.typing import NDArray

from windthrow.storage.location import Location
from windthrow.storage.weather.containers import Copies, SourceFile

_SHUFFLE, _DEFLATE = h5py.h5z.FILTER_SHUFFLE, h5py.h5z.FILTER_DEFLATE
_METADATA_BLOCK_BYTES = 2**18
_RANGE_BYTES = 2**23
# A chunk's first cell, and its stored bytes: None if it was never written or skipped a filter.
Corner = tuple[int, ...]
Chunks = Iterator[tuple[Corner, Any]]


def open_remote(place: Location) -> Any:
    """A stream for HDF5's small, scattered reads, with its first block fetched outside the lock."""
    stream = place.fs.open(
        place.path, "rb", block_size=_METADATA_BLOCK_BYTES, cache_type="blockcache"
    )
    stream.read(1)
    stream.seek(0)
    return stream


def read(
    file: SourceFile, name: str, slices: tuple[slice, ...], copies: Copies
) -> NDArray[Any] | None:
    """The stored values, or None where only the NetCDF library can give them."""
    with ExitStack() as stack:
        if file.is_seekable and not file.place.is_local:
            source = stack.enter_context(open_remote(file.place))
            chunks: Callable[..., Chunks] = partial(_fetched, file.place)
        else:
            source, chunks = copies.path(file), _from_disk
        array = stack.enter_context(h5py.File(source, "r", locking=False)).get(name)
        if array is None or len(array.shape) != len(slices):
            return None
        settings = array.id.get_create_plist()
        filters = [settings.get_filter(n)[0] for n in range(settings.get_nfilters())]
        short = any(part.stop > size for part, size in zip(slices, array.shape, strict=True))
        if short or not all(h5py.h5z.filter_avail(code) for code in filters):
            return None
        if filters in ([_DEFLATE], [_SHUFFLE, _DEFLATE]):
            values = _inflate(array, slices, chunks, shuffled=_SHUFFLE in filters)
            if values is not None:
                return values
        if hasattr(source, "cache"):  # HDF5 reads the values itself, which takes larger blocks.
            source.cache = BlockCache(_RANGE_BYTES, source.cache.fetcher, source.size, maxblocks=4)
        return array[slices]


def _from_disk(array: h5py.Dataset, corners: list[Corner]) -> Chunks:
    for corner in corners:
        try:
            skipped, stored = array.id.read_direct_chunk(corner)
        except OSError, RuntimeError:
            skipped = True
        yield corner, None if skipped else stored


def _fetched(place: Location, array: h5py.Dataset, corners: list[Corner]) -> Chunks:
    """Neighbouring chunks share a request, and the requests are made at once."""
    found = [array.id.get_chunk_info_by_coord(corner) for corner in corners]
    if any(info.byte_offset is None or info.filter_mask for info in found):
        yield corners[0], None
        return
    groups: list[list[Any]] = []
    for info in sorted(found, key=lambda info: info.byte_offset):
        near = groups and info.byte_offset - _end(groups[-1]) < _METADATA_BLOCK_BYTES
        if near and info.byte_offset - groups[-1][0].byte_offset < _RANGE_BYTES:
            groups[-1].append(info)
        else:
            groups.append([info])

    def fetch(group: list[Any]) -> memoryview:
        start, end = group[0].byte_offset, _end(group)
        return memoryview(place.fs.cat_file(place.path, start=start, end=end))

    for group, data in zip(groups, place.each(fetch, groups), strict=True):
        for info in group:
            yield info.chunk_offset, data[info.byte_offset - group[0].byte_offset :][: info.size]


def _end(group: list[Any]) -> int:
    return group[-1].byte_offset + group[-1].size


def _inflate(
    array: h5py.Dataset, slices: tuple[slice, ...], chunks: Callable[..., Chunks], *, shuffled: bool
) -> Any:
    """None if a chunk was never written or skipped a filter."""
    shape, width = array.chunks, array.dtype.itemsize
    values = np.empty([part.stop - part.start for part in slices], array.dtype)
    chunk = np.empty(shape, array.dtype)
    interleaved = chunk.reshape(-1).view(np.uint8).reshape(-1, width)
    starts = (range(s.start - s.start % n, s.stop, n) for s, n in zip(slices, shape, strict=True))
    for corner, stored in chunks(array, list(product(*starts))):
        if stored is None:
            return None
        inflated = np.frombuffer(deflate.zlib_decompress(stored, chunk.nbytes), np.uint8)
        if shuffled:
            for byte, plane in enumerate(inflated.reshape(width, len(interleaved))):
                interleaved[:, byte] = plane
        within, target = [], []
        for part, first, size in zip(slices, corner, shape, strict=True):
            low, high = max(part.start, first), min(part.stop, first + size)
            within.append(slice(low - first, high - first))
            target.append(slice(low - part.start, high - part.start))
        whole = chunk if shuffled else inflated.view(array.dtype).reshape(shape)
        values[tuple(target)] = whole[tuple(within)]
    return values
