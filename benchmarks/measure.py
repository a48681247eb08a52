"""Timing and reporting shared by the benchmarks. A target is a ratio from one run."""

import os
import re
import subprocess
import sys
import time
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import psutil


def real_data() -> Path | None:
    """The folder of real data, or None after saying that it is absent."""
    default = Path(__file__).parents[2] / "shared" / "data"
    folder = Path(os.environ.get("WINDTHROW_TEST_DATA", default))
    if folder.is_dir():
        return folder
    print("  skipped: set WINDTHROW_TEST_DATA to the folder of real data")
    return None


def seconds(work: Callable[[], Any], *, repeats: int = 1) -> float:
    """The shortest wall time of some runs."""
    times = []
    for _ in range(repeats):
        start = time.perf_counter()
        work()
        times.append(time.perf_counter() - start)
    return min(times)


def watched(*arguments: Any, cwd: Path | None = None) -> tuple[float, float]:
    """The seconds and peak GiB of a windthrow command, with any workers' memory added.

    It reads /proc, because a child's `ru_maxrss` starts from this process's.
    """
    command = [sys.executable, "-m", "windthrow.pipelines", *map(str, arguments)]
    start, peak = time.perf_counter(), 0
    with psutil.Popen(command, cwd=cwd, stdout=subprocess.DEVNULL) as child:
        while child.poll() is None:
            with suppress(psutil.NoSuchProcess):
                family = [child, *child.children(recursive=True)]
                peak = max(peak, sum(process.memory_info().rss for process in family))
            if mark := re.search(r"VmHWM:\s*(\d+)", Path(f"/proc/{child.pid}/status").read_text()):
                peak = max(peak, int(mark[1]) * 1024)
            time.sleep(0.05)
    if child.returncode:
        raise subprocess.CalledProcessError(child.returncode, command)
    return time.perf_counter() - start, peak / 2**30


@dataclass
class Report:
    """Prints each figure as it is measured, beside its target."""

    missed: list[str] = field(default_factory=list)

    def figure(
        self,
        label: str,
        value: float,
        unit: str = "",
        *,
        at_least: float | None = None,
        at_most: float | None = None,
    ) -> None:
        targets = []
        if at_least is not None:
            targets.append((f"at least {at_least:g}", value >= at_least))
        if at_most is not None:
            targets.append((f"at most {at_most:g}", value <= at_most))
        verdicts = [f"target {text}: {'met' if met else 'MISSED'}" for text, met in targets]
        if not all(met for _, met in targets):
            self.missed.append(label)
        number = f"{value:,.0f}" if abs(value) >= 1000 else f"{value:.3g}"
        print(f"{label:<66} {number:>10} {unit:<9} {'; '.join(verdicts)}".rstrip(), flush=True)
