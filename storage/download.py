"""HTTP requests that are retried, and downloads that resume. Errors show no credentials."""

import logging
import os
import re
import tempfile
from collections.abc import Callable, Mapping
from http import HTTPStatus
from pathlib import Path
from typing import Any

import requests
import tenacity

from windthrow.engine.errors import WindthrowError
from windthrow.storage.location import Location, Source, redact

ATTEMPTS = 7
FIRST_WAIT_S = 1.0
_LONGEST_WAIT_S = 120.0
_TIMEOUT_S = (15, 120)
_PASSING_STATUSES = {408, 425, 429, 500, 502, 503, 504}
_BROKEN = (
    requests.ConnectionError,
    requests.Timeout,
    requests.exceptions.ChunkedEncodingError,
)


class DownloadError(WindthrowError):
    """A server refused a request, or kept failing. `status` and `reply` are its last answer."""

    def __init__(self, message: str, status: int | None = None, reply: str = "") -> None:
        super().__init__(message)
        self.status, self.reply = status, reply


class _WithoutQueries(logging.Filter):
    """At the debug level urllib3 logs each request's query, which may hold a key or a signature."""

    def filter(self, record: logging.LogRecord) -> bool:
        record.msg, record.args = re.sub(r"\?\S+", "", record.getMessage()), ()
        return True


def fetch(
    url: str, *, params: Mapping[str, Any] | None = None, headers: Mapping[str, str] | None = None
) -> bytes:
    """The body of a reply that fits in memory."""

    def attempt() -> bytes:
        reply = requests.get(url, params=params, headers=headers, timeout=_TIMEOUT_S)
        reply.raise_for_status()
        return reply.content

    return _retried(attempt, url)


def download(
    url: str,
    target: Source,
    *,
    headers: Mapping[str, str] | None = None,
    size: int | None = None,
    signature: bytes = b"",
) -> Location:
    """Save a file, which appears at `target` only when whole.

    A broken transfer resumes where it stopped; on local disk, also in a later run. The file must
    have `size` bytes and start with `signature`, which tells it from a login page.
    """
    place = Location.of(target)
    if not place.is_local:
        with tempfile.TemporaryDirectory(prefix="windthrow-") as folder:
            copy = download(url, f"{folder}/file", headers=headers, size=size, signature=signature)
            place.fs.put_file(copy.path, place.path)
        return place
    partial = Path(place.parent.path, f".{place.name}.partial")
    version = partial.with_suffix(".version")
    partial.parent.mkdir(parents=True, exist_ok=True)
    _retried(lambda: _continue(url, partial, version, headers or {}), url)
    version.unlink(missing_ok=True)
    with partial.open("r+b") as file:
        expected = file.read(len(signature)) == signature
        os.fsync(file.fileno())
    if not expected or size not in (None, partial.stat().st_size):
        partial.unlink()
        raise DownloadError(
            f"{redact(url)} sent something other than the file, such as a login page. "
            "Check the address and the credentials."
        )
    partial.replace(place.path)
    return place


def _continue(url: str, partial: Path, version: Path, headers: Mapping[str, str]) -> None:
    """Append the rest of the file, or start again if the server cannot vouch for the part held."""
    asked = {**headers, "Accept-Encoding": "identity"}
    if partial.exists() and version.exists() and (mark := version.read_text()):
        asked |= {"Range": f"bytes={partial.stat().st_size}-", "If-Range": mark}
    with requests.get(url, headers=asked, stream=True, timeout=_TIMEOUT_S) as reply:
        if reply.status_code == HTTPStatus.REQUESTED_RANGE_NOT_SATISFIABLE and "Range" in asked:
            partial.unlink()
            return _continue(url, partial, version, headers)
        if not reply.ok:
            _ = reply.content  # Keeps the server's explanation once the connection is closed.
            reply.raise_for_status()
        resumed = reply.status_code == HTTPStatus.PARTIAL_CONTENT
        with partial.open("ab" if resumed else "wb") as file:
            if not resumed:
                version.write_text(
                    reply.headers.get("ETag") or reply.headers.get("Last-Modified", "")
                )
            for part in reply.iter_content(2**16):
                file.write(part)


def _retried[Result](attempt: Callable[[], Result], url: str) -> Result:
    retrying = tenacity.Retrying(
        retry=tenacity.retry_if_exception(_may_pass),
        wait=_wait_s,
        stop=tenacity.stop_after_attempt(ATTEMPTS),
        reraise=True,
    )
    log, censor = logging.getLogger("urllib3.connectionpool"), _WithoutQueries()
    log.addFilter(censor)
    try:
        return retrying(attempt)
    except requests.RequestException as error:
        remedy = "Try again later" if _may_pass(error) else "Check the address and the credentials"
        if (reply := error.response) is None:
            message = f"{redact(url)} could not be fetched ({type(error).__name__}). {remedy}."
            raise DownloadError(message) from None
        message = f"{redact(url)} answered {reply.status_code} {reply.reason}. {remedy}."
        raise DownloadError(message, reply.status_code, reply.text[:2000]) from None
    finally:
        log.removeFilter(censor)


def _may_pass(error: BaseException) -> bool:
    if isinstance(error, requests.HTTPError) and error.response is not None:
        return error.response.status_code in _PASSING_STATUSES
    return isinstance(error, _BROKEN) and not isinstance(error, requests.exceptions.SSLError)


def _wait_s(state: tenacity.RetryCallState) -> float:
    reply = getattr(state.outcome and state.outcome.exception(), "response", None)
    asked = "" if reply is None else reply.headers.get("Retry-After", "")
    wait = int(asked) if asked.isdigit() else FIRST_WAIT_S * 2 ** (state.attempt_number - 1)
    return min(wait, _LONGEST_WAIT_S)
