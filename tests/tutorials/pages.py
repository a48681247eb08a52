"""Follow a page of the manual as its reader would."""

import contextlib
import glob
import io
import re
import shlex
import subprocess
from dataclasses import dataclass, field
from pathlib import Path

from windthrow.pipelines.cli import main

DOCS = Path(__file__).parents[2] / "docs"
_BLOCK = re.compile(r"^```(\w*)\n(.*?)^```", re.DOTALL | re.MULTILINE)
_FILE_NAME = re.compile(r"# *(\S+\.toml)\b")


@dataclass
class Followed:
    """What each shell command printed, in order, and the names that the Python blocks made."""

    printed: list[str] = field(default_factory=list)
    names: dict = field(default_factory=dict)


def run_page(name, folder):
    """Follow docs/tutorials/<name>.md in the folder."""
    return follow(DOCS / "tutorials" / f"{name}.md", folder)


def follow(page, folder):
    """Save each toml block under the name in its first comment, and run sh and python blocks.

    The Python blocks share their names, as a notebook's cells do. Other blocks are only shown.
    """
    followed = Followed()
    with contextlib.chdir(folder):
        for language, text in _BLOCK.findall(page.read_text(encoding="utf-8")):
            if language == "toml":
                named = _FILE_NAME.match(text)
                assert named, f"a toml block of {page.name} does not start with '# NAME.toml'"
                Path(named[1]).write_text(text, encoding="utf-8")
            elif language == "sh":
                lines = text.replace("\\\n", " ").splitlines()
                followed.printed += [_run(line) for line in lines if shlex.split(line, True)]
            elif language == "python":
                exec(compile(text, str(page), "exec"), followed.names)
    return followed


def _run(line):
    program, *words = shlex.split(line, comments=True)
    if program != "windthrow":
        done = subprocess.run(line, shell=True, capture_output=True, text=True, check=False)
        assert done.returncode == 0, f"{line}\n{done.stdout}{done.stderr}"
        return done.stdout + done.stderr
    # In this process, because starting Python again would take most of the time.
    arguments = [path for word in words for path in sorted(glob.glob(word)) or [word]]
    printed, code = io.StringIO(), None
    with contextlib.redirect_stdout(printed), contextlib.redirect_stderr(printed):
        try:
            main(arguments)
        except SystemExit as stop:
            code = stop.code
    assert not code, f"{line}\n{printed.getvalue()}{code}"
    return printed.getvalue()
