"""Folds and trials are the parallel work, so the libraries inside them keep to one thread."""

import threading
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from threadpoolctl import ThreadpoolController


class _Blas:
    """BLAS has one setting for the process, so the last task to finish restores it."""

    lock = threading.Lock()
    users = 0
    limit: Any = None


@contextmanager
def one_thread() -> Iterator[None]:
    """Idle BLAS and OpenMP threads spin, which makes concurrent fits several times slower."""
    pools = ThreadpoolController()
    with _Blas.lock:
        if not _Blas.users:
            _Blas.limit = pools.select(user_api="blas").limit(limits=1)
        _Blas.users += 1
    try:
        with pools.select(user_api="openmp").limit(limits=1):
            yield
    finally:
        with _Blas.lock:
            _Blas.users -= 1
            if not _Blas.users:
                _Blas.limit.restore_original_limits()
