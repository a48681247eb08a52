"""`runs`: the records that a study's runs have left."""

import pandas as pd

from windthrow.pipelines.runtime import record
from windthrow.pipelines.study.file import StudySource, read_study
from windthrow.storage.location import Location

_OF_STAGE = ["stage", "state", "seconds", "read_bytes", "written_bytes", "counts"]
_OF_RUN = ["started", "on_cluster", "versions", "settings", "error"]


def runs(study: StudySource) -> pd.DataFrame:
    """A row for each stage of each run, oldest first, from the output folder alone."""
    rows = [
        {"run_state": run["state"]} | run | stage
        for run in record.read(Location.of(read_study(study).output))
        for stage in run["stages"]
    ]
    table = pd.DataFrame(rows, columns=["run", "run_state", *_OF_STAGE, *_OF_RUN])
    return table.assign(started=pd.to_datetime(table["started"], utc=True))


def last_run(study: StudySource) -> str:
    """How far the latest run got, or nothing if there was none."""
    output = Location.of(read_study(study).output)
    return "".join(map(record.describe, record.read(output, last=1)))
