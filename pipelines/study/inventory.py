"""`status`: what a study's folder holds, from its records alone."""

from typing import Any

import pandas as pd

from windthrow.engine.errors import DamagedError
from windthrow.pipelines.features.events import WIND
from windthrow.pipelines.study.file import StudySource, read_study
from windthrow.pipelines.study.map_stage import MAP
from windthrow.storage.area_values import ZONAL
from windthrow.storage.attributes.store import ATTRIBUTES
from windthrow.storage.catalogue import CATALOGUE
from windthrow.storage.cube import Cube
from windthrow.storage.lights.store import LIGHTS, NIGHTS
from windthrow.storage.location import Location
from windthrow.storage.models import EVALUATION, MODEL
from windthrow.storage.outages.store import OUTAGES
from windthrow.storage.publishing import Format, Output
from windthrow.storage.stations.store import STATIONS
from windthrow.storage.training_table import TABLE
from windthrow.storage.weather.store import WEATHER


def status(study: StudySource) -> pd.DataFrame:
    """A row for each output that the study has or will have. Opens none of its inputs.

    `state` is absent, unfinished, finished, "being replaced" or damaged. `plan` says whether a
    finished output is up to date.
    """
    s = read_study(study)
    folder = Location.of(s.output)
    outputs = [
        ("attributes", ATTRIBUTES, s.attributes),
        ("outages", OUTAGES, s.outages),
        ("stations", STATIONS, s.stations),
        ("weather.zarr", WEATHER, s.weather),
        ("storms", CATALOGUE, s.finds_storms(["gust"])),
        ("zonal", ZONAL, s.zonal),
        ("wind", WIND, False),
        ("lights.zarr", LIGHTS, s.lights),
        ("lights", NIGHTS, s.lights),
        ("table", TABLE, s.has_table),
        ("model", MODEL, s.has_model),
        ("evaluation", EVALUATION, s.has_model and s.model.evaluate),
        ("map.png", MAP, s.has_table and "map" not in s.skip),
    ]
    rows = []
    for name, form, wanted in outputs:
        row = _describe(folder if form is MAP else folder / name, form)
        if wanted or row["state"] != "absent":
            rows.append({"output": name} | row)
    table = pd.DataFrame(rows, columns=["output", "state", "files", "stored_bytes", "holds"])
    return table.astype({"files": "Int64", "stored_bytes": "Int64"})


def _describe(place: Location, form: Format) -> dict[str, Any]:
    try:
        output = Output.find(place, form)
    except DamagedError:
        return {"state": "damaged", "holds": "records that cannot be read"}
    if output is None:
        return {"state": "absent"}
    state = "finished" if output.state.finished else "unfinished"
    state, holds = "being replaced" if output.state.aside else state, _contents(output)
    if output.state.finished and not all(map(output.is_present, output.pieces.values())):
        state, holds = "damaged", "files that are absent or cut short; `run` repairs them"
    sizes = [size for piece in output.pieces.values() for _, size in piece.files.values()]
    return {"state": state, "files": len(sizes), "stored_bytes": sum(sizes), "holds": holds}


def _contents(output: Output) -> str:
    if "layout" in output.settings and (span := (cube := Cube(output)).span()):
        first, last = (str(time)[:16] for time in span)
        return f"{', '.join(cube.fields)}; {first} to {last}"
    counts = output.meta.get("counts", output.meta)
    return ", ".join(
        f"{counts[name]:,} {name}"
        for name in ("objects", "tracks", "storms", "rows", "events")
        if isinstance(counts.get(name), int)
    )
