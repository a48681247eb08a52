"""Each folder imports only the folders below it."""

import ast
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[1]
FORBIDDEN = {
    "engine": ("windthrow.storage", "windthrow.pipelines", "dask", "distributed", "fsspec"),
    "storage": ("windthrow.pipelines",),
}


def imports(file):
    for node in ast.walk(ast.parse(file.read_text(encoding="utf-8"))):
        if isinstance(node, ast.Import):
            yield from (alias.name for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            assert node.level == 0, f"{file} has a relative import"
            yield from (f"{node.module}.{alias.name}" for alias in node.names)


@pytest.mark.parametrize("folder", FORBIDDEN)
def test_imports_point_down(folder):
    files = list((ROOT / folder).rglob("*.py"))
    assert files
    wrong = [
        (f.name, name) for f in files for name in imports(f) if name.startswith(FORBIDDEN[folder])
    ]
    assert wrong == []
