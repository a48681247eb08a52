"""Fetch the granules of a region and period into a folder, for `ingest lights`."""

from collections.abc import Sequence
from http import HTTPStatus

from windthrow.engine.errors import InputError
from windthrow.engine.times import Instant, Period
from windthrow.pipelines.nights.ingest import checked_box
from windthrow.pipelines.runtime import summary
from windthrow.pipelines.runtime.compute import Scheduler, connect
from windthrow.storage.download import DownloadError, download
from windthrow.storage.lights import archives
from windthrow.storage.location import Location, Source

_STAGE = "download lights"
# Transfers wait on the network, so their number does not follow the cores.
_TRANSFERS = 4


def download_lights(
    product: str,
    *,
    bbox: Sequence[float],
    start: Instant,
    end: Instant,
    to: Source,
    endpoint: str | None = None,
    workers: int | None = None,
    scheduler: Scheduler = None,
) -> list[Location]:
    """Download Black Marble tiles or DMSP nightly segments, and give the files.

    `product` is VNP46A1, VNP46A2, VJ146A1, VJ146A2 or DMSP. Files already in the folder are kept,
    and a broken transfer resumes. `endpoint` is a mirror of the catalogue or of the bucket.
    With a `scheduler`, its workers fetch the files, so `to` must be a place that they all reach.
    """
    product, box, period = product.upper(), checked_box(bbox), Period.of(start, end)
    if product not in (*archives.BLACK_MARBLE, "DMSP"):
        raise InputError(
            f"No product is named '{product}'. Choose {', '.join(archives.BLACK_MARBLE)} or DMSP."
        )
    if box is None or period.start is None or period.end is None:
        raise InputError("A download needs a box, a start and an end. Give all three.")
    first, last, folder = period.start.astype("M8[D]"), period.end.astype("M8[D]"), Location.of(to)
    if workers is None and scheduler is None:
        workers = _TRANSFERS
    with connect(workers, scheduler) as compute:
        if product == "DMSP":
            segments = archives.dmsp_segments(box, first, last, endpoint)
            near = compute.map(archives.segment_reaches, segments, label="footprints", shared=[box])
            files = [f for s, wanted in zip(segments, near, strict=True) if wanted for f in s]
        else:
            files = archives.black_marble_granules(product, box, first, last, endpoint)
        if not files:
            raise InputError(
                f"The archive has no {product} file for that box from {first} to {last}. "
                "Check the box and the dates."
            )
        outcomes = compute.map(_fetch, files, label=_STAGE, shared=[folder, set(folder.names())])
        fetched = []
        for file, outcome in zip(files, outcomes, strict=True):
            summary.count(_STAGE, f"files {outcome}", 1)
            fetched += [file.name] * (outcome == "downloaded")
    held = set(folder.names())
    if scheduler is not None and not held.issuperset(fetched):
        raise InputError(
            f"The cluster's workers wrote to their own {folder}, not to this machine's. "
            "Give a bucket or a shared folder."
        )
    return [folder / file.name for file in files if file.name in held]


def _fetch(file: archives.Remote, folder: Location, held: set[str]) -> str:
    if file.name in held:
        return "already there"
    try:
        download(
            file.url,
            folder / file.name,
            headers=file.headers,
            size=file.size,
            signature=file.signature,
        )
    except DownloadError as error:
        if error.status != HTTPStatus.NOT_FOUND:
            raise
        return "listed but absent"
    return "downloaded"
