"""The versions that a run records, and that a client and its workers must share."""

import platform
from contextlib import suppress
from importlib.metadata import PackageNotFoundError, version

# Their objects travel between machines, or their versions decide a result's bytes.
_PACKAGES = ("windthrow", "dask", "distributed", "numpy", "pandas", "pyarrow", "xgboost")


def versions() -> dict[str, str]:
    found = {}
    for name in (*_PACKAGES, "xgboost-cpu"):
        with suppress(PackageNotFoundError):
            found[name.removesuffix("-cpu")] = version(name)
    return found | {"python": platform.python_version()}


def mismatch(ours: dict[str, str], theirs: dict[str, str]) -> str | None:
    """The first name whose versions differ. Python's patch release does not count."""
    for name, here in ours.items():
        parts = 2 if name == "python" else None
        if here.split(".")[:parts] != theirs.get(name, "").split(".")[:parts]:
            return name
    return None
