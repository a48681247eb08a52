"""A request for a catalogue, checked against the weather, and the block jobs that follow."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from windthrow.engine.errors import InputError
from windthrow.engine.storms.settings import Method, Tracking, gust_layers, pressure_layer
from windthrow.engine.times import Instant, Period
from windthrow.pipelines.catalogue.blocks import Stretch
from windthrow.pipelines.runtime.jobs import Job
from windthrow.storage.catalogue import WORKING_FOLDER
from windthrow.storage.cube import Cube
from windthrow.storage.location import Location, Source
from windthrow.storage.publishing import Output, key_of

# Raise it with any change to what the stage computes: stored blocks are then rebuilt.
ALGORITHM = 1


@dataclass(frozen=True)
class Request:
    cube: Cube
    method: Method
    period: Period
    static: dict[str, Location]
    reference: Period | None

    @classmethod
    def of(
        cls,
        cube: Cube,
        earlier: Output | None,
        *,
        gust: float | str | Sequence[float | str],
        pressure: float,
        tracking: Tracking,
        divide_lows_hpa: float | None,
        static: Mapping[str, Source] | None,
        reference: tuple[Instant, Instant] | None,
        start: Instant | None,
        end: Instant | None,
    ) -> "Request":
        """`earlier` is the catalogue to be replaced, whose reference period stays unless given."""
        wanted = [pressure_layer(pressure), *gust_layers(gust)]
        layers = tuple(layer for layer in wanted if layer.field in cube.fields)
        if not layers:
            raise InputError(
                f"{cube} has no gust or pressure field, only {', '.join(cube.fields)}. "
                "Ingest gusts or mean sea level pressure."
            )
        method = Method(layers=layers, tracking=tracking, divide_lows_hpa=divide_lows_hpa)
        rasters = {name: Location.of(file).require() for name, file in (static or {}).items()}
        for name in rasters:
            taken = (*cube.fields, "wind_speed", "wind_direction")
            if name in taken or not re.fullmatch(r"[a-z][a-z0-9_]*", name):
                raise InputError(
                    f"A static raster cannot be named '{name}'. Use lower-case letters, digits "
                    "and underscores, and no name of a weather field."
                )
        span = None
        if any(layer.is_percentile for layer in layers):
            ends = reference or (earlier and earlier.settings.get("reference")) or cube.span()
            span = Period.of(*ends or ())
        return cls(cube, method, Period.of(start, end), dict(sorted(rasters.items())), span)

    @property
    def settings(self) -> dict[str, Any]:
        method = self.method
        return {
            "thresholds": [[layer.kind, layer.threshold] for layer in method.layers],
            "tracking": method.tracking,
            "divide_lows_hpa": method.divide_lows_hpa,
            "static": list(self.static),
            "reference": self.reference and [str(self.reference.start), str(self.reference.end)],
        }

    @property
    def fields(self) -> list[str]:
        """Categories, such as the type of precipitation, have no mean."""
        return [
            name
            for name, field in self.cube.fields.items()
            if field.dtype == "float32" and "flag_values" not in field.attrs
        ]

    def static_piece(self, name: str) -> tuple[str, str]:
        """The name and key under which a static raster is kept, reduced to the grid."""
        key = key_of(ALGORITHM, vars(self.cube.layout.grid), self.static[name].stamp())
        return f"{WORKING_FOLDER}/static-{name}.arrow", key

    def salt(self, inputs: list[Any]) -> str:
        """What every piece depends on. `inputs` are the digests of thresholds and rasters."""
        return key_of(ALGORITHM, self.cube.layout.to_json(), self.settings, self.fields, inputs)

    def jobs(self, salt: str) -> list[Job]:
        """One for each block that holds gust or pressure in the period."""
        names, fields, jobs = self.method.fields, self.fields, []
        length, axis = self.cube.layout.block_steps, self.cube.layout.axis
        first = 0 if self.period.start is None else int(axis.floor(self.period.start - 1)) + 1
        stop = len(axis) if self.period.end is None else int(axis.floor(self.period.end)) + 1
        blocks = self.cube.blocks(self.period)
        starts = axis.times([block.index * length for block in blocks])
        last: Stretch | None = None
        for block, start in zip(blocks, np.datetime_as_string(starts, "m").tolist(), strict=True):
            origin = block.index * length
            inside = range(max(first - origin, 0), min(stop - origin, length))
            held = block.held(names)[inside.start : inside.stop].nonzero()[0]
            if not len(held):
                continue
            steps = range(inside.start + held[0], inside.start + held[-1] + 1)
            touching = last is not None and last.origin + last.steps.stop == origin + steps.start
            previous = last.block if last and touching else None
            last = Stretch(block, steps, previous)
            neighbour = previous and previous.digests(names)
            key = key_of(
                salt, block.index, steps.start, steps.stop, block.digests(fields), neighbour
            )
            jobs.append(Job(start.replace("-", "").replace(":", ""), key, last))
        if not jobs:
            span = self.cube.span()
            holds = f"It holds {span[0]} to {span[1]}" if span else "It is empty"
            raise InputError(
                f"{self.cube} has no gust or pressure in the period. {holds}; "
                "change the start or end, or ingest more."
            )
        return jobs
