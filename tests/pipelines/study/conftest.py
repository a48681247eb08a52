import pytest

from tests.studies import Scene


@pytest.fixture
def scene(tmp_path):
    return Scene(tmp_path)
