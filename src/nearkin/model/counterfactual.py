"""The search behind what-if: a beam search over the cells that a row can take from an example.

Every order in it follows from content: examples are in the order of the model's samples, and
columns in the order of their names.
"""

from typing import NamedTuple

import numpy as np

from nearkin.data import Bools, Dataset, Floats, Ints
from nearkin.model.model import Model
from nearkin.search import NeighborIndex, distinct_rows

# The sizes below trade time for finding the true minimum; benchmarks/what_if.py measures both.
# Examples come from a pool of so many distinct rows: the nearest, and others from all over it.
POOL_ROWS, NEAR_EXAMPLES, EXAMPLES = 10_000, 128, 384
# A step weighs so many trials, and predicts at most so many distinct rows.
TRIALS, PREDICTED_ROWS = 6000, 1000
# A wide table gets fewer trials, so that a step holds no more cells than this.
TRIAL_CELLS = 1 << 21
# The beam goes up to so many changes. Beyond, cells are taken in the order of their distance.
BEAM_CHANGES = 5
# Each such step drops one needless change from what was found.
PRUNING_STEPS = 20
# Beside the probability, which is flat far from a class, a trial is valued by how far it moves.
MOVE_WEIGHT = 0.1


class Examples:
    """Training rows of the class `wanted` or, if that is None, of every class but `answer`."""

    def __init__(self, model: Model, answer: int, wanted: int | None) -> None:
        self.model, samples, indexed = model, model.samples[0], model.indexed
        fitting = samples.targets != answer if wanted is None else samples.targets == wanted
        self.pool: Ints = samples.rows[fitting][:POOL_ROWS]
        self.index = None
        if len(self.pool):
            points, distance = indexed.points[indexed.point_of_row[self.pool]], model.distance
            self.index = NeighborIndex(points, distance.metric, p=distance.p, n_jobs=1)

    def near(self, one: Dataset) -> Ints:
        """The positions of the training rows to try for a row, the nearest first."""
        if self.index is None:
            return self.pool
        point = self.model.complete.queries(one)
        nearest = self.index.query(point, min(NEAR_EXAMPLES, len(self.pool)))[1][0]
        others = np.setdiff1d(np.arange(min(EXAMPLES, len(self.pool))), nearest)
        return self.pool.take(np.concatenate([nearest, others])[:EXAMPLES])

    def id_of(self, position: int) -> int | str:
        """The least id among a training row and its copies, which their order does not change."""
        sample_of_row = self.model.samples[1]
        copies = np.flatnonzero(sample_of_row == sample_of_row[position])
        least: int | str = min(self.model.training.ids_of(copies).tolist())
        return least


class Found(NamedTuple):
    """The position of a training row, the columns to take from it, and what its class then gets."""

    example: int
    columns: Ints
    probability: float


class _Trials(NamedTuple):
    """Changed rows: each takes the free cells in its row of `taken` from one of the examples."""

    examples: Ints
    taken: Bools

    def at(self, places: Ints | Bools | slice) -> "_Trials":
        return _Trials(self.examples[places], self.taken[places])


def fewest_changes(examples: Examples, one: Dataset, free: Ints) -> Found | None:
    """The fewest of the `free` columns found to give one row an example's class, or None."""
    near = examples.near(one)
    if not len(near) or not len(free):
        return None
    search = _Search(examples.model, one, free, near)
    search.grow()
    if search.best is None:
        search.take_in_order()
    if search.best is None:
        return None
    search.prune()
    (example,), (taken,) = search.best
    return Found(int(near[example]), free[taken], search.probability)


class _Search:
    """Tries changes to one row, and keeps the `best` that gave their example's class."""

    def __init__(self, model: Model, one: Dataset, free: Ints, near: Ints) -> None:
        row = one.rows[0]
        self.model, self.schema, self.row, self.free = model, one.schema, row, free
        rows = model.training.rows[near]
        self.cells, self.classes = rows[:, free], model.training.targets[near].astype(np.int64)
        # A value can be filled in, but never taken away.
        self.differs = (self.cells != row[free]) & ~np.isnan(self.cells)
        moves = model.complete.column_distances(one, rows)[:, free] * self.differs
        self.moves = np.round(moves / (moves.sum(axis=1).max() or 1.0), 12)
        self.most = max(1, min(TRIALS, TRIAL_CELLS // len(row)))
        self.best: _Trials | None = None
        self.probability, self._cost = 0.0, (np.inf, np.inf)

    def grow(self) -> None:
        """Try one change, then add one to the most promising trials, until some trial works."""
        count = len(self.cells)
        beam, values = _Trials(np.arange(count), np.zeros_like(self.differs)), np.zeros(count)
        gains = MOVE_WEIGHT * self.moves
        for step in range(BEAM_CHANGES):
            trials, columns = np.nonzero(self.differs[beam.examples] & ~beam.taken)
            promise = values[trials] + gains[beam.examples[trials], columns]
            order = np.argsort(-promise, kind="stable")[: self.most]
            if not len(order):
                return
            beam = beam.at(trials[order])
            beam.taken[np.arange(len(order)), columns[order]] = True
            distinct = distinct_rows(np.column_stack(beam).astype(np.float64))[0]
            beam, values = self._attempt(beam.at(distinct))
            if self.best is not None:
                return
            if step == 0:
                gains[beam.examples, beam.taken.argmax(axis=1)] = values

    def take_in_order(self) -> None:
        """Try all of each example's cells, then ever more of them, the furthest first."""
        whole, values = self._attempt(_Trials(np.arange(len(self.cells)), self.differs))
        width = len(self.free)
        sizes = np.unique(np.geomspace(1, width, 64).round())
        chosen = whole.examples[np.argsort(-values, kind="stable")][: PREDICTED_ROWS // len(sizes)]
        ranks = np.argsort(-self.moves[chosen], axis=1, kind="stable").argsort(axis=1)
        taken = (ranks[:, None] < sizes[:, None]) & self.differs[chosen, None]
        self._attempt(_Trials(chosen.repeat(len(sizes)), taken.reshape(-1, width)))

    def prune(self) -> None:
        """Drop changes while some example still works, then take the example that moves least."""
        for _ in range(PRUNING_STEPS):
            assert self.best is not None
            (example,), (taken,) = self.best
            fewer = taken & (np.arange(len(taken)) != np.flatnonzero(taken)[:, None])
            if len(fewer) > 1:
                self._attempt_columns(fewer, example)
            if self._cost[0] == len(fewer):
                break
        assert self.best is not None
        self._attempt_columns(self.best.taken, self.best.examples[0])

    def _attempt_columns(self, choices: Bools, first: int) -> None:
        """Try each choice of columns with one example, and then with the others."""
        examples = np.append(first, np.arange(len(self.cells)))[: 1 + self.most // len(choices)]
        taken = choices & self.differs[examples, None]
        self._attempt(_Trials(examples.repeat(len(choices)), taken.reshape(-1, len(self.free))))

    def _attempt(self, trials: _Trials) -> tuple[_Trials, Floats]:
        """Predict the first trials, as many as a step allows. Gives those, with their values."""
        trials = trials.at(slice(self.most))
        cells = np.where(trials.taken, self.cells[trials.examples], self.row[self.free])
        first, places = distinct_rows(cells)
        trials, places = trials.at(places < PREDICTED_ROWS), places[places < PREDICTED_ROWS]
        rows = np.tile(self.row, (places.max() + 1, 1))
        rows[:, self.free] = cells[first[:PREDICTED_ROWS]]
        answers = self.model.predict(Dataset(self.schema, rows), flag=False)
        classes = self.classes[trials.examples]
        chances = answers.probabilities[places, classes]
        moves = (self.moves[trials.examples] * trials.taken).sum(axis=1)
        works = np.flatnonzero(answers.values[places] == self.model.classes[classes])
        if len(works):
            sizes = trials.taken.sum(axis=1)
            at = works[np.lexsort((trials.examples[works], moves[works], sizes[works]))[0]]
            if (sizes[at], moves[at]) <= self._cost:
                self.best, self._cost = trials.at(slice(at, at + 1)), (sizes[at], moves[at])
                self.probability = float(chances[at])
        return trials, chances + MOVE_WEIGHT * moves
