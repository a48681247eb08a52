"""A small study on disk whose features are known: wind rises eastward, and by event."""

import json

import geopandas as gpd
import numpy as np
import pandas as pd
import shapely
import xarray as xr

LONS, LATS = 10.5 + np.arange(6), 53.5 - np.arange(4)
# Each storm has three days of weather, and blows from hour 30 to hour 35.
STORMS = {"Ada": ("2021-01-10", 16), "Bo": ("2021-02-10", 22), "Cy": ("2021-03-10", 19)}
WINDY = slice(30, 36)
HOUR = pd.Timedelta(hours=1)


def districts():
    """One for each cell, named by row and column."""
    row, column = np.divmod(np.arange(24), 6)
    columns = {
        "area": [f"0{r}{c}" for r, c in zip(row, column, strict=True)],
        "name": "text",
        "customers": 1000 + 100 * row,
        "poles": 10 + column,
    }
    shapes = shapely.box(10 + column, 53 - row, 11 + column, 54 - row)
    return gpd.GeoDataFrame(columns, geometry=shapes, crs="EPSG:4326")


def storm(day, peak):
    """Gust is 5 m/s but for six hours of `peak` + the column; rain is 0.5 mm every hour."""
    times = pd.date_range(day, periods=72, freq="h")
    gust = np.full((72, 4, 6), 5, "f4")
    gust[WINDY] = peak + np.arange(6)
    temperature = np.broadcast_to(np.arange(72, dtype="f4")[:, None, None] / 4, gust.shape)
    fields = {
        "gust": (gust, "m/s"),
        "precipitation": (np.full_like(gust, 0.5), "mm"),
        "temperature": (temperature, "degC"),
    }
    variables = {n: (("time", "lat", "lon"), v, {"units": u}) for n, (v, u) in fields.items()}
    return xr.Dataset(variables, {"time": times, "lat": LATS, "lon": LONS})


def events():
    """Each window is the storm's second day."""
    starts = pd.to_datetime([day for day, _ in STORMS.values()], utc=True) + 24 * HOUR
    return pd.DataFrame({"event": list(STORMS), "start": starts, "end": starts + 23 * HOUR})


def totals():
    rows = [
        (area, name, max(peak + int(area[2]) - 20, 0) * (30 + int(area[1])))
        for name, (_, peak) in STORMS.items()
        for area in districts()["area"]
    ]
    return pd.DataFrame(rows, columns=["area", "event", "customers_out"])


class Scene:
    """`settings` can be edited; `file` writes them as the study."""

    def __init__(self, folder):
        self.folder, self.output = folder, folder / "out"
        (folder / "areas.geojson").write_text(districts().to_json(drop_id=True))
        for name, spec in STORMS.items():
            self.write_weather(name, storm(*spec))
        events().to_csv(folder / "events.csv", index=False)
        totals().to_csv(folder / "outages.csv", index=False)
        self.settings = {
            "output": "out",
            "skip": ["storms", "model", "map", "report"],
            "areas": {"file": "areas.geojson"},
            "weather": {"files": "*.nc"},
            "events": {"file": "events.csv"},
            "outages": {"files": "outages.csv"},
        }

    def write_weather(self, name, dataset):
        dataset.to_netcdf(self.folder / f"{name}.nc")

    def file(self, **changes):
        """A change to None removes the setting."""
        settings = {k: v for k, v in (self.settings | changes).items() if v is not None}
        lines = [f"{k} = {json.dumps(v)}" for k, v in settings.items() if not isinstance(v, dict)]
        for name, section in settings.items():
            if isinstance(section, dict):
                lines += [f"[{name}]", *(f"{k} = {json.dumps(v)}" for k, v in section.items())]
        (self.folder / "study.toml").write_text("\n".join(lines))
        return self.folder / "study.toml"

    def written(self):
        """The content of every file in the output but the leases, which each run renews."""
        files = (file for file in self.output.rglob("*") if file.is_file())
        return {file: file.read_bytes() for file in files if "_windthrow" not in file.parts}
