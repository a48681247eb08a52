import pytest

from tests.studies import Scene
from windthrow import pipelines


@pytest.fixture(scope="session")
def scene(tmp_path_factory):
    """A study that has been run, with the default features. Tests may rewrite its file."""
    scene = Scene(tmp_path_factory.mktemp("desk"))
    scene.settings |= {"skip": ["map", "report"], "model": {"evaluate": False}}
    pipelines.run(scene.file(), workers=1)
    return scene


@pytest.fixture
def study(scene):
    return scene.file()


@pytest.fixture(autouse=True)
def _no_briefing(request, monkeypatch):
    """Drawing it takes longer than a small forecast does."""
    if "briefing" not in request.node.name:
        monkeypatch.setattr("windthrow.pipelines.reporting.reports.write_briefing", lambda _: None)
