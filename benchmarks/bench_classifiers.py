"""The storm paper's kernel classifiers on a simulated table of its national size."""

from functools import partial
from pathlib import Path

from benchmarks.measure import Report, seconds
from tests.training_tables import object_table
from windthrow import pipelines


def run(report: Report, scratch: Path) -> None:
    table = object_table(140_000, 35, storms=3000)
    for name in ("svc", "gp"):
        taken = seconds(partial(pipelines.train, table, to=scratch / name, model=name))
        report.figure(f"train {name}, 140,000 objects with 35 features", taken, "s")
