"""Every feature at three sizes, in Python and as a command, beside pandas and scikit-learn.

    python dev.py bench features [python] [commands]

The table is synthetic: ten correlated columns of numbers and two of categories, with a tenth as
many new rows as training rows. A peer that took over PEER_LIMIT seconds skips the next size.
"""

import pickle
import subprocess
import sys
import tempfile
import time
from contextlib import chdir
from pathlib import Path

import joblib
import numpy as np
import pandas as pd
from sklearn.ensemble import RandomForestClassifier
from sklearn.neighbors import KNeighborsRegressor

import nearkin

SIZES = (1_000, 30_000, 300_000)
PEER_LIMIT = 0.15
BOOK = {"metric": "euclidean", "weights": "uniform", "scale": "minmax"}

PIPELINE = """
from sklearn.compose import make_column_transformer
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import MinMaxScaler, OneHotEncoder
def pipeline(last=None):
    words = OneHotEncoder(handle_unknown="ignore", sparse_output=False)
    steps = make_column_transformer((words, ["town", "plan"]), remainder=MinMaxScaler())
    return make_pipeline(steps, KNeighborsClassifier(3, n_jobs=-1) if last is None else last)
"""
READ = "import pandas as pd\nX = pd.read_csv('train.csv'); y = X.pop('label')\n"
LOAD = "import joblib, pandas as pd\nmodel = joblib.load('peer.joblib')\n"
DUMP = "import joblib\njoblib.dump(pipeline().fit(X, y), 'peer.joblib')\n"
SCORE = """
from sklearn.metrics import classification_report
answers = pipeline().fit(X, y).predict(new := pd.read_csv('new.csv'))
print(classification_report(new['label'], answers))
"""
SCATTER = """
import matplotlib.pyplot as plt
for label, rows in X.groupby(y):
    plt.scatter(rows['x0'], rows['x1'], label=label)
plt.legend(loc='upper right'); plt.savefig('peer.png')
"""
# Each command, and the script that does the same job where there is one.
COMMANDS = {
    "inspect train.csv": READ + "print(X.describe(include='all'), y.value_counts())",
    "fit train.csv --preset book -o m.nearkin": PIPELINE + READ + DUMP,
    "evaluate train.csv --preset book --test new.csv": PIPELINE + READ + SCORE,
    "predict m.nearkin new.csv -o out.csv": LOAD
    + "pd.DataFrame(model.predict_proba(pd.read_csv('new.csv'))).to_csv('out.csv')",
    "ask m.nearkin": LOAD
    + "print(model[-1].kneighbors(model[0].transform(pd.read_csv('one.csv'))))",
    "add m.nearkin one.csv": PIPELINE + READ + "X.loc[-1] = X.loc[0]; y.loc[-1] = y[0]\n" + DUMP,
    "remove m.nearkin {run}": PIPELINE + READ + "X, y = X.drop(0), y.drop(0)\n" + DUMP,
    "plot train.csv --x x0 --y x1 -o out.png": READ + SCATTER,
    "report train.csv -o out.html": None,
}


def table(rows, seed):
    mixing, random = np.random.default_rng(7).normal(size=(6, 10)), np.random.default_rng(seed)
    hidden = random.normal(size=(rows, 6))
    numbers = hidden @ mixing + random.normal(0, 0.2, (rows, 10))
    frame = pd.DataFrame(numbers.round(4)).add_prefix("x")
    frame["town"] = random.choice(["north", "south", "east", "west", "centre"], rows)
    frame["plan"] = random.choice(["free", "paid"], rows)
    score = hidden[:, 0] * hidden[:, 1] + hidden[:, 2] + (frame["plan"] == "paid")
    return frame.assign(label=np.array(["low", "mid", "high"])[np.digitize(score, [0, 1])])


def write_files(rows):
    table(rows, 0).to_csv("train.csv", index=False)
    table(rows // 10, 1).to_csv("new.csv", index=False)
    table(1, 2).to_csv("one.csv", index=False)


def python_jobs():
    """Each feature as a call of nearkin and a call of its peer."""
    exec(PIPELINE, names := {})
    pipeline = names["pipeline"]
    X, new = pd.read_csv("train.csv"), pd.read_csv("new.csv").drop(columns="label")
    y = X.pop("label")
    ours, peer = nearkin.KNNClassifier(3, **BOOK).fit(X, y), pipeline().fit(X, y)
    forest = pipeline(RandomForestClassifier(200, random_state=0, n_jobs=-1))
    automatic, frozen = nearkin.KNNClassifier().fit(X, y), pickle.dumps(ours)
    quick, amounts = nearkin.KNNClassifier(effort="quick").fit(X, y), X["x0"] ** 2

    def neighbours(rows):
        return peer[-1].kneighbors(peer[0].transform(rows))

    return {
        "`read`": (lambda: nearkin.read("train.csv"), lambda: pd.read_csv("train.csv")),
        "`fit` and `predict`": (
            lambda: nearkin.KNNClassifier(3, **BOOK).fit(X, y).predict(new),
            lambda: pipeline().fit(X, y).predict(new),
        ),
        "the same in regression": (
            lambda: nearkin.KNNRegressor(3, **BOOK).fit(X, amounts).predict(new),
            lambda: pipeline(KNeighborsRegressor(3, n_jobs=-1)).fit(X, amounts).predict(new),
        ),
        "the same, automatic (peer: forest)": (
            lambda: nearkin.KNNClassifier().fit(X, y).predict(new),
            lambda: forest.fit(X, y).predict(new),
        ),
        "`predict_proba`": (lambda: ours.predict_proba(new), lambda: peer.predict_proba(new)),
        "`predict`, one row": (lambda: ours.predict(new[:1]), lambda: peer.predict(new[:1])),
        "`kneighbors`": (lambda: ours.kneighbors(new), lambda: neighbours(new)),
        "`explain`, 100 rows": (
            lambda: ours.explain(new[:100]),
            lambda: [X.iloc[rows].to_dict("records") for rows in neighbours(new[:100])[1]],
        ),
        "`predict_set`, automatic": (lambda: automatic.predict_set(new), None),
        "the same, quick effort": (lambda: quick.predict_set(new), None),
        "`add` and `remove` (peer: two fits)": (
            lambda: pickle.loads(frozen).add(X[:1], y[:1]).remove([1]),
            lambda: [pipeline().fit(X[at:], y[at:]) for at in (0, 1)],
        ),
        "`save` and `load`": (
            lambda: (ours.save("m.nearkin"), nearkin.load("m.nearkin")),
            lambda: (joblib.dump(peer, "peer.joblib"), joblib.load("peer.joblib")),
        ),
    }


def command_jobs():
    """Each command and its peer as whole processes."""
    typed = "\n".join(Path("one.csv").read_text().splitlines()[1].split(",")[:-1]) + "\n"
    runs = iter(range(1, 1000))

    def process(*words):
        subprocess.run(
            [sys.executable, *words], input=typed, text=True, capture_output=True, check=True
        )

    return {
        f"`nearkin {line.split()[0]}`": (
            lambda line=line: process("-m", "nearkin", *line.format(run=next(runs)).split()),
            script and (lambda script=script: process("-c", script)),
        )
        for line, script in COMMANDS.items()
    }


def seconds(job):
    """The best of three runs, or of two if they are slow: the first may compile."""
    times = []
    while len(times) < 2 or (len(times) < 3 and min(times) < 1):
        start = time.perf_counter()
        job()
        times.append(time.perf_counter() - start)
    return min(times)


def run(jobs):
    cells, slow = {}, set()
    for rows in SIZES:
        write_files(rows)
        for name, (ours, peer) in jobs().items():
            mine, theirs = seconds(ours), seconds(peer) if peer and name not in slow else None
            if theirs and theirs > PEER_LIMIT:
                slow.add(name)
            cells.setdefault(name, []).append(f"{mine:.3g} / {f'{theirs:.3g}' if theirs else '–'}")
    for name, row in cells.items():
        print(f"| {name} | {' | '.join(row)} |", flush=True)


if __name__ == "__main__":
    parts = {"python": python_jobs, "commands": command_jobs}
    print(f"| Seconds, nearkin / peer | {' | '.join(f'{rows:,} rows' for rows in SIZES)} |")
    print("|---" * (1 + len(SIZES)) + "|")
    with tempfile.TemporaryDirectory() as folder, chdir(folder):
        for part in sys.argv[1:] or parts:
            run(parts[part])
