"""The speed that exact search aims for, and whether a run of the benchmark reached it."""

import statistics
from typing import NamedTuple

from search_cases import Case

MEAN_GROUPS = ("shape", "k", "real")
MEAN_CASES = 46  # The Euclidean cases of those groups, when the real data is at hand.
LONG_SECONDS = 0.05


class Result(NamedTuple):
    case: Case
    peer_seconds: float
    ratio: float  # How many times as fast as the peer nearkin was.
    wrong: int  # nearkin's wrong neighbours.


# Each target's name, the ratio that every case must reach, and which results it is for.
LEAST_RATIOS = [
    ("MNIST", 8, lambda one: one.case.data == "mnist"),
    ("Each real table", 3, lambda one: one.case.group == "real" and one.case.data != "mnist"),
    (
        f"Each case in which the peer takes over {LONG_SECONDS * 1000:.0f} ms, hard ones aside",
        2,
        lambda one: one.peer_seconds > LONG_SECONDS and one.case.group != "hard",
    ),
    ("Each hard case", 1.5, lambda one: one.case.group == "hard"),
    ("Sentence embeddings", 3, lambda one: one.case.group == "embeddings"),
    ("Every row's neighbours", 3, lambda one: one.case.every_row),
]


def print_targets(results, tile):
    """A table of the targets that these results bear on. `tile` names the scan's target."""
    print("\n| Target | Aim | Measured | Met |\n|---|--:|--:|---|")

    def row(name, aim, measured, verdict):
        print(f"| {name} | {aim} | {measured} | {verdict} |", flush=True)

    def verdict(short):
        return "no: " + "; ".join(short) if short else "yes"

    if ratios := [
        one.ratio
        for one in results
        if one.case.group in MEAN_GROUPS and one.case.metric == "euclidean"
    ]:
        aim = 4 if tile.endswith(("vnni", "dotprod")) else 3.5
        mean = statistics.geometric_mean(ratios)
        met = "yes" if mean >= aim else "no"
        met = met if len(ratios) == MEAN_CASES else f"not judged: it is for all {MEAN_CASES}"
        row(f"Geometric mean of {len(ratios)} Euclidean cases", f"{aim}×", f"{mean:.2f}×", met)
    for name, aim, applies in LEAST_RATIOS:
        if chosen := sorted(filter(applies, results), key=lambda one: one.ratio):
            short = [f"{one.case.name} {one.ratio:.2f}×" for one in chosen if one.ratio < aim]
            row(f"{name} ({len(chosen)} run)", f"{aim}×", f"{chosen[0].ratio:.2f}×", verdict(short))
    wrong = [one.case.name for one in results if one.wrong]
    row("Wrong neighbours", 0, sum(one.wrong for one in results), verdict(wrong))
    if any(one.case.group == "copy=False" for one in results):
        print("\nThe mean counts the case with the default copy, and not its `copy=False` row.")
