"""One grid for many files, and each file's place on it."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import astuple, dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from windthrow.engine.grid import SAME_PLACE_CELLS, Grid

Box = tuple[float, float, float, float]
Window = tuple[slice, slice]
_ROUNDING_CELLS = 1e-6


def common_grid(grids: Sequence[Grid], bbox: Box | None = None) -> Grid:
    """The cells that most files share, over the box or else over all the files, in any order."""
    counts = Counter(grids)
    distinct = sorted(counts, key=astuple)
    families: dict[Grid, list[Grid]] = {}
    for grid in distinct:
        head = next((other for other in families if aligned(grid, other)), grid)
        families.setdefault(head, []).append(grid)
    family = max(families.values(), key=lambda members: sum(counts[grid] for grid in members))
    lattice = max(family, key=counts.__getitem__)
    left, _, _, top = lattice.bounds
    if bbox is None:
        edges = np.array([_bounds_beside(grid, lattice) for grid in distinct])
        (west, south), (east, north) = edges.min(axis=0)[:2], edges.max(axis=0)[2:]
        slack = 0.5  # A shifted file adds a row only if it fills most of it.
    else:
        west, south, east, north = bbox
        east += 360 * (east < west)
        turn = 360 * round((left + lattice.columns * lattice.dlon / 2 - (west + east) / 2) / 360)
        west, east, slack = west + turn, east + turn, SAME_PLACE_CELLS
    row = int(np.floor((top - north) / lattice.dlat + slack))
    column = int(np.floor((west - left) / lattice.dlon + slack))
    lon0 = lattice.lon0 + column * lattice.dlon
    return Grid(
        lat0=lattice.lat0 - row * lattice.dlat,
        lon0=lon0 - 360 * ((lon0 + 180) // 360),
        dlat=lattice.dlat,
        dlon=lattice.dlon,
        rows=max(int(np.ceil((top - south) / lattice.dlat - slack)) - row, 1),
        columns=max(int(np.ceil((east - left) / lattice.dlon - slack)) - column, 1),
    )


def _bounds_beside(grid: Grid, other: Grid) -> Box:
    """The grid's bounds, moved by whole turns to lie as near to the other as they can."""
    west, south, east, north = grid.bounds
    turn = 360 * round((other.bounds[0] + other.bounds[2] - west - east) / 720)
    return west + turn, south, east + turn, north


def aligned(grid: Grid, other: Grid) -> bool:
    """Whether the grid's cells are cells of the other, continued beyond its edges."""
    west, south, east, north = _bounds_beside(grid, other)
    columns = (np.array([west, east]) - other.bounds[0]) / other.dlon
    rows = (other.bounds[3] - np.array([north, south])) / other.dlat
    found = np.concatenate([columns, rows])
    whole = np.round(found[[0, 0, 2, 2]]) + np.array([0, grid.columns, 0, grid.rows])
    return bool(np.abs(found - whole).max() <= SAME_PLACE_CELLS)


@dataclass(frozen=True)
class Placement:
    """The window to read from a file, and the window of the store that it fills.

    For a shifted file, `shares` gives the part of each target row and column that each source
    row and column covers.
    """

    source: Window
    target: Window
    shares: tuple[Any, Any] | None

    def average(self, values: NDArray[np.float32]) -> NDArray[np.float32]:
        """Means by area. A cell is NaN unless more than half of it holds data."""
        if self.shares is None:
            return values
        valid = ~np.isnan(values)
        covered = self._total(valid)
        covered[covered <= 0.5 + _ROUNDING_CELLS] = np.nan
        return (self._total(np.where(valid, values, 0)) / covered).astype(np.float32)

    def worst(self, codes: NDArray[Any], *, bits: bool) -> NDArray[Any]:
        """Every bit, or the highest code, of the source cells that reach into each cell."""
        if self.shares is None:
            return codes
        combine = np.bitwise_or if bits else np.maximum
        for shares in self.shares:
            codes = combine.reduceat(codes[shares.indices], shares.indptr[:-1]).T
        return codes

    def _total(self, values: NDArray[Any]) -> NDArray[np.float64]:
        for shares in self.shares or ():
            values = (shares @ values.astype(np.float64)).T
        return values


def place(source: Grid, target: Grid) -> Placement | None:
    """Where a file lies on the store's grid, or None if it misses it."""
    west, _, _, north = _bounds_beside(source, target)
    exact = aligned(source, target)
    axes = []
    for start, size, count, length in (
        (target.bounds[3] - north, (source.dlat, target.dlat), source.rows, target.rows),
        (west - target.bounds[0], (source.dlon, target.dlon), source.columns, target.columns),
    ):
        edges = (start + size[0] * np.arange(count + 1)) / size[1]
        axes.append(_overlaps(np.round(edges) if exact else edges, length))
    if not all(len(cells) for cells, _, _ in axes):
        return None
    sources, targets = (
        (slice(rows[0], rows[-1] + 1), slice(columns[0], columns[-1] + 1))
        for rows, columns in ((axes[0][n].tolist(), axes[1][n].tolist()) for n in (0, 1))
    )
    if exact:
        return Placement(sources, targets, None)
    from scipy.sparse import csr_array

    rows, columns = (csr_array((share, (to - to[0], of - of[0]))) for of, to, share in axes)
    return Placement(sources, targets, (rows, columns))


def _overlaps(edges: NDArray[np.float64], length: int) -> tuple[NDArray[Any], ...]:
    """Source cell, target cell and length of each overlap, for edges in target cells."""
    cuts = np.union1d(edges, np.arange(length + 1))
    cuts = cuts[(cuts >= max(edges[0], 0)) & (cuts <= min(edges[-1], length))]
    share = np.diff(cuts)
    middle = (cuts[:-1] + share / 2)[share > _ROUNDING_CELLS]
    share = share[share > _ROUNDING_CELLS]
    return np.searchsorted(edges, middle) - 1, middle.astype(np.int64), share


def covered_share(windows: Sequence[Window], grid: Grid) -> float:
    """The share of the grid's cells that lie in any of the windows."""
    spans = np.array([[(side.start, side.stop) for side in window] for window in windows])
    rows, columns = np.unique(spans[:, 0]), np.unique(spans[:, 1])
    covered = np.zeros((len(rows) - 1, len(columns) - 1), bool)
    for down, across in spans:
        covered[slice(*rows.searchsorted(down)), slice(*columns.searchsorted(across))] = True
    return float(np.diff(rows) @ covered @ np.diff(columns) / (grid.rows * grid.columns))


def reaches_beyond(source: Grid, target: Grid) -> bool:
    """Whether a whole cell or more of the file lies outside the store."""
    west, south, east, north = np.subtract(_bounds_beside(source, target), target.bounds)
    return bool(max(-west, east) > 0.99 * target.dlon or max(-south, north) > 0.99 * target.dlat)
