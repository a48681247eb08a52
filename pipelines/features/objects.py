"""Features from the storm catalogue: the objects that covered each area in a window."""

from bisect import bisect_right
from collections.abc import Iterator, Sequence

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
import shapely
from numpy.typing import NDArray

from windthrow.engine.features.cover import Cover
from windthrow.engine.features.selection import OBJECTS
from windthrow.engine.times import Period
from windthrow.storage import parquet
from windthrow.storage.publishing import Output, StoredFile

_COLUMNS = {"wind": ["gust_max", "area_km2"], "pressure": ["threshold", "pressure_min"]}
# A track is a main one if its objects add up to this share of the largest track's area.
_LESSER_TRACK = 0.5


class StormObjects:
    def __init__(self, catalogue: Output) -> None:
        self._objects, self._tracks = catalogue.files("objects/"), catalogue.files("tracks/")
        self.step = pd.Timedelta(seconds=catalogue.meta["step_s"])
        self._step_hours = catalogue.meta["step_s"] / 3600

    def files(self, window: Period) -> list[StoredFile]:
        return _within(self._objects, window)

    def features(
        self, window: Period, kinds: Sequence[str], cover: Cover
    ) -> Iterator[tuple[str, str, NDArray[np.float32]]]:
        """The kind, name and values of each feature."""
        wanted = [name for kind in kinds for name in _COLUMNS[kind]]
        objects = self._read(window, ["kind", "geometry", *wanted])
        for kind in kinds:
            found = objects.filter(pc.equal(objects["kind"], kind))
            a, b = (found[name].to_numpy() for name in _COLUMNS[kind])
            values = np.c_[a, b] if kind == "wind" else np.c_[a.astype(float) - b]
            outlines = shapely.from_wkb(found["geometry"].to_numpy())
            steps, largest = cover.reduce(outlines, found["time"].to_numpy(), values)
            columns = ((steps * self._step_hours).astype(np.float32), *largest.T)
            for name, column in zip(OBJECTS[kind].units, columns, strict=True):
                yield kind, name, column

    def tracks(self, window: Period, *more: str) -> pd.DataFrame:
        """The centre and `track_id` of each object in the window, in order of time.

        `more` are further columns, which are left out where the catalogue lacks them.
        """
        columns = ["object_id", "kind", "lon", "lat", "area_km2", *more]
        objects = self._read(window, columns).to_pandas()
        files = _within(self._tracks, window)
        ids = pa.concat_tables(parquet.decode(file, ["object_id", "track_id"]) for file in files)
        return objects.merge(ids.to_pandas(), on="object_id")

    def main_tracks(self, windows: pd.DataFrame, shapes: NDArray[np.object_]) -> pd.DataFrame:
        """The whole of the main tracks near the shapes, for each `event` and its window."""
        west, south, east, north = shapely.total_bounds(shapes)
        reach = max(east - west, north - south) / 2
        found = []
        for event, *ends in windows[["event", "start", "end"]].itertuples(index=False):
            points = self.tracks(Period.of(*ends))
            near = points["lon"].between(west - reach, east + reach)
            near &= points["lat"].between(south - reach, north + reach)
            main = self.main(points[near])
            found.append(points[points["track_id"].isin(main)].assign(event=event))
        return pd.concat(found)

    @staticmethod
    def main(points: pd.DataFrame) -> pd.Index:
        """The ids of the main tracks, the largest first: of lows, if there are any."""
        lows = points[points["kind"] == "pressure"]
        swept = (lows if len(lows) else points).groupby("track_id")["area_km2"].sum()
        return swept[swept >= _LESSER_TRACK * swept.max()].sort_values(ascending=False).index

    def _read(self, window: Period, columns: list[str]) -> pa.Table:
        tables = (parquet.decode(file, ["time", *columns]) for file in self.files(window))
        found = pa.concat_tables(t.filter(window.holds(t["time"].to_numpy())) for t in tables)
        return found.sort_by("time")


def _within(files: list[StoredFile], window: Period) -> list[StoredFile]:
    """At least one file. Each is named by the time at which it starts."""
    first, last = (
        max(bisect_right(files, f"{time:%Y%m%dT%H%M}.parquet", key=_name), 1)
        for time in np.array([window.start, window.end], "M8[s]").tolist()
    )
    return files[first - 1 : last]


def _name(file: StoredFile) -> str:
    return file.path.partition("/")[2]
