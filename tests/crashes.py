"""Kill a stage, or fail one of its writes, at a chosen point, then look at what is left.

A point is one operation that changes a file. Each attempt is a fork of this process, so it costs
no start-up. Run the work once beforehand, so that the forks find its modules imported.

    for point in random_points(lambda: stage(to=clean), 20):
        assert kill_at(point, lambda: stage(to=out))
"""

import errno
import itertools
import os
import random
import signal
import sys
import traceback
import warnings
from contextlib import contextmanager

import pytest

_OPERATIONS = ("replace", "fsync", "remove")


@contextmanager
def _watched(react):
    """Call `react(point)` just before and just after each operation."""
    points = itertools.count()

    def watch(operation):
        def watched(*arguments, **options):
            react(next(points))
            result = operation(*arguments, **options)
            react(next(points))
            return result

        return watched

    with pytest.MonkeyPatch.context() as patch:
        for name in _OPERATIONS:
            patch.setattr(os, name, watch(getattr(os, name)))
        yield


def random_points(work, count, *, seed=0):
    """Run the work to its end, and pick some of the points that it passed."""
    passed = []
    with _watched(passed.append):
        work()
    return sorted(random.Random(seed).sample(passed, min(count, len(passed))))


def kill_at(point, work):
    """Run the work in a fork that gets SIGKILL at the point. False if it finished first."""
    if sys.platform != "linux":
        pytest.skip("forking a process with threads is safe enough only on Linux")

    def react(passed):
        if passed == point:
            os.kill(os.getpid(), signal.SIGKILL)

    with warnings.catch_warnings(action="ignore", category=DeprecationWarning):
        pid = os.fork()
    if pid == 0:
        code = 1
        try:
            signal.signal(signal.SIGALRM, signal.SIG_DFL)
            signal.alarm(120)  # A fork that inherited a held lock must not hang the tests.
            with _watched(react):
                work()
            code = 0
        except BaseException:
            traceback.print_exc()
        finally:
            os._exit(code)
    code = os.waitstatus_to_exitcode(os.waitpid(pid, 0)[1])
    assert code in (0, -signal.SIGKILL), f"the work failed by itself, with code {code}"
    return code != 0


def fail_at(point, work):
    """Run the work on a disk that is full from the point on. False if it finished anyway."""

    def react(passed):
        if passed >= point:
            raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))

    try:
        with _watched(react):
            work()
    except OSError as error:
        if error.errno != errno.ENOSPC:
            raise
        return True
    return False
