"""S3, with retries, few requests, and errors that name the object."""

import errno
from typing import Any

from botocore.exceptions import BotoCoreError, NoCredentialsError
from fsspec.asyn import sync
from s3fs import S3FileSystem

from windthrow.storage import buckets

ATTEMPTS = 8
_DELETES_A_REQUEST = 1000
_BLOCK_BYTES = 5 * 2**20


class S3(S3FileSystem):
    read_timeout = 60

    def __init__(self, config_kwargs: dict[str, Any] | None = None, **options: Any) -> None:
        config = {
            "retries": {"mode": "standard", "total_max_attempts": ATTEMPTS},
            "max_pool_connections": 2 * buckets.REQUESTS_AT_ONCE,
        }
        # s3fs would read 50 MiB at each seek, and ask for a file's size before reading it whole.
        usual = {
            "default_block_size": _BLOCK_BYTES,
            "default_cache_type": "blockcache",
            "max_concurrency": 1,
        }
        super().__init__(config_kwargs=config | (config_kwargs or {}), **usual | options)

    def __reduce__(self) -> Any:
        return buckets.file_system, ("s3",)

    async def _call_s3(self, method: str, *settings: Any, **request: Any) -> Any:
        place = f"s3://{request.get('Bucket')}/{request.get('Key') or request.get('Prefix', '')}"
        try:
            return await super()._call_s3(method, *settings, **request)
        except NoCredentialsError:
            raise PermissionError(
                f"{place} needs credentials. Set AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY on "
                "every machine, or FSSPEC_S3_ANON=true for public data"
            ) from None
        except BotoCoreError as error:
            raise ConnectionError(f"{place}: {str(error).splitlines()[0]}") from None
        except OSError as error:
            cause = (error.strerror or str(error)).rstrip(".")
            named = type(error)(f"{place}: {cause}")
            named.errno = error.errno
            raise named from error.__cause__

    async def _cp_file(self, path1: str, path2: str, **options: Any) -> None:
        """One request, where s3fs would first ask for the size."""
        try:
            await self._copy_basic(path1, path2)
        except OSError as error:
            if error.errno not in (errno.EINVAL, errno.EMSGSIZE):
                raise
            await super()._cp_file(path1, path2, **options)  # Above 5 GiB, only parts are copied.

    def list_folder(self, path: str) -> list[str]:
        """Where a folder is empty, `ls` would go on to list the whole of its parent."""
        return [entry["name"] for entry in sync(self.loop, self._lsdir, path)]

    def remove_files(self, paths: list[str]) -> None:
        """Unlike `rm`, this expands no wildcard and reports a refusal."""
        for start in range(0, len(paths), _DELETES_A_REQUEST):
            places = [self.split_path(path) for path in paths[start : start + _DELETES_A_REQUEST]]
            keys = {"Objects": [{"Key": key} for _, key, _ in places], "Quiet": True}
            reply = self.call_s3("delete_objects", Bucket=places[0][0], Delete=keys)
            for failed in reply.get("Errors", ()):  # Alone, it is retried or says why it fails.
                self.rm_file(f"{places[0][0]}/{failed['Key']}")
