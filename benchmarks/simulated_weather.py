"""Simulated ERA5-like weather: drifting patterns with fine noise, packed to 16 bits as ERA5 is."""

import os

import numpy as np
from scipy import ndimage

from windthrow.engine.grid import Grid
from windthrow.engine.times import TimeAxis
from windthrow.storage.cube import FINAL, Cube, CubeWriter, Field, Layout, stage_block
from windthrow.storage.cube.blocks import block_name, shard_path
from windthrow.storage.publishing.pieces import Piece, staged_name
from windthrow.storage.weather.store import WEATHER

EUROPE = Grid(lat0=72, lon0=-25, dlat=0.25, dlon=0.25, rows=161, columns=281)
GLOBE = Grid(lat0=90, lon0=-180, dlat=0.25, dlon=0.25, rows=721, columns=1440)
HOURLY = TimeAxis(step=3600)
# Mean, deviation, and the size of the patterns in cells. Europe gets about 20 objects a frame.
FIELDS = {
    "gust": (11.5, 4.5, 9),
    "pressure": (1010, 11, 26),
    "wind_u": (2, 5, 12),
    "wind_v": (0, 5, 12),
    "temperature": (8, 8, 20),
    "dewpoint": (4, 7, 20),
    "surface_pressure": (990, 25, 10),
    "water_vapour": (18, 6, 12),
    "cape": (20, 120, 6),
    "boundary_layer_height": (700, 300, 8),
    "precipitation": (-0.2, 0.6, 6),
    "cloud_cover": (0.6, 0.35, 8),
}
_NEVER_NEGATIVE = ("gust", "cape", "precipitation", "cloud_cover", "boundary_layer_height")


def frames(name, grid, hours, *, size=None, gust_shift=0.0):
    """Two smooth patterns slide over each other, so that objects move, split and merge."""
    mean, deviation, usual = FIELDS[name]
    random = np.random.default_rng(list(FIELDS).index(name))
    tile = (grid.rows + 97, grid.columns if grid.wraps else grid.columns + 120)
    patterns = []
    for _ in range(2):
        spectrum = np.fft.rfft2(random.normal(size=tile))
        smooth = np.fft.irfft2(ndimage.fourier_gaussian(spectrum, size or usual, tile[1]), tile)
        pattern = smooth / smooth.std() + 0.01 * random.normal(size=tile)
        patterns.append(np.tile(pattern * deviation / 2**0.5, (2, 2)).astype("f4"))
    values = np.empty((len(hours), *grid.shape), "f4")
    for frame, hour in zip(values, hours, strict=True):
        shifts = ((0, -2 * hour % tile[1]), (hour // 2 % tile[0], -hour % tile[1]))
        views = [
            p[y : y + grid.rows, x : x + grid.columns]
            for p, (y, x) in zip(patterns, shifts, strict=True)
        ]
        np.add(*views, out=frame)
    values += mean + (gust_shift if name == "gust" else 0)
    if name in _NEVER_NEGATIVE:
        np.maximum(values, 0, out=values)
    step = np.float32(2.0 ** np.ceil(np.log2(10 * deviation / 2**16)))
    return np.round(values / step) * step


def write_store(path, grid, hours, *, fields=tuple(FIELDS), distinct_blocks=None, **options):
    """`hours` of weather from a block's start in 2010.

    With `distinct_blocks`, later blocks are hard links to the first few, which saves disk.
    """
    layout = Layout.choose(grid, HOURLY)
    length = layout.block_steps
    first = int(HOURLY.floor(np.datetime64("2010-01-06"))) // length
    with CubeWriter(path, WEATHER) as writer:
        cube = writer.define(layout, {name: Field() for name in fields}, {"title": "SIMULATED"})
        pieces = []
        for n in range(-(-hours // length)):
            if distinct_blocks and n >= distinct_blocks:
                writer.record(_linked(cube, pieces[n % distinct_blocks], first + n))
                continue
            steps = range(n * length, (n + 1) * length)
            status = np.full(length, FINAL, np.uint8)
            content = ((name, frames(name, grid, steps, **options), status) for name in fields)
            pieces.append(stage_block(cube.block(first + n), "simulated", content))
            writer.record(pieces[-1])
        return Cube(writer.finish())


def _linked(cube, piece, index):
    folder, files = cube.output.folder, {}
    for path, (digest, size) in piece.files.items():
        copy = shard_path(path.partition("/")[0], index)
        os.link((folder.root / path).path, (folder.staging / staged_name(copy, digest)).path)
        files[copy] = digest, size
    return Piece(block_name(index), piece.key, files, piece.meta)
