"""The time that `--help` and the demo take, as a new user meets them."""

import os
import subprocess
import sys

from benchmarks.measure import seconds


def run(report, scratch):
    # An empty cache, so that the first demo compiles every kernel.
    environment = os.environ | {"NUMBA_CACHE_DIR": str(scratch / "kernels")}

    def command(*arguments):
        line = [sys.executable, "-m", "windthrow.pipelines", *arguments]
        return lambda: subprocess.run(
            line, cwd=scratch, env=environment, check=True, stdout=subprocess.DEVNULL
        )

    report.figure("windthrow --help", seconds(command("--help"), repeats=5), "s", at_most=0.3)
    report.figure("demo, compiling its kernels", seconds(command("demo")), "s", at_most=60)
    report.figure("demo, with compiled kernels", seconds(command("demo", "second")), "s")
    report.figure(
        "run, with everything up to date", seconds(command("run", "second/study.toml")), "s"
    )
