import subprocess
import sys
from importlib.util import find_spec

import pytest


@pytest.mark.slow
@pytest.mark.skipif(not find_spec("triton"), reason="needs a PyTorch that comes with Triton")
def test_a_command_that_has_loaded_triton_ends_quietly():
    script = "import triton; from windthrow.pipelines.cli import program; program()"
    ended = subprocess.run([sys.executable, "-c", script, "--help"], capture_output=True, text=True)
    assert (ended.returncode, ended.stderr) == (0, "")
