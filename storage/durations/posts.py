"""The user's table of posts. Their text goes no further than the encoder."""

import re
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import shapely
from numpy.typing import NDArray

from windthrow.engine.durations.inputs import Posts
from windthrow.engine.errors import InputError
from windthrow.storage.durations.sources import TIME, Reader
from windthrow.storage.parquet import TIME as UTC_TIME
from windthrow.storage.tables import (
    TableSource,
    describe,
    find_column,
    header_key,
    read_batches,
    read_header,
    refuse,
    to_numbers,
)
from windthrow.storage.tables.headers import Column

MAX_POSTS, MAX_PLATFORMS = 10_000_000, 4
READY = "ready embeddings"
_PLATFORM, _TEXT = ("platform", "source"), ("text", "body", "content", "message")
_LON, _LAT = ("lon", "longitude", "lng"), ("lat", "latitude")
_BATCH_BYTES = 2**20
_UNEVEN = (
    "a platform's embeddings must be numbers under 65,000, as many for each post. Give a list in "
    "the column 'embedding', or the columns embedding_0, embedding_1 and so on."
)
_NUMBERED = re.compile(r"embedding(\d+)")
# A platform's name also names its layer and its variant in the ablations.
_RESERVED = ("weather", "forecast", "lightning", "outages", "lines", "network", "neither")


@dataclass(frozen=True)
class Posted:
    """One platform's posts in order of area and time, with `texts` or else `vectors`."""

    area: NDArray[np.intp]
    time: NDArray[np.int64]
    texts: pd.Series | None
    vectors: NDArray[np.float16] | None

    def within(self, span: tuple[int, int]) -> Posted:
        rows = (self.time >= span[0]) & (self.time <= span[1])
        columns: Any = (None if column is None else column[rows] for column in vars(self).values())
        return Posted(*columns)

    def embedded(self, encode: Callable[[Sequence[str]], NDArray[np.float16]]) -> Posts:
        """Each distinct text is encoded once, among others of its length."""
        if self.texts is None:
            assert self.vectors is not None
            return Posts(self.area, self.time, self.vectors)
        which, distinct = pd.factorize(self.texts)
        order = np.argsort(distinct.str.len(), kind="stable")
        return Posts(self.area, self.time, encode(list(distinct[order]))[np.argsort(order)[which]])


def read_posts(source: TableSource, reader: Reader, shapes: NDArray | None) -> dict[str, Posted]:
    """By platform. `shapes` are the areas', for posts that are placed by `lon` and `lat`."""
    name, header = describe(source), read_header(source, expected=[TIME, _PLATFORM])
    numbered = {int(n[1]): c for c in header if (n := _NUMBERED.fullmatch(header_key(c)))}
    columns = [numbered[n] for n in sorted(numbered)]
    content: Sequence[Column] = columns or [
        "embedding" if find_column(header, "embedding") else _TEXT
    ]
    by_id = find_column(header, reader.area) or not find_column(header, _LON)
    required: list[Column] = [
        TIME,
        _PLATFORM,
        *([reader.area] if by_id else [_LON, _LAT]),
        *content,
    ]
    text = [column for column in (reader.area, _PLATFORM, _TEXT) if column in required]
    parts: dict[str, list[Posted]] = defaultdict(list)
    count = 0
    for table in read_batches(source, text=text, required=required, batch_bytes=_BATCH_BYTES):
        if (count := count + len(table)) > MAX_POSTS:
            raise InputError(f"{name} has over {MAX_POSTS:,} posts. Give a shorter period.")
        area = reader.positions(table["area"]) if by_id else _holding(table, shapes, name)
        for platform, posts in _by_platform(table, area, columns, reader, name):
            parts[platform].append(posts)
        if len(parts) > MAX_PLATFORMS:
            raise InputError(f"{name} has over {MAX_PLATFORMS} platforms. Join some, or drop them.")
    if not parts:
        raise InputError(f"{name} has no post in any area. Check its places against the areas.")
    return {platform: _joined(parts.pop(platform), name) for platform in sorted(parts)}


def _by_platform(
    table: pd.DataFrame, area: NDArray[np.intp], columns: list[str], reader: Reader, name: str
) -> Iterator[tuple[str, Posted]]:
    content = columns[0] if columns else "text" if "text" in table else "embedding"
    kept = (area >= 0) & table[content].notna().to_numpy()
    reader.dropped["posts outside the areas"] += int((area < 0).sum())
    reader.dropped["empty posts"] += int(((area >= 0) & ~kept).sum())
    table, area = table[kept], area[kept]
    time = reader.seconds(table["time"], name)
    for platform, rows in table.groupby(_platforms(table, name)).indices.items():
        part = table.iloc[rows]
        vectors = None if content == "text" else _vectors(part, columns, name)
        yield platform, Posted(area[rows], time[rows], part.get("text"), vectors)


def _joined(parts: list[Posted], name: str) -> Posted:
    area, time = np.concatenate([p.area for p in parts]), np.concatenate([p.time for p in parts])
    order = np.lexsort((time, area))
    if not (vectors := [part.vectors for part in parts if part.vectors is not None]):
        texts = pd.concat([part.texts for part in parts])
        return Posted(area[order], time[order], texts.iloc[order], None)
    if len({part.shape[1] for part in vectors}) > 1:
        raise InputError(f"{name}: {_UNEVEN}")
    return Posted(area[order], time[order], None, np.vstack(vectors)[order])


def platform_name(name: str) -> str:
    key = header_key(name)
    return "twitter" if key == "x" else key


def _platforms(table: pd.DataFrame, name: str) -> NDArray[np.object_]:
    cells = table["platform"]
    names = cells.map({cell: platform_name(cell) for cell in cells.dropna().unique()})
    unfit = names.isna() | names.isin(_RESERVED)
    refuse(cells, unfit, source=name, problem="is no platform. Write one such as reddit.")
    return names.to_numpy(object)


def _holding(table: pd.DataFrame, shapes: NDArray | None, name: str) -> NDArray[np.intp]:
    if shapes is None:
        raise InputError(f"{name} places its posts by lon and lat. Give the areas with --areas.")
    points = shapely.points(*(to_numbers(table[column], source=name) for column in ("lon", "lat")))
    area, shape = shapely.STRtree(points).query(shapes, predicate="intersects")
    found = np.full(len(table), -1, np.intp)
    found[shape] = area
    return found


def _vectors(table: pd.DataFrame, columns: list[str], name: str) -> NDArray[np.float16]:
    try:
        cells = [to_numbers(table[column], source=name) for column in columns]
        with np.errstate(over="ignore"):
            if columns:
                vectors = np.array(cells, np.float16).T.copy()
            else:
                vectors = np.array(table["embedding"].tolist(), np.float16)
    except InputError:
        raise
    except ValueError, TypeError:
        vectors = np.zeros(0, np.float16)
    if vectors.ndim != 2 or not vectors.size or not np.isfinite(vectors).all():
        raise InputError(f"{name}: {_UNEVEN}")
    return vectors


def posts_table(platform: str, posts: Posts, ids: list[str]) -> pa.Table:
    """As `read_posts` reads ready embeddings."""
    offsets = np.arange(0, posts.vectors.size + 1, posts.vectors.shape[1])
    return pa.table(
        {
            "area": pa.array(ids).take(posts.area),
            "time": pa.array(posts.time.astype("M8[s]").astype("M8[us]"), UTC_TIME),
            "platform": pa.repeat(platform, len(posts.area)),
            "embedding": pa.LargeListArray.from_arrays(offsets, pa.array(posts.vectors.ravel())),
        }
    )


def posts_from(table: pa.Table, ids: list[str]) -> tuple[str, Posts]:
    """The inverse of `posts_table`."""
    area = pd.Index(ids).get_indexer(table["area"].to_pandas())
    time = table["time"].to_numpy().astype("M8[s]").view(np.int64)
    vectors = table["embedding"].combine_chunks().flatten().to_numpy().reshape(len(table), -1)
    return table["platform"][0].as_py(), Posts(area, time, vectors)
