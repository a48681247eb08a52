"""How a cube is cut into blocks and chunks, and what its fields are."""

import dataclasses
from dataclasses import asdict, dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from windthrow.engine.grid import Grid
from windthrow.engine.times import TimeAxis

MIB = 2**20
# A chunk decodes within the processor's cache, where the kernels then find it.
CHUNK_BYTES = 2 * MIB
# Each candidate length of a block, in steps, with the most that one of its fields may take.
_BLOCK_BUDGETS = ((120, 32 * MIB), (48, 32 * MIB), *((n, 100 * MIB) for n in (24, 12, 6, 3, 2)))


@dataclass(frozen=True, kw_only=True)
class Field:
    """A stored array. `fill` means missing: None stands for NaN, and integers need their own."""

    dtype: str = "float32"
    fill: int | None = None
    attrs: dict[str, Any] = dataclasses.field(default_factory=dict)

    def __post_init__(self) -> None:
        if (self.fill is None) != (np.dtype(self.dtype).kind == "f"):
            raise ValueError("Floating fields are filled with NaN, and integers with `fill`")

    @property
    def fill_value(self) -> float:
        return np.nan if self.fill is None else self.fill

    def missing(self, values: NDArray[Any]) -> NDArray[np.bool_]:
        return np.isnan(values) if self.fill is None else values == self.fill


@dataclass(frozen=True, kw_only=True)
class Layout:
    """A block is `block_steps` frames. A chunk is some whole frames, or a band of rows of one."""

    grid: Grid
    axis: TimeAxis
    block_steps: int
    chunk_steps: int
    chunk_rows: int

    @classmethod
    def choose(cls, grid: Grid, axis: TimeAxis, *, block_steps: int | None = None) -> Layout:
        frame = grid.rows * grid.columns * 4
        steps = block_steps or next((n for n, most in _BLOCK_BUDGETS if n * frame <= most), 1)
        fitting = [n for n in range(1, steps + 1) if steps % n == 0 and n * frame <= CHUNK_BYTES]
        bands = -(-frame // CHUNK_BYTES)
        return cls(
            grid=grid,
            axis=axis,
            block_steps=steps,
            chunk_steps=max(fitting, default=1),
            chunk_rows=-(-grid.rows // bands),
        )

    @classmethod
    def from_json(cls, stored: dict[str, Any]) -> Layout:
        values: dict[str, Any] = {
            "grid": Grid(**stored["grid"]),
            "axis": TimeAxis(**stored["axis"]),
        }
        return cls(**stored | values)

    def to_json(self) -> dict[str, Any]:
        return asdict(self)

    @property
    def bands(self) -> int:
        return -(-self.grid.rows // self.chunk_rows)

    @property
    def block_shape(self) -> tuple[int, int, int]:
        return self.block_steps, *self.grid.shape

    @property
    def chunk_shape(self) -> tuple[int, int, int]:
        return self.chunk_steps, self.chunk_rows, self.grid.columns

    def block_times(self, index: int) -> NDArray[np.datetime64]:
        return self.axis.times(index * self.block_steps + np.arange(self.block_steps))
