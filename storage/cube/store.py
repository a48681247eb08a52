"""Opening a cube, and publishing blocks into one."""

from dataclasses import asdict
from typing import TYPE_CHECKING, Any

import numpy as np

from windthrow.engine.errors import InputError
from windthrow.engine.times import Period
from windthrow.storage.cube import metadata
from windthrow.storage.cube.blocks import Block, block_name
from windthrow.storage.cube.layout import Field, Layout
from windthrow.storage.location import Source
from windthrow.storage.publishing import Format, Output, Publisher, key_of

if TYPE_CHECKING:
    import xarray as xr


def cube_format(name: str, *, version: int) -> Format:
    owns = ("zarr.json", ".zgroup", ".zmetadata", "time", "lat", "lon")
    return Format(name=name, version=version, owns=owns, command=f"ingest {name}", incremental=True)


class Cube:
    """A store as its records describe it."""

    def __init__(self, output: Output) -> None:
        self.output = output
        self.layout = Layout.from_json(output.settings["layout"])
        self.fields = {name: Field(**spec) for name, spec in output.settings["fields"].items()}
        self.attrs: dict[str, Any] = output.settings["attrs"]

    @classmethod
    def open(cls, source: Source, form: Format) -> Cube:
        return cls(Output.open(source, form))

    @classmethod
    def holding_data(cls, output: Output | None) -> Cube | None:
        """Until a store holds a value, its grid and fields bind nothing."""
        pieces = output.pieces.items() if output else ()
        if output is None or not any(name.isdigit() and piece.files for name, piece in pieces):
            return None
        return cls(output)

    def __str__(self) -> str:
        return str(self.output.folder.root)

    def block(self, index: int) -> Block:
        """The block at a place on the axis, stored or not."""
        piece = self.output.pieces.get(block_name(index))
        return Block(self.output.folder, self.layout, self.fields, index, piece)

    def blocks(self, period: Period | None = None) -> list[Block]:
        """The stored blocks that reach into the period, in order of time."""
        period, axis, steps = period or Period(), self.layout.axis, self.layout.block_steps
        inside = axis.steps_in(period)
        first, last = inside.start // steps, (inside.stop - 1) // steps
        return [self.block(index) for index in sorted(self._stored()) if first <= index <= last]

    def span(self) -> tuple[np.datetime64, np.datetime64] | None:
        """The first and last time held."""
        if not (stored := self._stored()):
            return None
        first, last = self.block(min(stored)), self.block(max(stored))
        return first.times[first.held()][0], last.times[last.held()][-1]

    def _stored(self) -> list[int]:
        return [int(n) for n, piece in self.output.pieces.items() if n.isdigit() and piece.files]

    def to_xarray(self) -> "xr.Dataset":
        """A lazy dataset over the range held. A damaged chunk raises when it is computed."""
        import dask.array as da
        import xarray as xr

        span = self.span()
        if span is None:
            command = self.output.folder.form.command
            raise InputError(f"{self} holds no data yet. Run `windthrow {command}` again.")
        grid, axis, length = self.layout.grid, self.layout.axis, self.layout.block_steps
        start, stop = int(axis.floor(span[0])), int(axis.floor(span[1])) + 1
        parts = [
            (self.block(n), range(max(start - n * length, 0), min(stop - n * length, length)))
            for n in range(start // length, -(-stop // length))
        ]
        chunks = (tuple(len(steps) for _, steps in parts), (grid.rows,), (grid.columns,))
        content = key_of(self.output.digest, str(self))
        variables = {}
        for field, spec in self.fields.items():
            name = f"{field}-{content}"
            graph = {(name, n, 0, 0): (_Read(field, *part),) for n, part in enumerate(parts)}
            fill = {} if spec.fill is None else {"missing_value": spec.fill}
            array = da.Array(graph, name, chunks, dtype=spec.dtype)
            variables[field] = (("time", "lat", "lon"), array, spec.attrs | fill)
        coordinates = {
            "time": axis.times(np.arange(start, stop)).astype("M8[ns]"),
            "lat": ("lat", grid.lats, metadata.COORDINATE_ATTRS["lat"]),
            "lon": ("lon", grid.lons, metadata.COORDINATE_ATTRS["lon"]),
        }
        return xr.Dataset(variables, coordinates, self.zarr_attrs())

    def zarr_attrs(self) -> dict[str, Any]:
        form, span = self.output.folder.form, self.span()
        attrs = {"Conventions": "CF-1.11", "windthrow_format": form.name}
        held = (
            {"time_coverage_start": f"{span[0]}Z", "time_coverage_end": f"{span[1]}Z"}
            if span
            else {}
        )
        return self.attrs | attrs | {"windthrow_format_version": form.version} | held


class _Read:
    """A task that Dask does not look inside."""

    def __init__(self, field: str, block: Block, steps: range) -> None:
        self.field, self.block, self.steps = field, block, steps

    def __call__(self) -> Any:
        return self.block.read(self.field, steps=self.steps)


class CubeWriter(Publisher):
    """Holds a cube's lease. Check the input against `stored`, `define`, record blocks, `finish`."""

    @property
    def stored(self) -> Cube | None:
        return Cube.holding_data(self.output)

    def define(self, layout: Layout, fields: dict[str, Field], attrs: dict[str, Any]) -> Cube:
        """Set the layout and add fields and attributes to the stored ones."""
        if stored := self.stored:
            if layout != stored.layout:
                raise ValueError("A cube's layout cannot change")
            fields, attrs = stored.fields | fields, stored.attrs | attrs
        specs = {name: asdict(field) for name, field in sorted(fields.items())}
        settings = {"layout": layout.to_json(), "fields": specs, "attrs": attrs}
        self.configure(settings)
        key = key_of(settings)
        if not self.reuse("coordinates", key) or key != key_of(self.output.settings):
            self.record(self.folder.piece("coordinates", key, metadata.coordinate_files(layout)))
        return self._describe()

    def finish(self, meta: dict[str, Any] | None = None) -> Output:
        self._describe()
        return super().finish(meta)

    def _describe(self) -> Cube:
        cube = Cube(self.output)
        files = metadata.documents(cube.layout, cube.fields, cube.zarr_attrs())
        key = key_of(files)
        if not self.reuse("metadata", key):
            self.record(self.folder.piece("metadata", key, files))
        return cube
