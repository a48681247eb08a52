"""What travels to a pod as an environment variable: the study, or a whole job."""

import json
from collections.abc import Iterator
from typing import Any

from pydantic import BaseModel

from windthrow.engine.errors import InputError
from windthrow.pipelines.study.file import Study
from windthrow.pipelines.study.section import NamedPath
from windthrow.storage.location import redact

STUDY_VARIABLE = "WINDTHROW_STUDY"
JOB_VARIABLE = "WINDTHROW_JOB"
VERSION_VARIABLE = "WINDTHROW_VERSION"
# Linux starts no process with a variable above 128 KiB.
MAX_BYTES = 120_000
_PRIVATE_PROTOCOLS = ("file", "local", "memory")
_PATHS_SHOWN = 3


def as_variable(content: dict[str, Any]) -> str:
    """JSON without a dollar sign, which Kubernetes would take for a reference to a variable."""
    text = json.dumps(content, separators=(",", ":")).replace("$", "\\u0024")
    if len(text) > MAX_BYTES:
        raise InputError(
            f"The study takes {len(text):,} bytes, and a job carries {MAX_BYTES:,} at most. "
            "Name its files by folder or pattern."
        )
    return text


def portable(study: Study) -> dict[str, Any]:
    """The study's settings, if they mean the same in a pod and hold no secret."""
    texts = list(_texts(study))
    if local := [text for text in texts if isinstance(text, NamedPath) and _is_private(text)]:
        more = f" and {len(local) - _PATHS_SHOWN} more" if len(local) > _PATHS_SHOWN else ""
        raise InputError(
            f"The study names local paths, which no pod can see: {', '.join(local[:_PATHS_SHOWN])}"
            f"{more}. Copy the inputs to a bucket, and give them and `output` as s3:// or gs://."
        )
    for text in texts:
        # In a bucket's URL, a question mark is a wildcard.
        address = text if text.startswith("http") else text.partition("?")[0]
        if "://" in text and redact(address) != address:
            raise InputError(
                f"The study's URL {redact(text)} has a user or a query, which may be a credential "
                "and would show in the manifest. Copy the file to a bucket, and use --secret."
            )
    as_variable(study.settings)  # Refuses a study that is too large before any bucket is opened.
    return study.settings


def _is_private(path: str) -> bool:
    protocol, found, _ = path.rpartition("::")[2].partition("://")
    return not found or protocol in _PRIVATE_PROTOCOLS


def _texts(value: Any) -> Iterator[str]:
    if isinstance(value, str):
        yield value
    elif isinstance(value, BaseModel | dict):
        yield from _texts(list(dict(value).values()))
    elif isinstance(value, list | tuple):
        for item in value:
            yield from _texts(item)
