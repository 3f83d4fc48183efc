"""The disk cache, tried in fresh processes on a small copy of the package."""

import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from nearkin._util import jit, numba_internals

CALLER = """
import numpy as np
from nearkin.callee import number
from nearkin._util.jit import kernel

@kernel
def answer():
    return np.full(2, number())
"""
CALLEE = "from nearkin._util.jit import inline\n@inline\ndef number():\n    return {}\n"
SCRIPT = """
import sys
from nearkin.caller import answer
print(answer()[1], "compiled" if "numba.np.linalg" in sys.modules else "loaded")
"""


@pytest.fixture
def package(tmp_path):
    folder = tmp_path / "nearkin"
    folder.mkdir()
    (folder / "_util").mkdir()
    for module in jit, numba_internals:
        shutil.copy(module.__file__, folder / "_util")
    (folder / "__init__.py").touch()
    (folder / "caller.py").write_text(CALLER)
    (folder / "callee.py").write_text(CALLEE.format(1))
    return folder


def run(package, script=SCRIPT):
    environment = {name: value for name, value in os.environ.items() if name != "NUMBA_CACHE_DIR"}
    command = [sys.executable, "-B", "-c", script]
    return subprocess.check_output(command, cwd=package.parent, env=environment, text=True).strip()


def test_code_loads_without_the_compiler_until_a_callee_changes_or_the_file_is_damaged(package):
    assert run(package) == "1 compiled"
    assert run(package) == "1 loaded"
    (package / "callee.py").write_text(CALLEE.format(2))
    assert run(package) == "2 compiled"
    (stored,) = Path(package, "__pycache__").glob("*.nbc")
    stored.write_bytes(stored.read_bytes()[:100])
    assert run(package) == "2 compiled"


def test_kernels_run_where_no_folder_is_writable(package):
    refuse = "import os\ndef refuse(*_, **__):\n    raise PermissionError\nos.makedirs = refuse\n"
    assert run(package, refuse + SCRIPT) == "1 compiled"
    assert not list(package.rglob("*.nbc"))


def test_a_new_process_knows_whether_code_is_on_disk(package):
    script = """
from nearkin._util.numba_internals import is_compiled
from nearkin.caller import answer
print(is_compiled(answer), answer()[0], is_compiled(answer))
"""
    assert run(package, script) == "False 1 True"
    assert run(package, script) == "True 1 True"


def test_one_file_alone_imports_numbas_internals():
    # The event interface is documented, although it lives in numba.core.
    private = re.compile(
        r"numba\.core(?! import event$)|numba\.(np|cpython)\b|_nrt\b", re.MULTILINE
    )
    files = Path(jit.__file__).parents[1].rglob("*.py")
    users = [path.name for path in files if private.search(path.read_text("utf-8"))]
    assert users == ["numba_internals.py"]
