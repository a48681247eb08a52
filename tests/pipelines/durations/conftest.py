import pytest

from tests.duration_scenes import Scene
from windthrow.pipelines import duration


@pytest.fixture(scope="session")
def small():
    """The arguments of `duration` for a study with every layer and both signals."""
    scene = Scene(size=8, days=120, count=600, network=True, text=True)
    starts = {"validation_start": "2021-02-25", "test_start": "2021-03-29"}
    return scene.inputs() | starts | {"workers": 1}


@pytest.fixture(scope="session")
def fitted(small, tmp_path_factory):
    return duration(**small, to=tmp_path_factory.mktemp("duration"))
