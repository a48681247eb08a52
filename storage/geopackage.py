"""GeoPackages for users to open."""

import tempfile
from collections.abc import Mapping
from pathlib import Path

import pandas as pd

from windthrow.engine.errors import InputError
from windthrow.storage.location import Location

_MARK = {"CREATOR": "windthrow", "FORMAT": "export 1"}


def write_geopackage(layers: Mapping[str, pd.DataFrame], target: Location) -> None:
    """A layer for each table, with or without shapes. Only an earlier export is replaced."""
    import pyogrio

    if target.exists() and not _is_ours(target):
        raise InputError(
            f"{target} exists, and `windthrow export` did not write it. Choose another name."
        )
    with tempfile.TemporaryDirectory(prefix="windthrow-") as folder:
        file = Path(folder, "export.gpkg")
        for name, frame in layers.items():
            frame = frame.set_axis(_distinct(frame.columns), axis="columns")
            # GDAL takes columns with these names for the layer's own key and shape.
            own = {"FID": "fid", "GEOMETRY_NAME": "geom"}
            options = dict(zip(own, _distinct([*frame, *own.values()])[-2:], strict=True))
            pyogrio.write_dataframe(
                frame,
                file,
                layer=name,
                layer_options=options,
                use_arrow=True,
                dataset_metadata=_MARK,
                # Older GDALs, and the QGIS built on them, warn of later versions.
                dataset_options={"VERSION": "1.2"},
            )
        target.write(Location.of(file).map())


def _distinct(names: pd.Index | list[str]) -> list[str]:
    """SQLite ignores case, so a name that repeats another in that way gets an underscore."""
    found: dict[str, str] = {}
    for name in map(str, names):
        while name.lower() in found:
            name += "_"
        found[name.lower()] = name
    return list(found.values())


def _is_ours(target: Location) -> bool:
    import pyogrio

    try:
        with target.local() as file:
            marks = pyogrio.read_info(file, layer=0)["dataset_metadata"] or {}
    except pyogrio.errors.DataSourceError:
        return False
    return marks.get("CREATOR") == _MARK["CREATOR"]
