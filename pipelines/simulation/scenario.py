"""An imaginary island in a stormy winter. Nothing here is an observation."""

from dataclasses import dataclass

import geopandas as gpd
import numpy as np
import pandas as pd
import shapely
import xarray as xr
from numpy.typing import NDArray
from scipy.ndimage import gaussian_filter

from windthrow.engine.grid import Grid
from windthrow.engine.times import DAY

# In the open Atlantic, where it cannot be mistaken for a real place.
CENTRE = np.array([-31.0, 48.0])
WEATHER_GRID = Grid(lat0=52, lon0=-38, dlat=0.25, dlon=0.25, rows=33, columns=57)
LIGHTS_GRID = Grid(lat0=49.6, lon0=-33.5, dlat=0.04, dlon=0.04, rows=81, columns=126)
STORM_HOURS, DAYS_APART = 48, 14
_KM_A_DEGREE = 111.2 * np.array([np.cos(np.radians(CENTRE[1])), 1])
_FIRST_DAY = np.datetime64("2020-11-01")


@dataclass(frozen=True)
class Low:
    """It passes `offset_km` north of the centre, heading `heading` degrees left of east."""

    name: str
    start: np.datetime64
    depth_hpa: float
    offset_km: float
    heading: float

    @property
    def times(self) -> NDArray[np.datetime64]:
        return self.start + np.arange(STORM_HOURS + 1) * np.timedelta64(1, "h")


def lows() -> list[Low]:
    shapes = [(34, 60, 20), (24, 150, 5), (42, 110, 30), (29, -40, -10)]
    shapes += [(38, 170, 10), (22, 20, 35), (40, 10, -15), (31, 120, 0)]
    return [
        Low(
            f"Simulated-{n + 1}", (_FIRST_DAY + (10 + n * DAYS_APART) * DAY).astype("M8[h]"), *shape
        )
        for n, shape in enumerate(shapes)
    ]


def island(random: np.random.Generator, *, count: int = 220) -> gpd.GeoDataFrame:
    """Districts with `area`, `customers` and the share of `forest`."""
    angle = np.linspace(0, 2 * np.pi, 120, endpoint=False)
    radius = 125 + 22 * np.sin(3 * angle + 1) + 12 * np.sin(5 * angle) + 6 * np.sin(11 * angle)
    coast = shapely.Polygon(np.c_[1.1 * radius * np.cos(angle), radius * np.sin(angle)])
    seeds = random.uniform(-180, 180, (10 * count, 2))
    seeds = seeds[shapely.contains_xy(coast, *seeds.T)][:count]
    for _ in range(3):  # Moving each seed to its cell's centre evens out the sizes.
        cells = shapely.voronoi_polygons(shapely.multipoints(seeds), extend_to=coast)
        districts = shapely.intersection(shapely.get_parts(cells), coast)
        seeds = shapely.get_coordinates(shapely.point_on_surface(districts))
    towns = np.array([[-70, -40], [60, 50], [40, -70]])
    urban = np.exp(-(np.linalg.norm(seeds[:, None] - towns, axis=2).min(axis=1) ** 2) / 35**2)
    columns = {
        "area": [f"D{n + 1:03d}" for n in range(count)],
        "customers": np.rint((800 + 9000 * urban) * random.lognormal(0, 0.3, count)).astype(int),
        "forest": np.round((1 - urban) * random.beta(4, 4, count), 2),
    }
    shapes = shapely.transform(districts, lambda km: CENTRE + km / _KM_A_DEGREE)
    return gpd.GeoDataFrame(columns, geometry=shapes, crs="EPSG:4326")


def weather(low: Low, random: np.random.Generator) -> xr.Dataset:
    """Hourly fields of one low, with its strongest wind to the south of its track."""
    grid, along = WEATHER_GRID, np.linspace(-480, 480, STORM_HOURS + 1)[:, None, None]
    turn = np.radians(low.heading)
    x = (grid.lons - CENTRE[0]) * _KM_A_DEGREE[0] - along * np.cos(turn)
    y = (grid.lats[:, None] - CENTRE[1]) * _KM_A_DEGREE[1] - along * np.sin(turn) - low.offset_km
    y = y - along**2 / 3000
    distance = np.hypot(x, y) + 1
    depth = low.depth_hpa * np.exp(-((along / 620) ** 2))
    ring = distance / 110 * np.exp(1 - distance / 110) * (0.7 - 0.3 * y / distance)
    eddies = _patches(random, distance.shape, 1.5)
    fields = {
        "gust": ((6 + 0.68 * depth * ring) * (1 + 0.04 * eddies), "m/s"),
        "pressure": (1013 - depth * np.exp(-((distance / 170) ** 2)), "hPa"),
        "precipitation": (0.1 * depth * np.exp(-((x - 70) ** 2 + y**2) / 130**2), "mm"),
        "temperature": (7 + 4 * np.tanh((x - y) / 250) + 0.4 * eddies, "degC"),
    }
    variables = {
        name: (("time", "lat", "lon"), np.round(values, 1).astype("f4"), {"units": units})
        for name, (values, units) in fields.items()
    }
    coordinates = {"time": low.times.astype("M8[ns]"), "lat": grid.lats, "lon": grid.lons}
    return xr.Dataset(variables, coordinates, {"title": "Simulated weather, not an observation"})


def share_out(
    districts: gpd.GeoDataFrame, fields: xr.Dataset, random: np.random.Generator
) -> NDArray[np.float64]:
    """The share of each district's customers who lose power: wind, made worse by trees."""
    lon, lat = map(xr.DataArray, shapely.get_coordinates(shapely.centroid(districts.geometry)).T)
    peak = fields["gust"].max("time").sel(lon=lon, lat=lat, method="nearest").to_numpy()
    stress = (peak - 24) / 2.5 + 2.5 * districts["forest"].to_numpy() - 1
    struck = random.random(len(peak)) < 1 / (1 + np.exp(-1.5 * stress))
    return struck / (1 + np.exp(2.2 - 0.8 * stress - random.normal(0, 0.4, len(peak))))


def night_lights(
    districts: gpd.GeoDataFrame, shares: dict[Low, NDArray[np.float64]], random: np.random.Generator
) -> dict[np.datetime64, NDArray[np.float32]]:
    """Radiance for every night, dimmed for some nights after each low and NaN under cloud."""
    cells = shapely.points(*np.meshgrid(LIGHTS_GRID.lons, LIGHTS_GRID.lats)).ravel()
    district, cell = shapely.STRtree(cells).query(districts.geometry, predicate="contains")
    owner = np.full(len(cells), len(districts))
    owner[cell] = district
    owner = owner.reshape(LIGHTS_GRID.shape)
    normal = np.append(districts["customers"] / 150, np.nan)
    nights = {}
    for night in _FIRST_DAY + np.arange(DAYS_APART * len(shares) + 3) * DAY:
        out = np.zeros(len(districts))
        for low, share in shares.items():
            days = (night - low.times[STORM_HOURS // 2]) / np.timedelta64(1, "D")
            out += share * 0.75**days * (0 <= days < 6)
        radiance = (normal * np.append(1 - out, 1))[owner]
        radiance = np.nan_to_num(radiance, nan=0.3) * random.lognormal(0, 0.08, owner.shape)
        radiance[_patches(random, owner.shape, 14) > 1.2] = np.nan
        nights[night] = np.round(radiance, 1).astype("f4")
    return nights


def outage_table(
    districts: gpd.GeoDataFrame, shares: dict[Low, NDArray[np.float64]]
) -> pd.DataFrame:
    """Customers out by district and low. In the worst low, the far west sends no report."""
    worst = max(shares, key=lambda low: shares[low] @ districts["customers"])
    silent = shapely.get_x(shapely.centroid(districts.geometry.to_numpy())) < CENTRE[0] - 1.4
    tables = []
    for low, share in shares.items():
        out = np.rint(share * districts["customers"]).astype(int)
        table = pd.DataFrame({"area": districts["area"], "event": low.name, "customers_out": out})
        tables.append(table[~silent] if low == worst else table)
    return pd.concat(tables)


def _patches(
    random: np.random.Generator, shape: tuple[int, ...], cells: float
) -> NDArray[np.float64]:
    smooth = gaussian_filter(random.normal(size=shape), cells, mode="wrap")
    return smooth / smooth.std()
