"""The paper's training table: one row for each clear area-night of an event."""

from collections.abc import Iterator, Sequence
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from windthrow.engine.errors import InputError
from windthrow.engine.lights.features import FEATURES, clear_enough, night_features, usual_light
from windthrow.engine.lights.passes import nominal_hour
from windthrow.engine.outages.series import customers_out_at
from windthrow.pipelines.nights.scene import Scene, after, windows
from windthrow.pipelines.runtime import summary
from windthrow.pipelines.runtime.compute import Compute
from windthrow.pipelines.runtime.jobs import Job, build
from windthrow.storage.cube import Block, Cube
from windthrow.storage.lights.masked import stream_masked
from windthrow.storage.lights.names import DMSP_NIGHTLY
from windthrow.storage.lights.store import annual_layer
from windthrow.storage.location import Location
from windthrow.storage.outages.store import read_series
from windthrow.storage.publishing import Folder, Output, Piece, Publisher, key_of
from windthrow.storage.training_table import TABLE, Role, encode_table

if TYPE_CHECKING:
    from windthrow.engine.outages.series import Series

_ALGORITHM = 2
_STAGE = "lights table"
# The steps before an event whose clear nights are its baseline, for nights and for composites.
_BASELINE_NIGHTS, _BASELINE_COMPOSITES = 30, 12
_BASELINE_BYTES = 128 * 2**20
_ROLES: dict[str, Role] = {
    "area": "key",
    "event": "key",
    "time": "key",
    "customers_out": "label",
    "customers": "exposure",
    **dict.fromkeys(FEATURES, "feature"),
}
Frame = tuple[Block, int]
Cells = NDArray[np.float32]


def write_table(
    cube: Cube,
    scene: Scene,
    values: Sequence[Piece],
    events: pd.DataFrame,
    outages: Output | None,
    *,
    to: Location,
    compute: Compute,
    common: str,
) -> None:
    """A part for each event. `common` is the key of the areas and the settings."""
    steps = np.concatenate([piece.meta["steps"] for piece in values])
    nights = scene.nights(steps, np.concatenate([piece.meta["hours"] for piece in values]))
    listed = windows(events)
    stormy = np.logical_or.reduce([nights.within(start, end) for _, start, end in listed])
    common = key_of(_ALGORITHM, common, scene.people, scene.customers, outages and outages.digest)
    jobs = []
    for name, start, end in listed:
        inside = steps[nights.within(start, end)]
        if cube.attrs["product"] == DMSP_NIGHTLY:
            years = scene.axis.times(inside).astype("M8[Y]")
            reference = np.unique(scene.axis.floor(years))
        else:
            length = _BASELINE_NIGHTS if scene.nightly else _BASELINE_COMPOSITES
            recent = steps >= scene.axis.floor(start) - length
            reference = steps[recent & (nights.last < start) & ~stormy]
        frames = _frames(cube, inside), _frames(cube, reference)
        digests = [block.digests(cube.fields) for block, _ in (*frames[0], *frames[1])]
        key = key_of(common, name, inside, reference, list(cube.fields), digests)
        jobs.append(Job(f"part-{start.item():%Y%m%d}-{key_of(name)[:8]}", key, (name, *frames)))
    shared = scene, None if outages is None else read_series(outages)
    with Publisher(to, TABLE, scene.settings) as publisher:
        parts = build(publisher, compute, _part, jobs, stage=_STAGE, unit="events", shared=shared)
        for label in parts[0].meta:
            summary.count(_STAGE, label, sum(part.meta[label] for part in parts))
        if outages is not None and not any(part.meta["rows"] for part in parts):
            raise InputError(
                "No area was clear, with its outages known, at a pass within an event. "
                "Check that the events, the nights and the outage records overlap."
            )
        publisher.finish()


def _frames(cube: Cube, steps: NDArray[np.int64]) -> list[Frame]:
    places = (divmod(step, cube.layout.block_steps) for step in steps.tolist())
    return [(cube.block(index), step) for index, step in places]


def _part(job: Job, folder: Folder, scene: Scene, series: "Series | None") -> Piece:
    event, frames, reference = job.item
    nights = list(_nights(frames, reference, scene))
    blank = np.full(len(scene.ids), np.nan, np.float32)
    names = ["MTIR", "MVIS", "SVIS", "MLI", "PNL", "FNL", "VSR", "VSD"]
    found = {
        name: np.array([night.get(name, blank) for night in nights], np.float32)
        for name in (*names, "coverage", "pass_hour")
    }
    found = {name: values.reshape(-1, len(scene.ids)) for name, values in found.items()}
    night, area = np.nonzero(clear_enough(found["coverage"], scene.settings["min_clear"]))
    dates = np.array([block.times[step] for block, step in frames], "M8[s]")[night]
    hours = found["pass_hour"][night, area]
    hours = np.where(np.isnan(hours), nominal_hour(scene.lon[area]), hours)
    times = pd.to_datetime(after(dates, hours) if scene.nightly else dates, utc=True).as_unit("us")
    table = pd.DataFrame({"area": pd.array(scene.ids[area], "str"), "event": event, "time": times})
    if series is not None:
        table["customers_out"] = customers_out_at(series, table["area"], table["time"])
    fixed = {"customers": scene.customers, "POP": scene.people, "LAT": scene.lat, "LON": scene.lon}
    columns: dict[str, NDArray[Any]] = {
        name: values[area] for name, values in fixed.items() if values is not None
    }
    columns |= {name: found[name][night, area] for name in names if name in _measured(scene)}
    table = table.assign(**{name: columns[name] for name in _ROLES if name in columns})
    kept = table if series is None else table.dropna(subset="customers_out")
    meta = {
        "rows": len(kept),
        "rows without a baseline or annual composite": int(kept["FNL"].isna().sum()),
        "area-nights dropped, not clear enough": found["coverage"].size - len(table),
        "area-nights dropped, outages unknown at the pass": len(table) - len(kept),
        "events without a stored night": int(not frames),
    }
    units = dict.fromkeys(("MVIS", "SVIS", "FNL", "VSD"), scene.settings["units"]) | {"MTIR": "K"}
    data = encode_table(kept, roles=_ROLES, settings=scene.settings, units=units)
    return folder.piece(job.name, job.key, {f"{job.name}.parquet": data}, meta)


def _measured(scene: Scene) -> set[str]:
    """The features that the product has the layers for."""
    needs = {"MTIR": "thermal", "MLI": "lunar"}
    return {name for name in FEATURES if needs.get(name, "radiance") in scene.settings["layers"]}


def _nights(
    frames: Sequence[Frame], reference: Sequence[Frame], scene: Scene
) -> Iterator[dict[str, Cells]]:
    if not frames:
        return
    rows, annual = scene.weights.rows, scene.settings["product"] == DMSP_NIGHTLY
    usual = None if annual else _baseline(reference, scene)
    wanted = [n for n in ("thermal", "lunar", "pass_hour", "satellite") if n in frames[0][0].fields]
    for block, step in frames:
        span = range(step, step + 1)
        for _, stacks in stream_masked(block, wanted, scene.tables, steps=span, rows=rows):
            layers = {name: values[0] for name, values in stacks.items()}
            year = block.times[step].astype("M8[Y]")
            full, percent = usual or _composites(reference, year, layers["satellite"], rows)
            yield night_features(scene.weights, layers, full, percent, first_row=rows.start)


def _baseline(reference: Sequence[Frame], scene: Scene) -> tuple[Cells, Cells]:
    """Each cell's usual light before the event, taken in bands of rows to bound the memory."""
    rows, width = scene.weights.rows, scene.weights.grid.columns
    full, percent = np.full((2, len(rows), width), np.nan, np.float32)
    height = max(_BASELINE_BYTES // (4 * width * max(len(reference), 1)), 1)
    for top in range(0, len(rows) if reference else 0, height):
        band = rows[top : top + height]
        nights = np.empty((len(reference), len(band), width), np.float32)
        for night, (block, step) in zip(nights, reference, strict=True):
            span = range(step, step + 1)
            for _, layers in stream_masked(block, [], scene.tables, steps=span, rows=band):
                night[:] = layers["radiance"][0]
        full[top:][:height], percent[top:][:height] = usual_light(nights, floor=scene.floor)
    return full, percent


def _composites(
    reference: Sequence[Frame], year: np.datetime64, satellites: NDArray[Any], rows: range
) -> tuple[Cells, Cells]:
    """Each cell's annual values, from the satellite whose pass it holds."""
    block, step = next(frame for frame in reference if frame[0].times[frame[1]] == year)
    full, percent = np.full((2, *satellites.shape), np.nan, np.float32)
    for satellite in np.unique(satellites).tolist():
        for kind, into in (("stable", full), ("light", full), ("percent", percent)):
            layer = annual_layer(kind, satellite)
            if layer in block.fields and block.status(layer)[step]:
                values = block.read(layer, steps=range(step, step + 1), rows=rows)[0]
                np.copyto(into, values, where=satellites == satellite)
    return full, percent
