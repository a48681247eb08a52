"""What a run wrote, skipped and dropped.

Stages report here. Every line goes to the `windthrow` logger and to any open `collect()`.
"""

import logging
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass, field

_log = logging.getLogger("windthrow")


@dataclass
class Summary:
    """Counts by stage and label, and remarks by stage. An unreported count reads as 0."""

    counts: dict[str, dict[str, int]] = field(default_factory=dict)
    remarks: dict[str, list[str]] = field(default_factory=dict)

    def __getitem__(self, place: tuple[str, str]) -> int:
        stage, label = place
        return self.counts.get(stage, {}).get(label, 0)

    def __str__(self) -> str:
        lines = []
        for stage, counts in self.counts.items():
            lines.append(f"{stage}:")
            lines += [f"  {label}: {number:,}" for label, number in counts.items() if number]
            for remark in self.remarks.get(stage, []):
                lines += [f"  {line}" for line in remark.splitlines()]
        return "\n".join(lines)


_open: ContextVar[tuple[Summary, ...]] = ContextVar("summaries", default=())


@contextmanager
def collect() -> Iterator[Summary]:
    """Gather the summary of the stages that run inside the `with` block."""
    summary = Summary()
    token = _open.set((*_open.get(), summary))
    try:
        yield summary
    finally:
        _open.reset(token)


def count(stage: str, label: str, number: int) -> None:
    """Add to a count, such as ("storms", "blocks written", 3). Zeros are not printed."""
    if number:
        _log.info("%s: %s: %d", stage, label, number)
    for summary in _open.get():
        counts = summary.counts.setdefault(stage, {})
        counts[label] = counts.get(label, 0) + int(number)


def remark(stage: str, text: str) -> None:
    _log.info("%s: %s", stage, text)
    for summary in _open.get():
        summary.counts.setdefault(stage, {})
        summary.remarks.setdefault(stage, []).append(text)
