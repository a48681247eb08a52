"""The outages of storm objects, and their damage classes (Tervo et al. 2021, section 3.3)."""

from typing import TYPE_CHECKING

import numpy as np
from numpy.typing import ArrayLike, NDArray

if TYPE_CHECKING:
    import geopandas as gpd
    import pandas as pd

LOW_DAMAGE_SHARE = 0.8
_SAMPLES = (32, 1024)


def class_limit(counts: ArrayLike) -> float:
    """The count at which class 2 starts: the lowest that leaves 80 % of damaging objects below."""
    values = np.asarray(counts, dtype=np.float64)
    damaging = values[values > 0]
    if not len(damaging):
        return np.inf
    highest_low = np.quantile(damaging, LOW_DAMAGE_SHARE, method="inverted_cdf")
    return float(np.floor(highest_low) + 1)


def damage_classes(counts: ArrayLike, limit: float) -> NDArray[np.int8]:
    """0 for no outage, 2 for `limit` or more, and 1 between."""
    values = np.asarray(counts)
    return np.where(values >= limit, 2, values > 0).astype(np.int8)


def attribute(
    objects: "gpd.GeoDataFrame",
    outages: "pd.DataFrame",
    network: "gpd.GeoSeries",
    step: "pd.Timedelta",
) -> "pd.DataFrame":
    """A row for each object over the network, and for each of its outages.

    `outage` is a label of `outages`, or -1 in the row that every such object has. An outage belongs
    to the objects stamped T if it starts in [T - step, T), and lies in the outline as `lon` and
    `lat` or in a `region` (a position in `network`) that the outline touches.
    """
    import pandas as pd
    import shapely

    shapes = np.asarray(objects.geometry.array)
    shapely.prepare(shapes)
    touching = np.flatnonzero(_touching(shapes, network))
    over = pd.DataFrame({"object": touching, "time": objects["time"].array[touching]})
    if len(over):
        origin = over["time"].min()
        first, last = outages["start"].searchsorted([origin - step, over["time"].max()])
        outages = outages.iloc[first:last]
        stamps = origin + ((outages["start"] - origin) // step + 1) * step
        outages = outages.assign(time=stamps.astype(over["time"].dtype), outage=outages.index)
        hits = over.merge(outages, on="time")
        outlines = shapes[hits["object"]]
        if "region" in outages:
            hits = hits[shapely.intersects(outlines, np.asarray(network.array)[hits["region"]])]
        else:
            hits = hits[shapely.intersects_xy(outlines, hits["lon"], hits["lat"])]
        over = pd.concat([over.assign(outage=-1), hits[["object", "outage"]]])
    ids = objects["object_id"].array[over["object"].to_numpy()]
    return pd.DataFrame({"object_id": ids, "outage": np.asarray(over.get("outage", []), np.int64)})


def _touching(shapes: NDArray[np.object_], network: "gpd.GeoSeries") -> NDArray[np.bool_]:
    """Large objects meet most regions, so ever larger samples settle them before all are tried."""
    found = np.zeros(len(shapes), bool)
    samples = [network.iloc[:: len(network) // size] for size in _SAMPLES if size < len(network)]
    for regions in (*samples, network):
        rest = np.flatnonzero(~found)
        found[rest[regions.sindex.query(shapes[rest], predicate="intersects")[0]]] = True
    return found
