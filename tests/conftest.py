import os
import subprocess
import sys
import time
import uuid
from pathlib import Path

import fsspec
import pytest
from fsspec.implementations.memory import MemoryFileSystem
from hypothesis import settings

settings.register_profile("seeded", derandomize=True, deadline=None, database=None, max_examples=25)
settings.load_profile("seeded")


def pytest_addoption(parser):
    parser.addoption("--slow", action="store_true", help="also run the tests marked slow")


def pytest_collection_modifyitems(config, items):
    if not (config.getoption("--slow") or os.environ.get("CI")):
        for item in items:
            if item.get_closest_marker("slow"):
                item.add_marker(pytest.mark.skip(reason="slow: runs with --slow, and in CI"))


@pytest.fixture(scope="session")
def real_data():
    default = Path(__file__).parents[2] / "shared" / "data"
    folder = Path(os.environ.get("WINDTHROW_TEST_DATA", default))
    if not folder.is_dir():
        pytest.skip("real data is absent: set WINDTHROW_TEST_DATA to its folder")
    return folder.absolute()


@pytest.fixture
def cli(capsys):
    """Run a command in this process. Gives its exit code and everything that it printed."""
    from windthrow.pipelines.cli import main

    def run(*arguments):
        with pytest.raises(SystemExit) as stop:
            main([str(argument) for argument in arguments])
        printed = capsys.readouterr()
        code = stop.value.code
        if isinstance(code, str):
            return 1, printed.out + printed.err + code
        return code or 0, printed.out + printed.err

    return run


class ObjectStore(MemoryFileSystem):
    """Like a bucket, it can put, copy and delete, but never rename."""

    protocol = ("bucket",)

    @classmethod
    def _strip_protocol(cls, path):
        return super()._strip_protocol(str(path).removeprefix("bucket://"))

    def mv(self, *args, **kwargs):
        raise NotImplementedError("object storage has no rename")

    rename = move = mv


@pytest.fixture
def bucket():
    """The URL of an empty folder on a file system without rename."""
    fsspec.register_implementation("bucket", ObjectStore, clobber=True)
    url = f"bucket://{uuid.uuid4().hex}"
    yield url
    fs = fsspec.filesystem("bucket")
    if fs.exists(url):
        fs.rm(url, recursive=True)


@pytest.fixture(scope="session")
def scheduler(tmp_path_factory):
    """The address of a real `dask scheduler` with two worker processes, on loopback."""
    from distributed import Client

    folder = tmp_path_factory.mktemp("cluster")
    file = folder / "scheduler.json"
    dask = [sys.executable, "-m", "dask"]
    common = ["--host", "127.0.0.1", "--scheduler-file", str(file), "--no-dashboard"]
    common += ["--dashboard-address", "127.0.0.1:0"]
    worker = [*dask, "worker", *common, "--nthreads", "1", "--no-nanny", "--memory-limit", "0"]
    with open(folder / "log", "w") as log:
        processes = [
            subprocess.Popen(command, cwd=folder, stdout=log, stderr=log)
            for command in ([*dask, "scheduler", *common, "--port", "0"], worker, worker)
        ]
    try:
        deadline = time.monotonic() + 120
        while not file.exists() and time.monotonic() < deadline:
            time.sleep(0.1)
        assert file.exists(), (folder / "log").read_text()
        with Client(scheduler_file=str(file), set_as_default=False) as client:
            client.wait_for_workers(2, timeout=120)
            address = client.scheduler.address
        yield address
    finally:
        for process in processes:
            process.kill()
            process.wait()
