"""Small files that stack several tables, as Open-Meteo's CSV does."""

import re
from collections.abc import Sequence
from itertools import pairwise

import pandas as pd

from windthrow.storage.location import Location
from windthrow.storage.tables import delimited
from windthrow.storage.tables.headers import Column, Wanted
from windthrow.storage.tables.reading import MAX_TEXT_BYTES, data_rows, typed
from windthrow.storage.tables.values import decimal_mark


def read_sections(file: Location, *, first: Sequence[Column], later: str) -> list[pd.DataFrame]:
    """The table with the columns `first`, then each one whose header has the column `later`."""
    content = delimited.read_whole(file, MAX_TEXT_BYTES)
    word = re.compile(
        rb"(?:^|[,;\t|\r])[ \"]*%s[ \"]*(?:[,;\t|\r]|$)" % later.encode(), re.I | re.M
    )
    starts = [
        max(content.rfind(end, 0, found.start() + 1) for end in (b"\n", b"\r")) + 1
        for found in word.finditer(content)
    ]
    frames: list[pd.DataFrame] = []
    marks, line = [], 0
    for start, stop in pairwise([0, *starts, len(content)]):
        part, wanted = content[start:stop], Wanted([later] if frames else first)
        layout = delimited.layout_of(part, file, wanted)
        names = wanted.rename(layout.header, file)
        keep = [name for name in names if name]
        rows = delimited.frame_of(
            part[layout.offset :] or b"\n", file, layout, names, keep, (), line + layout.line
        )
        frames.append(data_rows(rows))
        marks.append(layout.decimal)
        line += len(part.splitlines())
    mark = decimal_mark((frame[name] for frame in frames for name in frame), marks[0])
    for frame in frames:
        frame.attrs = {"decimal": mark}
    return [typed(frame, (), guess=True) for frame in frames]
