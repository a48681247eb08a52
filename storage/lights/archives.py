"""Finding granules in NASA's Earthdata catalogue and in the Light Every Night bucket."""

import json
import re
from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from typing import Any
from urllib.parse import quote, urlsplit
from xml.etree import ElementTree

import numpy as np
import requests

from windthrow.engine.errors import InputError, MissingExtraError
from windthrow.engine.lights.mosaic import Box
from windthrow.engine.lights.passes import night_of
from windthrow.engine.times import DAY
from windthrow.storage.download import DownloadError, fetch
from windthrow.storage.lights import names
from windthrow.storage.location import redact

BLACK_MARBLE = ("VNP46A1", "VNP46A2", "VJ146A1", "VJ146A2")
LIGHT_EVERY_NIGHT = "https://globalnightlight.s3.amazonaws.com"
_HDF5 = b"\x89HDF\r\n\x1a\n"
_SEGMENT = re.compile(r"(F\d{14}\.night\.OIS)\.(vis|tir|li|flag)\.co\.tif")


@dataclass(frozen=True, kw_only=True)
class Remote:
    """A file to fetch, with what is known of its content."""

    url: str
    name: str
    size: int | None = None
    signature: bytes = b""
    headers: dict[str, str] = field(default_factory=dict, repr=False)


def black_marble_granules(
    product: str, bbox: Box, first: np.datetime64, last: np.datetime64, endpoint: str | None
) -> list[Remote]:
    """The newest production of each tile and day, in the newest collection that has any."""
    try:
        import earthaccess
    except ImportError:
        raise MissingExtraError("Downloading Black Marble", "earthdata") from None
    from earthaccess.exceptions import LoginAttemptFailure, LoginStrategyUnavailable

    system: Any = earthaccess.PROD
    if endpoint is not None:
        system = replace(system, cmr_base_url=f"{endpoint.rstrip('/')}/")
    west, south, east, north = bbox
    west, east = (lon - 360 * (lon > 180) for lon in (west, east))
    try:
        auth = earthaccess.Auth().login(strategy="environment", system=system)
        query = earthaccess.DataGranulesQuery(auth).short_name(product)
        query = query.temporal(str(first), str(last)).bounding_box(west, south, east, north)
        found = query.get(query.hits())
    except LoginAttemptFailure, LoginStrategyUnavailable:
        raise InputError(
            "Earthdata needs a valid login. Set EARTHDATA_TOKEN, "
            "or EARTHDATA_USERNAME and EARTHDATA_PASSWORD."
        ) from None
    except RuntimeError, requests.RequestException:
        raise DownloadError(
            f"The search at {redact(system.cmr_base_url)} failed. Check the token, or try later."
        ) from None
    links = {
        urlsplit(link).path.rpartition("/")[2]: link
        for granule in found
        for link in granule.data_links(access="https")
    }
    parsed = {name: names.parse(name) for name in sorted(links) if name.endswith(".h5")}
    parsed = {name: known for name, known in parsed.items() if first <= known.time <= last}
    collection = max((known.collection for known in parsed.values()), default=0)
    newest = {(k.time, k.scene): name for name, k in parsed.items() if k.collection == collection}
    headers = {"Authorization": f"Bearer {auth.token['access_token']}"}
    return [
        Remote(url=links[name], name=name, signature=_HDF5, headers=headers)
        for name in newest.values()
    ]


def dmsp_segments(
    bbox: Box, first: np.datetime64, last: np.datetime64, endpoint: str | None
) -> list[list[Remote]]:
    """The files of every segment of those nights, wherever on Earth. See `segment_reaches`."""
    bucket = (endpoint or LIGHT_EVERY_NIGHT).rstrip("/")
    folders = [key for key, _ in _listing(bucket, prefix="F", delimiter="/")]
    lon = (bbox[0] + (bbox[2] - bbox[0]) % 360 / 2 + 180) % 360 - 180
    segments: dict[str, list[Remote]] = {}
    for day in np.arange(first - DAY, last + DAY, DAY).tolist():
        for folder in (folder for folder in folders if folder[3:7] == str(day.year)):
            for key, size in _listing(bucket, prefix=f"{folder}{folder[:3]}{day:%Y%m%d}"):
                name = key.rpartition("/")[2]
                match = _SEGMENT.fullmatch(name)
                if match and first <= night_of(names.parse(name).time, lon) <= last:
                    file = Remote(url=f"{bucket}/{quote(key)}", name=name, size=size)
                    segments.setdefault(match[1], []).append(file)
    return list(segments.values())


def segment_reaches(files: list[Remote], bbox: Box) -> bool:
    """Whether the footprint in the segment's STAC item meets the box. Without one, it may."""
    try:
        item = json.loads(fetch(f"{files[0].url.rsplit('.', 3)[0]}.vis.co.json"))
        west, south, east, north = item["bbox"]
    except DownloadError as error:
        if error.status not in (403, 404):
            raise
        return True
    except ValueError, KeyError, TypeError:
        return True
    left, bottom, right, top = bbox
    width, wanted = (b - a + 360 * (b < a) for a, b in ((west, east), (left, right)))
    meets = (left - west) % 360 <= width or (west - left) % 360 <= wanted
    return bool(meets and south <= top and north >= bottom)


def _listing(bucket: str, **query: str) -> Iterator[tuple[str, int]]:
    """Keys with their sizes, and folders, through S3's anonymous ListObjectsV2."""
    while True:
        try:
            page = ElementTree.fromstring(fetch(f"{bucket}/", params={"list-type": 2, **query}))
        except ElementTree.ParseError:
            raise DownloadError(f"{redact(bucket)} is not a bucket. Check the address.") from None
        for folder in page.iterfind("{*}CommonPrefixes/{*}Prefix"):
            yield folder.text or "", 0
        for entry in page.iterfind("{*}Contents"):
            yield entry.findtext("{*}Key", ""), int(entry.findtext("{*}Size", "0"))
        if not (token := page.findtext("{*}NextContinuationToken")):
            return
        query["continuation-token"] = token
