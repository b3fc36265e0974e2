import gc
import os
import subprocess
import sys
from pathlib import Path

import pytest
from hypothesis import settings

ROOT = Path(__file__).parents[1]

os.environ["MPLBACKEND"] = "agg"
os.environ["OPENBLAS_NUM_THREADS"] = "1"  # The tests fill the cores already.
gc.set_threshold(100_000)  # Compiled code leaves millions of lasting objects to walk.
settings.register_profile("seeded", derandomize=True, deadline=None, database=None)
settings.load_profile("seeded")


@pytest.fixture
def root():
    return ROOT


@pytest.fixture
def python(tmp_path):
    """Run Python in a fresh process, in the test's folder, and return what it prints."""

    def run(*arguments, **environment):
        done = subprocess.run(
            [sys.executable, *map(str, arguments)],
            cwd=tmp_path,
            env=os.environ | environment,
            capture_output=True,
            text=True,
            timeout=300,
        )
        assert done.returncode == 0, done.stderr
        return done.stdout.strip()

    return run


@pytest.fixture
def cli(capsys, tmp_path, monkeypatch):
    """Run the command line in the test's folder, and return (status, stdout, stderr)."""
    from rl_triad.cli import main

    monkeypatch.chdir(tmp_path)

    def run(*arguments):
        return main(list(map(str, arguments))), *capsys.readouterr()

    return run
