"""JSON replies of web services, kept so that each is asked for once."""

import json
from collections.abc import Callable, Mapping
from typing import Any

from windthrow.engine.errors import InputError
from windthrow.storage.download import DownloadError, fetch
from windthrow.storage.location import Location, redact
from windthrow.storage.publishing import key_of
from windthrow.storage.tables.delimited import read_whole

MAX_JSON_BYTES = 512 << 20


def read_json(file: Location) -> Any:
    try:
        return json.loads(read_whole(file.require(), MAX_JSON_BYTES))
    except InputError:
        raise
    except RecursionError:
        raise InputError(f"{file} is nested too deeply to be a reply. Fetch it again.") from None
    except ValueError as error:
        raise InputError(f"{file} is not JSON: {error}. Fetch it again.") from None


def reply_file(cache: Location, url: str, params: Mapping[str, str]) -> Location:
    """Where a reply is kept. The name does not depend on the credentials."""
    return cache / f"{key_of(redact(url), dict(params))}.json"


def ask[Parsed](
    url: str,
    params: Mapping[str, str],
    *,
    secrets: Mapping[str, str],
    parse: Callable[[Any], Parsed],
    keep: Location | None,
    advice: str,
) -> Parsed:
    """The parsed reply, saved to `keep` only once it has parsed. `secrets` join the query."""

    def hidden(text: str) -> str:
        for secret in secrets.values():
            text = text.replace(secret, "***")
        return text

    try:
        body = fetch(url, params={**params, **secrets})
    except DownloadError as error:
        said = "" if "<" in error.reply else " ".join(hidden(error.reply).split())[:200]
        raise DownloadError(f"{error} {said and 'It said: '}{said}".strip(), error.status) from None
    try:
        content = json.loads(body)
    except ValueError, RecursionError:
        raise DownloadError(f"{redact(url)} sent a page instead of data. {advice}") from None
    parsed = parse(content)
    if keep is not None:
        keep.write(body)
    return parsed
