"""Regular longitude-latitude grids, as values."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

EARTH_RADIUS_KM = 6371.0088

# Two grids are the same when no centre differs by more than this share of a cell. It absorbs
# coordinates that were stored as float32.
SAME_PLACE_CELLS = 0.01


@dataclass(frozen=True, kw_only=True)
class Grid:
    """Rows run north to south and columns west to east, in degrees on WGS 84.

    `lat0` and `lon0` are the centre of the north-west cell, with `lon0` in [-180, 180).
    A region that crosses the antimeridian keeps counting past 180.
    """

    lat0: float
    lon0: float
    dlat: float
    dlon: float
    rows: int
    columns: int

    @property
    def shape(self) -> tuple[int, int]:
        return self.rows, self.columns

    @property
    def lats(self) -> NDArray[np.float64]:
        return np.round(self.lat0 - self.dlat * np.arange(self.rows, dtype=np.float64), 10)

    @property
    def lons(self) -> NDArray[np.float64]:
        return np.round(self.lon0 + self.dlon * np.arange(self.columns, dtype=np.float64), 10)

    @property
    def wraps(self) -> bool:
        """Whether the last column touches the first."""
        return abs(self.columns * self.dlon - 360) < SAME_PLACE_CELLS * self.dlon

    @property
    def bounds(self) -> tuple[float, float, float, float]:
        """West, south, east and north edges of the outer cells, not clipped at the poles."""
        west, north = self.lon0 - self.dlon / 2, self.lat0 + self.dlat / 2
        return west, north - self.rows * self.dlat, west + self.columns * self.dlon, north

    @property
    def transform(self) -> tuple[float, float, float, float, float, float]:
        """The coefficients of rasterio's `Affine`."""
        west, _, _, north = self.bounds
        return self.dlon, 0.0, west, 0.0, -self.dlat, north

    @property
    def lat_edges(self) -> NDArray[np.float64]:
        """The `rows + 1` parallels between rows, clipped at the poles."""
        return np.clip(self.lat0 - self.dlat * (np.arange(self.rows + 1) - 0.5), -90.0, 90.0)

    @property
    def cell_area_km2(self) -> NDArray[np.float64]:
        """The true area on the sphere of one cell in each row."""
        bands = -np.diff(np.sin(np.radians(self.lat_edges)))
        return EARTH_RADIUS_KM**2 * np.radians(self.dlon) * bands

    def matches(self, other: Grid) -> bool:
        """Whether both grids have the same cells."""
        if self.shape != other.shape:
            return False
        tolerance = SAME_PLACE_CELLS * min(self.dlat, self.dlon)
        return bool(np.allclose(self.bounds, other.bounds, rtol=0, atol=tolerance))

    def __str__(self) -> str:
        return (
            f"{self.rows} x {self.columns} cells of {self.dlat:g} x {self.dlon:g} degrees, "
            f"lat {self.lats[-1]:g} to {self.lat0:g}, lon {self.lon0:g} to {self.lons[-1]:g}"
        )
