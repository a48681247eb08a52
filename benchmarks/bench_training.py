"""The default model on 10 million simulated rows: two worker processes against plain XGBoost.

The baseline reads the same Parquet files and fits the same two boosters, in one process on both
cores. Ours also fits the linear part, the calibration and the intervals, and saves the model.
"""

import threading
from contextlib import contextmanager
from pathlib import Path

import numpy as np
import pandas as pd
import psutil
import xgboost
from distributed import Client, LocalCluster

from benchmarks.measure import Report, seconds
from tests.training_tables import outage_table
from windthrow import pipelines
from windthrow.engine.models.monotone import boosting
from windthrow.engine.models.rows import Rows
from windthrow.engine.models.training import in_memory
from windthrow.storage.training_table.roles import Choice, choose_columns

FILES, AREAS, EVENTS_A_FILE = 20, 5000, 100


def write_table(folder):
    """Eleven features, and an outage in about a tenth of the rows."""
    folder.mkdir()
    for number in range(FILES):
        table = outage_table(AREAS, EVENTS_A_FILE, seed=number, shared=0.5)
        rng = np.random.default_rng(number)
        table["customers_out"] *= table["gust_max"] > rng.uniform(20, 32, len(table))
        table["event"] += f"-{number}"
        extra = {f"other_{n}": rng.standard_normal(len(table), np.float32) for n in range(5)}
        table.assign(**extra).to_parquet(folder / f"part-{number:02}.parquet")


def plain_boosters(folder):
    """A function that does the baseline's work, with the default model's own settings."""
    columns = choose_columns(Choice().open(folder), Choice())[0]
    part = in_memory(
        columns, columns.rows(pd.read_parquet(folder / "part-00.parquet"), labelled=True)
    )
    occurrence, severity = (boosting(part, task) for task in ("occurrence", "severity"))

    def work():
        table = pd.read_parquet(folder, columns=[*columns.numbers, "customers_out"])
        x = np.ascontiguousarray(table[columns.numbers].to_numpy(np.float32))
        y, customers = (table[n].to_numpy(np.float32) for n in ("customers_out", "customers"))
        hit = y > 0
        rate = y[hit] / customers[hit] / severity.unit_rate
        for job, data, weight in (
            (occurrence, (x, hit), None),
            (severity, (x[hit], rate), customers[hit]),
        ):
            matrix = xgboost.QuantileDMatrix(
                *data, weight=weight, max_bin=job.parameters["max_bin"], nthread=2
            )
            xgboost.train(job.parameters | {"nthread": 2}, matrix, job.rounds)

    return work


@contextmanager
def watched(client):
    """The most rows that one worker held, and the growth in MB of this process's memory."""
    me, done = psutil.Process(), threading.Event()
    before, peaks = me.memory_info().rss, {"rows": 0, "growth": 0}

    def held(dask_worker):
        values = (v[0] for v in list(dask_worker.data.values()) if isinstance(v, tuple) and v)
        return sum(len(value) for value in values if isinstance(value, Rows))

    def watch():
        while not done.wait(2):
            peaks["growth"] = max(peaks["growth"], (me.memory_info().rss - before) / 1e6)
            peaks["rows"] = max(peaks["rows"], *client.run(held).values())

    thread = threading.Thread(target=watch)
    thread.start()
    try:
        yield peaks
    finally:
        done.set()
        thread.join()


def on_two_workers(report, table, scratch):
    options = {"n_workers": 2, "threads_per_worker": 1, "memory_limit": 0, "host": "127.0.0.1"}
    with LocalCluster(dashboard_address=None, **options) as cluster, Client(cluster) as client:
        pipelines.train(outage_table(), scheduler=client)  # Imports are no part of either time.
        with watched(client) as peaks:
            ours = seconds(lambda: pipelines.train(table, to=scratch / "model", scheduler=client))
    rows = FILES * AREAS * EVENTS_A_FILE
    report.figure(f"train, {rows:,} rows on two worker processes", ours, "s")
    report.figure("largest share of the rows on one worker", peaks["rows"] / rows, at_most=0.75)
    report.figure("growth of the client's memory", peaks["growth"], "MB")
    return ours


def run(report: Report, scratch: Path) -> None:
    table = scratch / "table"
    write_table(table)
    ours = on_two_workers(report, table, scratch)
    plain = seconds(plain_boosters(table))
    report.figure("the same boosters in one process on both cores", plain, "s")
    report.figure("time of the default model over that", ours / plain, "x", at_most=1.3)
    target = scratch / "predictions.parquet"
    taken = seconds(lambda: pipelines.predict(scratch / "model", table, to=target, collect=False))
    report.figure("predict, Parquet to Parquet", FILES * AREAS * EVENTS_A_FILE / taken, "rows/s")
