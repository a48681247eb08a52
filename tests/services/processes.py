"""Real servers as child processes on loopback."""

import os
import socket
import subprocess
import sys
import time
from contextlib import ExitStack, contextmanager
from pathlib import Path

ROOT = Path(__file__).parents[2]
BIN = Path(sys.executable).parent
_INHERITED = ("NUMBA_CACHE_DIR", "PYTHONPATH")


class AbsentError(Exception):
    """A program or package that the test needs is not installed."""


def program(name):
    file = Path(os.environ.get("WINDTHROW_TEST_SERVICES", ROOT / ".services")) / "bin" / name
    if not file.exists():
        raise AbsentError(f"{name} is absent: .ci/services installs it")
    return file


def free_port():
    with socket.socket() as listener:
        listener.bind(("127.0.0.1", 0))
        return listener.getsockname()[1]


def until(condition, what, seconds=180):
    deadline = time.monotonic() + seconds
    while not (value := condition()):
        assert time.monotonic() < deadline, f"timed out waiting for {what}"
        time.sleep(0.05)
    return value


class Process(subprocess.Popen):
    """Has a folder of its own, and none of this process's credentials or proxies."""

    def __init__(self, command, folder, env=None):
        folder.mkdir(parents=True)
        self._log = folder / "log"
        bare = {"PATH": f"{BIN}:/usr/bin:/bin", "HOME": str(folder), "TMPDIR": str(folder)}
        bare |= {name: os.environ[name] for name in _INHERITED if name in os.environ}
        with self._log.open("w") as log:
            arguments = [str(part) for part in command]
            super().__init__(arguments, cwd=folder, env=bare | (env or {}), stdout=log, stderr=log)

    @property
    def log(self):
        return self._log.read_text()

    def await_port(self, port):
        def listening():
            assert self.poll() is None, self.log
            with socket.socket() as probe:
                return probe.connect_ex(("127.0.0.1", port)) == 0

        until(listening, f"port {port}")

    def __exit__(self, *_):
        self.kill()
        self.wait()


@contextmanager
def dask_cluster(folder, env, *, workers, threads):
    """The address of a scheduler whose workers have joined, and the workers."""
    from distributed import Client

    port = free_port()
    address = f"tcp://127.0.0.1:{port}"
    common = ["--host", "127.0.0.1", "--no-dashboard", "--dashboard-address", "127.0.0.1:0"]
    worker = ["dask", "worker", address, *common, "--nthreads", threads, "--no-nanny"]
    with ExitStack() as stack:
        command = ["dask", "scheduler", *common, "--port", port]
        scheduler = stack.enter_context(Process(command, folder / "scheduler", env))
        started = [
            stack.enter_context(Process(worker, folder / f"worker-{n}", env))
            for n in range(workers)
        ]
        scheduler.await_port(port)
        with Client(address, set_as_default=False) as client:
            client.wait_for_workers(workers, timeout=180)
        yield address, started
