"""One writer at a time, with no manual unlock after a crash.

Each writer creates the next numbered file, its epoch, and rewrites it as a heartbeat. The
highest number holds the lease.
"""

import json
import os
import socket
import threading
import time
from contextlib import suppress
from pathlib import Path
from typing import Any

import psutil

from windthrow.engine.errors import BusyError
from windthrow.storage.publishing.pieces import Folder

HEARTBEAT_S = 3.0
EXPIRY_S = 30.0
# Leases that this process gave up but could not mark so, as on a full disk.
_abandoned: set[str] = set()


class Lease:
    """Acquired on creation. `inherited` says that the last writer never released it."""

    def __init__(self, folder: Folder) -> None:
        self._root = folder.root
        self._leases = folder.control / "lease"
        self._scratch = folder.control / "heartbeat"
        earlier = self._epochs()
        self.inherited = bool(earlier) and not self._await_end(earlier[-1])
        recorded = [name.partition("-")[0] for name in (folder.control / "records").names()]
        # Records count too, in case the lease files were deleted or not copied with the output.
        self.epoch = 1 + max((int(n) for n in earlier + recorded if n.isdigit()), default=0)
        self._file = self._leases / f"{self.epoch:08d}"
        if self._epochs()[-1:] != earlier[-1:]:
            raise self._busy({})
        try:
            self._file.create(_heartbeat(released=False))
        except FileExistsError:
            raise self._busy({}) from None
        _abandoned.add(self._file.path)  # Until acquiring it has succeeded.
        self.check()
        self._leases.remove(earlier)
        _abandoned.discard(self._file.path)
        self._stop = threading.Event()
        self._thread = threading.Thread(target=self._beat, daemon=True, name="windthrow-lease")
        self._thread.start()

    def check(self) -> None:
        if self._epochs()[-1:] != [self._file.name]:
            raise BusyError(
                f"Another writer took over {self._root} while this one was paused, so this one "
                "stops here. Run again once the other has finished."
            )

    def release(self) -> None:
        self._stop.set()
        self._thread.join()
        try:
            self._file.write(_heartbeat(released=True), scratch=self._scratch)
        except OSError:  # For other processes, it ends with this one or expires.
            _abandoned.add(self._file.path)

    def _beat(self) -> None:
        while not self._stop.wait(HEARTBEAT_S):
            with suppress(OSError):  # The next beat may get through; `check` guards the records.
                self._file.write(_heartbeat(released=False), scratch=self._scratch)

    def _epochs(self) -> list[str]:
        return [name for name in self._leases.names() if name.isdigit()]

    def _await_end(self, name: str) -> bool:
        """Wait until the holder is known to be gone, and say whether it released the lease."""
        first = holder = self._holder(name)
        deadline = time.monotonic() + (EXPIRY_S if holder else HEARTBEAT_S * 2)
        while not holder.get("released"):
            expired = bool(holder) and time.time() - holder["beat"] > EXPIRY_S
            here = (holder.get("host"), holder.get("processes")) == (_host(), _process_table())
            gone = here and ((self._leases / name).path in _abandoned or not _is_running(holder))
            if gone or expired or time.monotonic() > deadline:
                return False
            if here or holder != first:
                raise self._busy(holder)
            time.sleep(HEARTBEAT_S / 6)
            holder = self._holder(name)
        return True

    def _holder(self, name: str) -> dict[str, Any]:
        try:
            return json.loads((self._leases / name).read())
        except FileNotFoundError, ValueError:  # Caught between its creation and first content.
            return {}

    def _busy(self, holder: dict[str, Any]) -> BusyError:
        who = f"process {holder['pid']} on {holder['host']}" if holder else "another process"
        return BusyError(
            f"{self._root} is being written by {who}. Wait for it to finish, or write elsewhere."
        )


def _host() -> str:
    return socket.gethostname()


def _process_table() -> str:
    """Containers may share a host name and every pid, yet cannot see each other's processes."""
    try:
        boot = Path("/proc/sys/kernel/random/boot_id").read_text().strip()
        return f"{boot} {os.readlink('/proc/self/ns/pid')}"
    except OSError:
        return ""


def _heartbeat(*, released: bool) -> bytes:
    if released:
        return b'{"released": true}'
    started = psutil.Process().create_time()
    holder = {"host": _host(), "pid": os.getpid(), "started": started, "beat": time.time()}
    return json.dumps(holder | {"processes": _process_table()}).encode()


def _is_running(holder: dict[str, Any]) -> bool:
    try:
        process = psutil.Process(holder["pid"])
        same = abs(process.create_time() - holder["started"]) < 2
        return same and process.status() != psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return False
