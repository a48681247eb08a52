"""Whether a study's settings have changed since its model was trained."""

import os
from collections.abc import Iterator
from typing import Any

from windthrow.pipelines.runtime import record
from windthrow.pipelines.study.file import Study
from windthrow.storage.location import Location, redact

_NO_PART_OF_THE_MODEL = {"output", "title", "skip", "zonal", "duration", "forecast", "risk"}
_NAMED = 3


def staleness(study: Study) -> list[str]:
    """A warning, if one is due. It reads the records of runs, and none of the inputs."""
    if (trained := _trained_with(Location.of(study.output))) is None:
        return []
    then, now = dict(_settings(trained)), dict(_settings(study.settings))
    changed = [
        name
        for name in sorted(then.keys() | now.keys())
        if not _same(then.get(name), now.get(name), trained["output"], study.settings["output"])
    ]
    if not changed:
        return []
    more = f" and {len(changed) - _NAMED} more" * (len(changed) > _NAMED)
    return [
        f"The model is out of date: the study's {', '.join(changed[:_NAMED])}{more} changed after "
        "it was trained. Use `windthrow run`, then forecast again."
    ]


def _trained_with(output: Location) -> dict[str, Any] | None:
    """The settings of the last run that finished the model, which is nearly always the last run."""
    for last in (1, None):
        for run in reversed(record.read(output, last=last)):
            if any((s["stage"], s["state"]) == ("model", "finished") for s in run["stages"]):
                return run["settings"]
    return None


def _settings(settings: dict[str, Any]) -> Iterator[tuple[str, Any]]:
    for name, value in settings.items():
        if name in _NO_PART_OF_THE_MODEL:
            continue
        if isinstance(value, dict):
            yield from ((f"[{name}] {key}", item) for key, item in value.items())
        else:
            yield name, value


def _same(then: Any, now: Any, *outputs: str) -> bool:
    """A record holds no secrets, and a file that has moved along with the output is the same."""
    if isinstance(then, dict) and isinstance(now, dict):
        return then.keys() == now.keys() and all(_same(then[k], now[k], *outputs) for k in now)
    if isinstance(then, list) and isinstance(now, list):
        pairs = zip(then, now, strict=False)
        return len(then) == len(now) and all(_same(*pair, *outputs) for pair in pairs)
    if not (isinstance(then, str) and isinstance(now, str)):
        return bool(then == now)
    paths = [then, now, *outputs]
    if then != now and all(map(os.path.isabs, paths)):
        try:
            return os.path.relpath(then, outputs[0]) == os.path.relpath(now, outputs[1])
        except ValueError:  # They are on different drives.
            return False
    return then == redact(now)
