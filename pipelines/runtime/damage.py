"""Finding an output's damaged files before a stage runs, so that it builds them again."""

from collections.abc import Collection
from dataclasses import replace

from windthrow.pipelines.runtime.compute import Compute
from windthrow.storage.cube import health
from windthrow.storage.publishing import Output

_CHECKS_IN_A_TASK = 16


def find_damage(output: Output | None, compute: Compute, *, verify: bool = False) -> list[str]:
    """The paths of absent and damaged files. `verify` reads every file, however large the store."""
    if output is None or not output.pieces:
        return []
    files = health.suspects(output, known=set(output.meta.get("damaged", ())), everything=verify)
    groups = [files[n : n + _CHECKS_IN_A_TASK] for n in range(0, len(files), _CHECKS_IN_A_TASK)]
    results = compute.map(health.damaged_among, groups, label="checking stored files")
    return [path for paths in results for path in paths]


def forget(output: Output, paths: Collection[str]) -> None:
    """Clear the key of each piece that has one of the files, so that no writer reuses it."""
    for name, piece in list(output.pieces.items()):
        if not piece.files.keys().isdisjoint(paths):
            output.pieces[name] = replace(piece, key="")
