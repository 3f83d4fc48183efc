"""Set up `.venv` from the lock file, then run one job in it. Needs only Python and pip.

python dev.py demo [dating|digits]    the whole job on built-in data
python dev.py test [PYTEST OPTIONS]   the tests
python dev.py test-oldest-numba       the search's tests, on the oldest Numba that is allowed
python dev.py lint                    ruff and mypy
python dev.py bench NAME [OPTIONS]    benchmarks/NAME.py, with the peers installed
"""

import os
import re
import subprocess
import sys
import venv
from pathlib import Path

ROOT = Path(__file__).resolve().parent
VENV = ROOT / ".venv"
PYTHON = VENV / ("Scripts/python.exe" if os.name == "nt" else "bin/python")
GROUPS = {
    "demo": [],
    "test": ["test"],
    "test-oldest-numba": [],
    "lint": ["test", "lint"],
    "bench": ["test", "peers"],
}
PYTEST = "-m", "pytest", "--numprocesses=auto", "--maxprocesses=4"


def run(*arguments: str, python: Path | str = PYTHON) -> None:
    """Run Python, by default the environment's, and stop with its exit code if it fails."""
    if code := subprocess.run([python, *arguments], cwd=ROOT).returncode:
        sys.exit(code)


def set_up(groups: list[str]) -> None:
    if not PYTHON.exists():
        print("Making .venv and installing nearkin in it...", file=sys.stderr)
        venv.create(VENV, symlinks=os.name != "nt")
    if subprocess.run([PYTHON, "-c", "import uv"], capture_output=True).returncode:
        # The caller's pip does it, since some systems leave pip out of a new environment.
        run("-m", "pip", "--python", str(PYTHON), "install", "--quiet", "uv", python=sys.executable)
    os.environ.update(UV_PROJECT_ENVIRONMENT=str(VENV), VIRTUAL_ENV=str(VENV))
    wanted = [f"--group={group}" for group in groups]
    run("-m", "uv", "sync", "--quiet", "--frozen", "--inexact", "--compile-bytecode", *wanted)


def test_oldest_numba(*options: str) -> None:
    """Test the code that uses Numba's internals, in an environment of its own inside `.venv`."""
    folder = VENV / "oldest-numba"
    python = folder / PYTHON.relative_to(VENV)
    (oldest,) = re.findall(r'"numba>=([\d.]+)', (ROOT / "pyproject.toml").read_text("utf-8"))
    run("-m", "uv", "venv", "--quiet", "--allow-existing", f"--python={PYTHON}", str(folder))
    wanted = "--editable=.", f"numba=={oldest}", "hypothesis", "pytest", "pytest-xdist"
    run("-m", "uv", "pip", "install", "--quiet", f"--python={python}", *wanted)
    os.environ["NUMBA_CACHE_DIR"] = str(folder / "cache")  # Or it would overwrite the usual code.
    run(*PYTEST, "tests/search", "tests/_util/test_jit.py", *options, python=python)


def main(job: str = "", *options: str) -> None:
    if job not in GROUPS or (job == "bench" and not options):
        sys.exit(__doc__)
    if sys.version_info < (3, 11):  # noqa: UP036
        sys.exit("nearkin needs Python 3.11 or later.")
    set_up(GROUPS[job])
    if job == "demo":
        run("-m", "nearkin", "demo", *options)
    elif job == "test":
        run(*PYTEST, *options)
    elif job == "test-oldest-numba":
        test_oldest_numba(*options)
    elif job == "lint":
        run("-m", "ruff", "check", ".")
        run("-m", "ruff", "format", "--check", ".")
        run("-m", "mypy")
    else:
        # These two pin OpenBLAS to a slow kernel, which would be unfair to the peers.
        for name in ("OPENBLAS_CORETYPE", "OPENBLAS_L2_SIZE"):
            os.environ.pop(name, None)
        run(f"benchmarks/{options[0]}.py", *options[1:])


if __name__ == "__main__":
    main(*sys.argv[1:])
