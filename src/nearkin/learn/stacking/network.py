"""Multilayer perceptrons, applied by a kernel that gives a row the same bits in any batch."""

from collections.abc import Sequence
from typing import NamedTuple, Self

import numpy as np

from nearkin._util.checks import require, require_shape
from nearkin._util.jit import inline, noalloc_kernel, read_only
from nearkin.data import Floats, Singles
from nearkin.search.simd.product import ROWS, multiply
from nearkin.search.simd.vector import LANES

ZERO, QUARTER, HALF, ONE, TWO, THREE = map(np.float32, (0, 0.25, 0.5, 1, 2, 3))


class Networks(NamedTuple):
    """Networks of one shape, whose outputs are summed. Each array's first axis is the network.

    A row times `first`, plus `bias`, is the first hidden layer. Each matrix of `hidden` gives the
    next, and `last` gives the outputs. Unit 0 of a layer is always 1, and is the next one's bias.
    """

    first: Singles
    bias: Singles
    hidden: Singles
    last: Singles

    def add_to(self, outputs: Floats, inputs: Singles) -> None:
        room = max(inputs.shape[1], *self.last.shape[1:]) + LANES
        scratch = np.zeros((2, ROWS, room), np.float32)
        _forward(outputs, scratch, *(read_only(np.ascontiguousarray(a)) for a in (inputs, *self)))

    @classmethod
    def mean(cls, models: Sequence[Self], weight: float) -> Self:
        """One model whose outputs are `weight` times the mean of theirs."""
        joined = cls(*map(np.concatenate, zip(*models, strict=True)))
        return joined._replace(last=joined.last * np.float32(weight / len(models)))

    def first_fold(self) -> Self:
        """Of a `mean`, the first network alone, at the same weight."""
        first = type(self)(*(array[:1] for array in self))
        return first._replace(last=first.last * np.float32(len(self.last)))

    def validate(self, inputs: int, outputs: int) -> None:
        count, layers, width, _ = self.hidden.shape
        require(width > 0)
        shapes = (inputs, width), (width,), (layers, width, width), (width, outputs)
        for array, shape in zip(self, shapes, strict=True):
            require_shape(np.float32, (count, *shape), array)


@inline
def gate(x: np.float32) -> tuple[np.float32, np.float32]:
    """A smooth step from 0 at -2 to 1 at 2, and its slope. The activation is x times the step,
    which is close to GELU and takes no exponential.
    """
    along = min(max(x * QUARTER + HALF, ZERO), ONE)
    return along * along * (THREE - TWO * along), (ONE + HALF) * along * (ONE - along)


@noalloc_kernel
def _forward(
    outputs: Floats,
    scratch: Singles,
    inputs: Singles,
    first: Singles,
    bias: Singles,
    hidden: Singles,
    last: Singles,
) -> None:
    sums, units, width, layers = scratch[0], scratch[1], bias.shape[1], hidden.shape[1]
    for n in range(len(first)):
        for start in range(0, len(inputs), ROWS):
            rows = min(ROWS, len(inputs) - start)
            for i in range(rows):
                for j in range(inputs.shape[1]):
                    units[i, j] = inputs[start + i, j]
            multiply(units, first[n], sums, 0)
            for layer in range(layers + 1):
                for i in range(rows):
                    for j in range(width):
                        total = sums[i, j] + (ZERO if layer else bias[n, j])
                        units[i, j] = total * gate(total)[0]
                    units[i, 0] = ONE
                multiply(units, hidden[n, layer] if layer < layers else last[n], sums, 0)
            for i in range(rows):
                for j in range(outputs.shape[1]):
                    outputs[start + i, j] += sums[i, j]
