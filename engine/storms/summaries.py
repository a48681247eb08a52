"""One row for each storm."""

import struct

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from windthrow.engine.storms.footprints import Footprints
from windthrow.engine.storms.ids import Ids, Serials
from windthrow.engine.storms.objects import Columns


def summarise(
    objects: Columns, footprints: Footprints, ids: Ids, base: int | None, unseen: dict[str, Serials]
) -> pa.Table:
    """From all the objects of some storms: `serial`, `storm`, `extreme`, `severity`, `peak_*`.

    `unseen` are each field's sorted steps without data. A storm beside one may have lasted longer.
    """
    layer = ids.layer(objects["serial"])
    is_low = np.array([spec.kind == "pressure" for spec in ids.layers])[layer]
    strength = np.where(is_low, -objects["extreme"], objects["extreme"])
    steps = ids.steps(objects["serial"])
    # Within a storm and a step, the deepest low leads, or else the strongest wind.
    order = np.lexsort((objects["serial"], -strength, ~is_low, steps, objects["storm"]))
    storm, steps, is_low, layer = objects["storm"][order], steps[order], is_low[order], layer[order]
    serial, extreme = objects["serial"][order], objects["extreme"][order]
    storms, starts, counts = np.unique(storm, return_index=True, return_counts=True)
    ends = starts + counts - 1
    leads = (np.diff(storm, prepend=-1) != 0) | (np.diff(steps, prepend=-1) != 0)
    points = np.column_stack([objects["peak_lon"], objects["peak_lat"]])[order[leads]]
    severity = np.where(layer == base, objects["severity"][order], 0) * (ids.axis.step / 3600)
    areas = ids.grid.cell_area_km2[footprints.starts // ids.grid.columns] * footprints.lengths
    swept = np.bincount(np.searchsorted(storms, footprints.storms), areas, len(storms))
    first, last = steps[starts], steps[ends]
    blind = np.unique(np.concatenate(list(unseen.values())))

    def during(missing: Serials) -> Serials:
        return np.searchsorted(missing, last, side="right") - np.searchsorted(missing, first)

    # A low under which no gust was ever seen is not a calm one.
    unknown = np.nan if base is None else np.where(during(unseen["gust"]) > last - first, np.nan, 0)
    columns = {
        "storm_id": ids.text(storms),
        "start": ids.times(serial[starts]),
        "end": ids.times(serial[ends]),
        "objects": counts,
        "pressure_min": np.fmin.reduceat(np.where(is_low, extreme, np.nan), starts),
        "gust_max": np.fmax.reduceat(np.where(is_low, np.nan, extreme), starts),
        "area_swept_km2": swept + unknown,
        "severity_index": np.add.reduceat(severity, starts) + unknown,
        "open_start": np.isin(first - 1, blind),
        "open_end": np.isin(last + 1, blind),
        "gap_steps": during(blind),
        "geometry": _paths(points, np.searchsorted(storm[leads], storms)),
    }
    return pa.table({name: pa.array(column, from_pandas=True) for name, column in columns.items()})


def _paths(points: NDArray[np.float64], starts: Serials) -> pa.Array:
    """WKB: a point for a storm that stays put, or else a line, cut at the antimeridian."""
    paths = []
    stops = np.append(starts[1:], len(points))[: len(starts)]
    moves = np.cumsum(np.diff(points, axis=0, prepend=points[:1]).any(axis=1))
    jumps = np.cumsum(np.abs(np.diff(points[:, 0], prepend=points[:1, 0])) > 180)
    for start, stop in zip(starts.tolist(), stops.tolist(), strict=True):
        path = points[start:stop]
        if moves[stop - 1] == moves[start]:
            paths.append(struct.pack("<BI", 1, 1) + path[0].tobytes())
        elif jumps[stop - 1] == jumps[start]:
            paths.append(_line(path))
        else:
            lines = [_line(part) for part in _cut(path)]
            paths.append(struct.pack("<BII", 1, 5, len(lines)) + b"".join(lines))
    return pa.array(paths, pa.binary())


def _line(path: NDArray[np.float64]) -> bytes:
    return struct.pack("<BII", 1, 2, len(path)) + path.tobytes()


def _cut(path: NDArray[np.float64]) -> list[NDArray[np.float64]]:
    parts = np.split(path, np.flatnonzero(np.abs(np.diff(path[:, 0])) > 180) + 1)
    for n in range(len(parts) - 1):
        (lon0, lat0), (lon1, lat1) = parts[n][-1], parts[n + 1][0]
        seam = 180.0 if lon0 > lon1 else -180.0
        lat = lat0 + (lat1 - lat0) * (seam - lon0) / (lon1 + 2 * seam - lon0)
        parts[n] = np.vstack([parts[n], [seam, lat]])
        parts[n + 1] = np.vstack([[-seam, lat], parts[n + 1]])
    return [part for part in parts if (part != part[0]).any()]
