"""Times the commands as whole processes, beside the same job in pandas and scikit-learn.

    python benchmarks/commands.py                       everything
    python benchmarks/commands.py start first           only these parts
    python benchmarks/commands.py stream large --size 0.02     a quick trial of the large parts

NEARKIN_DATA names the folder of public data sets; without it the dating rows are synthetic.
Peak memory is read from the operating system, and shown only on Linux and macOS.
"""

import argparse
import os
import statistics
import subprocess
import sys
import tempfile
import time
from contextlib import chdir
from pathlib import Path
from typing import NamedTuple

NEARKIN = [sys.executable, "-m", "nearkin"]
REPEATS = 7
STREAMED_ROWS = 1_000_000
MODEL_ROWS, MODEL_COLUMNS = 1_000_000, 32

PEER_EVALUATE = """
import sys
import pandas as pd
from sklearn.metrics import classification_report, confusion_matrix
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import MinMaxScaler
table = pd.read_csv(sys.argv[1], sep="\\t", header=None)
X, y = table.iloc[:, :3], table[3]
model = make_pipeline(MinMaxScaler(), KNeighborsClassifier(3))
answers = model.fit(X[100:], y[100:]).predict(X[:100])
print((answers != y[:100]).sum(), confusion_matrix(y[:100], answers))
print(classification_report(y[:100], answers))
"""
PEER_READ = """
import sys
import joblib
import pandas as pd
path = sys.argv[1]
if path.endswith(".parquet"):
    table = pd.read_parquet(path)
else:
    table = pd.read_csv(path, **{"sep": "\\t", "header": None} if path.endswith(".txt") else {})
"""
PEER_FIT = f"""{PEER_READ}
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import MinMaxScaler
model = make_pipeline(MinMaxScaler(), KNeighborsClassifier(3))
joblib.dump(model.fit(table.iloc[:, :-1].to_numpy(), table.iloc[:, -1].to_numpy()), "peer.joblib")
"""
PEER_PREDICT = f"""{PEER_READ}
model = joblib.load("peer.joblib")
chances = model.predict_proba(table.iloc[:, : model.n_features_in_].to_numpy())
out = pd.DataFrame(chances, columns=model.classes_)
out.insert(0, "prediction", model.classes_[chances.argmax(axis=1)])
out.to_csv(sys.stdout, index=False)
"""
# The least that answers one row: no pandas.
PEER_ONE_ROW = """
import joblib
import numpy as np
print(joblib.load("peer.joblib").predict(np.loadtxt("one.csv", delimiter=",", skiprows=1, ndmin=2)))
"""
# Data is made in other processes, because a child's peak memory starts from its parent's.
MAKE_DATING = """
import sys
import polars as pl
from nearkin import samples
data = samples.dating(int(sys.argv[1]), seed=int(sys.argv[3]))
frame, path = data.X.with_columns(liked=pl.Series(data.y)), sys.argv[2]
if path.endswith(".parquet"):
    frame.write_parquet(path)
else:
    tabs = path.endswith(".txt")
    frame.write_csv(path, separator="\\t" if tabs else ",", include_header=not tabs)
"""
MAKE_WIDE = """
import sys
import numpy as np
import polars as pl
X = np.random.default_rng(0).normal(size=(int(sys.argv[1]) + 1, int(sys.argv[2])))
frame = pl.DataFrame(X)
frame[:1].write_csv("one.csv")
frame.with_columns(label=(X[:, 0] > 0).astype(int))[1:].write_parquet("wide.parquet")
"""


class Cost(NamedTuple):
    seconds: float
    megabytes: float


def python(script, *arguments):
    return [sys.executable, "-c", script, *map(str, arguments)]


def nearkin(*arguments):
    return [*NEARKIN, *map(str, arguments)]


def cost(command, **environment):
    """One run of a command, which must succeed."""
    with tempfile.TemporaryFile() as errors:
        start = time.perf_counter()
        child = subprocess.Popen(
            command, stdout=subprocess.DEVNULL, stderr=errors, env=os.environ | environment
        )
        megabytes = float("nan")
        if hasattr(os, "wait4"):
            _, status, usage = os.wait4(child.pid, 0)
            child.returncode = os.waitstatus_to_exitcode(status)
            megabytes = usage.ru_maxrss / (2**20 if sys.platform == "darwin" else 2**10)
        if child.wait():
            errors.seek(0)
            sys.exit(f"{command[1:]} failed:\n{errors.read().decode(errors='replace')}")
        return Cost(time.perf_counter() - start, megabytes)


def median_seconds(commands, repeats):
    """The median of each command, run in turns after one run each to warm the caches."""
    rounds = [[cost(command).seconds for command in commands] for _ in range(repeats + 1)]
    return [statistics.median(times) for times in zip(*rounds[1:], strict=True)]


def row(job, ours, peer, figure, target, met):
    print(
        f"| {job} | {ours} | {peer} | {figure} | {target} | {'yes' if met else 'NO'} |", flush=True
    )


def race(job, ours, peer, most, repeats):
    mine, theirs = median_seconds([ours, peer], repeats)
    share = mine / theirs
    row(job, f"{mine:.2f} s", f"{theirs:.2f} s", f"{share:.0%}", f"{most:.0%}", share <= most)


def start(args):
    """Help, and the two small jobs on the dating file."""
    (seconds,) = median_seconds([nearkin("--help")], args.repeats)
    row("`--help`", f"{seconds:.3f} s", "", "", "0.25 s", seconds < 0.25)
    dating = args.data / "book" / "datingTestSet.txt" if args.data else "dating.txt"
    if not args.data:
        cost(python(MAKE_DATING, 1000, dating, 0))
    ours = nearkin("evaluate", dating, "--preset", "book", "--holdout", 0.1, "--no-shuffle")
    race("`evaluate --preset book`", ours, python(PEER_EVALUATE, dating), 0.6, args.repeats)
    cost(nearkin("fit", dating, "--preset", "book", "-o", "dating.nearkin"))
    cost(python(PEER_FIT, dating))
    ours = nearkin("predict", "dating.nearkin", dating)
    race("`predict`, 1,000 rows", ours, python(PEER_PREDICT, dating), 0.6, args.repeats)


def first(args):
    """Each demo with nothing compiled, then again. The second run must add nothing to the cache."""
    for sample in ("dating", "digits"):
        cache = Path(f"cache-{sample}").resolve()
        seconds = cost(nearkin("demo", sample), NUMBA_CACHE_DIR=str(cache)).seconds
        row(f"first `demo {sample}`", f"{seconds:.1f} s", "", "", "15 s", seconds < 15)
        before = {file: file.stat().st_mtime_ns for file in cache.rglob("*.nbc")}
        seconds = cost(nearkin("demo", sample), NUMBA_CACHE_DIR=str(cache)).seconds
        new = sum(before.get(file) != file.stat().st_mtime_ns for file in cache.rglob("*.nbc"))
        row(f"second `demo {sample}`", f"{seconds:.2f} s", "", f"{new} compiled", "none", not new)


def stream(args):
    """Ten times the rows, in the same memory and at most eleven times the time."""
    cost(python(MAKE_DATING, 1000, "train.csv", 0))
    cost(nearkin("fit", "train.csv", "--preset", "book", "-o", "stream.nearkin"))
    cost(python(PEER_FIT, "train.csv"))
    rows = int(STREAMED_ROWS * args.size)
    for form in ("csv", "parquet"):
        ours = nearkin("predict", "stream.nearkin", f"rows.{form}", "-o", f"out.{form}")
        cost(python(MAKE_DATING, rows, f"rows.{form}", 1))
        cost(ours)  # A long job may compile a kernel that a short one does without.
        few, peer = cost(ours), cost(python(PEER_PREDICT, f"rows.{form}"))
        cost(python(MAKE_DATING, 10 * rows, f"rows.{form}", 1))
        many = cost(ours)
        job = f"`predict`, {form}, {rows:,} → {10 * rows:,} rows"
        for what, unit, digits, most in ((0, "s", ".1f", 11), (1, "MB", ".0f", 1.2)):
            mine = f"{few[what]:{digits}} → {many[what]:{digits}} {unit}"
            theirs, growth = f"{peer[what]:{digits}} {unit} at {rows:,}", many[what] / few[what]
            row(job, mine, theirs, f"{growth:.2f}×", f"{most}×", growth <= most)


def large(args):
    """One row from a large saved model."""
    rows = int(MODEL_ROWS * args.size)
    cost(python(MAKE_WIDE, rows, MODEL_COLUMNS))
    cost(nearkin("fit", "wide.parquet", "--preset", "book", "-o", "wide.nearkin"))
    cost(python(PEER_FIT, "wide.parquet"))
    job = f"`predict`, one row, model of {rows:,} × {MODEL_COLUMNS}"
    ours = nearkin("predict", "wide.nearkin", "one.csv")
    race(job, ours, python(PEER_ONE_ROW), 0.5, args.repeats)


PARTS = {part.__name__: part for part in (start, first, stream, large)}


def main():
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("parts", nargs="*", help=f"any of: {', '.join(PARTS)}")
    parser.add_argument(
        "--size", type=float, default=1.0, help="scales the rows of the large parts"
    )
    parser.add_argument("--repeats", type=int, default=REPEATS)
    args = parser.parse_args()
    if unknown := set(args.parts) - set(PARTS):
        parser.error(f"there is no part {unknown.pop()}")
    args.data = Path(folder).resolve() if (folder := os.environ.get("NEARKIN_DATA")) else None
    print("| Whole process | nearkin | pandas and scikit-learn | Figure | Target, at most | Met |")
    print("|---|---|---|---|---|---|")
    with tempfile.TemporaryDirectory() as scratch, chdir(scratch):
        # Both sides run from bytecode, as they do after an ordinary install.
        os.environ.pop("PYTHONDONTWRITEBYTECODE", None)
        for name in args.parts or PARTS:
            PARTS[name](args)


if __name__ == "__main__":
    main()
