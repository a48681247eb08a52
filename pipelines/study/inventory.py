"""`status`: what a study's folder holds, from its records alone."""

from contextlib import suppress
from typing import Any

import pandas as pd

from windthrow.engine.errors import DamagedError
from windthrow.pipelines.features.series import stored_weather
from windthrow.pipelines.study.file import StudySource, read_study
from windthrow.pipelines.study.outputs import PLACES, Place
from windthrow.storage.cube import Cube
from windthrow.storage.location import Location
from windthrow.storage.publishing import Output


def status(study: StudySource) -> pd.DataFrame:
    """A row for each output that the study has or will have. Opens none of its inputs.

    `state` is absent, unfinished, finished, "being replaced" or damaged. `plan` says whether a
    finished output is up to date.
    """
    settings = read_study(study)
    folder = Location.of(settings.output)
    wanted = dict(settings) | {
        "storms": settings.finds_storms(_fields(folder)),
        "table": settings.has_table,
        "model": settings.has_model,
        "evaluation": settings.has_model and settings.model.evaluate,
        "map": settings.has_table and "map" not in settings.skip,
        "report": "report" not in settings.skip,
        "risk": False,  # Only its own command makes it.
    }
    rows = []
    for place in PLACES:
        row = _describe(place, folder)
        if wanted.get(place.name, wanted.get(place.stage)) or row["state"] != "absent":
            rows.append({"output": place.name} | row)
    table = pd.DataFrame(rows, columns=["output", "state", "files", "stored_bytes", "holds"])
    return table.astype({"files": "Int64", "stored_bytes": "Int64"})


def _fields(folder: Location) -> list[str]:
    """Weather that is not stored yet, or cannot be read, is taken to have gusts."""
    with suppress(DamagedError):
        if cube := stored_weather(folder):
            return list(cube.fields)
    return ["gust"]


def _describe(place: Place, folder: Location) -> dict[str, Any]:
    try:
        output = place.find(folder)
    except DamagedError:
        return {"state": "damaged", "holds": "records that cannot be read"}
    if output is None:
        return {"state": "absent"}
    state = "finished" if output.state.finished else "unfinished"
    state, holds = "being replaced" if output.state.aside else state, holdings(output)
    if output.state.finished and not all(map(output.is_present, output.pieces.values())):
        state, holds = "damaged", "files that are absent or cut short; `run` repairs them"
    sizes = [size for piece in output.pieces.values() for _, size in piece.files.values()]
    return {"state": state, "files": len(sizes), "stored_bytes": sum(sizes), "holds": holds}


def holdings(output: Output) -> str:
    if "layout" in output.settings and (span := (cube := Cube(output)).span()):
        first, last = (str(time)[:16] for time in span)
        return f"{', '.join(cube.fields)}; {first} to {last}"
    counts = output.meta.get("counts", output.meta)
    return ", ".join(
        f"{counts[name]:,} {name}"
        for name in ("objects", "tracks", "storms", "rows", "events")
        if isinstance(counts.get(name), int)
    )
