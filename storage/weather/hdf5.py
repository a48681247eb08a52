"""Compressed NetCDF-4 read in parallel.

HDF5 inflates under a global lock. Here it only hands over the stored chunks, which libdeflate
inflates without the lock or the GIL, and in about half the time.
"""

from contextlib import ExitStack
from itertools import product
from typing import Any

import deflate
import h5py
import numpy as np
from numpy.typing import NDArray

from windthrow.storage.weather.containers import Copies, SourceFile

_SHUFFLE, _DEFLATE = h5py.h5z.FILTER_SHUFFLE, h5py.h5z.FILTER_DEFLATE


def read(
    file: SourceFile, name: str, slices: tuple[slice, ...], copies: Copies
) -> NDArray[Any] | None:
    """The stored values, or None where only the NetCDF library can give them."""
    with ExitStack() as stack:
        if file.is_seekable and not file.place.is_local:
            source = stack.enter_context(file.place.fs.open(file.place.path, "rb"))
        else:
            source = copies.path(file)
        array = stack.enter_context(h5py.File(source, "r", locking=False)).get(name)
        if array is None or len(array.shape) != len(slices):
            return None
        settings = array.id.get_create_plist()
        filters = [settings.get_filter(n)[0] for n in range(settings.get_nfilters())]
        short = any(part.stop > size for part, size in zip(slices, array.shape, strict=True))
        if short or not all(h5py.h5z.filter_avail(code) for code in filters):
            return None
        if filters in ([_DEFLATE], [_SHUFFLE, _DEFLATE]):
            values = _inflate(array, slices, shuffled=_SHUFFLE in filters)
            if values is not None:
                return values
        return array[slices]


def _inflate(array: h5py.Dataset, slices: tuple[slice, ...], *, shuffled: bool) -> Any:
    """None if a chunk was never written or skipped a filter."""
    shape, width = array.chunks, array.dtype.itemsize
    values = np.empty([part.stop - part.start for part in slices], array.dtype)
    chunk = np.empty(shape, array.dtype)
    interleaved = chunk.reshape(-1).view(np.uint8).reshape(-1, width)
    starts = (range(s.start - s.start % n, s.stop, n) for s, n in zip(slices, shape, strict=True))
    for corner in product(*starts):
        try:
            skipped, stored = array.id.read_direct_chunk(corner)
        except (OSError, RuntimeError):
            return None
        if skipped:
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
