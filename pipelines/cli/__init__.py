"""The command line. Commands import their stage when they run, so that help is instant."""

import gc
import io
import os
import sys
from importlib import import_module

from windthrow.engine.errors import WindthrowError
from windthrow.pipelines.cli.app import app
from windthrow.pipelines.runtime import progress
from windthrow.pipelines.runtime.summary import collect

# The modules that add commands, in the order of the help.
_SUBJECTS = (
    "study",
    "cluster",
    "weather",
    "storms",
    "zonal",
    "lights",
    "outages",
    "areas",
    "models",
    "decisions",
    "durations",
    "reports",
)
_INTERRUPTED = 130
_OBJECTS_A_COLLECTION = 20_000


def program() -> None:
    """`main` as a process of its own, which ends when the command does."""
    # Imports make a million lasting objects, which the usual collections walk again and again.
    gc.set_threshold(_OBJECTS_A_COLLECTION)
    try:
        main()
    finally:
        # Spares the interpreter's exit a last walk, without which PyTorch's Triton reports leaks.
        if "triton" not in sys.modules:
            gc.freeze()


def main(arguments: list[str] | None = None) -> None:
    if isinstance(sys.stdout, io.TextIOWrapper):  # A name may not fit the locale's encoding.
        sys.stdout.reconfigure(errors="backslashreplace")
    for subject in _SUBJECTS:
        import_module(f"{__name__}.{subject}")
    with collect() as summary, progress.logging_to_stderr(progress.log):
        try:
            app(arguments, prog_name="windthrow")
        except SystemExit as stop:
            if stop.code == _INTERRUPTED:
                print("Interrupted. Finished work is kept: run it again to go on.", file=sys.stderr)
            raise
        except MemoryError:
            sys.exit("error: out of memory. Use fewer --workers; finished work is kept.")
        except (WindthrowError, OSError) as error:
            from windthrow.storage.location import redact

            remedy = ". Fix this and run again; finished work is kept."
            sys.exit(redact(f"error: {error}{remedy if isinstance(error, OSError) else ''}"))
        finally:
            if summary.counts:
                _print_if_read(str(summary))


def _print_if_read(text: str) -> None:
    """A reader such as `head` may have left, which must not change the exit status."""
    try:
        print(text, flush=True)
    except BrokenPipeError:
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
