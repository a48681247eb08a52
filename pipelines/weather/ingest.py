"""`ingest weather`: files, datasets and the ERA5 archives into one store."""

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

from windthrow.engine.errors import InputError
from windthrow.engine.times import Instant, Period
from windthrow.engine.weather.placement import checked_box
from windthrow.pipelines.runtime.compute import Scheduler, connect
from windthrow.pipelines.weather.inputs import CDS, WeatherSource, as_listed, gather
from windthrow.pipelines.weather.publishing import update
from windthrow.pipelines.weather.report import report_store
from windthrow.storage.cube import Cube
from windthrow.storage.location import Location, Source
from windthrow.storage.weather.series import Selection

if TYPE_CHECKING:
    import xarray as xr


def ingest_weather(
    sources: WeatherSource | Sequence[WeatherSource],
    *,
    to: Source,
    bbox: Sequence[float] | None = None,
    start: Instant | None = None,
    end: Instant | None = None,
    fields: str | Sequence[str] | None = None,
    replace: bool = False,
    verify: bool = False,
    forecast: bool = False,
    issued: Instant | None = None,
    workers: int | None = None,
    scheduler: Scheduler = None,
) -> "xr.Dataset":
    """Merge gridded weather into the Zarr store `to`, and give the store as a lazy dataset.

    `sources` are NetCDF, GRIB, Zarr or zip files, folders, patterns, URLs and xarray objects, in
    any order, or "arco" or "cds" to fetch ERA5. `bbox` is west, south, east and north in degrees.
    `fields` limits what is stored. Final data that conflicts with other final data is refused
    unless `replace` is set. `verify` reads the whole store in search of damage.
    With `forecast`, the sources are one run, `issued` when they say, and get a store of their own.
    """
    selection = selected(bbox=bbox, start=start, end=end, fields=fields)
    compute: dict[str, Any] = {"workers": workers, "scheduler": scheduler}
    if is_run(forecast=forecast, issued=issued, merging=replace or verify):
        from windthrow.pipelines.forecasts.sources import ingest_run
        from windthrow.storage.forecasts.store import to_xarray

        return to_xarray(ingest_run(sources, to, selection, issued=issued, **compute))
    return ingest(sources, to, selection, replace=replace, verify=verify, **compute).to_xarray()


def is_run(*, forecast: bool, issued: Instant | None, merging: bool) -> bool:
    if forecast and merging:
        raise InputError("A forecast run is written once. Leave out --replace and --verify.")
    if issued is not None and not forecast:
        raise InputError("Only a forecast run has an issue time. Add --forecast.")
    return forecast


def selected(
    *,
    bbox: Sequence[float] | None = None,
    start: Instant | None = None,
    end: Instant | None = None,
    fields: str | Sequence[str] | None = None,
) -> Selection:
    listed = [fields] if isinstance(fields, str) else fields or ()
    names = {name.strip() for text in listed for name in text.split(",")} - {""}
    return Selection(
        bbox=checked_box(bbox), period=Period.of(start, end), fields=tuple(sorted(names)) or None
    )


def is_cds(sources: list[object]) -> bool:
    asked = any(isinstance(source, str) and source == CDS for source in sources)
    if asked and len(sources) > 1:
        raise InputError(f"'{CDS}' was given beside other sources. Ingest them one after another.")
    return asked


def ingest(
    sources: WeatherSource | Sequence[WeatherSource],
    to: Source,
    selection: Selection,
    *,
    replace: bool = False,
    verify: bool = False,
    workers: int | None = None,
    scheduler: Scheduler = None,
) -> Cube:
    """`ingest_weather` without the cost of building a dataset."""
    listed, store = as_listed(sources), Location.of(to)
    with connect(workers, scheduler) as compute:
        if is_cds(listed):
            from windthrow.pipelines.weather.retrieval import ingest_from_cds

            cube = ingest_from_cds(store, selection, compute, replacing=replace, verify=verify)
        else:
            inputs = gather(listed, store)
            cube = update(inputs, store, selection, compute, replacing=replace, verify=verify)
    report_store(cube)
    if cube.span() is None:
        raise InputError("The sources hold only missing values. Check the bbox and the period.")
    return cube
