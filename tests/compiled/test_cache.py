import shutil
from concurrent.futures import ThreadPoolExecutor

import pytest

MAIN = """
import sys
from rl_triad.compiled import Block
from rl_triad.compiled.backend import entry
from outer import Outer
from inner import Inner
value = Block(Outer(int(sys.argv[1]), Inner(10.0))).bind(Outer.value)()
print(value, sum(sum(d.stats.cache_hits.values()) for d in entry._by_digest.values()))
"""
OUTER = """
from rl_triad.compiled import Fixed, kernel
@kernel
class Outer:
    size: Fixed
    inner: object
    def value(self):
        return self.size * self.inner.value()
"""
INNER = """
import constants
from constants import BONUS
from rl_triad.compiled import kernel
@kernel
class Inner:
    x: float
    def value(self):
        return self.x * constants.SCALE + BONUS
"""


@pytest.fixture
def run(tmp_path, python):
    files = {"main": MAIN, "outer": OUTER, "inner": INNER, "constants": "BONUS = 1\nSCALE = 1"}
    for name, text in files.items():
        (tmp_path / f"{name}.py").write_text(text)
    return lambda size=1: python("-B", "main.py", size, NUMBA_CACHE_DIR=str(tmp_path / "cache"))


def test_the_cache_hits_until_anything_that_is_reached_changes(run, tmp_path):
    assert [run(), run()] == ["11.0 0", "11.0 1"]
    (tmp_path / "inner.py").write_text(INNER.replace("+ BONUS", "- BONUS"))
    assert run() == "9.0 0"
    (tmp_path / "constants.py").write_text("BONUS = 3\nSCALE = 1")
    assert run() == "7.0 0"
    (tmp_path / "constants.py").write_text("BONUS = 3\nSCALE = 2")
    assert run() == "17.0 0"


def test_processes_racing_on_a_cold_cache_leave_it_right(run):
    sizes = [1, 2, 3, 1, 2, 3]
    for _ in range(2):
        with ThreadPoolExecutor(len(sizes)) as pool:
            assert [float(out.split()[0]) for out in pool.map(run, sizes)] == [
                11 * n for n in sizes
            ]


def test_a_damaged_cache_is_replaced(run, tmp_path):
    run()
    for file in (tmp_path / "cache").rglob("*.nb?"):
        file.write_bytes(b"")
    assert [run(), run()] == ["11.0 0", "11.0 1"]


def test_two_types_of_processor_never_share_a_cache_file(run, python, tmp_path):
    run()
    python("-B", "main.py", 1, NUMBA_CACHE_DIR=str(tmp_path / "cache"), NUMBA_CPU_NAME="generic")
    assert len(list((tmp_path / "cache").rglob("*.nbi"))) == 2


def test_turning_the_compiler_off_gives_one_message(python):
    code = "import rl_triad.cli as c, sys; sys.stderr = sys.stdout; "
    code += "c.main('run Howard -a Sarsa --steps 9'.split())"
    assert "NUMBA_DISABLE_JIT is set" in python("-c", code, NUMBA_DISABLE_JIT="1")


def test_it_works_with_nowhere_to_write_a_cache(python, tmp_path, root):
    # A file where each folder should be stops even the superuser.
    shutil.copytree(root / "rl_triad", tmp_path / "rl_triad", ignore=lambda *_: ["__pycache__"])
    (tmp_path / "rl_triad/compiled/backend/__pycache__").touch()
    (tmp_path / "home").touch()
    nowhere = dict.fromkeys(("HOME", "XDG_CACHE_HOME"), str(tmp_path / "home"))
    code = "import rl_triad as rt; print(rt.__file__, rt.run('Howard', 'Sarsa', steps=9).steps)"
    printed = python("-B", "-c", code, NUMBA_CACHE_DIR="", **nowhere)
    assert str(tmp_path) in printed
    assert "[9, 9" in printed
    assert not list(tmp_path.rglob("*.nbi"))
