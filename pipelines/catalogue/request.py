"""A request for a catalogue, checked against the weather, and the block jobs that follow."""

import re
from collections.abc import Container, Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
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
ALGORITHM = 2


def checked_settings(
    *,
    gust: float | str | Sequence[float | str],
    pressure: float,
    tracking: Tracking,
    divide_lows_hpa: float | None,
    static: Mapping[str, Source] | None,
    reference: tuple[Instant, Instant] | None,
) -> tuple[Method, dict[str, Location], Period | None]:
    """The method, rasters and reference period, as far as they hold without the weather."""
    layers = (pressure_layer(pressure), *gust_layers(gust))
    method = Method(layers=layers, tracking=tracking, divide_lows_hpa=divide_lows_hpa)
    rasters = {name: Location.of(file).require() for name, file in sorted((static or {}).items())}
    _check_names(rasters, ("gust", "pressure", "wind_speed", "wind_direction"))
    if reference and not (len(reference) == 2 and any(layer.is_percentile for layer in layers)):
        raise InputError(
            "A reference period is the start and end behind a percentile. "
            "Give both, with a gust threshold such as p98, or leave it out."
        )
    return method, rasters, Period.of(*reference) if reference else None


def _check_names(rasters: Iterable[str], taken: Container[str]) -> None:
    for name in rasters:
        if name in taken or not re.fullmatch(r"[a-z][a-z0-9_]*", name):
            raise InputError(
                f"A static raster cannot be named '{name}'. Use lower-case letters, digits "
                "and underscores, and no name of a weather field."
            )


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
        start: Instant | None,
        end: Instant | None,
        **settings: Any,
    ) -> Request:
        """`earlier` is the catalogue to be replaced, whose reference period stays unless given."""
        method, rasters, reference = checked_settings(**settings)
        layers = tuple(layer for layer in method.layers if layer.field in cube.fields)
        if not layers:
            raise InputError(
                f"{cube} has no gust or pressure field, only {', '.join(cube.fields)}. "
                "Ingest gusts or mean sea level pressure."
            )
        _check_names(rasters, cube.fields)
        if not any(layer.is_percentile for layer in layers):
            reference = None
        elif reference is None:
            ends = (earlier and earlier.settings.get("reference")) or cube.span()
            reference = Period.of(*ends or ())
        request = cls(
            cube, replace(method, layers=layers), Period.of(start, end), rasters, reference
        )
        if not request.stretches:
            held = cube.span()
            holds = f"It holds {held[0]} to {held[1]}" if held else "It is empty"
            raise InputError(
                f"{cube} has no gust or pressure in the period. {holds}; "
                "change the start or end, or ingest more."
            )
        return request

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

    @cached_property
    def stretches(self) -> list[Stretch]:
        """One for each block that holds gust or pressure in the period."""
        length, axis = self.cube.layout.block_steps, self.cube.layout.axis
        wanted = axis.steps_in(self.period)
        first, stop = wanted.start, wanted.stop
        names, found = self.method.fields, list[Stretch]()
        for block in self.cube.blocks(self.period):
            origin = block.index * length
            steps = block.extent(names, range(max(first - origin, 0), min(stop - origin, length)))
            if steps:
                touching = found and found[-1].span.stop == origin + steps.start
                found.append(Stretch(block, steps, found[-1].block if touching else None))
        return found

    def jobs(self, salt: str) -> list[Job]:
        names, fields, jobs = self.method.fields, self.fields, []
        starts = self.cube.layout.axis.times([stretch.origin for stretch in self.stretches])
        texts = np.datetime_as_string(starts, "m").tolist()
        for stretch, start in zip(self.stretches, texts, strict=True):
            block, steps = stretch.block, stretch.steps
            before = stretch.previous and stretch.previous.digests(names)
            key = key_of(salt, block.index, steps.start, steps.stop, block.digests(fields), before)
            jobs.append(Job(start.replace("-", "").replace(":", ""), key, stretch))
        return jobs
