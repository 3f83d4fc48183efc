"""Splits rows into those to learn from and those to test on, with no row on both sides."""

from typing import NamedTuple

import numpy as np

from nearkin.data import Array, Bools, Dataset, Ints
from nearkin.errors import Message, NearkinError, Option
from nearkin.learn.samples import unique_samples
from nearkin.learn.settings import Options
from nearkin.model.model import Model
from nearkin.model.training import Training, as_text

DEFAULT_FOLDS = 5
# From this many rows on, a fifth of them measures the error to within half a point.
HOLD_OUT_FROM = 100_000
# Where a fit takes many seconds, a fifth is enough from here on, where it is within two points.
SLOW_HOLD_OUT_FROM = 10_000
DEFAULT_HOLDOUT = 0.2
# A quantity is stratified by this many equal bands.
BANDS = 10
HOLDOUT, FOLDS, NO_SHUFFLE = Option("holdout"), Option("folds"), Option("shuffle", False)
SORTED = "the rows are sorted by their label, so the first rows are not a fair test."


class Plan(NamedTuple):
    """The rows to learn from and to test on in each round, and how they were picked.

    `units` has a number for each row, which it shares with its group or its copies. `originals` is
    the same if there are copies and no groups.
    """

    rounds: list[tuple[Ints, Ints]]
    method: str
    notes: list[str]
    units: Ints
    originals: Ints | None


def plan(
    training: Training, holdout: float | None, folds: int | None, shuffle: bool, options: Options
) -> Plan:
    """A stratified, seeded plan, or else the first rows. Groups and copies stay together."""
    if holdout is not None and folds is not None:
        raise NearkinError("Choose one of ", HOLDOUT, " and ", FOLDS, ".")
    if folds is not None and not shuffle:
        raise NearkinError(
            NO_SHUFFLE, " holds out the first rows, so it needs ", HOLDOUT, ", not ", FOLDS, "."
        )
    quick = (
        training.schema.pictures or options.effort == "quick" or not options.with_preset(False).open
    )
    large = len(training) >= (HOLD_OUT_FROM if quick else SLOW_HOLD_OUT_FROM)
    if holdout is None and folds is None and (not shuffle or large):
        holdout = DEFAULT_HOLDOUT if shuffle else 0.1
    if holdout is not None and not 0 < holdout < 1:
        raise NearkinError(HOLDOUT, f" is a share between 0 and 1, such as 0.1, not {holdout:g}.")

    unit, notes = _units(training, options.seed)
    units = int(unit.max()) + 1
    if holdout is None:
        count = min(DEFAULT_FOLDS, max(2, units)) if folds is None else folds
        if not 2 <= count <= units:
            what = "groups" if training.groups is not None else "different rows"
            raise NearkinError(
                f"Cannot make {count} folds of {units:,} {what}: it takes 2 to {units:,}."
                if units > 1
                else f"There are too few {what} to hold any out for testing."
            )
        tests = [unit % count == fold for fold in range(count)]
        method = f"{count}-fold cross-validation"
    elif shuffle:
        # Evenly spaced turns, so that each stratum gives its share.
        tests = [np.floor((unit + 1) * holdout + 0.5) > np.floor(unit * holdout + 0.5)]
        method = f"{holdout * 100:.3g}% of the rows held out at random"
    else:
        tests = [np.arange(len(training)) < int(len(training) * holdout + 1e-9)]
        method = f"the first {holdout * 100:.3g}% of the rows held out"
        if _sorted_by_label(training):
            notes.append(Message("Warning: ", SORTED, " Leave out ", NO_SHUFFLE, "."))
    originals = unit if training.groups is None and units < len(unit) else None
    return Plan([_round(unit, test) for test in tests], method, notes, unit, originals)


def _units(training: Training, seed: int) -> tuple[Ints, list[str]]:
    """Number what must stay together, stratum by stratum and in seeded order within each."""
    if training.groups is not None and len(set(training.groups.tolist())) == 1:
        raise NearkinError(
            "Every row is in one group, so none can be held out.\nCheck ", Option("group"), "."
        )
    samples, sample_of_row = training.unique_samples(seed)
    cv_groups = samples.cv_groups[sample_of_row]
    # Chance repeats are separate rows, and may part.
    cv_groups = np.where(cv_groups >= 0, cv_groups, -1 - np.arange(len(cv_groups)))
    by_sample = np.argsort(sample_of_row, kind="stable")
    _, first, unit = np.unique(cv_groups[by_sample], return_index=True, return_inverse=True)
    strata: Array = training.targets[by_sample[first]]
    if training.regression:
        strata = np.digitize(strata, np.quantile(strata, np.arange(1, BANDS) / BANDS))
    turn = np.empty(len(first), dtype=np.int64)
    turn[np.lexsort((first, strata))] = np.arange(len(first))
    unit_of_row = np.empty(len(training), dtype=np.int64)
    unit_of_row[by_sample] = turn[unit]
    notes: list[str] = []
    if training.groups is not None:
        notes.append(f"Each of the {len(first):,} groups stays on one side of the split.")
    elif copies := len(training) - len(first):
        notes.append(f"{_so_many_copies(copies)} No row is tested against its own copy.")
    return unit_of_row, notes


def copy_notes(model: Model) -> list[str]:
    """A note on how many of a model's rows are copies or near-copies, if any are."""
    samples, sample_of_row = model.samples
    cv_groups = samples.cv_groups[sample_of_row]
    together = cv_groups[cv_groups >= 0]
    if model.training.groups is not None or not (
        copies := len(together) - len(np.unique(together))
    ):
        return []
    return [f"{_so_many_copies(copies)} They all vote, but no row is judged by its own copy."]


def _so_many_copies(count: int) -> str:
    what = "row looks like a copy of another" if count == 1 else "rows look like copies of others"
    return f"{count:,} {what}, exact or near."


def copied_from(training: Training, test: Dataset, seed: int) -> Bools:
    """Which rows of a table of test rows are copies or near-copies of a training row."""
    targets = test.labels
    if not training.regression:
        names = np.append(as_text(training.classes), as_text(test.labels))
        _, first, name = np.unique(names, return_index=True, return_inverse=True)
        targets = np.minimum(first[name], len(training.classes))[len(training.classes) :]
    both = Dataset(
        training.schema.with_contents_of([test.schema]), np.vstack([training.rows, test.rows])
    )
    tested = np.arange(len(both)) >= len(training)
    samples, sample = unique_samples(both, np.append(training.targets, targets), seed, 1.0, tested)
    cv_groups = samples.cv_groups[sample]
    return np.asarray((cv_groups[tested] >= 0) & np.isin(cv_groups[tested], cv_groups[~tested]))


def _round(unit: Ints, test: Bools) -> tuple[Ints, Ints]:
    learn = ~np.isin(unit, unit[test])
    if not (test.any() and learn.any()):
        side = "learn from" if test.any() else "test on"
        raise NearkinError(
            f"That split of {len(unit):,} rows leaves none to {side}.\nChange ", HOLDOUT, "."
        )
    return np.flatnonzero(learn), np.flatnonzero(test)


def _sorted_by_label(training: Training) -> bool:
    """Whether the label changes from row to row far less than in a shuffled file."""
    steps = np.diff(training.targets)
    if training.regression:
        return bool(steps.any() and ((steps >= 0).all() or (steps <= 0).all()))
    shares = np.bincount(training.targets.astype(np.int64)) / len(training)
    return bool(np.count_nonzero(steps) < len(steps) * (1 - (shares**2).sum()) / 3)
