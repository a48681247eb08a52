"""Write night-light files laid out as each product's own. All values are simulated."""

from pathlib import Path

import geopandas as gpd
import h5py
import numpy as np
import pandas as pd
import rasterio
import shapely
from rasterio.transform import from_origin

DMSP_CELL = 1 / 120
# QF_Cloud_Mask of a surely clear night over land, from a mask of high quality.
CLEAR, CLOUDY = 0b00110010, 0b11110010


def geotiff(path, bands, west=-90.0, north=30.0, cell=DMSP_CELL, *, crs="EPSG:4326", **options):
    """`bands` is one array, or arrays by description."""
    named = bands if isinstance(bands, dict) else {None: bands}
    values = np.stack([np.asarray(band) for band in named.values()])
    count, height, width = values.shape
    Path(path).parent.mkdir(parents=True, exist_ok=True)
    shape = {"count": count, "height": height, "width": width, "dtype": values.dtype}
    transform = from_origin(west, north, cell, cell)
    with rasterio.open(
        path, "w", "GTiff", crs=crs, transform=transform, **shape, **options
    ) as file:
        file.write(values)
        file.descriptions = tuple(named)
    return Path(path)


def clips(folder, frames, start="2021-02-01", **place):
    """One dated GeoTIFF for each frame that is not None."""
    for day, frame in zip(pd.date_range(start, periods=len(frames)), frames, strict=True):
        if frame is not None:
            geotiff(Path(folder, f"lights_{day:%Y%m%d}.tif"), np.float32(frame), **place)
    return Path(folder)


def segment(folder, scene, vis, *, flag=0, tir=200, li=0.0, **place):
    """The four files of a DMSP-OLS nightly segment, such as F12199510050130."""
    layers = {
        "vis": (vis, "uint8", 255),
        "tir": (tir, "uint8", 255),
        "li": (li, "float32", -1),
        "flag": (flag, "uint16", 32768),
    }
    return [
        geotiff(
            Path(folder, f"{scene}.night.OIS.{suffix}.co.tif"),
            np.broadcast_to(values, np.shape(vis)).astype(dtype),
            nodata=nodata,
            **place,
        )
        for suffix, (values, dtype, nodata) in layers.items()
    ]


def composites(folder, satellite_year, full, percent, **place):
    return [
        geotiff(Path(folder, f"{satellite_year}.v4b.{layer}.tif"), np.float32(values), **place)
        for layer, values in (("avg_lights_x_pct", full), ("pct_lights", percent))
    ]


def tile(folder, day, radiance, *, product="VNP46A2", at="h09v06", collection=2, made=1, **layers):
    """A Black Marble granule. Any shape spans the tile's 10 degrees; NaN becomes the fill."""
    shape = np.shape(radiance)
    name = f"{product}.A{pd.Timestamp(day):%Y%j}.{at}.00{collection}.{2025000000000 + made}.h5"
    light = ("uint16", 0.1, 65535) if collection == 1 else ("float32", 1.0, -999.9)
    datasets = {"QF_Cloud_Mask": (layers.get("cloud_mask", CLEAR), "uint16", 1, 65535)}
    if product.endswith("A2"):
        datasets |= {
            "DNB_BRDF-Corrected_NTL": (radiance, *light),
            "Gap_Filled_DNB_BRDF-Corrected_NTL": (999, *light),
            "DNB_Lunar_Irradiance": (layers.get("lunar", 0), "uint16", 0.1, 65535),
            "Mandatory_Quality_Flag": (layers.get("quality", 0), "uint8", 1, 255),
            "Snow_Flag": (layers.get("snow", 0), "uint8", 1, 255),
        }
    else:
        datasets |= {
            "DNB_At_Sensor_Radiance" + "_500m" * (collection == 1): (radiance, *light),
            "UTC_Time": (layers.get("hour", 7.5), "float32", 1, -999.9),
            "Sensor_Zenith": (layers.get("zenith", -20), "int16", 0.01, -32768),
            "Solar_Zenith": (layers.get("sun", 140), "int16", 0.01, -32768),
            "QF_DNB": (layers.get("sensor_flags", 0), "uint16", 1, 65535),
            "BrightnessTemperature_M15": (layers.get("thermal", 283), "uint16", 0.0025, 65535, 203),
        }
    Path(folder).mkdir(parents=True, exist_ok=True)
    grid = "VNP_Grid_DNB" if collection == 1 else "VIIRS_Grid_DNB_2d"
    with h5py.File(Path(folder, name), "w") as file:
        group = file.create_group(f"HDFEOS/GRIDS/{grid}/Data Fields")
        for dataset, (values, dtype, scale, fill, *rest) in datasets.items():
            offset = rest[0] if rest else 0
            raw = np.nan_to_num((np.broadcast_to(values, shape) - offset) / scale, nan=fill)
            group[dataset] = (raw if dtype == "float32" else np.round(raw)).astype(dtype)
            group[dataset].attrs.update(
                {
                    "scale_factor": [scale],
                    "offset" if product.endswith("A2") else "add_offset": [offset],
                    "_FillValue": np.array([fill], dtype),
                    "valid_range": np.bytes_("0 - 65534"),
                }
            )
    return Path(folder, name)


def cell_areas(rows, columns, size, west=-90.0, north=30.0, **attributes):
    """Rectangles of `size` degrees, or (height, width), named a0, a1, ... row by row."""
    height, width = np.broadcast_to(size, 2)
    row, column = np.indices((rows, columns)).reshape(2, -1)
    left, top = west + column * width, north - row * height
    boxes = shapely.box(left, top - height, left + width, top)
    names = {"area": [f"a{n}" for n in range(len(boxes))]}
    return gpd.GeoDataFrame(names | attributes, geometry=boxes, crs="EPSG:4326")
