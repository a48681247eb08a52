"""Small weather with known storms, and a way to compare catalogues."""

import numpy as np
import pandas as pd

from tests.storm_fields import rough
from windthrow.engine.grid import Grid
from windthrow.storage import parquet

PLAINS = Grid(lat0=5, lon0=0, dlat=0.25, dlon=0.25, rows=41, columns=81)
START = np.datetime64("2020-01-01T00")


def boxes(steps, *placed, background=5.0, grid=PLAINS):
    """Frames with boxes given as (step, rows, columns, value); rows and columns as (from, to)."""
    values = np.full((steps, *grid.shape), background, "f4")
    for step, rows, columns, value in placed:
        values[step, slice(*rows), slice(*columns)] = value
    return values


def restless(seed, grid, steps):
    """Random gust and pressure whose objects last, split and merge."""
    return {
        "gust": rough(seed, grid, steps, smooth=1.2),
        "pressure": 1016 - rough(seed + 1, grid, steps, smooth=2),
    }


def tables(catalogue):
    found = {
        name: getattr(catalogue, name) for name in ("objects", "tracks", "links", "storms", "gaps")
    }
    footprints = parquet.read(catalogue.output, "footprints").astype({"storm_id": "str"})
    return found | {
        "footprints": footprints.sort_values(["storm_id", "lat", "lon"], ignore_index=True)
    }


def assert_same(one, other):
    expected = tables(other)
    for name, table in tables(one).items():
        pd.testing.assert_frame_equal(table, expected[name], check_exact=True, obj=name)
