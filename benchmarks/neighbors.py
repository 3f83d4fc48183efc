"""Times `nearkin.neighbors` against scikit-learn and others, and prints Markdown tables.

    python benchmarks/neighbors.py                  everything, in under three minutes
    python benchmarks/neighbors.py radius calls     some of: sparse, radius, calls

Every time is fit plus query, the best of several turns, and every library has the same threads.
The sparse case needs WordNet's data files: Debian's `wordnet-base`, or a folder named by --wordnet.
"""

import argparse
import time
from functools import partial
from pathlib import Path

import numpy as np
from glosses import WORDNET, has_wordnet, read_glosses
from scipy import sparse
from scipy.spatial import cKDTree
from search_peers import use_threads
from sklearn import neighbors as theirs
from sklearn.feature_extraction.text import TfidfVectorizer

from nearkin import NeighborIndex
from nearkin import neighbors as ours
from nearkin._util.threads import thread_count

K = 10
GLOSS_QUERIES = 5000
WITHIN = 30  # The rows that a radius holds for the median query.
# Rows, columns and queries. cKDTree is left out where it takes many times as long as brute force.
RADIUS_CASES = [(200_000, 2, 50_000), (100_000, 3, 50_000), (50_000, 8, 5000), (30_000, 64, 4000)]
RADIUS_CASES += [(20_000, 256, 3000)]
WIDEST_TREE = 16
CALL_CASES = [(100, 4, 1), (100, 4, 100), (100, 64, 1), (100, 64, 100), (100, 784, 100)]
CALL_CASES += [(2000, 64, 1), (2000, 64, 500), (50_000, 4, 1), (50_000, 64, 1), (50_000, 64, 30)]
REST = 0.01  # Seconds for a library's idle threads to stop spinning.


def race(runs, seconds, clock):
    """Each run's best time and its result. They take turns, each until it has had `seconds`."""
    results, times = {}, {name: [] for name in runs}
    for _ in range(2):  # Load the code of every engine that nearkin will come to use.
        runs["nearkin"]()
    for _ in range(3):
        for name, run in runs.items():
            time.sleep(REST)
            until = min(seconds, sum(times[name]) + seconds / 3)
            while sum(times[name]) < until:
                start = clock()
                results[name] = run()
                times[name].append(clock() - start)
    return {name: min(taken) for name, taken in times.items()}, results


def print_head(*names):
    print("\n| " + " | ".join(names) + " |\n|---|" + "--:|" * (len(names) - 1))


def print_row(*cells):
    print("| " + " | ".join(cells) + " |", flush=True)


def sparse_cosine(options):
    from sparse_dot_topn import sp_matmul_topn

    if not has_wordnet(options.wordnet):
        print(f"\nSparse cosine is left out: WordNet is not in {options.wordnet}.")
        return
    X = TfidfVectorizer().fit_transform(read_glosses(options.wordnet)[0])
    Q = X[np.random.default_rng(0).choice(X.shape[0], GLOSS_QUERIES, replace=False)]

    def search(module):
        model = module.NearestNeighbors(n_neighbors=K, metric="cosine", n_jobs=options.threads)
        return model.fit(X).kneighbors(Q)[0]

    def top_n():
        found = sp_matmul_topn(Q, X.T.tocsr(), K, sort=True, n_threads=options.threads)
        distances = np.ones((GLOSS_QUERIES, K))
        distances[np.arange(K) < np.diff(found.indptr)[:, None]] = 1 - found.data
        return distances

    runs = {"nearkin": partial(search, ours), "sparse_dot_topn": top_n}
    times, results = race(runs | {"scikit-learn": partial(search, theirs)}, 3, options.clock)
    title = f"Cosine, {GLOSS_QUERIES:,} queries on {X.shape[0]:,} WordNet glosses, k = {K}"
    print_head(title, "Seconds", "nearkin's speed-up")
    for name, seconds in times.items():
        np.testing.assert_allclose(results[name], results["nearkin"], atol=1e-9)
        print_row(name, f"{seconds:.2f}", f"{seconds / times['nearkin']:.1f}×")


def draw(size, width, count):
    """Gaussian rows and queries, and a radius that holds about WITHIN rows."""
    rng = np.random.default_rng(0)
    X, Q = rng.normal(size=(size, width)), rng.normal(size=(count, width))
    return X, Q, float(np.median(NeighborIndex(X).query(Q[:200], WITHIN)[0][:, -1]))


def radius_runs(call, X, Q, radius, threads):
    """The contenders for one call. Each returns how many neighbours it found."""

    def estimator(module, algorithm="auto"):
        settings = {"n_neighbors": K, "radius": radius, "algorithm": algorithm, "n_jobs": threads}
        model = module.NearestNeighbors(**settings).fit(X)
        if call == "radius_neighbors":
            return sum(map(len, model.radius_neighbors(Q, return_distance=False)))
        return getattr(model, call)(Q, mode="distance").nnz

    def tree():
        built = cKDTree(X)
        if call == "radius_neighbors":
            found = built.query_ball_point(Q, radius, workers=threads, return_sorted=False)
            return sum(map(len, found))
        if call == "kneighbors_graph":
            return built.query(Q, K, workers=threads)[1].size
        return len(cKDTree(Q).sparse_distance_matrix(built, radius, output_type="ndarray"))

    runs = {"nearkin": partial(estimator, ours), "scikit-learn": partial(estimator, theirs)}
    if X.shape[1] <= WIDEST_TREE:
        runs["cKDTree"] = tree
    if (
        4 < X.shape[1] <= WIDEST_TREE
    ):  # Here scikit-learn's own choice, a tree, may not be its best.
        runs["brute"] = partial(estimator, theirs, "brute")
    return runs


def radius_and_graphs(options):
    print_head("Rows × columns, queries: call", "nearkin", "scikit-learn", "cKDTree", "Speed-up")
    for size, width, count in RADIUS_CASES:
        X, Q, radius = draw(size, width, count)
        for call in "radius_neighbors", "radius_neighbors_graph", "kneighbors_graph":
            runs = radius_runs(call, X, Q, radius, options.threads)
            times, results = race(runs, 0.7, options.clock)
            assert len(set(results.values())) == 1, results
            mine, tree = times.pop("nearkin"), times.pop("cKDTree", np.inf)
            other = min(times.values())
            cells = (f"{one:.3f} s" if one < np.inf else "" for one in (mine, other, tree))
            name = f"{size:,} × {width}, {count:,}: `{call}`"
            print_row(name, *cells, f"{min(other, tree) / mine:.1f}×")


def calls(X, Q, radius):
    """Each call's estimator, settings, method, training rows and queries."""
    rare = [
        sparse.csr_matrix(np.where(rows > 1, rows, 0) + np.eye(1, rows.shape[1])) for rows in (X, Q)
    ]
    near = {"radius": radius}
    half = float(np.median(np.linalg.norm(X - Q[0], axis=1)))  # Holds about half of the rows.
    return {
        "kneighbors": ("NearestNeighbors", {}, "kneighbors", X, Q),
        "radius": ("NearestNeighbors", near, "radius_neighbors", X, Q),
        "wide radius": ("NearestNeighbors", {"radius": half}, "radius_neighbors", X, Q),
        "transform": ("KNeighborsTransformer", {}, "transform", X, Q),
        "classify": ("KNeighborsClassifier", {}, "predict", X, Q),
        "classify, L1": ("KNeighborsClassifier", {"p": 1}, "predict", X, Q),
        "classify, radius": (
            "RadiusNeighborsClassifier",
            near | {"outlier_label": 0},
            "predict",
            X,
            Q,
        ),
        "regress": ("KNeighborsRegressor", {}, "predict", X, Q),
        "cosine": ("NearestNeighbors", {"metric": "cosine"}, "kneighbors", X, Q),
        "sparse cosine": ("NearestNeighbors", {"metric": "cosine"}, "kneighbors", *rare),
    }


def speed_ups(call, options):
    """How many times as fast nearkin is: with the fit, and on a model that has answered before."""
    name, settings, method, X, Q = call
    y = np.arange(X.shape[0]) % 3

    def fitted(module):
        # On small jobs joblib's threads only slow scikit-learn down, so both keep the default.
        return getattr(getattr(module, name)(**settings).fit(X, y), method)

    modules = {"nearkin": ours, "scikit-learn": theirs}
    whole = {key: lambda module=module: fitted(module)(Q) for key, module in modules.items()}
    again = {key: partial(fitted(module), Q) for key, module in modules.items()}
    for runs in whole, again:
        times, _ = race(runs, 0.03, options.clock)
        yield times["scikit-learn"] / times["nearkin"]


def small_calls(options):
    print("\nSpeed-up over scikit-learn: of fit plus call / of the call alone.")
    print_head("Rows × columns, queries", *calls(*draw(100, 2, 1)))
    for size, width, count in CALL_CASES:
        ratios = (speed_ups(call, options) for call in calls(*draw(size, width, count)).values())
        print_row(f"{size:,} × {width}, {count}", *(f"{a:.1f} / {b:.1f}" for a, b in ratios))


def main():
    parts = {"sparse": sparse_cosine, "radius": radius_and_graphs, "calls": small_calls}
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("parts", nargs="*", metavar="PART", help=", ".join(parts))
    parser.add_argument("--threads", type=int, default=thread_count(None))
    parser.add_argument("--wordnet", type=Path, default=WORDNET)
    parser.add_argument("--cpu", action="store_true", help="processor time, for a busy machine")
    options = parser.parse_args()
    if unknown := set(options.parts) - set(parts):
        parser.error(f"unknown part {unknown.pop()!r}")
    options.clock = time.process_time if options.cpu else time.perf_counter
    use_threads(options.threads)
    print(f"Threads: {options.threads}. Time: {'processor' if options.cpu else 'wall clock'}.")
    for name in options.parts or parts:
        parts[name](options)


if __name__ == "__main__":
    main()
