import os
from contextlib import ExitStack

import pytest

from tests.services import buckets, kubernetes
from tests.services.processes import AbsentError


def _serving(start, tmp_path_factory):
    with ExitStack() as stack:
        try:
            server = stack.enter_context(start(tmp_path_factory.mktemp(start.__name__)))
        except AbsentError as error:
            (pytest.fail if os.environ.get("CI") else pytest.skip)(str(error))
        yield server


@pytest.fixture(scope="session")
def minio(tmp_path_factory):
    yield from _serving(buckets.s3, tmp_path_factory)


@pytest.fixture
def s3(minio):
    with buckets.environment(minio.env):
        yield minio


@pytest.fixture
def gcs(tmp_path_factory):
    for server in _serving(buckets.gcs, tmp_path_factory):
        with buckets.environment(server.env):
            yield server


@pytest.fixture(scope="module")
def plane(tmp_path_factory):
    yield from _serving(kubernetes.control_plane, tmp_path_factory)
