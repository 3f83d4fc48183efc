"""Runs scikit-learn's own tests, from the installed package, on our names."""

import os
import re
import subprocess
import sys
from pathlib import Path

import pytest


@pytest.mark.parametrize(
    ("name", "least"), [("test_neighbors", 500), ("test_graph", 2), ("test_neighbors_pipeline", 7)]
)
def test_scikit_learns_own_tests_pass_with_our_names(name, least, tmp_path):
    paths = [str(Path(__file__).parent), *filter(None, [os.environ.get("PYTHONPATH")])]
    options = ["-q", "--tb=short", "-p", "scikit_learn_plugin", "-p", "no:cacheprovider"]
    done = subprocess.run(
        [sys.executable, "-m", "pytest", *options, "--pyargs", f"sklearn.neighbors.tests.{name}"],
        cwd=tmp_path,
        env=os.environ | {"PYTHONPATH": os.pathsep.join(paths), "OMP_NUM_THREADS": "1"},
        capture_output=True,
        text=True,
    )
    assert done.returncode == 0, done.stdout + done.stderr
    assert int(re.search(r"(\d+) passed", done.stdout)[1]) >= least
