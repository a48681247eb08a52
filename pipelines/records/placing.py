"""Each area's share of each distinct place in a record: an area's id, a point or a polygon."""

import difflib
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import partial
from itertools import islice
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd
import shapely
from numpy.typing import NDArray

from windthrow.engine.areas import connecticut_note, match_ids
from windthrow.engine.errors import InputError
from windthrow.engine.outages import allocation
from windthrow.pipelines.runtime.compute import Compute
from windthrow.storage.location import Source
from windthrow.storage.outages.layouts import SYSTEM

if TYPE_CHECKING:
    from windthrow.storage.areas import Areas

# Fewer polygons than this are split before Dask's DataFrames have been imported.
SHAPES_A_PARTITION = 20_000
_NAMES_SHOWN = 8
# The lengths of the Census codes of counties, tracts and block groups. Two digits name the state.
_CENSUS_DIGITS = ({5}, {11}, {12})


@dataclass(kw_only=True)
class Placer:
    """Without `areas`, every id in the record is an area. `counts` and `remarks` are its report.

    `strays` are the record's ids that match no area, but might mean one.
    """

    areas: "Areas | None"
    compute: Compute
    source: str
    population: Source | None = None
    counts: Counter[str] = field(default_factory=Counter)
    remarks: list[str] = field(default_factory=list)
    strays: list[str] = field(default_factory=list)

    def match(self, ids: Sequence[str]) -> tuple[pd.Index, NDArray[np.int64]]:
        """The areas' ids, and the position of each of `ids` among them, or -1."""
        if self.areas is None:
            areas = pd.Index(sorted(set(ids)), dtype="str")
            return areas, areas.get_indexer(ids)
        areas = pd.Index(self.areas.ids, dtype="str")
        if set(ids) == {SYSTEM} and len(areas) == 1:
            return areas, np.zeros(len(ids), np.int64)
        match = match_ids(pd.Series(ids, dtype="str"), areas).require(self.source)
        self.counts["ids without an area"] += len(match.unmatched)
        self.strays = _strays(match.unmatched, areas)
        if self.strays:
            unlisted = areas.delete(match.positions[match.found])
            named = (_with_nearest(name, unlisted, areas) for name in self.strays)
            self.remarks.append(f"No area has the id {some(named, len(self.strays))}.")
        self.remarks += filter(None, [connecticut_note(match, areas)])
        return areas, match.positions.astype(np.int64)

    def shares(self, places: NDArray[Any]) -> tuple[pd.Index, Any]:
        """The areas' ids, and a sparse matrix of places by areas."""
        from scipy import sparse

        if are_ids(places):
            areas, position = self.match(places.tolist())
            found = np.flatnonzero(position >= 0)
            entries = np.ones(len(found)), (found, position[found])
        else:
            areas, table = self._overlay(places)
            entries = table["share"], (table["shape"], table["area"])
        return areas, sparse.csr_array(entries, shape=(len(places), len(areas)))

    def _overlay(self, shapes: NDArray[Any]) -> tuple[pd.Index, pd.DataFrame]:
        if self.areas is None or (shapely.get_dimensions(self.areas.geometry) < 2).any():
            raise InputError(
                f"{self.source} places outages by points or polygons, so the areas must be "
                "polygons. Give them with --areas FILE --id COLUMN."
            )
        if shapely.is_missing(shapes).all():
            raise InputError(f"No outage in {self.source} has valid coordinates. Check the file.")
        people = None if self.population is None else partial(_people, self.population)
        table = allocate(shapes, self.areas.geometry, self.compute, people)
        if table.empty:
            raise InputError(
                f"No outage in {self.source} lies in any of the areas. Check that they are of "
                "the same region, and that longitude and latitude are not swapped."
            )
        return pd.Index(self.areas.ids, dtype="str"), table


def _strays(unmatched: list[str], areas: pd.Index) -> list[str]:
    """Without the Census codes of other states, of which a national table is full."""
    if not unmatched or not areas.str.isdigit().all():
        return unmatched
    if (digits := set(areas.str.len())) not in _CENSUS_DIGITS:
        return unmatched
    width, states = digits.pop(), set(areas.str[:2])
    return [
        name
        for name in unmatched
        if not (name.isdigit() and len(name) in (width - 1, width))
        or name.zfill(width)[:2] in states
    ]


def _with_nearest(name: str, *choices: pd.Index) -> str:
    """Codes that look alike are different places, so only names have a nearest."""
    for areas in () if name.isdigit() else choices:
        folded = dict(zip(areas.str.casefold(), areas, strict=True))
        if close := difflib.get_close_matches(name.casefold(), folded, n=1):
            return f"'{name}' (nearest: '{folded[close[0]]}')"
    return f"'{name}'"


def some(names: Any, count: int | None = None) -> str:
    """The first few names, and how many more there are. An iterator needs its `count`."""
    more = (len(names) if count is None else count) - _NAMES_SHOWN
    return ", ".join(islice(names, _NAMES_SHOWN)) + f" and {more:,} more" * (more > 0)


def are_ids(places: NDArray[Any]) -> bool:
    return len(places) > 0 and isinstance(places[0], str)


def _people(raster: Source, shapes: NDArray[Any]) -> NDArray[np.float64]:
    from windthrow.pipelines.places.rasters import population_in

    return np.nan_to_num(population_in(shapes, raster))


def allocate(
    shapes: NDArray[Any], areas: NDArray[Any], compute: Compute, people: Any = None
) -> pd.DataFrame:
    """`allocation.shares` in parallel, over partitions that each hold neighbouring shapes."""
    present = np.flatnonzero(~shapely.is_missing(shapes) & ~shapely.is_empty(shapes))
    partitions = int((shapely.get_dimensions(shapes) == 2).sum()) // SHAPES_A_PARTITION + 1
    outlines = shapely.to_wkb(areas), shapely.bounds(areas)
    if partitions == 1:
        return _partition_shares(pd.DataFrame({"geometry": shapes}).iloc[present], outlines, people)
    import dask
    import dask_geopandas
    import geopandas as gpd

    frame = gpd.GeoDataFrame(geometry=shapes[present], index=present, crs="EPSG:4326")
    frame = frame.iloc[np.argsort(frame.hilbert_distance().to_numpy(), kind="stable")]
    lazy = dask_geopandas.from_geopandas(frame, npartitions=partitions, sort=False)
    shared = dask.delayed(outlines, traverse=False)
    parts = [dask.delayed(_partition_shares)(part, shared, people) for part in lazy.to_delayed()]
    where = {"scheduler": compute.client or "threads", "num_workers": compute.workers}
    return pd.concat(dask.compute(*parts, **where), ignore_index=True)


def _partition_shares(frame: pd.DataFrame, outlines: Any, people: Any) -> pd.DataFrame:
    """Areas arrive as bytes, since GEOS prepares a geometry in place and threads share memory."""
    shapes, (areas, boxes) = np.asarray(frame["geometry"].array, object), outlines
    box = shapely.total_bounds(shapes) if len(shapes) else np.full(4, np.nan)
    near = np.flatnonzero(((boxes[:, :2] <= box[2:]) & (boxes[:, 2:] >= box[:2])).all(axis=1))
    found = allocation.shares(shapes, shapely.from_wkb(areas[near]), people)
    return found.assign(shape=frame.index[found["shape"]], area=near[found["area"]])
