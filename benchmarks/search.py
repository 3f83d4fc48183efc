"""Times exact search, build plus query, against other libraries, and prints Markdown tables.

    python benchmarks/search.py                  everything
    python benchmarks/search.py mnist hard       the cases whose names hold one of these words
    python benchmarks/search.py --speed-only     without the tables of memory and of threads
    python benchmarks/search.py --avx2           every library held to AVX2, on a newer processor

NEARKIN_DATA names the folder of public data sets; without it the real cases are left out. The
embeddings need WordNet, and a few minutes on first use: see glosses.py.
"""

import argparse
import os
import subprocess
import sys
import time
import tracemalloc
from dataclasses import dataclass, field

import numpy as np
from search_cases import MEMORY_CASES, THREAD_CASES, all_cases
from search_peers import Contender, avx2_settings, contenders, nearkin, use_threads
from search_targets import Result, print_targets

from nearkin._util.threads import thread_count
from nearkin.search.engines.scan.targets import TARGET

PILOT = 256  # Queries in a trial run, which are also those whose answers are checked.
TRIAL_SECONDS = 0.03
HOPELESS = 2.5  # A peer whose trial is this many times slower than another's is not run in full.
LONG_RUN = 2.0  # A peer that took more seconds varies little, and is not run again.
SCANNED_VALUES = 2e8
REST = 0.03  # Seconds for a library's idle threads to stop spinning.


@dataclass
class Entry:
    """One library on one case."""

    contender: Contender
    X: np.ndarray
    Q: np.ndarray
    estimate: float = 0.0
    wrong: int = 0
    found: np.ndarray | None = None
    times: list[float] = field(default_factory=list)

    @property
    def seconds(self):
        return min(self.times, default=self.estimate)

    def run(self, case, threads):
        """The seconds that a build and all the queries take."""
        time.sleep(REST)
        start = time.perf_counter()
        found = self.contender.build(self.X, case.metric, threads)(self.Q, case.asked)
        seconds = time.perf_counter() - start
        self.keep(found, case)
        return seconds

    def keep(self, found, case):
        """Keep the first answers for checking. One that left out its own row gets it back."""
        self.found = found.reshape(len(found), -1)[:PILOT].astype(np.int64)
        if self.found.shape[1] < case.asked:
            self.found = np.column_stack([np.arange(len(self.found)), self.found])

    def trial(self, case, threads):
        """Estimate a full run from a few queries, and from more if those take too little time."""
        start = time.perf_counter()
        query = self.contender.build(self.X, case.metric, threads)
        build = time.perf_counter() - start
        count = PILOT // 8 if self.contender.tree else PILOT
        while True:
            start = time.perf_counter()
            found = query(self.Q[:count], case.asked)
            seconds = time.perf_counter() - start
            if seconds > TRIAL_SECONDS or count >= len(self.Q):
                break
            count *= 4
        self.keep(found, case)
        self.estimate = build + seconds * len(self.Q) / len(found)

    def __str__(self):
        wrong = f" ({self.wrong} wrong)" if self.wrong else ""
        return f"{'' if self.times else '~'}{self.seconds:.3f}{wrong}"


def count_wrong(entries, X, Q, case):
    """Count the neighbours that are further, in float64, than the k-th nearest that anyone found.

    For as many queries as time allows, SciPy also measures every row.
    """
    from scipy.spatial.distance import cdist

    name = "cityblock" if case.metric == "manhattan" else case.metric
    Q = Q[: min(len(entry.found) for entry in entries)]
    scanned = cdist(Q[: max(1, int(SCANNED_VALUES / X.size))], X, name)
    wrong = np.zeros(len(entries), int)
    for number, query in enumerate(Q):
        found = np.array([entry.found[number] for entry in entries]).clip(0, len(X) - 1)
        rows, places = np.unique(found, return_inverse=True)
        distances = cdist(query[None], X[rows], name)[0]
        known = scanned[number] if number < len(scanned) else distances
        kth = np.partition(known, case.asked - 1)[case.asked - 1]
        limit = kth * (1 + 1e-9) + (1e-15 if case.metric == "cosine" else 0)
        wrong += (distances[places].reshape(found.shape) > limit).sum(axis=1)
    for entry, count in zip(entries, wrong, strict=True):
        entry.wrong = count


def race(case, threads, rounds):
    """Our entry, the peer to beat, and all the peers. A hard case's peer must also be right."""
    X, Q = case.make()
    forms = {None: (X, Q)}
    entries = []
    for contender in contenders(case, X.shape):
        if contender.dtype not in forms:
            forms[contender.dtype] = [
                np.ascontiguousarray(rows, contender.dtype) for rows in (X, Q)
            ]
        entries.append(Entry(contender, *forms[contender.dtype]))
    ours, *peers = entries
    ours.run(case, threads)  # Compiles or loads the engines.
    for peer in peers:
        peer.trial(case, threads)
    count_wrong(entries, X, Q, case)
    rivals = [peer for peer in peers if case.group != "hard" or not peer.wrong] or peers
    for _ in range(rounds):
        ours.times.append(ours.run(case, threads))
        for peer in sorted(rivals, key=lambda peer: peer.seconds):
            best = min(rival.seconds for rival in rivals)
            again = peer.seconds <= min(best * 1.3, LONG_RUN)
            if again if peer.times else peer.seconds <= best * HOPELESS:
                peer.times.append(peer.run(case, threads))
    return ours, min((peer for peer in rivals if peer.times), key=lambda peer: peer.seconds), peers


def speed_table(cases, threads, rounds):
    print(f"\nSeconds for build plus query, best of {rounds}. ~ is estimated from a trial run.")
    print(f"A peer that takes over {LONG_RUN:.0f} seconds is run once.")
    print(f"Wrong neighbours are counted on the first {PILOT // 8} to {PILOT} queries.\n")
    print("| Case (rows x queries x columns) | nearkin | Peer to beat | Ratio | Other peers |")
    print("|---|---|---|---|---|")
    results = []
    for case in cases:
        ours, best, peers = race(case, threads, rounds)
        ratio = best.seconds / ours.seconds
        others = ", ".join(f"{peer.contender.name} {peer}" for peer in peers if peer is not best)
        cells = case.name, ours, f"{best.contender.name} {best}", f"{ratio:.1f}×", others
        print("|", " | ".join(map(str, cells)), "|", flush=True)
        results.append(Result(case, best.seconds, ratio, ours.wrong))
    print_targets(results, TARGET.name)


def memory_table(cases, threads):
    print("\n| Case | Peak MB beyond input and result | Allowed MB |\n|---|---|---|")
    for case in cases:
        X, Q = case.make()
        nearkin(X, case.metric, threads)(Q[:5000], case.k)
        tracemalloc.start()  # NumPy reports to it, and the kernels allocate nothing.
        found = nearkin(X, case.metric, threads)(Q, case.k)
        peak = tracemalloc.get_traced_memory()[1] - 2 * found.nbytes
        tracemalloc.stop()
        print(f"| {case.name} | {peak / 1e6:.0f} | {X.size * 16 / 1e6 + 100:.0f} |", flush=True)


def thread_table(cases, threads, rounds):
    print(f"\n| Case | 1 thread | {threads} threads | Ratio |\n|---|---|---|---|")
    for case in cases:
        entry = Entry(Contender("nearkin", None, nearkin), *case.make())
        times = [[entry.run(case, count) for count in (1, threads)] for _ in range(rounds + 1)]
        one, many = np.min(times, axis=0)
        print(f"| {case.name} | {one:.3f} | {many:.3f} | {one / many:.2f}× |", flush=True)


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0], allow_abbrev=False)
    parser.add_argument("words", nargs="*", help="run the cases whose names hold one of these")
    parser.add_argument("--threads", type=int, default=thread_count(None))
    parser.add_argument("--rounds", type=int, default=2)
    parser.add_argument("--speed-only", action="store_true", help="no tables of memory or threads")
    parser.add_argument("--avx2", action="store_true", help="hold every library to AVX2")
    options = parser.parse_args()
    if options.avx2:  # Libraries read these settings as they load, so it takes a new process.
        command = [sys.executable, *(word for word in sys.argv if word != "--avx2")]
        sys.exit(subprocess.run(command, env=os.environ | avx2_settings()).returncode)
    use_threads(options.threads)

    def chosen(cases):
        return [case for case in cases if any(word in case.name for word in options.words or [""])]

    print(f"{options.threads} threads, {TARGET.name} tile.")
    if cases := chosen(all_cases()):
        shape = 999, 32  # Every peer suits it.
        for contender in contenders(cases[0], shape):  # Imports and first calls are not timed.
            rows = np.random.default_rng(0).random(shape).astype(contender.dtype)
            contender.build(rows, cases[0].metric, options.threads)(rows, 2)
        speed_table(cases, options.threads, options.rounds)
    if options.speed_only:
        return
    if cases := chosen(MEMORY_CASES):
        memory_table(cases, options.threads)
    if cases := chosen(THREAD_CASES):
        thread_table(cases, options.threads, options.rounds)


if __name__ == "__main__":
    main()
