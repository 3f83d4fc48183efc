"""Trains one model for each fold, in step, until their loss on held-out samples stops falling."""

from collections.abc import Sequence
from typing import NamedTuple, Protocol

import numpy as np

from nearkin._util.progress import progress
from nearkin._util.threads import map_chunks, one_blas_thread
from nearkin.data import Bools, Floats, Ints, Singles

# Each model learns from the other folds. Five were no more accurate than four.
FOLDS = 4
# Samples of these first folds decide when to stop. The others stay fit to calibrate sets on.
VALIDATION_FOLDS = 2
MOST_VALIDATION_SAMPLES = 10_000


class Examples(NamedTuple):
    """The samples to learn from, in their seeded order.

    A target is a class number or, where `classes` is 0, a standardised value. Weights average 1.
    """

    targets: Floats
    weights: Floats
    folds: Ints
    classes: int

    @property
    def outputs(self) -> int:
        """The numbers that a model gives for a row: a logit for each class, or only one."""
        return self.classes if self.classes > 2 else 1

    @property
    def responses(self) -> Singles:
        """What the outputs should come to, once logits are probabilities."""
        if self.classes > 2:
            return np.eye(self.classes, dtype=np.float32)[self.targets.astype(np.int64)]
        return self.targets.astype(np.float32)[:, None]

    @property
    def validating(self) -> Bools:
        """Which samples make the choices of training."""
        early = self.folds < VALIDATION_FOLDS
        return early & (np.cumsum(early) <= MOST_VALIDATION_SAMPLES)

    def split(self, fold: int) -> tuple[Ints, Ints]:
        """The samples that a fold's model learns from, and those that it is validated on."""
        own = self.folds == fold
        return np.flatnonzero(~own), np.flatnonzero(own & self.validating)

    def loss(self, outputs: Floats | Singles, at: Ints) -> float:
        """The summed log loss, or squared error, of the outputs for some samples."""
        targets, outputs = self.targets[at], outputs.astype(np.float64)
        if self.classes > 2:
            top = outputs.max(axis=1)
            losses = top + np.log(np.exp(outputs - top[:, None]).sum(axis=1))
            losses -= outputs[np.arange(len(at)), targets.astype(np.int64)]
        elif self.classes:
            losses = np.logaddexp(0, outputs[:, 0]) - targets * outputs[:, 0]
        else:
            losses = (outputs[:, 0] - targets) ** 2
        return float((losses * self.weights[at]).sum())


class Trainer(Protocol):
    """The model of one fold, while it learns."""

    def advance(self) -> float:
        """Learn for one round, and give the summed loss of the fold's validation samples."""

    def keep(self) -> None:
        """Note that the model is now at its best."""


def train(
    trainers: Sequence[Trainer],
    rounds: int,
    patience: int,
    title: str,
    threads: int | None,
    deadline: tuple[int, float] = (0, np.inf),
) -> None:
    """Early stopping: end once `patience` rounds, and a fifth of those before, gave no gain, or if
    the loss is still above that of the `deadline` at its round.
    """
    least, best = np.inf, 0
    with progress(title) as show:
        for done in range(1, rounds + 1):
            with one_blas_thread():
                losses = map_chunks(lambda f, _: trainers[f].advance(), len(trainers), 1, threads)
            if sum(losses) < least or done == 1:
                least, best = sum(losses), done
                for trainer in trainers:
                    trainer.keep()
            late = done == deadline[0] and least > deadline[1]
            if late or done >= best + patience + best // 5:
                break
            show(done / rounds)
