"""Indexing a weather source of any form."""

from dataclasses import replace
from functools import partial
from typing import TYPE_CHECKING, Any

import numpy as np

from windthrow.engine.errors import InputError, WindthrowError
from windthrow.engine.weather import timing
from windthrow.storage.location import Location
from windthrow.storage.weather.arrays import NETCDF_LOCK, NetcdfArray
from windthrow.storage.weather.containers import Copies, Kind, SourceFile, is_http
from windthrow.storage.weather.series import Index, Selection, UnreadableError
from windthrow.storage.weather.store import find_store
from windthrow.storage.weather.totals import refuse_running_totals

if TYPE_CHECKING:
    import xarray as xr


def is_zarr(place: Location) -> bool:
    return ".zarr" in place.name.lower() if is_http(place) else bool(place.fs.isdir(place.path))


def index_source(source: "Location | xr.Dataset", selection: Selection) -> Index:
    """The series that the source holds within the selection. Reads next to no values."""
    name = str(source) if isinstance(source, Location) else "The dataset"
    try:
        with Copies() as copies:
            index = _index(source, selection, copies)
            series = [each.within(selection.period) for each in index.series]
            kept = [
                each for each, part in zip(index.series, series, strict=True) if len(part.times)
            ]
            if not selection.forecast:
                _refuse_ensembles(index)
                _refuse_doubles(index)
                refuse_running_totals(kept, copies)
        index.series = [each for each in series if len(each.times)]
        for each in index.series:
            timing.check_years(each.times[[0, -1]])
    except UnreadableError:
        raise
    except InputError as error:
        raise InputError(str(error) if name in str(error) else f"{name}: {error}") from None
    except WindthrowError, MemoryError:
        raise
    except Exception as error:  # Each format's library has errors of its own.
        raise UnreadableError.of(name, error) from None
    return index


def _index(source: "Location | xr.Dataset", selection: Selection, copies: Copies) -> Index:
    if not isinstance(source, Location):
        import xarray as xr

        from windthrow.storage.weather.datasets import index_dataset

        decoded = xr.decode_cf(source, decode_timedelta=False)
        return index_dataset(decoded, "The dataset", selection)
    if is_zarr(source):
        if not is_http(source) and (cube := find_store(source)):
            from windthrow.storage.weather.stored_source import index_store

            return index_store(cube, selection)
        from windthrow.storage.weather.zarr_sources import index_zarr

        return index_zarr(source, selection)
    file = SourceFile(source)
    kind = copies.kind(file)
    if kind is None:
        raise ValueError("it is not NetCDF, GRIB, Zarr or a zip of them")
    if kind != "zip":
        return _index_file(file, kind, selection, copies)
    index = Index()
    for member in copies.members(source):
        if (kind := copies.kind(member)) in (None, "zip"):
            index.skipped[str(member.member)] = "is not NetCDF or GRIB"
        elif kind:
            part = _index_file(member, kind, selection, copies)
            index.series += part.series
            index.skipped |= part.skipped
            index.snapped += part.snapped
    return index


def _index_file(file: SourceFile, kind: Kind, selection: Selection, copies: Copies) -> Index:
    if kind == "grib":
        from windthrow.storage.weather.grib import index_grib

        index = index_grib(file, selection, copies)
    else:
        index = _index_netcdf(file, kind, selection, copies)
    if not (file.is_seekable and (file.place.is_local or kind in ("hdf5", "grib"))):
        index.series = [replace(series, copied=True) for series in index.series]
    return index


def _index_netcdf(file: SourceFile, kind: Kind, selection: Selection, copies: Copies) -> Index:
    from xarray import backends

    from windthrow.storage.weather.datasets import index_dataset

    # Naming the backend spares xarray from importing every other that is installed.
    backend: Any
    if kind == "hdf5" and file.is_seekable and not file.place.is_local:
        from windthrow.storage.weather.hdf5 import open_remote

        backend = backends.H5netcdfBackendEntrypoint()
        source = copies.enter_context(open_remote(file.place))
    else:
        classic = kind == "netcdf3"
        backend = (
            backends.ScipyBackendEntrypoint if classic else backends.NetCDF4BackendEntrypoint
        )()
        source = str(copies.path(file))
    with NETCDF_LOCK, backend.open_dataset(source, decode_timedelta=False) as dataset:
        return index_dataset(dataset, str(file), selection, partial(NetcdfArray, file, kind))


def _refuse_ensembles(index: Index) -> None:
    for series in index.series:
        if len(series.members) and (series.members != series.members[0]).any():
            raise InputError(
                f"It is an ensemble of {len(np.unique(series.members))} members, and a weather "
                "store holds one value for each time and cell. Select one member, "
                "or store the run with --forecast."
            )


def _refuse_doubles(index: Index) -> None:
    first: dict[tuple[str, ...], str] = {}
    for series in index.series:
        key = series.meaning.field, series.meaning.statistic, series.source
        if (other := first.setdefault(key, series.variable)) != series.variable:
            raise InputError(
                f"Both '{other}' and '{series.variable}' would be stored as {key[0]}. "
                "Name the one to keep among the fields."
            )
