"""Run every benchmark, or the named ones: python -m benchmarks [NAME]..."""

import sys
import tempfile
from importlib import import_module
from pathlib import Path

from benchmarks.measure import Report


def main() -> None:
    known = sorted(
        path.stem.removeprefix("bench_") for path in Path(__file__).parent.glob("bench_*.py")
    )
    names = sys.argv[1:] or known
    if unknown := set(names) - set(known):
        sys.exit(
            f"No benchmark is named {', '.join(sorted(unknown))}. Choose from: {', '.join(known)}"
        )
    report = Report()
    for name in names:
        print(f"\n{name}", flush=True)
        with tempfile.TemporaryDirectory(prefix="windthrow-bench-") as scratch:
            import_module(f"benchmarks.bench_{name}").run(report, Path(scratch))
    if report.missed:
        sys.exit(f"\nTargets missed: {'; '.join(report.missed)}")


if __name__ == "__main__":
    main()
