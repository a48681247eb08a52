"""The weather store's format, and what its records say of each frame."""

from collections.abc import Collection, Iterable, Mapping

import numpy as np
from numpy.typing import NDArray

from windthrow.engine.weather.merging import EXACT
from windthrow.storage.cube import Block, Cube, cube_format
from windthrow.storage.location import Location
from windthrow.storage.publishing import Output

WEATHER = cube_format("weather", version=1)
_EXACT_MARK = "0"


def find_store(place: Location) -> Cube | None:
    """The store, if it holds any data."""
    return Cube.holding_data(Output.find(place, WEATHER))


def status_along(cube: Cube, field: str) -> NDArray[np.uint8]:
    """The field's status at every step of the axis."""
    return statuses_along(cube, [field], lost={})[field]


def statuses_along(
    cube: Cube, fields: Iterable[str], *, lost: Mapping[str, Collection[int]]
) -> dict[str, NDArray[np.uint8]]:
    """`status_along` in one pass for several fields. A field's `lost` blocks count as absent."""
    alike: dict[tuple[tuple[str, str], ...], list[int]] = {}
    for name, piece in cube.output.pieces.items():
        if texts := piece.meta.get("status"):
            alike.setdefault(tuple(texts.items()), []).append(int(name))
    steps, found = cube.layout.block_steps, {}
    for field in fields:
        status = np.zeros((-(-len(cube.layout.axis) // steps), steps), np.uint8)
        for indexes in alike.values():
            status[indexes] = cube.block(indexes[0]).status(field)
        status[list(lost.get(field, ()))] = 0
        found[field] = status.ravel()
    return found


def grades_of(block: Block, field: str) -> NDArray[np.int8]:
    """How finely each frame was packed at its source; see `engine.weather.merging`."""
    text = block.meta.get("grades", {}).get(field, _EXACT_MARK)
    marks = np.frombuffer(text.encode(), np.int8) - np.int8(ord(_EXACT_MARK) - EXACT)
    return np.resize(marks, block.layout.block_steps)


def grades_text(grades: NDArray[np.int8], held: NDArray[np.bool_]) -> str:
    """A character a frame, or one for all."""
    marks = np.where(held, grades, EXACT) + np.int8(ord(_EXACT_MARK) - EXACT)
    distinct = np.unique(marks[held])
    return (distinct if len(distinct) == 1 else marks).astype(np.int8).tobytes().decode()
