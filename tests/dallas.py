"""False alarms and painted losses on real Black Marble nights over Dallas (data: NASA).

Every night before a storm is judged against earlier nights only. A loss is painted into the
pixels of one night at a time, so the baseline never holds it.
"""

from copy import deepcopy

import numpy as np

from windthrow.engine.areas.shapes import centres
from windthrow.engine.lights.darkness import DARK, UNOBSERVED, Places, Watch
from windthrow.engine.lights.features import MIN_CLEAR, clear_enough
from windthrow.engine.zonal import area_weights, statistics
from windthrow.pipelines.nights.estimates import HORIZONS
from windthrow.pipelines.nights.stage import DARK_LOSS
from windthrow.storage.areas import grid_areas
from windthrow.storage.cube import Cube
from windthrow.storage.lights.masked import nights_of
from windthrow.storage.lights.store import LIGHTS

STORMS = np.array(
    [
        "2015-04-19",
        "2015-05-26",
        "2019-10-21",
        "2020-08-16",
        "2021-02-14",
        "2022-09-04",
        "2023-03-02",
    ],
    "M8[s]",
)
LOSSES = (0.25, 0.5, 0.75)


def cells():
    return grid_areas((3.66, 2.44), bbox=(-97.04, 32.545, -96.52, 32.99))


def before_a_storm(times):
    days = (STORMS - np.asarray(times, "M8[s]")[..., None]) / np.timedelta64(1, "D")
    return ((days > 0) & (days <= 7)).any(axis=-1)


def skill(store):
    """Counts of area-nights: `clear`, `judged`, `dark`, and (found, painted) by place and loss."""
    cube, areas = Cube.open(store, LIGHTS), cells()
    weights = area_weights(areas.geometry, cube.layout.grid)
    frames = np.concatenate([b.read("radiance")[nights_of(b)] for b in cube.blocks()])
    times = np.concatenate([b.times[nights_of(b)] for b in cube.blocks()])
    lon, lat = centres(areas.geometry)
    best = statistics(weights, frames).coverage.max(axis=0)
    places = Places(lon=lon, lat=lat, size=weights.size, best_coverage=best)
    watch = Watch(places, floor=0.5, horizon=HORIZONS["s"], dark_loss=DARK_LOSS)

    def judge(watch, time, frame):
        found = statistics(weights, frame[None])
        clear = clear_enough(found.coverage[0], MIN_CLEAR)
        radiance = np.where(clear, found.mean[0], np.float32(np.nan))
        step = int(cube.layout.axis.floor(time))
        return clear, watch.observe(step, radiance, found.coverage[0]).state

    counts = {"clear": 0, "judged": 0, "dark": 0}
    for time, frame in zip(times, frames, strict=True):
        earlier = deepcopy(watch)
        clear, state = judge(watch, time, frame)
        if not before_a_storm(time):
            continue
        judged = state != UNOBSERVED
        for name, which in (("clear", clear), ("judged", judged), ("dark", state == DARK)):
            counts[name] += int(which.sum())
        for place, pixels in _patches(frame.shape) if judged.any() else ():
            painted = judged & (statistics(weights, pixels[None]).min[0] == 1)
            for loss in LOSSES:
                _, state = judge(deepcopy(earlier), time, frame * (1 - loss * pixels))
                found = np.array([(state[painted] == DARK).sum(), painted.sum()])
                counts[place, loss] = counts.get((place, loss), 0) + found
    return counts


def _patches(shape):
    """The whole scene, and each ninth of it in turn, so that no block is picked."""
    yield "scene", np.ones(shape, np.float32)
    rows, columns = np.indices(shape)
    ninth = 3 * (3 * rows // shape[0]) + 3 * columns // shape[1]
    for n in range(9):
        yield "block", (ninth == n).astype(np.float32)
