"""One field of one block as a Zarr v3 shard: Blosc chunks, then their offsets and lengths.

Chunks are decoded straight into a reused buffer, several times faster than through zarr-python.
"""

import threading
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import numpy as np
from numcodecs import blosc
from numpy.typing import NDArray

from windthrow.storage.cube.layout import Field, Layout
from windthrow.storage.location import Bytes

_NO_CHUNK = np.iinfo(np.uint64).max
_LEVEL = 5
_BLOCK_BYTES = 0
_LITTLE_ENDIAN = {"name": "bytes", "configuration": {"endian": "little"}}
_spare = threading.local()

# Tasks are the unit of parallelism. Blosc's own threads would also serialise them on a lock.
blosc.use_threads = False


def codecs(dtype: str) -> list[dict[str, Any]]:
    """The Zarr codecs that `compress` implements."""
    settings = {"cname": "lz4", "clevel": _LEVEL, "shuffle": "shuffle", "blocksize": _BLOCK_BYTES}
    size = {"typesize": np.dtype(dtype).itemsize}
    return [_LITTLE_ENDIAN, {"name": "blosc", "configuration": settings | size}]


def shard_codecs(layout: Layout, field: Field) -> list[dict[str, Any]]:
    configuration = {
        "chunk_shape": layout.chunk_shape,
        "codecs": codecs(field.dtype),
        "index_codecs": [_LITTLE_ENDIAN],
        "index_location": "end",
    }
    return [{"name": "sharding_indexed", "configuration": configuration}]


def compress(values: NDArray[Any]) -> bytes:
    return blosc.compress(np.ascontiguousarray(values), b"lz4", _LEVEL, blosc.SHUFFLE, _BLOCK_BYTES)


def encode(layout: Layout, field: Field, values: NDArray[Any], held: NDArray[np.bool_]) -> bytes:
    """A shard of a whole block's values. Chunks with no `held` frame are left out."""
    steps, rows, _ = layout.chunk_shape
    index = np.full((layout.block_steps // steps, layout.bands, 2), _NO_CHUNK, dtype="<u8")
    chunks, offset = [], 0
    for group, band in np.ndindex(index.shape[:2]):
        frames = slice(group * steps, (group + 1) * steps)
        if not held[frames].any():
            continue
        chunk = values[frames, band * rows : (band + 1) * rows].astype(field.dtype, copy=False)
        if short := rows - chunk.shape[1]:
            chunk = np.pad(chunk, ((0, 0), (0, short), (0, 0)), constant_values=field.fill_value)
        chunks.append(compress(chunk))
        index[group, band] = offset, len(chunks[-1])
        offset += len(chunks[-1])
    return b"".join([*chunks, index.tobytes()])


def decode(
    shard: Bytes, layout: Layout, field: Field, steps: range, rows: range
) -> Iterator[tuple[int, NDArray[Any]]]:
    """Yield a first step and the frames from it, which are valid until the next are yielded."""
    length, height, width = layout.chunk_shape
    groups = layout.block_steps // length
    data = memoryview(shard)
    index = np.frombuffer(data[-16 * groups * layout.bands :], "<u8").reshape(groups, -1, 2)
    bands = range(rows.start // height, -(-rows.stop // height))
    shape = (length, len(bands) * height, width)
    top = rows.start - bands.start * height
    with borrowed(int(np.prod(shape)) * np.dtype(field.dtype).itemsize) as memory:
        frames = np.frombuffer(memory, field.dtype).reshape(shape)
        for group in range(steps.start // length, -(-steps.stop // length)):
            for place, band in enumerate(bands):
                # Contiguous, since only a chunk of a single frame is ever a band of rows.
                target = frames[:, place * height : (place + 1) * height]
                offset, size = index[group, band].tolist()
                if offset == _NO_CHUNK:
                    target[...] = field.fill_value
                else:
                    blosc.decompress(data[offset : offset + size], target)
            first = max(steps.start, group * length)
            wanted = slice(first - group * length, steps.stop - group * length)
            yield first, frames[wanted, top : top + len(rows)]


@contextmanager
def borrowed(size: int) -> Iterator[memoryview]:
    """Memory that this thread used before: fresh pages cost as much as decoding into them."""
    free: list[NDArray[np.uint8]] = vars(_spare).setdefault("buffers", [])
    free.sort(key=len)
    place = next((n for n, buffer in enumerate(free) if len(buffer) >= size), None)
    if place is None:
        del free[-1:]
        buffer = np.empty(size + size // 4, np.uint8)
    else:
        buffer = free.pop(place)
    try:
        yield buffer.data[:size]
    finally:
        free.append(buffer)
