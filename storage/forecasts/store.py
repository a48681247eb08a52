"""A run as a write-once Zarr v3 store, with one checked shard for each field and member."""

from dataclasses import asdict, dataclass
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from windthrow.engine.errors import InputError
from windthrow.engine.forecasts.steps import Steps, Values
from windthrow.engine.grid import Grid
from windthrow.engine.times import TimeAxis
from windthrow.engine.weather.placement import Placement, place
from windthrow.storage.cube import Field, Layout, metadata, shards
from windthrow.storage.forecasts.runs import Member, Run
from windthrow.storage.publishing import Folder, Format, Output, Piece, StoredFile
from windthrow.storage.weather.series import Selection

if TYPE_CHECKING:
    import xarray as xr

RUN = Format(
    name="forecast-run",
    version=1,
    owns=("zarr.json", ".zgroup", ".zmetadata", "member", "time", "lat", "lon"),
    command="ingest weather --forecast",
)


def settings_of(run: Run) -> dict[str, Any]:
    """A field's `intervals_s` has an entry for every time of the run: None where it is absent."""
    times = _times(run)
    fields = {}
    for name, steps in run.fields.items():
        own = dict(zip(steps.times.tolist(), steps.intervals_s.tolist(), strict=True))
        intervals_s = [own.get(time) for time in times.tolist()]
        fields[name] = {"units": steps.units, "statistic": steps.statistic}
        fields[name] |= {"intervals_s": intervals_s}  # type: ignore[dict-item]
    return {
        "key": run.key,
        "issued": str(run.issued),
        "grid": asdict(run.grid),
        "times": times.astype(str).tolist(),
        "members": [member.number for member in run.members],
        "fields": fields,
    }


def _times(run: Run) -> NDArray[np.datetime64]:
    return np.unique(np.concatenate([steps.times for steps in run.fields.values()]))


def _layout(settings: dict[str, Any]) -> Layout:
    """A member is one block. Its times are listed, so the axis is not used."""
    grid, steps = Grid(**settings["grid"]), len(settings["times"])
    return Layout.choose(grid, TimeAxis(step=1), block_steps=steps)


def _held(attrs: dict[str, Any]) -> NDArray[np.bool_]:
    return np.array([interval is not None for interval in attrs["intervals_s"]])


def _path(field: str, position: int) -> str:
    return f"{field}/c.{position}.0.0.0"


def stage_member(folder: Folder, name: str, member: Member, settings: dict[str, Any]) -> Piece:
    layout, files = _layout(settings), {}
    for field, attrs in settings["fields"].items():
        values, held = member.read(field), _held(attrs)
        if not held.all():
            own, values = values, np.full(layout.block_shape, np.nan, np.float32)
            values[held] = own
        path = _path(field, settings["members"].index(member.number))
        files[path] = folder.stage(path, shards.encode(layout, Field(), values, held))
    return Piece(name, settings["key"], files)


def description(settings: dict[str, Any]) -> dict[str, bytes]:
    """The documents and coordinates that let plain xarray open the store."""
    attrs = {"Conventions": "CF-1.11", "forecast_reference_time": f"{settings['issued']}Z"}
    attrs |= {"windthrow_format": RUN.name, "windthrow_format_version": RUN.version}  # type: ignore[dict-item]
    return metadata.ensemble_files(
        _layout(settings),
        {name: Field(attrs=spec) for name, spec in settings["fields"].items()},
        attrs,
        np.array(settings["members"], np.int64),
        np.array(settings["times"], "M8[s]"),
    )


@dataclass(frozen=True)
class _StoredMember:
    number: int
    layout: Layout
    placement: Placement
    fields: dict[str, tuple[StoredFile, NDArray[np.bool_]]]

    def read(self, field: str) -> Values:
        (file, held), (rows, columns) = self.fields[field], self.placement.window
        values = np.empty((len(held), *self.placement.grid.shape), np.float32)
        band, shard = range(rows.start, rows.stop), file.read(mapped=True)
        for first, frames in shards.decode(shard, self.layout, Field(), range(len(held)), band):
            values[first : first + len(frames)] = self.placement.arrange(frames[:, :, columns])
        return values if held.all() else values[held]


def open_run(output: Output, selection: Selection) -> Run:
    """The selection's box and fields, at all times."""
    settings, name = output.settings, str(output.folder.root)
    layout, times = _layout(settings), np.array(settings["times"], "M8[s]")
    try:
        placement = place(layout.grid.lats, layout.grid.lons, selection.bbox)
    except InputError as error:
        raise InputError(f"{name}: {error}") from None
    wanted = selection.choose({field: field for field in settings["fields"]})
    attrs = {field: settings["fields"][field] for field in wanted}
    files = {file.path: file for file in output.files()}
    fields = {
        field: Steps(
            units=spec["units"],
            statistic=spec["statistic"],
            times=times[_held(spec)],
            intervals_s=np.array(spec["intervals_s"])[_held(spec)].astype(np.int64),
        )
        for field, spec in attrs.items()
    }
    members: list[Member] = [
        _StoredMember(
            number,
            layout,
            placement,
            {field: (files[_path(field, position)], _held(spec)) for field, spec in attrs.items()},
        )
        for position, number in enumerate(settings["members"])
    ]
    return Run(
        name=name,
        key=output.digest,
        issued=np.datetime64(settings["issued"], "s"),
        grid=placement.grid,
        fields=fields,
        members=members,
    )


def to_xarray(output: Output) -> "xr.Dataset":
    """A lazy dataset. A damaged chunk raises when it is computed."""
    import dask
    import dask.array as da
    import xarray as xr

    run = open_run(output, Selection())
    grid, variables = run.grid, {}
    for name, steps in run.fields.items():
        shape = len(steps.times), *grid.shape
        reads = [dask.delayed(member.read, traverse=False)(name) for member in run.members]
        values = da.stack([da.from_delayed(read, shape, np.float32) for read in reads])
        attrs = {"units": steps.units, "statistic": steps.statistic}
        dims = "member", "time", "lat", "lon"
        variables[name] = xr.DataArray(values, {"time": steps.times}, dims, attrs=attrs)
    numbers = [member.number for member in run.members]
    joined = xr.merge([variables], join="outer", combine_attrs="override")
    dataset = joined.assign_coords(member=numbers, lat=grid.lats, lon=grid.lons)
    return dataset.assign_attrs(forecast_reference_time=f"{run.issued}Z")
