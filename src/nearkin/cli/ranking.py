"""Keeps the best rows of `predict --rank` while the batches pass, and then puts them in order."""

from dataclasses import dataclass, field

import numpy as np
import polars as pl

from nearkin.cli.answers import Answered
from nearkin.data import Floats
from nearkin.model.predictions import beside
from nearkin.model.ranking import best_first


@dataclass
class Shortlist:
    """The output rows that may yet be among the `top`: at most twice as many, and one batch."""

    top: int | None
    frames: list[pl.DataFrame] = field(default_factory=list)
    # For each frame, its rows' probabilities and closeness, shape (2, rows).
    keys: list[Floats] = field(default_factory=list)

    def add(self, answered: Answered, frame: pl.DataFrame) -> None:
        """`frame` is the output for the rows that `answered` picked."""
        assert answered.picked is not None
        at, keys = answered.picked
        near = pl.Series("closeness", keys[1], nan_to_null=True)
        self.frames.append(leading(frame, "row", answered.data.row_numbers[at]))
        self.frames[-1] = beside(self.frames[-1], near.to_frame())
        self.keys.append(keys)
        if self.top and sum(map(len, self.frames)) > 2 * self.top:
            self._cut()

    def ranked(self) -> pl.DataFrame:
        self._cut()
        return leading(self.frames[0], "rank", np.arange(1, len(self.frames[0]) + 1))

    def _cut(self) -> None:
        keys = np.hstack(self.keys)
        at = best_first(keys[0], keys[1], self.top)
        self.frames = [pl.concat(self.frames, how="vertical_relaxed")[at]]
        self.keys = [keys[:, at]]


def leading(frame: pl.DataFrame, name: str, values: np.ndarray) -> pl.DataFrame:
    """The frame with a new first column."""
    frame = beside(frame, pl.DataFrame({name: values}))
    return frame[[name, *frame.columns[:-1]]]
