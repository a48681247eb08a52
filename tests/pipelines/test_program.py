"""The command line as a process of its own."""

import os
import subprocess
import sys
from importlib.metadata import version


def test_the_version_is_printed(cli):
    assert cli("--version") == (0, f"windthrow {version('windthrow')}\n")


def test_a_reader_that_has_left_gets_no_traceback(tmp_path):
    reader, writer = os.pipe()
    os.close(reader)
    line = ["grid", "--cell-km", "50", "--bbox", "0", "0", "1", "1", "--to", tmp_path / "a.geojson"]
    done = subprocess.run(
        [sys.executable, "-m", "windthrow.pipelines", *line], stdout=writer, stderr=subprocess.PIPE
    )
    os.close(writer)
    assert (done.returncode, done.stderr) == (0, b"")
    assert (tmp_path / "a.geojson").exists()


def test_a_file_given_for_a_store_is_named(cli, tmp_path):
    (tmp_path / "study.toml").touch()
    code, text = cli("storms", tmp_path / "study.toml", "--to", tmp_path / "storms")
    assert code == 1
    assert "study.toml is not a windthrow weather output" in text
