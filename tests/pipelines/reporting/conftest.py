import pytest

from tests.reports import hostile_scene
from windthrow import pipelines


@pytest.fixture(scope="session")
def studied(tmp_path_factory):
    """A study that has been run. Tests leave it as it is."""
    scene = hostile_scene(tmp_path_factory.mktemp("reported"))
    scene.study = scene.file()
    scene.results = pipelines.run(scene.study, workers=1)
    return scene
