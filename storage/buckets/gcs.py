"""Google Cloud Storage, through its JSON API. gcsfs retries passing errors itself."""

from typing import Any

from gcsfs.core import GCSFileSystem
from gcsfs.retry import HttpError

from windthrow.storage import buckets


class GCS(GCSFileSystem):
    def __reduce__(self) -> Any:
        return buckets.file_system, ("gs",)

    async def _call(self, *arguments: Any, **options: Any) -> Any:
        try:
            return await super()._call(*arguments, **options)
        except HttpError as error:
            if error.code in (401, 408, 429) or (error.code or 0) >= 500:
                raise ConnectionError(f"Google Cloud Storage answered: {error}") from None
            raise  # gcsfs acts on the other codes.
