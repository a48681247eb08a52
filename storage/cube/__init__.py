"""Rasters through time as Zarr v3, one checked file for each field and block of time."""

from windthrow.storage.cube.blocks import ABSENT, FINAL, PRELIMINARY, Block, stage_block
from windthrow.storage.cube.layout import Field, Layout
from windthrow.storage.cube.store import Cube, CubeWriter, cube_format

__all__ = [
    "ABSENT",
    "FINAL",
    "PRELIMINARY",
    "Block",
    "Cube",
    "CubeWriter",
    "Field",
    "Layout",
    "cube_format",
    "stage_block",
]
