"""The command line. Commands import their stage when they run, so that help is instant."""

import io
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
                print(summary, flush=True)
