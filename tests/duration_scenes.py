"""Simulated studies with all eight layers, in which signals can be planted."""

from dataclasses import dataclass
from functools import cached_property

import geopandas as gpd
import numpy as np
import pandas as pd
import shapely

START = pd.Timestamp("2021-01-01", tz="UTC")
PLATFORMS = ("reddit", "twitter")
_CLASS_HOURS = np.array([0.25, 0.75, 2, 4.5, 9])


@dataclass(frozen=True)
class Scene:
    """Outages follow the gust, which is smooth in time. Their duration is random, unless planted.

    With `network`, it depends on which of two grids of lines serves the area. The grids interleave
    at random, so neither weather nor position tells them apart. With `text`, it depends on what
    Reddit posts said 4 hours before. Posts are equally frequent whatever follows.
    """

    size: int = 24
    days: int = 240
    count: int = 1500
    network: bool = False
    text: bool = False
    width: int = 8
    seed: int = 0

    def random(self, *stream):
        return np.random.default_rng([self.seed, *stream])

    @cached_property
    def areas(self):
        row, column = np.divmod(np.arange(self.size), int(np.ceil(self.size**0.5)))
        x, y = -124 + column * 0.4, 30 + row * 0.3
        ids = [f"{n + 1:05d}" for n in range(self.size)]
        shapes = shapely.box(x, y, x + 0.4, y + 0.3)
        return gpd.GeoDataFrame({"area": ids}, geometry=shapes, crs="EPSG:4326")

    @cached_property
    def grid(self):
        return self.random(1).permutation(self.size) % 2

    @cached_property
    def lines(self):
        """Each has a stretch in four areas of one grid."""
        rng, centres = self.random(2), shapely.bounds(self.areas.geometry.array)[:, :2] + 0.1
        shapes = []
        for area in np.tile(np.arange(self.size), 2):
            served = [area, *rng.choice(np.flatnonzero(self.grid == self.grid[area]), 3)]
            shapes.append(shapely.MultiLineString([[p, p + 0.05] for p in centres[served]]))
        return gpd.GeoDataFrame(geometry=shapes, crs="EPSG:4326")

    @cached_property
    def land_cover(self):
        shares = self.random(3).dirichlet(np.ones(3), self.size)
        return pd.DataFrame(shares, columns=["forest", "crops", "built"]).assign(
            area=self.areas["area"]
        )

    def gust(self, hour, area):
        x, y = shapely.bounds(self.areas.geometry.array)[:, :2].T[:, area].astype(np.float32)
        hour = np.asarray(hour, np.float32)
        return 10 + 4 * np.sin(hour / 23 - x / 3) + 4 * np.sin(hour / 37.7 + y / 4)

    def weather(self, first_day=0, days=None, *, forecast=False):
        stop = first_day + days if days else self.days + forecast
        hours = np.arange(first_day * 24, stop * 24) + 1
        hour, area = hours.repeat(self.size), np.tile(np.arange(self.size), len(hours))
        noise = self.random(4, first_day, forecast).random((6, len(hour)), np.float32)
        gust = self.gust(hour, area)
        frame = pd.DataFrame(
            {
                "area": pd.Categorical.from_codes(area, self.areas["area"]),
                "time": START + pd.to_timedelta(hour, "h"),
                "gust_mean": gust + noise[0] * (3 if forecast else 1),
                "gust_std": noise[1],
                "precipitation_mean": np.maximum(gust - 12, 0) * noise[2],
                "precipitation_std": noise[3],
                "temperature_mean": (10 - 10 * np.cos(hour / 1394) + noise[4]).astype(np.float32),
                "temperature_std": noise[5],
            }
        )
        if forecast:
            return frame.assign(issued=frame["time"].dt.floor("D") - pd.Timedelta(days=1))
        return frame.assign(lightning_mean=np.where(gust > 17, noise[2], 0))

    @cached_property
    def _incidents(self):
        rng = self.random(5)
        hour = rng.uniform(6, self.days * 24 - 12, 30 * self.count)
        area = rng.integers(self.size, size=len(hour))
        odds = np.exp(0.4 * self.gust(hour, area).astype(float))
        rows = rng.choice(len(hour), self.count, replace=False, p=odds / odds.sum())
        hour, area, said = hour[rows], area[rows], rng.integers(2, size=self.count)
        level = rng.normal(2, 1, self.count)
        level += self.network * 2 * (self.grid[area] - 0.5) + self.text * 2 * (said - 0.5)
        start = (START + pd.to_timedelta(hour, "h")).floor("min")
        return area, start, said, _CLASS_HOURS[np.clip(level.round(), 0, 4).astype(int)]

    @cached_property
    def outages(self):
        area, start, _, hours = self._incidents
        end = start + pd.to_timedelta(hours, "h")
        ids = self.areas["area"].to_numpy()[area]
        return pd.DataFrame({"area": ids, "start": start, "end": end, "cause": "Wind"})

    @cached_property
    def posts(self):
        """On each platform, one before each outage, one during it, and one at random."""
        (area, start, said, _), rng, frames = self._incidents, self.random(6), []
        for platform in PLATFORMS:
            anytime = START + pd.to_timedelta(
                rng.integers(self.days * 1440, size=self.count), "min"
            )
            times = (start - pd.Timedelta(hours=4)).append(
                [start + pd.Timedelta(minutes=5), anytime]
            )
            vectors = rng.standard_normal((len(times), self.width), np.float32)
            if platform == "reddit":
                vectors[: self.count, : self.width // 4] += 6 * (said[:, None] - 0.5)
            ids = self.areas["area"].to_numpy()[np.r_[area, area, rng.permutation(area)]]
            columns = {"time": times, "area": ids, "platform": platform, "embedding": list(vectors)}
            frames.append(pd.DataFrame(columns))
        return pd.concat(frames, ignore_index=True)

    def inputs(self):
        """The arguments of `duration`, but for `to`."""
        given = {
            name: getattr(self, name)
            for name in ("outages", "areas", "lines", "land_cover", "posts")
        }
        return given | {"weather": self.weather(), "forecast": self.weather(forecast=True)}
