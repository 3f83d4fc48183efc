"""Puts the reason for an answer in a sentence or two: the values that tell, then the vote."""

from bisect import bisect_left, bisect_right
from typing import NamedTuple
from weakref import WeakKeyDictionary

import numpy as np

from nearkin._util.text import column_title, format_quantity, printable
from nearkin.data import Column, Floats, Ints
from nearkin.model.explanation import Explanation, cell_text, percent
from nearkin.model.model import Model
from nearkin.model.training import Training
from nearkin.tables.distribution import quantiles, value_counts

# Distinct training rows on which a value's direction is judged: a tenth of them gives a class's
# share to within about five points.
JUDGED_ROWS = 5000
# A number is judged by this share of the rows: those next to it in rank.
SIMILAR_SHARE = 0.1
# So many of the columns that bring the neighbours nearest are judged, and so many are named.
JUDGED_COLUMNS, NAMED_VALUES = 5, 2
# A further value is named only if it tells this much, as a share of what the first one does.
TELLING_SHARE = 0.25
# Votes this close are tied. The winner of a tie is ahead by a few parts in a billion.
TIED_VOTES = 1e-7


class _Profile(NamedTuple):
    """What the training rows hold in one column."""

    # The commonest value, if over half of the rows have it.
    majority: float | None
    # Of the values that are present: the 10th, 40th, 50th, 60th and 90th percentiles.
    percentiles: list[float]
    # The share of the rows in each category, and the share with no value.
    shares: dict[float, float]
    missing: float
    # The judged rows, in the order of their cells. Those with no value come last, past `cells`.
    cells: list[float]
    targets: Floats
    weights: Floats

    @classmethod
    def of(cls, model: Model, j: int) -> "_Profile":
        cells, judged = model.training.rows[:, j], model.samples[0].take(slice(JUDGED_ROWS))
        values, counts = value_counts(cells, None)
        most = values[counts > len(cells) / 2].tolist()
        cuts = quantiles(values, counts, [0.1, 0.4, 0.5, 0.6, 0.9]) if len(values) else values
        shares = {}
        if model.schema.columns[j].kind.categorical:
            shares = dict(zip(values.tolist(), (counts / len(cells)).tolist(), strict=True))
        order = np.argsort(cells[judged.rows], kind="stable")
        ascending = cells[judged.rows[order]]
        return cls(
            most[0] if most else None,
            cuts.tolist(),
            shares,
            1 - counts.sum() / len(cells),
            ascending[~np.isnan(ascending)].tolist(),
            judged.targets[order],
            judged.weights[order],
        )

    def similar(self, column: Column, cell: float) -> slice:
        """The judged rows that have this value or, for a number, one next to it."""
        if cell != cell:
            return slice(len(self.cells), None)
        start, end = bisect_left(self.cells, cell), bisect_right(self.cells, cell)
        if column.kind.categorical:
            return slice(start, end)
        more = max(0, int(SIMILAR_SHARE * len(self.cells)) + 2 - (end - start)) // 2
        return slice(max(0, start - more), min(len(self.cells), end + more))

    def comparison(self, column: Column, cell: float) -> str:
        """How a cell stands among those of the training rows."""
        if cell == self.majority:
            return "as in most rows"
        if self.majority is not None:
            return f"where most rows have {cell_text(column.value(self.majority))}"
        if column.kind.categorical or cell != cell:
            share = self.missing if cell != cell else self.shares[cell]
            return f"as in {percent(share)} of rows"
        lowest, low, median, high, highest = self.percentiles
        if cell == median:
            return "which is the median"
        side = "near" if low < cell < high else column.kind.sides[cell > median]
        far = "" if lowest <= cell <= highest else "well "
        return f"{far}{side} the median of {cell_text(column.value(median))}"


# Each column's profile is made when a reason first needs it, and lasts as long as the rows do.
_PROFILES: WeakKeyDictionary[Training, dict[tuple[int, int], _Profile]] = WeakKeyDictionary()


class Reasons:
    """Words the reasons for one model's answers."""

    def __init__(self, model: Model) -> None:
        self.model, self.training = model, model.training
        self.noun = "picture" if model.schema.pictures else "row"
        self.label = printable(column_title(model.schema.label or "label"))
        judged = model.samples[0].take(slice(JUDGED_ROWS))
        self.targets, self.weights = judged.targets, judged.weights / judged.weights.sum()
        self.profiles = _PROFILES.setdefault(model.training, {})
        self._overall: dict[float | None, float] = {}

    def values(self, apart: list[tuple[int, float, float]], answer: float) -> str:
        """A sentence on the cells of a row that count and point toward its answer, or "".

        `apart` has the columns in which the neighbours are nearer than typical rows: the position,
        the row's cell, and the share of that nearness. `answer` is a position among the classes,
        or the quantity.
        """
        apart = [one for one in apart if self.model.schema.columns[one[0]].contents is None]
        telling = {(j, cell): share * self._support(j, cell, answer) for j, cell, share in apart}
        ranked = sorted(telling, key=lambda one: -telling[one])[:NAMED_VALUES]
        least = TELLING_SHARE * max([0.0, *telling.values()])
        clauses = [self._clause(*one) for one in ranked if telling[one] > least]
        return "; ".join(clauses) + "." if clauses else ""

    def _profile(self, j: int) -> _Profile:
        key = j, self.model.options.seed
        if key not in self.profiles:
            self.profiles[key] = _Profile.of(self.model, j)
        return self.profiles[key]

    def _support(self, j: int, cell: float, answer: float) -> float:
        """How far the labels of rows with such a cell lean toward the answer, beyond all rows."""
        profile = self._profile(j)
        similar = profile.similar(self.model.schema.columns[j], cell)
        targets, weights = profile.targets[similar], profile.weights[similar]
        if not len(targets):
            return 0.0
        total = np.add.reduce(weights)
        if self.training.regression:
            mean = self._mean(None)
            lean = np.sign(answer - mean) * (weights.dot(targets) / total - mean)
        else:
            lean = weights.dot(targets == answer) / total - self._mean(answer)
        # A few rows lean some way by chance.
        return float(lean * len(targets) / (len(targets) + 2))

    def _mean(self, place: float | None) -> float:
        """The share of a class among the judged rows or, for None, their mean quantity."""
        if place not in self._overall:
            values = self.targets if place is None else self.targets == place
            self._overall[place] = float((values * self.weights).sum())
        return self._overall[place]

    def _clause(self, j: int, cell: float) -> str:
        column = self.model.schema.columns[j]
        value = "missing" if cell != cell else cell_text(column.value(cell))
        name = printable(column_title(column.name))
        return f"{name} is {value}, {self._profile(j).comparison(column, cell)}"

    def vote(self, voters: Ints, votes: Floats, answer: float, unknown: list[bool]) -> str:
        """A sentence on the rows that voted. `unknown` marks the cells that were left out."""
        count, targets = len(voters), self.training.targets[voters]
        if all(unknown):
            lead, crowd = "No value is known, and ", f"the {count:,} training rows"
        else:
            lead = "By the values that are known, " if any(unknown) else ""
            crowd = f"its {count:,} nearest {self.noun}s"
        if count == 1:
            claim = f"its nearest {self.noun} has {self._labelled(answer)}"
            if not self.training.regression and targets[0] != answer:
                claim = f"its nearest {self.noun} has {self._labelled(targets[0])}, but "
                claim += f"{self._labelled(answer)} has the least expected cost"
        elif self.training.regression:
            claim = f"{crowd} have {self._quantities(targets, answer)}"
        else:
            claim = self._classes(voters, votes, int(answer), crowd)
        sentence = f"{lead}{claim}."
        return sentence[0].upper() + sentence[1:]

    def _labelled(self, target: float) -> str:
        value = target if self.training.regression else self.training.classes[int(target)]
        if self.model.schema.pictures or self.model.schema.label is None:
            return f"the label {cell_text(value)}"
        return f"{self.label} = {cell_text(value)}"

    def _quantities(self, targets: Floats, answer: float) -> str:
        low, high = targets.min(), targets.max()
        if low == high:
            return self._labelled(low)
        low, high, mean = map(format_quantity, (low, high, answer))
        return f"{self.label} from {low} to {high}, with a weighted mean of {mean}"

    def _classes(self, voters: Ints, votes: Floats, answer: int, crowd: str) -> str:
        targets = self.training.targets[voters].astype(np.int64)
        counts = np.bincount(targets, minlength=len(votes))
        own, label = int(counts[answer]), self._labelled(answer)
        if own == len(voters):
            return f"{'both' if own == 2 else 'all'} of {crowd} have {label}"
        claim = f"{f'{own:,}' if own else 'none'} of {crowd} {'has' if own < 2 else 'have'} {label}"
        rivals = np.arange(len(votes)) != answer
        lead, rival_count = votes[answer] - votes[rivals].max(), counts[rivals].max()
        only = "only " if 0 < own < rival_count else ""
        if lead < -TIED_VOTES:
            return f"{only}{claim}, but that answer has the least expected cost"
        if lead <= TIED_VOTES:
            return f"{claim}, and the tied vote goes to that class"
        if own > rival_count:
            return claim
        weights = self.training.weights[voters] * self.model.voter.classes.vote_weights[targets]
        cause = "nearness gives" if weights.min() == weights.max() else "weights give"
        share = f"{'it' if own == 1 else 'them'} {percent(votes[answer])} of the vote"
        return f"{only}{claim}, {'but' if only else 'and'} {cause} {share}"


def reason_of_parts(parts: list[Explanation]) -> str:
    """The reason for a picture that is not one glyph: that of its least certain part."""
    if not parts:
        return "No writing was found."
    chances = [part.probabilities.get(part.prediction, 1.0) for part in parts]
    place = chances.index(min(chances))
    reason = parts[place].reason
    if len(parts) == 1:
        return reason
    return (
        f"Its {len(parts)} characters were read one at a time. The least certain is character "
        f"{place + 1}: {reason[0].lower()}{reason[1:]}"
    )
