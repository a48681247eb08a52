import geopandas as gpd
import numpy as np
import pandas as pd
import shapely

from windthrow.engine.storms.labels import attribute

HOUR = pd.Timedelta(hours=1)


def test_outages_by_region_match_a_test_of_every_pair():
    random, origin = np.random.default_rng(0), pd.Timestamp("2020", tz="UTC")
    x, y = np.divmod(np.arange(1600), 40)
    network = gpd.GeoSeries(shapely.box(x, y, x + 0.5, y + 0.5))
    centres = shapely.points(random.uniform(-5, 45, (60, 2)))
    shapes = shapely.buffer(centres, random.choice([0.1, 0.3, 2, 15], 60))
    times = origin + HOUR * (1 + np.arange(60) % 3)
    objects = gpd.GeoDataFrame({"object_id": np.arange(60), "time": times}, geometry=shapes)
    starts = origin + pd.to_timedelta(np.sort(random.integers(180, size=300)), "min")
    outages = pd.DataFrame({"start": starts, "region": random.integers(1600, size=300)})

    touches = shapely.intersects(shapes[:, None], np.asarray(network.array))
    stamps = outages["start"].dt.floor("h") + HOUR
    hits = touches[:, outages["region"]] & (np.asarray(times)[:, None] == stamps.to_numpy())
    expected = {(n, -1) for n in np.flatnonzero(touches.any(axis=1))}
    assert 10 < len(expected) < 60
    expected |= set(map(tuple, np.argwhere(hits)))
    found = attribute(objects, outages, network, HOUR)
    assert sorted(found.itertuples(index=False, name=None)) == sorted(expected)
