"""A backfill on MinIO with and without delay, and the costs behind the estimate for clusters."""

import shutil
import time
from dataclasses import replace

import numpy as np
from distributed import Client

from benchmarks.bench_backfill import (
    YEARS,
    fabricate_catalogue,
    fabricate_records,
    write_hollow_arco,
)
from benchmarks.bench_ingest import write_months
from benchmarks.measure import seconds
from benchmarks.simulated_weather import EUROPE, FIELDS, GLOBE
from tests.services import buckets
from tests.services.processes import AbsentError, dask_cluster
from windthrow import pipelines
from windthrow.pipelines.cluster.sizing import THREADS_A_CPU
from windthrow.pipelines.runtime.compute import connect
from windthrow.storage.location import Location
from windthrow.storage.publishing import Format, Publisher

DELAY_S = 0.05
REGION = replace(EUROPE, rows=121, columns=141)
NO_REPORT = {"skip": "report"}
# Each block of time has a task to ingest it, find its objects, pass ids on and write its tracks.
TASKS_A_BLOCK = 4
# Three fields, four files of objects and three of tracks.
FILES_A_BLOCK = 10
EMPTY_TASKS, PUBLISHED_FILES = 3000, 1000
GIVEN_WORKERS, WORKER_CPUS = (10, 100, 1000), 2


def upload(folder, target):
    for path in Location.of(folder).sizes():
        (Location.of(target) / path).write((folder / path).read_bytes())
    shutil.rmtree(folder)


def backfill(report, scratch, s3):
    """Gust and pressure over 30 by 35 degrees, from monthly NetCDF-4 files to a catalogue."""
    inputs, taken = s3.folder(), []
    write_months(scratch / "months", REGION, months=12, hours=730, names=("fg10", "msl"))
    upload(scratch / "months", inputs)
    with connect() as compute:
        threads = compute.workers * THREADS_A_CPU

    def study(**period):
        return {"output": s3.folder(), "weather": {"files": inputs}} | NO_REPORT | period

    pipelines.run(study(end="2010-01-02"), workers=threads)  # Loads the kernels.
    for delay_s in (0, DELAY_S):
        year = study()
        with s3.faults(delay_s=delay_s) as requests:
            taken.append(seconds(lambda year=year: pipelines.run(year, workers=threads)))
        stages = ", ".join(f"{r.stage} {r.seconds:.1f}" for r in pipelines.runs(year).itertuples())
        report.figure(f"a year, {delay_s * 1000:g} ms added ({stages})", taken[-1], "s")
        output = Location.of(year["output"])
        output.remove(output.sizes())
    report.figure("its requests", sum(requests.values()))
    report.figure("share of its speed kept under the delay", taken[0] / taken[1], at_least=0.7)


def finished_archive(report, scratch, s3):
    """The jobs of 85 global years. The store has every record, and none of its chunks."""
    write_hollow_arco(scratch / "arco.zarr")
    upload(scratch / "arco.zarr", source := f"{s3.folder()}/arco.zarr")
    output = Location.of(s3.folder())
    fabricate_records(output / "weather.zarr", GLOBE)
    jobs = fabricate_catalogue(output)
    study = (
        {"output": str(output), "weather": {"files": source, "fields": list(FIELDS)}}
        | YEARS
        | NO_REPORT
    )
    with s3.faults(delay_s=DELAY_S) as requests:
        started = time.perf_counter()
        plan = pipelines.plan(study)
        taken = time.perf_counter() - started
    assert set(plan["state"]) == {"done"}, plan
    report.figure("plan of 85 finished global years, 50 ms added", taken, "s", at_most=30)
    report.figure("its requests", sum(requests.values()))
    report.figure("tasks in a backfill of 85 global years", len(jobs) * TASKS_A_BLOCK)
    return jobs


def task_costs(report, scratch, s3, jobs):
    """The processor time that an empty task, with a real job as its input, takes."""
    with (
        dask_cluster(scratch / "dask", s3.env, workers=2, threads=16) as (address, _),
        Client(address, set_as_default=False) as client,
        connect(scheduler=client) as compute,
    ):

        def clocks():
            return np.array([time.process_time(), client.run_on_scheduler(time.process_time)])

        list(compute.map(bool, jobs[:200], label="empty"))
        before = clocks()
        wall = seconds(lambda: list(compute.map(bool, jobs[:EMPTY_TASKS], label="empty")))
        runner, scheduler = (clocks() - before) / EMPTY_TASKS
    report.figure(
        "an empty task, wall time with all on these cores", wall / EMPTY_TASKS * 1000, "ms"
    )
    report.figure("  the scheduler's processor time", scheduler * 1000, "ms")
    report.figure("  the runner's processor time", runner * 1000, "ms")
    return runner, scheduler


def publishing_cost(report, s3):
    form = Format(name="notes", version=1, owns=(), command="notes")
    with Publisher(s3.folder(), form) as publisher:
        piece = publisher.folder.piece("all", "", {str(n): b"." for n in range(PUBLISHED_FILES)})
        started = time.process_time()
        publisher.record(piece)
        cost = (time.process_time() - started) / PUBLISHED_FILES
    report.figure("publishing a file, the runner's processor time", cost * 1000, "ms")
    return cost


def block_cost(report, scratch, s3):
    """One thread takes global days of three fields from NetCDF-4 to a catalogue."""
    days = 3
    write_months(scratch / "days", GLOBE, months=days, hours=24, names=("fg10", "msl", "tp"))
    upload(scratch / "days", source := s3.folder())
    study = {"output": s3.folder(), "weather": {"files": source}} | NO_REPORT
    pipelines.run(study | {"output": s3.folder(), "end": "2010-01-01T01"})  # Loads the kernels.
    cost = seconds(lambda: pipelines.run(study, workers=1)) / days
    runs = pipelines.runs(study)
    report.figure("a global day on one thread", cost, "s")
    report.figure("  written", runs["written_bytes"].sum() / days / 1e6, "MB")
    return cost


def estimate(report, scratch, s3):
    jobs = finished_archive(report, scratch, s3)
    runner, scheduler = task_costs(report, scratch, s3, jobs)
    runner = TASKS_A_BLOCK * runner + FILES_A_BLOCK * publishing_cost(report, s3)
    block = block_cost(report, scratch, s3)
    report.figure(
        "scheduler overhead of 85 global years", len(jobs) * TASKS_A_BLOCK * scheduler / 60, "min"
    )
    report.figure("the runner's own work for them", len(jobs) * runner / 60, "min")
    for workers in GIVEN_WORKERS:
        limits = {
            "workers": block / (workers * WORKER_CPUS),
            "runner": runner,
            "scheduler": TASKS_A_BLOCK * scheduler,
        }
        limit = max(limits, key=limits.get)
        label = f"ESTIMATE on {workers:,} workers, limited by the {limit}"
        report.figure(label, limits[limit] * len(jobs) / 60, "min")


def run(report, scratch):
    try:
        with buckets.s3(scratch) as s3, buckets.environment(s3.env):
            backfill(report, scratch, s3)
            estimate(report, scratch, s3)
    except AbsentError as error:
        print(f"  skipped: {error}")
