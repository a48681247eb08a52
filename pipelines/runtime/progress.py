"""Progress: a bar on a terminal, and elsewhere a log line now and then."""

import logging
import sys
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar

LOG_EVERY_S = 30.0
FIRST_LOG_S = 5.0
log = logging.getLogger("windthrow.progress")
# Called with a label, the tasks done and their total, as often as a line is logged.
listener: ContextVar[Callable[[str, int, int], None] | None] = ContextVar("listener", default=None)


@contextmanager
def logging_to_stderr(logger: logging.Logger) -> Iterator[None]:
    """One line an event, which starts with its time in UTC."""
    formatter = logging.Formatter("%(asctime)s %(levelname)s %(message)s", "%Y-%m-%dT%H:%M:%SZ")
    formatter.converter = time.gmtime
    handler, level, propagate = logging.StreamHandler(), logger.level, logger.propagate
    handler.setFormatter(formatter)
    logger.addHandler(handler)
    logger.setLevel(logging.INFO)
    logger.propagate = False
    try:
        yield
    finally:
        logger.removeHandler(handler)
        logger.setLevel(level)
        logger.propagate = propagate


@contextmanager
def progress(label: str, total: int) -> Iterator[Callable[[int], None]]:
    """Gives a function that takes the number of tasks just finished, which may be 0."""
    started = time.monotonic()
    logged = started - max(LOG_EVERY_S - FIRST_LOG_S, 0)
    done = 0
    with _bar(label, total) as draw:

        def advance(steps: int) -> None:
            nonlocal done, logged
            done += steps
            draw(steps)
            if (now := time.monotonic()) - logged < LOG_EVERY_S:
                return
            logged = now
            left = f", about {(now - started) * (total / done - 1):.0f} s left" if done else ""
            if not sys.stderr.isatty():
                log.info("%s: %d of %d tasks%s", label, done, total, left)
            if tell := listener.get():
                tell(label, done, total)

        yield advance


@contextmanager
def _bar(label: str, total: int) -> Iterator[Callable[[int], None]]:
    if not sys.stderr.isatty():
        yield lambda _: None
        return
    from rich.console import Console
    from rich.markup import escape
    from rich.progress import MofNCompleteColumn, Progress

    columns = (*Progress.get_default_columns(), MofNCompleteColumn())
    with Progress(*columns, console=Console(stderr=True), transient=True) as bar:
        task = bar.add_task(escape(label), total=total)
        yield lambda steps: bar.advance(task, steps)
