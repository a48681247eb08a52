"""A regular grid, saved as areas for any other command."""

import tempfile
from collections.abc import Sequence
from pathlib import Path

import geopandas as gpd

from windthrow.engine.areas.cells import Box
from windthrow.engine.errors import InputError
from windthrow.pipelines.runtime import summary
from windthrow.storage.areas import AreaSource, grid_areas, read_areas
from windthrow.storage.location import Location, Source


def grid(
    cell_km: float | Sequence[float],
    *,
    bbox: Box | None = None,
    over: AreaSource | None = None,
    to: Source | None = None,
) -> gpd.GeoDataFrame:
    """Cells of one size, or of a width and a height, over a box or over other areas.

    They are named in the column `area`, and saved to a .parquet, .geojson or .gpkg file.
    """
    covered = None if over is None else read_areas(over, id=None)
    cells = grid_areas(cell_km, bbox=bbox, over=covered).frame
    if to is not None:
        file = Location.of(to)
        suffix = Path(file.name.lower()).suffix
        if suffix not in (".parquet", ".geojson", ".gpkg"):
            raise InputError(f"{file} has no known format. Use .parquet, .geojson or .gpkg.")
        with tempfile.TemporaryDirectory(prefix="windthrow-") as folder:
            copy = Path(folder, f"grid{suffix}")
            (cells.to_parquet if suffix == ".parquet" else cells.to_file)(copy)
            file.write(copy.read_bytes())
        summary.count("grid", "cells written", len(cells))
    return cells
