"""The outages of storm objects, and their damage classes (Tervo et al. 2021, section 3.3)."""

from typing import TYPE_CHECKING

import numpy as np
from numpy.typing import ArrayLike, NDArray

if TYPE_CHECKING:
    import geopandas as gpd
    import pandas as pd

LOW_DAMAGE_SHARE = 0.8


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
    touched = network.sindex.query(shapes, predicate="intersects")
    pairs = pd.DataFrame({"object": touched[0], "region": touched[1]})
    pairs["time"] = objects["time"].array[touched[0]]
    over = pairs[["object", "time"]].drop_duplicates()
    if len(over):
        origin = over["time"].min()
        first, last = outages["start"].searchsorted([origin - step, over["time"].max()])
        outages = outages.iloc[first:last]
        stamps = origin + ((outages["start"] - origin) // step + 1) * step
        outages = outages.assign(time=stamps.astype(over["time"].dtype), outage=outages.index)
        if "region" in outages:
            hits = pairs.merge(outages, on=["time", "region"])
        else:
            hits = over.merge(outages, on="time")
            hits = hits[shapely.intersects_xy(shapes[hits["object"]], hits["lon"], hits["lat"])]
        over = pd.concat([over.assign(outage=-1), hits[["object", "outage"]]])
    ids = objects["object_id"].array[over["object"].to_numpy()]
    return pd.DataFrame({"object_id": ids, "outage": np.asarray(over.get("outage", []), np.int64)})
