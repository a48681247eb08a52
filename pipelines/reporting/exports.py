"""`export`: results as a GeoPackage, or as CSV files."""

from collections.abc import Callable, Iterator, Sequence
from functools import partial

import pandas as pd

from windthrow.engine.errors import InputError
from windthrow.pipelines.reporting.contents import Contents
from windthrow.pipelines.reporting.sources import Reportable, opened
from windthrow.pipelines.runtime import summary
from windthrow.pipelines.study.file import Study
from windthrow.storage import parquet
from windthrow.storage.catalogue import CATALOGUE
from windthrow.storage.forecasts import Forecast, Risk
from windthrow.storage.geopackage import write_geopackage
from windthrow.storage.lights.store import NIGHTS
from windthrow.storage.location import Location, Source
from windthrow.storage.publishing import Format, Output, Publisher, key_of
from windthrow.storage.tables.writing import encode_csv, write_table

Reader = Callable[[], pd.DataFrame]
# Past this, repeating an area's shape on each of its rows would make a file too large to use.
MOST_SHAPE_POINTS = 20_000_000
_STORED = {
    "storms": ("storms", "storms"),
    "objects": ("storms", "objects"),
    "tracks": ("storms", "tracks"),
    "footprints": ("storms", "footprints"),
    "peaks": ("outages", "peaks"),
    "blackouts": ("lights", "impacts"),
    "recovery": ("lights", "recovery"),
    "estimates": ("lights", "estimates"),
    "values": ("lights", "values"),
    "duration": ("duration", "outlook"),
}
# They have a row for each hour, cell or night, and are already Parquet.
_ON_REQUEST = ("objects", "tracks", "footprints", "estimates", "values")
# A single CSV file gets the first of these that there is.
_MAIN = ("results", "blackouts", "areas", "storms")
_STAGE_FOLDERS = {"storms": CATALOGUE, "lights": NIGHTS}
_EXPORT = Format(name="export", version=1, owns=(), command="export")


def export(
    source: Reportable,
    *,
    to: Source,
    tables: Sequence[str] | str = (),
    events: Sequence[str] | str = (),
) -> dict[str, pd.DataFrame]:
    """Write the tables of a study or of an output folder, and give them by name.

    The folder is from `storms`, `lights`, `forecast` or `risk`.
    `to` is a .gpkg file, a folder for CSV files, or a .csv file for one table. `tables` chooses
    among them, and `events` keeps only those events' rows.
    """
    target = Location.of(to)
    tables, events = ([x] if isinstance(x, str) else list(x) for x in (tables, events))
    results = _stage_folder(source) or opened(source)[0]
    if isinstance(results, dict):
        readers = dict(_of_stage(results))
    elif isinstance(results, Contents):
        readers = dict(_of_study(results, events))
    else:
        readers = dict(_of_folder(results))
    if absent := [name for name in tables if name not in readers]:
        raise InputError(f"There is no table '{absent[0]}'. Choose from: {', '.join(readers)}.")
    suffix = target.name.lower().rpartition(".")[2] if "." in target.name else ""
    if suffix not in ("gpkg", "csv", "") and not target.fs.isdir(target.path):
        raise InputError(f"{target} has no known format. Give a .gpkg or .csv file, or a folder.")
    if suffix == "csv" and not tables:
        tables = [name for name in _MAIN if name in readers][:1]
    if suffix == "csv" and len(tables) != 1:
        raise InputError(f"{target} can hold one table. Choose one of: {', '.join(readers)}.")
    names = tables or [n for n in readers if n not in _ON_REQUEST or isinstance(results, Forecast)]
    names = names or list(readers)
    frames = _within({name: readers[name]() for name in names}, events)
    if not frames:
        raise InputError("The study has no table to export. Add [areas], or storms to find.")
    if suffix == "gpkg":
        areas = readers["areas"]() if "areas" in readers else None
        write_geopackage(_layers(frames, areas), target)
    elif suffix == "csv":
        write_table(_flat(*frames.values()), target)
    else:
        _write_folder(frames, target)
    for name, frame in frames.items():
        summary.count("export", f"rows of {name}", len(frame))
    summary.remark("export", f"in {target}")
    return frames


def _of_study(contents: Contents, events: list[str]) -> Iterator[tuple[str, Reader]]:
    outputs = contents.outputs
    if left_out := contents.left_out:
        summary.remark("export", f"Left out, as unfinished or out of date: {', '.join(left_out)}.")
    if (areas := contents.areas) is not None:
        yield "areas", lambda: areas.frame
    if "table" in outputs:
        yield "results", partial(contents.rows, events or None)
        yield "events", lambda: contents.events
    if "evaluation" in outputs:
        for name in sorted({"scores", "calibration"} & set(contents.results.evaluation.tables)):
            yield name, partial(contents.evaluated, name)
    if "model" in outputs:
        for name in contents.results.model.tables:
            yield name, partial(contents.results.model.table, name)
    yield from _stored(outputs)
    if "risk" in outputs:
        risk = Risk.open(contents.folder / "risk")
        yield from ((f"risk_{name}", read) for name, read in _of_folder(risk))


def _stage_folder(source: Reportable) -> dict[str, Output]:
    """The output of `storms` or `lights` by its name in a study, if the source is one."""
    if isinstance(source, dict | Study | Forecast | Risk):
        return {}
    place = Location.of(source)
    forms = _STAGE_FOLDERS if place.fs.isdir(place.path) else {}
    return {name: Output.open(place, f) for name, f in forms.items() if Output.find(place, f)}


def _of_stage(outputs: dict[str, Output]) -> Iterator[tuple[str, Reader]]:
    for file in outputs["lights"].files("map.parquet") if "lights" in outputs else ():
        shapes = parquet.decode(file, ["area", "geometry"])
        yield "areas", partial(parquet.to_frame, shapes)
    yield from _stored(outputs)


def _stored(outputs: dict[str, Output]) -> Iterator[tuple[str, Reader]]:
    for name, (output, table) in _STORED.items():
        if output in outputs and outputs[output].files(f"{table}/"):
            yield name, partial(parquet.read, outputs[output], table)


def _of_folder(results: Forecast | Risk) -> Iterator[tuple[str, Reader]]:
    yield from ((name, partial(results.table, name)) for name in results.tables)


def _within(frames: dict[str, pd.DataFrame], events: list[str]) -> dict[str, pd.DataFrame]:
    if not events:
        return frames
    kept = {n: f[f["event"].isin(events)] for n, f in frames.items() if "event" in f}
    if absent := set(events).difference(*(frame["event"].unique() for frame in kept.values())):
        raise InputError(f"No table to export has the event '{min(absent)}'. Check its name.")
    return frames | kept


def _layers(frames: dict[str, pd.DataFrame], areas: pd.DataFrame | None) -> dict[str, pd.DataFrame]:
    """Each table of areas gets their shapes, so that it can be mapped as it is."""
    import geopandas as gpd

    layers = dict(frames)
    for name, frame in frames.items():
        if areas is None or "geometry" in frame or "area" not in frame or frame["area"].hasnans:
            continue
        shapes = areas.drop_duplicates("area").set_index("area").geometry.reindex(frame["area"])
        if shapes.count_coordinates().sum() <= MOST_SHAPE_POINTS:
            layers[name] = gpd.GeoDataFrame(frame, geometry=shapes.array)
        else:
            layers.setdefault("areas", areas)
            remedy = "Join it to 'areas' by `area`, or choose fewer events."
            summary.remark("export", f"'{name}' is too long to hold shapes. {remedy}")
    return layers


def _flat(frame: pd.DataFrame) -> pd.DataFrame:
    return pd.DataFrame(frame.drop(columns="geometry", errors="ignore"))


def _write_folder(frames: dict[str, pd.DataFrame], folder: Location) -> None:
    """Tables of an earlier export go, and no file of the user's is replaced."""
    files = {f"{name}.csv": encode_csv(_flat(frame)) for name, frame in frames.items()}
    with Publisher(folder, _EXPORT, {}) as publisher:
        ours = {file.path for file in publisher.output.files()}
        if taken := sorted(files.keys() & set(folder.names()) - ours):
            raise InputError(
                f"{folder} already holds '{taken[0]}', which `windthrow export` did not write "
                "and will not replace. Choose another folder."
            )
        if not publisher.reuse("tables", key := key_of(files)):
            publisher.record(publisher.folder.piece("tables", key, files))
        publisher.finish()
