"""Fits whose warnings say nothing that their result does not."""

import threading
import warnings
from collections.abc import Iterator
from contextlib import contextmanager

import numpy as np

# Warning filters belong to the process, and two threads restoring them out of order lose them.
_FILTERS = threading.Lock()


@contextmanager
def quietly() -> Iterator[None]:
    with _FILTERS, warnings.catch_warnings(action="ignore"), np.errstate(all="ignore"):
        yield
