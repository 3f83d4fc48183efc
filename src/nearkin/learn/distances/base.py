"""What a family of distances is given, and what it returns."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple, TypeAlias

import numpy as np

from nearkin.data import Dataset, Floats
from nearkin.learn.forward import Timeline
from nearkin.learn.samples import UniqueSamples
from nearkin.learn.settings import Distance, Options
from nearkin.learn.voter import NO_SHIFTS
from nearkin.tables.contents.embeddings import Embeddings
from nearkin.tables.transformer import TableTransformer
from nearkin.transformer import Transformer

# With fewer samples than this, nothing that is learned from the labels can be trusted.
LEAST_TO_LEARN = 12


@dataclass(frozen=True, eq=False)
class Problem:
    """All the training rows, and the seeded `samples` of them on which distances are compared.

    `samples` is None where the options leave nothing to choose. There is a `timeline` where the
    latest rows are harder than others, and so must do the choosing.
    """

    data: Dataset
    samples: UniqueSamples | None
    options: Options
    threads: int | None
    timeline: Timeline | None = None

    @cached_property
    def sample(self) -> Dataset:
        """A weighted row for each of `samples`, or else all the rows."""
        if self.samples is None:
            return self.data
        rows = self.data.rows[self.samples.rows]
        return Dataset(self.data.schema, rows, weights=self.samples.weights)

    @property
    def regression(self) -> bool:
        return self.data.schema.task == "regression"

    @cached_property
    def ordered_columns(self) -> int:
        """How many columns hold numbers or the like, and not categories, texts or vectors."""
        return sum(column.ordered for column in self.data.schema.columns)

    @cached_property
    def embeddings(self) -> Embeddings:
        return Embeddings.fit(self.sample)

    def scaled(self, scale: str, power: float, shift_invariant: bool = True) -> TableTransformer:
        """The plain transformer of `sample`."""
        fitted = self.threads, shift_invariant, self.embeddings
        return TableTransformer.fit(self.sample, scale, power, *fitted)

    @cached_property
    def learnable(self) -> UniqueSamples | None:
        """The samples, if they are of a table whose scale is open and that can teach anything."""
        samples = self.samples
        if samples is None or not self.data.schema.table or self.options.scale:
            return None
        varied = np.ptp(samples.targets) > 0 and np.ptp(np.nan_to_num(self.sample.rows), 0).any()
        enough = len(samples.rows) >= LEAST_TO_LEARN and np.ptp(samples.cv_groups) > 0
        return samples if varied and enough else None


class Candidate(NamedTuple):
    """A distance to compare with the others.

    Coordinates that were fitted to the labels flatter the samples that they were fitted to. Adding
    `shifts`, shape (samples, coordinates), to the last coordinates of the samples' points puts each
    where it would be had it been left out. `favour` maps its mean loss to the score it competes on.
    """

    distance: Distance
    transformer: Transformer
    shifts: Floats = NO_SHIFTS
    favour: Callable[[float], float] | None = None

    def left_out(self, problem: Problem) -> Floats:
        """The `shifts` of the samples that are voted on. See `forward.validation_split`."""
        if problem.timeline is None or not self.shifts.size:
            return self.shifts
        return self.shifts[problem.timeline.latest[: len(self.shifts)]]


# Fits a candidate when it is called, which may be on any thread.
Builder: TypeAlias = Callable[[], Candidate]


class Learner(NamedTuple):
    """A family of distances: those of them that suit a problem, and the class that applies them."""

    candidates: Callable[[Problem], list[Builder]]
    transformer: type[Transformer]
