"""The task that turns one block of weather into objects, links and lineage."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pyarrow as pa

from windthrow.engine.storms import objects, tracking
from windthrow.engine.storms.footprints import Footprints
from windthrow.engine.storms.ids import Ids
from windthrow.engine.storms.links import Indices
from windthrow.engine.storms.runs import FRAME, START, STOP
from windthrow.pipelines.runtime.jobs import Job
from windthrow.storage import catalogue
from windthrow.storage.cube import Block
from windthrow.storage.publishing import Folder, Piece

_LEADING = ("area_km2", "lon", "lat", "cells", "truncated", "peak_lon", "peak_lat", "severity")


@dataclass(frozen=True)
class Stretch:
    """The steps of a block that lie in the period, and the block before if its last step does."""

    block: Block
    steps: range
    previous: Block | None

    @property
    def origin(self) -> int:
        """The position of the block's first step on the time axis."""
        return self.block.index * self.block.layout.block_steps

    @property
    def span(self) -> range:
        """The steps as positions on the time axis."""
        return range(self.origin + self.steps.start, self.origin + self.steps.stop)


def build_block(job: Job, folder: Folder, setup: objects.Setup, settings: dict[str, Any]) -> Piece:
    stretch: Stretch = job.item
    layout, method = stretch.block.layout, setup.method
    found = _find(stretch, setup)
    tracked = tracking.track(found, method, layout.grid, layout.axis.step / 3600, 0)
    ids, columns = Ids(layout.grid, layout.axis, method.layers), found.columns
    serials = ids.serials(stretch.origin + columns["step"], columns["layer"], columns["cell"])
    own = np.argsort(serials)[np.count_nonzero(columns["step"] < 0) :]
    text = ids.text(serials)
    links = tracked.links
    order = np.lexsort((serials[links.parents], serials[links.children]))
    pairs = {"parent_id": links.parents[order], "child_id": links.children[order]}
    link_table = pa.table({name: text.take(rows) for name, rows in pairs.items()})
    files = {
        f"objects/{job.name}.parquet": catalogue.encode(
            _object_table(found, own, text, ids.times(serials), setup), settings
        ),
        f"links/{job.name}.parquet": catalogue.encode(link_table, settings),
        lineage_path(job.name): _lineage(found, tracked, serials, own, setup),
        footprint_path(job.name): _footprints(found, serials[tracked.storms], setup),
    }
    unobserved = {
        name: [step for step in stretch.steps if step not in seen]
        for name, seen in found.observed.items()
    }
    counts = np.bincount(columns["layer"][own], minlength=len(method.layers)).tolist()
    return folder.piece(job.name, job.key, files, {"objects": counts, "unobserved": unobserved})


def lineage_path(name: str) -> str:
    return f"{catalogue.WORKING_FOLDER}/{name}.objects.arrow"


def footprint_path(name: str) -> str:
    return f"{catalogue.WORKING_FOLDER}/{name}.footprints.arrow"


def _find(stretch: Stretch, setup: objects.Setup) -> objects.Objects:
    before = None
    if previous := stretch.previous:
        last = range(previous.layout.block_steps)[-1:]
        before = -1, {name: previous.read(name, steps=last) for name in setup.method.fields}
    return objects.find(setup, lambda name: stretch.block.stream(name, steps=stretch.steps), before)


def _object_table(
    found: objects.Objects, own: Indices, text: pa.Array, times: pa.Array, setup: objects.Setup
) -> pa.Table:
    layers, layer = setup.method.layers, found.columns["layer"][own]
    names = [*_LEADING, *found.columns]
    described = {
        name: pa.array(found.columns[name][own], from_pandas=True)
        for name in dict.fromkeys(names)
        if name not in ("step", "layer", "cell")
    }
    keys = {
        "object_id": text.take(own),
        "time": times.take(own),
        "kind": pa.array([spec.kind for spec in layers]).take(layer),
        "threshold": pa.array([spec.threshold for spec in layers]).take(layer),
    }
    return pa.table(keys | described | {"geometry": found.outlines.take(own)})


def _lineage(
    found: objects.Objects,
    tracked: tracking.Tracked,
    serials: Indices,
    own: Indices,
    setup: objects.Setup,
) -> memoryview:
    columns = found.columns
    ends = [f"{spec.field}_{'max' if spec.sign > 0 else 'min'}" for spec in setup.method.layers]
    arrays = {
        "serial": serials,
        "track": serials[tracked.tracks],
        "storm": serials[tracked.storms],
        "extreme": np.choose(columns["layer"], [columns[name] for name in ends]),
    }
    arrays |= {name: columns[name] for name in ("severity", "peak_lon", "peak_lat")}
    return catalogue.encode_arrays(
        {n: array[own] for n, array in (arrays | tracked.motion).items()}
    )


def _footprints(found: objects.Objects, storms: Indices, setup: objects.Setup) -> memoryview:
    base = setup.method.base
    runs = found.runs[0][:0] if base is None else found.runs[base]
    ahead = np.count_nonzero(runs[:, FRAME] < 0)
    skipped = int((runs[:ahead, STOP] - runs[:ahead, START]).sum())
    footprints = Footprints.of(runs[ahead:], found.gusts[skipped:], storms, setup.grid)
    return catalogue.encode_arrays(vars(footprints))
