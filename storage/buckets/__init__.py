"""The file systems behind s3:// and gs://.

They cache no listing, since other machines write to the same folders. They pickle as their
protocol alone, so a worker uses its own credentials and none passes through a scheduler.
"""

from functools import cache
from typing import Any

# Each protocol with the extra that installs its client.
EXTRAS = {"s3": "s3", "gs": "gcs", "gcs": "gcs"}
REQUESTS_AT_ONCE = 32


def file_system(protocol: str) -> Any:
    return _kind(EXTRAS[protocol])(use_listings_cache=False)


@cache
def _kind(extra: str) -> Any:
    if extra == "s3":
        from windthrow.storage.buckets.s3 import S3

        return S3
    from windthrow.storage.buckets.gcs import GCS

    return GCS
