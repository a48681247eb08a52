"""The bytes of recorded files that this process has read and staged."""

import threading
from collections import Counter

_bytes: Counter[str] = Counter()
_lock = threading.Lock()


def add(**amounts: int) -> None:
    with _lock:
        _bytes.update(amounts)


def take() -> dict[str, int]:
    """What was added since the last call."""
    with _lock:
        amounts = dict(_bytes)
        _bytes.clear()
    return amounts
