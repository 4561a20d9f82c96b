"""The compile cache, in an install folder that cannot hold it."""

import os
import shutil
import subprocess
import sys

import pytest

from teaching_gym import compiled

SCRIPT = """
from compiled import kernel

@kernel
def twice(x):
    return 2 * x
"""


@pytest.fixture
def run(tmp_path):
    shutil.copy(compiled.__file__, tmp_path)
    (tmp_path / "teaching_example.py").write_text(SCRIPT)
    (tmp_path / "__pycache__").touch()  # a file in the folder's place stops root too, as permissions would not

    def run(home):
        variables = {name: value for name, value in os.environ.items() if name != "NUMBA_CACHE_DIR"}
        done = subprocess.run(
            [sys.executable, "-c", "from teaching_example import twice; print(twice(21))"],
            cwd=tmp_path,
            env=variables | dict.fromkeys(["HOME", "XDG_CACHE_HOME"], str(tmp_path / home)),
            capture_output=True,
            text=True,
        )
        assert done.stdout == "42\n", done.stderr
        return done.stderr

    return run


def test_the_first_run_says_that_it_compiles_and_the_users_cache_serves_the_second(run):
    assert run("home") == "teaching-gym: compiling on first use; later runs start at once.\n"
    assert run("home") == ""


@pytest.mark.skipif(sys.platform == "win32", reason="Windows does not take the user's cache folder from a variable")
def test_with_no_folder_to_write_to_it_runs_and_says_what_to_set(run):
    assert "NUMBA_CACHE_DIR" in run("__pycache__")
