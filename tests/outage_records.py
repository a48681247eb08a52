"""Small outage records with known answers."""

import json

import geopandas as gpd
import pandas as pd
import shapely

T0 = pd.Timestamp("2024-01-01", tz="UTC")


def at(hours):
    return T0 + pd.to_timedelta(hours, unit="h")


def squares(names="abc"):
    """Squares of one degree in a row, eastward from (0, 0)."""
    shapes = [shapely.box(n, 0, n + 1, 1) for n in range(len(names))]
    return gpd.GeoDataFrame({"area": list(names)}, geometry=shapes, crs=4326)


def window(start, end, name="storm"):
    return pd.DataFrame({"event": [name], "start": [at(start)], "end": [at(end)]})


def hourly(**counts):
    """Snapshots by area from T0 on. An hour that is None has no row."""
    rows = [
        (area, at(hour), count)
        for area, series in counts.items()
        for hour, count in enumerate(series)
        if count is not None
    ]
    return pd.DataFrame(rows, columns=["area", "time", "customers_out"])


def feature(shape, customers, job, **fields):
    properties = {"JOB_ID": job, "NUM_CUST": customers, "STORM_MODE": "STORM"} | fields
    return {"type": "Feature", "geometry": shape.__geo_interface__, "properties": properties}


def write_snapshot(folder, hour, features, name="outages_%Y%m%dT%H%M%SZ.geojson", **members):
    folder.mkdir(exist_ok=True)
    file = folder / at(hour).strftime(name)
    file.write_text(json.dumps({"type": "FeatureCollection", "features": features, **members}))
    return file


def peaks_of(frame):
    return frame.set_index("area")["customers_out"].to_dict()
