"""The record of each run of a study, kept in its output folder and rewritten as it goes."""

import json
import logging
import time
import uuid
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from datetime import UTC, datetime
from typing import Any

from windthrow.pipelines.runtime import progress, summary
from windthrow.storage.location import Location, redact
from windthrow.storage.publishing import traffic
from windthrow.storage.publishing.pieces import CONTROL_FOLDER

VERSION = 1
_log = logging.getLogger("windthrow")


def _folder(output: Location) -> Location:
    return output / f"{CONTROL_FOLDER}/runs"


def _now() -> str:
    return f"{datetime.now(UTC):%Y-%m-%dT%H:%M:%SZ}"


def _redacted(value: Any) -> Any:
    if isinstance(value, dict):
        return {key: _redacted(item) for key, item in value.items()}
    if isinstance(value, list):
        return [_redacted(item) for item in value]
    return redact(value) if isinstance(value, str) else value


class Record:
    def __init__(self, output: Location, settings: dict[str, Any], on_cluster: bool) -> None:
        from windthrow.pipelines.runtime.versions import versions

        name = f"{datetime.now(UTC):%Y%m%dT%H%M%S.%fZ}-{uuid.uuid4().hex[:6]}"
        self._file = _folder(output) / f"{name}.json"
        self._stages: list[dict[str, Any]] = []
        self._content = {
            "format": "run",
            "version": VERSION,
            "run": name,
            "started": _now(),
            "state": "running",
            "on_cluster": on_cluster,
            "versions": versions(),
            "settings": settings,
            "stages": self._stages,
        }

    @contextmanager
    def stage(self, name: str) -> Iterator[None]:
        entry: dict[str, Any] = {"stage": name, "state": "running"}
        self._stages.append(entry)
        started, amounts = time.monotonic(), Counter({"read_bytes": 0, "written_bytes": 0})

        def update(**values: Any) -> None:
            amounts.update(traffic.take())
            entry.update(amounts, seconds=round(time.monotonic() - started, 3), **values)

        def tell(label: str, done: int, total: int) -> None:
            update(progress=f"{label}: {done:,} of {total:,} tasks")
            self.save()

        _log.info("%s: started", name)
        traffic.take()
        self.save()
        state, listening = "failed", progress.listener.set(tell)
        with summary.collect() as counted:
            try:
                yield
                state = "finished"
            finally:
                progress.listener.reset(listening)
                entry.pop("progress", None)
                update(state=state, counts=counted.counts)
                _log.info("%s: %s after %.1f s", name, state, entry["seconds"])

    def save(self, **values: Any) -> None:
        """A run is worth more than its record, so a failure here does not stop it."""
        self._content.update(values, updated=_now())
        try:
            self._file.write(json.dumps(_redacted(self._content), indent=1).encode(), sync=False)
        except OSError as error:
            _log.info("the record of this run was not saved: %s", redact(str(error)))


@contextmanager
def recording(output: Location, settings: dict[str, Any], *, on_cluster: bool) -> Iterator[Record]:
    record = Record(output, settings, on_cluster)
    try:
        yield record
    except BaseException as error:
        cause = "interrupted" if isinstance(error, KeyboardInterrupt) else str(error)
        record.save(state="failed", error=cause or type(error).__name__)
        raise
    record.save(state="finished")


def read(output: Location, *, last: int | None = None) -> list[dict[str, Any]]:
    """The records, oldest first. One that a power cut left empty is passed over."""
    folder = _folder(output)
    names = [name for name in folder.names() if name.endswith(".json")][-(last or 0) :]
    records = []
    for text in folder.each(Location.read, [folder / name for name in names]):
        with suppress(ValueError):
            records.append(json.loads(text))
    return records


def describe(record: dict[str, Any]) -> str:
    """One run in a line. A killed run stays `running`, which the time of its last sign shows."""
    stage = record["stages"][-1] if record["stages"] else {"stage": "planning"}
    start = f"The run of {record['started']}"
    if record["state"] == "running":
        return f"{start} was at {stage.get('progress', stage['stage'])} as of {record['updated']}."
    if record["state"] == "failed":
        return f"{start} failed in {stage['stage']} at {record['updated']}: {record['error']}"
    return f"{start} completed at {record['updated']}."
