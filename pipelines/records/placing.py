"""Each area's share of each distinct place in a record: an area's id, a point or a polygon."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import partial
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


@dataclass(kw_only=True)
class Placer:
    """Without `areas`, every id in the record is an area. `counts` and `remarks` are its report."""

    areas: "Areas | None"
    compute: Compute
    source: str
    population: Source | None = None
    counts: Counter[str] = field(default_factory=Counter)
    remarks: list[str] = field(default_factory=list)

    def match(self, ids: Sequence[str]) -> tuple[pd.Index, NDArray[np.int64]]:
        """The areas' ids, and the position of each of `ids` among them, or -1."""
        if self.areas is None:
            areas = pd.Index(sorted(set(ids)), dtype="str")
            return areas, areas.get_indexer(ids)
        areas = pd.Index(self.areas.ids, dtype="str")
        if set(ids) == {SYSTEM} and SYSTEM not in areas:
            if len(areas) > 1:
                raise InputError(
                    f"{self.source} has no column of places. Name it with --column area=NAME, or "
                    "lon=NAME and lat=NAME. For a whole system's totals, give one area or none."
                )
            return areas, np.zeros(len(ids), np.int64)
        match = match_ids(pd.Series(ids, dtype="str"), areas).require(self.source)
        self.counts["ids without an area"] += len(match.unmatched)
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
