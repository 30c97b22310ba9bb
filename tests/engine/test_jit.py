"""A cached kernel follows all the source that it holds, and the cache is never needed."""

import os
import shutil
import subprocess
import sys

import pytest

SOURCES = {
    "__init__": "",
    "limits": "BONUS = 1\n",
    "other": "UNUSED = 1\n",
    "scores": """
from shoal.engine.jit import lean_loop
from toy import (
    limits,
)

@lean_loop
def score(n: int) -> int:
    return n + limits.BONUS
""",
    "top": """
from shoal.engine.jit import kernel, lean_kernel
from toy.scores import score

@kernel
def plain(n):
    return score(n)

@lean_kernel
def lean(n):
    return score(n)
""",
}
PROGRAM = """
import logging; logging.basicConfig(level="INFO")
import toy.other, toy.top
print(toy.top.plain(10), toy.top.lean(20))
"""


class Toy:
    """A package whose kernels call a function, and read a constant, of other modules."""

    def __init__(self, folder):
        self.folder, self.home = folder / "project", folder / "home"
        (self.folder / "toy").mkdir(parents=True)
        for name, text in SOURCES.items():
            (self.folder / "toy" / f"{name}.py").write_text(text)

    def edit(self, name, old, new):
        (self.folder / "toy" / f"{name}.py").write_text(SOURCES[name].replace(old, new))

    def run(self, **variables):
        """What it printed, and whether it compiled."""
        inherited = {k: v for k, v in os.environ.items() if not k.startswith(("NUMBA_", "XDG_"))}
        done = subprocess.run(
            [sys.executable, "-B", "-c", PROGRAM],
            cwd=self.folder,
            env=inherited | {"HOME": str(self.home)} | variables,
            capture_output=True,
            text=True,
        )
        assert done.returncode == 0, done.stderr
        self.log = done.stderr
        return done.stdout.strip(), "Compiling" in done.stderr


@pytest.fixture
def toy(tmp_path):
    return Toy(tmp_path)


def test_a_kernel_is_compiled_again_when_and_only_when_its_source_changes(toy):
    assert toy.run() == ("11 21", True)
    toy.edit("other", "1", "2")
    toy.folder = shutil.move(toy.folder, toy.folder.with_name("elsewhere"))
    assert toy.run() == ("11 21", False)
    toy.edit("scores", "n +", "n - 1000 +")
    assert toy.run() == ("-989 -979", True)
    toy.edit("limits", "1", "2")
    assert toy.run() == ("-988 -978", True)
    assert list(toy.home.glob("**/shoal/kernels/toy.top-*/*.nbc"))
    assert not list(toy.folder.rglob("*.nb?"))


def test_kernels_run_where_nothing_can_be_written(toy):
    toy.home.touch()  # no folder can be made in a file, even by root
    (toy.folder / "toy/__pycache__").touch()
    assert toy.run() == ("11 21", True)
    assert toy.log.count("Cannot keep compiled kernels") == 1


def test_a_damaged_cache_is_replaced(toy):
    toy.run()
    for path in [*toy.home.rglob("*.plain-*.nbi"), *toy.home.rglob("*.lean-*.nbc")]:
        path.write_bytes(path.read_bytes()[:40])
    assert [toy.run(), toy.run()] == [("11 21", True), ("11 21", False)]


def test_a_chosen_folder_is_used_and_is_only_read_once_it_is_full(toy, tmp_path):
    chosen = tmp_path / "chosen"
    assert toy.run(NUMBA_CACHE_DIR=str(chosen)) == ("11 21", True)
    written = {path: path.stat().st_mtime_ns for path in chosen.rglob("*")}
    assert toy.run(NUMBA_CACHE_DIR=str(chosen)) == ("11 21", False)
    assert written == {path: path.stat().st_mtime_ns for path in chosen.rglob("*")}
    assert not toy.home.exists()
