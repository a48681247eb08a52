"""Moving a store onto another time axis, when new frames fall between its steps.

This is what makes a store independent of the order of its ingests. The new blocks are built
aside, and replace the old ones in one step.
"""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import asdict, replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from windthrow.engine.weather.merging import EXACT
from windthrow.pipelines.runtime.compute import Compute
from windthrow.pipelines.runtime.jobs import Job, build
from windthrow.storage.cube import Block, Cube, Field, Layout, metadata, stage_block
from windthrow.storage.cube.blocks import block_name
from windthrow.storage.location import Location
from windthrow.storage.publishing import Folder, Piece, Publisher, key_of
from windthrow.storage.weather.store import WEATHER, grades_of, grades_text


def respace(store: Location, layout: Layout, compute: Compute) -> None:
    with Publisher(store, replace(WEATHER, incremental=False)) as publisher:
        old = Cube(publisher.output)
        fields = {name: _on_axis(field, layout) for name, field in old.fields.items()}
        specs = {name: asdict(field) for name, field in fields.items()}
        settings = old.output.settings | {"layout": layout.to_json(), "fields": specs}
        publisher.configure(settings)
        sources = defaultdict(list)
        for block in old.blocks():
            indexes = layout.axis.floor(block.times[block.held()]) // layout.block_steps
            for index in np.unique(indexes).tolist():
                sources[index].append(block)
        jobs = [
            Job(block_name(n), key_of(settings, [b.digests(fields) for b in blocks]), (n, blocks))
            for n, blocks in sources.items()
        ]
        shared = [layout, fields]
        build(publisher, compute, _move, jobs, stage="weather", unit="moved blocks", shared=shared)
        coordinates = metadata.coordinate_files(layout)
        documents = metadata.documents(layout, fields, old.zarr_attrs())
        publisher.record(
            publisher.folder.piece("coordinates", key_of(settings), coordinates),
            publisher.folder.piece("metadata", key_of(documents), documents),
        )
        publisher.finish()


def _on_axis(field: Field, layout: Layout) -> Field:
    assumed = {"interval_s": layout.axis.step} if "interval_assumed" in field.attrs else {}
    return replace(field, attrs=field.attrs | assumed)


def _move(job: Job, folder: Folder, layout: Layout, fields: dict[str, Field]) -> Piece:
    index, sources = job.item
    block = Block(folder, layout, fields, index, None)
    texts: dict[str, str] = {}

    def moved() -> Iterator[tuple[str, NDArray[Any], NDArray[np.uint8]]]:
        for name in fields:
            values = np.full(layout.block_shape, np.nan, np.float32)
            status = np.zeros(layout.block_steps, np.uint8)
            grades = np.full(layout.block_steps, EXACT, np.int8)
            for old in sources:
                taken = old.held([name]) & np.isin(old.times, block.times)
                steps = np.searchsorted(block.times, old.times)
                for first, frames in old.stream(name):
                    some = slice(first, first + len(frames))
                    values[steps[some][taken[some]]] = frames[taken[some]]
                status[steps[taken]] = old.status(name)[taken]
                grades[steps[taken]] = grades_of(old, name)[taken]
            if status.any():
                texts[name] = grades_text(grades, status > 0)
            yield name, values, status

    piece = stage_block(block, job.key, moved())
    return replace(piece, meta=piece.meta | {"grades": texts})
