"""MinIO behind a proxy that can delay and fail requests, and an emulator of Google's storage."""

import http.client
import json
import os
import sys
import uuid
from contextlib import contextmanager
from dataclasses import dataclass
from importlib.util import find_spec
from pathlib import Path
from unittest import mock
from urllib.parse import urlencode

import fsspec

from tests.services.processes import AbsentError, Process, free_port, program, until
from windthrow.storage.location import Location

KEY, SECRET = "dummy-key", "dummy-secret"
BUCKET = "tests"


@dataclass(frozen=True)
class Server:
    """`env` points a process at it."""

    protocol: str
    port: int
    env: dict

    def folder(self):
        return f"{self.protocol}://{BUCKET}/{uuid.uuid4().hex}"

    def get(self, path):
        connection = http.client.HTTPConnection("127.0.0.1", self.port)
        connection.request("GET", path)
        reply = connection.getresponse()
        content = reply.read()
        connection.close()
        return reply.status, content

    @contextmanager
    def faults(self, **settings):
        """Gives a dict that afterwards counts the requests by method, and those `failed`."""
        counts = {}
        self.get(f"/_faults?{urlencode(settings)}")
        try:
            yield counts
        finally:
            counts.update(json.loads(self.get("/_faults")[1]))


def _require(*packages):
    for package in packages:
        if find_spec(package) is None:
            raise AbsentError(f"{package} is absent: the test extra installs it")


@contextmanager
def environment(env):
    """This process alone with these settings of its buckets."""
    clouds = ("AWS_", "FSSPEC_", "GOOGLE_")
    others = {name: value for name, value in os.environ.items() if not name.startswith(clouds)}
    with (
        mock.patch.dict(os.environ, others | env, clear=True),
        mock.patch.dict(fsspec.config.conf, clear=True),
    ):
        fsspec.config.set_conf_env(fsspec.config.conf)
        protocol = "gs" if "STORAGE_EMULATOR_HOST" in env else "s3"
        kind = type(Location.of(f"{protocol}://{BUCKET}").fs)
        kind.clear_instance_cache()
        try:
            yield
        finally:
            kind.clear_instance_cache()


@contextmanager
def s3(folder):
    _require("s3fs")
    inner, port = free_port(), free_port()
    command = [program("minio"), "server", "data", "--quiet", "--address", f"127.0.0.1:{inner}"]
    settings = {"MINIO_ROOT_USER": KEY, "MINIO_ROOT_PASSWORD": SECRET}
    settings |= {"MINIO_BROWSER": "off", "MINIO_UPDATE": "off", "MINIO_DRIVE_SYNC": "off"}
    relay = [sys.executable, Path(__file__).with_name("proxy.py"), port, inner]
    env = {
        "AWS_ENDPOINT_URL": f"http://127.0.0.1:{port}",
        "AWS_ACCESS_KEY_ID": KEY,
        "AWS_SECRET_ACCESS_KEY": SECRET,
        "AWS_DEFAULT_REGION": "us-east-1",
        "AWS_EC2_METADATA_DISABLED": "true",
        "AWS_CONFIG_FILE": os.devnull,
        "AWS_SHARED_CREDENTIALS_FILE": os.devnull,
        "NO_PROXY": "127.0.0.1",
    }
    with (
        Process(command, folder / "minio", settings) as minio,
        Process(relay, folder / "proxy") as proxy,
    ):
        minio.await_port(inner)
        proxy.await_port(port)
        server = Server("s3", port, env)
        until(lambda: server.get("/minio/health/cluster")[0] == 200, "MinIO")
        with environment(env):
            Location.of(f"s3://{BUCKET}").fs.mkdir(BUCKET)
        yield server


@contextmanager
def gcs(folder):
    _require("gcsfs", "gcp_storage_emulator")
    port = free_port()
    command = [sys.executable, "-m", "gcp_storage_emulator", "start", "--host", "127.0.0.1"]
    command += ["--port", port, "--in-memory", "--quiet", "--default-bucket", BUCKET]
    env = {
        "STORAGE_EMULATOR_HOST": f"http://127.0.0.1:{port}",
        "FSSPEC_GCS_TOKEN": "anon",
        "FSSPEC_GCS_PROJECT": "tests",
        "GCSFS_EXPERIMENTAL_ZB_HNS_SUPPORT": "false",
        "NO_GCE_CHECK": "true",
        "NO_PROXY": "127.0.0.1",
    }
    with Process(command, folder / "emulator") as emulator:
        emulator.await_port(port)
        yield Server("gs", port, env)
