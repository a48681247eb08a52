"""What a competent user would write for storm objects, and the tobac equivalent."""

import logging
import warnings

import contourpy
import geopandas as gpd
import numpy as np
import pandas as pd
import shapely
import xarray as xr
from scipy import ndimage
from skimage import measure

KINDS = (("wind", "gust", 15, 1), ("pressure", "pressure", 1000, -1))
HOURS_A_READ = 24


def catalogue(store, folder, describe):
    """Zarr to GeoParquet: `describe` gives a frame's labels, statistics and contour lines."""
    weather = xr.open_zarr(store, chunks=None, consolidated=False)
    folder.mkdir(exist_ok=True)
    tables, lines, links, previous = [], [], [], {}
    for start in range(0, weather.sizes["time"], HOURS_A_READ):
        day = weather.isel(time=slice(start, start + HOURS_A_READ)).load()
        arrays = {name: day[name].to_numpy() for name in day.data_vars}
        for step in range(day.sizes["time"]):
            fields = {name: array[step] for name, array in arrays.items()}
            for kind, name, level, sign in KINDS:
                labels, table, contours = describe(fields, name, level, sign)
                tables.append(table)
                lines += [line for line in contours if len(line) > 2]
                if kind in previous:
                    both = (labels > 0) & (previous[kind] > 0)
                    links.append(np.unique(previous[kind][both] * np.int64(2**20) + labels[both]))
                previous[kind] = labels
    columns = {name: np.concatenate([table[name] for table in tables]) for name in tables[0]}
    pd.DataFrame(columns).to_parquet(folder / "objects.parquet")
    pd.DataFrame({"pair": np.concatenate(links)}).to_parquet(folder / "links.parquet")
    owners = np.repeat(np.arange(len(lines)), [len(line) for line in lines])
    outlines = shapely.polygons(shapely.linearrings(np.concatenate(lines), indices=owners))
    gpd.GeoDataFrame(geometry=outlines).to_parquet(folder / "outlines.parquet")


def plain(fields, name, level, sign):
    labels = measure.label(sign * fields[name] >= sign * level, connectivity=1)
    wanted = ["area", "centroid", *(f"intensity_{s}" for s in ("min", "max", "mean", "std"))]
    table = measure.regionprops_table(labels, np.stack(list(fields.values()), -1), wanted)
    return labels, table, measure.find_contours(fields[name], level)


def vectorised(fields, name, level, sign):
    labels, count = ndimage.label(sign * fields[name] >= sign * level)
    cells = np.flatnonzero(labels)
    cells = cells[np.argsort(labels.ravel()[cells], kind="stable")]
    starts = np.searchsorted(labels.ravel()[cells], np.arange(1, count + 1))
    sizes = np.diff(starts, append=len(cells))
    rows, columns = np.divmod(cells, labels.shape[1])
    table = {"area": sizes}
    table |= {n: np.add.reduceat(v, starts) / sizes for n, v in (("y", rows), ("x", columns))}
    for field, image in fields.items():
        values = image.ravel()[cells]
        mean = np.add.reduceat(values, starts, dtype="f8") / sizes
        squares = np.add.reduceat(np.square(values, dtype="f8"), starts) / sizes
        table[f"{field}_min"] = np.minimum.reduceat(values, starts)
        table[f"{field}_max"] = np.maximum.reduceat(values, starts)
        table[f"{field}_mean"] = mean
        table[f"{field}_std"] = np.sqrt(np.abs(squares - mean**2))
    return labels, table, contourpy.contour_generator(z=fields[name]).lines(level)


def with_tobac(weather):
    """In memory: features, segments, statistics of every field and links. It draws no outline."""
    import tobac
    import trackpy

    trackpy.quiet()
    logging.disable(logging.WARNING)
    statistics = {"min": np.min, "max": np.max, "mean": np.mean, "std": np.std}
    with warnings.catch_warnings(action="ignore"):
        for _, name, level, sign in KINDS:
            target = "maximum" if sign > 0 else "minimum"
            features = tobac.feature_detection_multithreshold(
                weather[name], 25_000, threshold=[level], target=target, sigma_threshold=0
            )
            mask, features = tobac.segmentation_2D(
                features, weather[name], 25_000, threshold=level, target=target
            )
            for field in weather.data_vars:
                named = {f"{field}_{label}": function for label, function in statistics.items()}
                features = tobac.utils.get_statistics_from_mask(
                    features, mask, weather[field], statistic=named
                )
            tobac.linking_trackpy(
                features, None, 3600, 25_000, v_max=55, adaptive_stop=0.2, adaptive_step=0.95
            )
    logging.disable(logging.NOTSET)
