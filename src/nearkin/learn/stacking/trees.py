"""Gradient-boosted trees: grown by LightGBM, then held as arrays and applied by a kernel."""

import re
import warnings
from collections.abc import Sequence
from typing import Any, NamedTuple, Self

import numpy as np

from nearkin._util.checks import require, require_indices, require_shape
from nearkin._util.jit import noalloc_kernel, read_only
from nearkin.data import Array, Floats, Ints, Singles
from nearkin.learn.stacking.inputs import Design
from nearkin.learn.stacking.training import FOLDS, Examples, train

DEPTH = 9
# Chosen by the loss on 12 tables, against trees of depth 6 and against random thresholds.
PARAMETERS = {
    "learning_rate": 0.1,
    "num_leaves": 31,
    "max_depth": DEPTH,
    "min_data_in_leaf": 10,
    "lambda_l2": 3.0,
    "feature_fraction": 0.6,
    "max_bin": 255,
    "use_missing": False,
    "deterministic": True,
    "force_col_wise": True,
    "num_threads": 1,
    "verbosity": -1,
}
STEPS_A_ROUND, ROUNDS, PATIENCE = 10, 50, 3
# Each class takes a tree of its own at each step, so more classes are left to the network.
MOST_CLASSES = 12
BLOCK_ROWS = 64


class Trees(NamedTuple):
    """Tree t starts at node `roots[t]`, and adds to the output t modulo their number.

    A row goes from node n to `children[n, 1]` if its input `features[n]` is above `thresholds[n]`,
    and else to `children[n, 0]`. A leaf is its own child, and has one of the `values`.
    """

    roots: Ints
    features: Array
    thresholds: Singles
    children: Array
    values: Singles

    def add_to(self, outputs: Floats, inputs: Singles) -> None:
        nodes = np.empty(BLOCK_ROWS, np.uint32)
        _walk(outputs, nodes, read_only(inputs), *map(read_only, self))

    @classmethod
    def mean(cls, models: Sequence[Self], weight: float) -> Self:
        """One model whose outputs are `weight` times the mean of theirs."""
        firsts = np.cumsum([1, *(len(model.values) for model in models)]).tolist()
        most = max(len(model.roots) for model in models)
        # Node 0 is a leaf of value 0, which fills up a fold that ran out of splits.
        zero = np.zeros(1, np.float32)
        moved = [
            cls(
                np.empty(0, np.int64),
                np.zeros(1, np.uint32),
                zero,
                np.zeros((1, 2), np.uint32),
                zero,
            )
        ]
        for model, first in zip(models, firsts, strict=False):
            roots = np.pad(model.roots + first, (0, most - len(model.roots)))
            moved.append(model._replace(roots=roots, children=model.children + np.uint32(first)))
        joined = cls(*map(np.concatenate, zip(*moved, strict=True)))
        return joined._replace(values=joined.values * np.float32(weight / len(models)))

    def first_fold(self) -> Self:
        """Of a `mean`, the first fold's trees alone, at the same weight."""
        roots = self.roots[: len(self.roots) // FOLDS]
        return self._replace(roots=roots, values=self.values * np.float32(FOLDS))

    def validate(self, inputs: int, outputs: int) -> None:
        count = len(self.values)
        require_shape(np.float32, (count,), self.thresholds, self.values)
        require_shape(np.uint32, (count,), self.features)
        require_shape(np.uint32, (count, 2), self.children)
        require_shape(np.int64, (len(self.roots),), self.roots)
        require(len(self.roots) % outputs == 0)
        require_indices(self.features, inputs)
        require_indices(np.append(self.children, self.roots), count)


def fit_trees(design: Design, examples: Examples, seed: int, threads: int | None) -> list[Trees]:
    """The trees of each fold, or none if they do not suit the problem."""
    if examples.classes > MOST_CLASSES or not design.for_trees.any():
        return []
    try:
        import lightgbm
    except OSError as error:
        warnings.warn(
            f"LightGBM cannot be loaded ({error}), so the distance is learned without boosted "
            "trees. It needs OpenMP: brew install libomp, or apt install libgomp1.",
            stacklevel=2,
        )
        return []
    kind = "multiclass" if examples.classes > 2 else "binary" if examples.classes else "l2"
    parameters = PARAMETERS | {"objective": kind, "num_class": examples.outputs}
    parameters["seed"] = seed % 2**31
    used = np.flatnonzero(design.for_trees)
    binned = lightgbm.Dataset(
        design.matrix[:, used], examples.targets, weight=examples.weights, params=parameters
    ).construct()
    if not any(map(binned.feature_num_bin, range(len(used)))):  # No input can be split.
        return []
    trainers = [_Booster(parameters, binned, examples, fold) for fold in range(FOLDS)]
    rounds = ROUNDS * 2 // max(2, examples.classes)
    train(trainers, rounds, PATIENCE, "Growing boosted trees", threads)
    return [trainer.result(used) for trainer in trainers]


class _Booster:
    def __init__(self, parameters: dict[str, Any], binned: Any, examples: Examples, fold: int):
        import lightgbm

        learning, held = examples.split(fold)
        self.booster = lightgbm.Booster(parameters, binned.subset(learning.tolist()))
        self.weight, self.best = examples.weights[held].sum(), 0
        if len(held):
            self.booster.add_valid(binned.subset(held.tolist()), "held out")

    def advance(self) -> float:
        self.booster.reset_parameter({"verbosity": -1})  # Each thread has a setting of its own.
        for _ in range(STEPS_A_ROUND):
            self.booster.update()
        return float(sum(result[2] * self.weight for result in self.booster.eval_valid()))

    def keep(self) -> None:
        self.best = self.booster.current_iteration()

    def result(self, used: Ints) -> Trees:
        """From LightGBM's text format, in which the child ~n is leaf n."""
        text = self.booster.model_to_string(num_iteration=self.best)

        def field(name: str, dtype: type) -> Array:
            lines = re.findall(f"^{name}=(.*)$", text, re.MULTILINE)
            return np.array(" ".join(lines).split(), dtype)

        # Each tree's splits come first, and then its leaves, of which it has one more.
        leaves = field("num_leaves", np.int64)
        roots = np.cumsum(2 * leaves - 1) - (2 * leaves - 1)
        tree = np.repeat(np.arange(len(roots)), 2 * leaves - 1)
        nodes, first_leaves = np.arange(len(tree)), roots + leaves - 1
        split = nodes < first_leaves[tree]
        children = np.column_stack([nodes, nodes]).astype(np.uint32)
        for side, name in enumerate(("left_child", "right_child")):
            child, own = field(name, np.int64), tree[split]
            children[split, side] = np.where(
                child < 0, first_leaves[own] + ~child, roots[own] + child
            )
        features = np.zeros(len(nodes), np.uint32)
        thresholds, values = np.zeros((2, len(nodes)), np.float32)
        features[split] = used[field("split_feature", np.int64)]
        exact = field("threshold", np.float64)
        rounded = exact.astype(np.float32)
        thresholds[split] = np.where(rounded > exact, np.nextafter(rounded, -np.inf), rounded)
        values[~split] = field("leaf_value", np.float64)
        return Trees(roots, features, thresholds, children, values)


@noalloc_kernel
def _walk(
    outputs: Floats,
    nodes: Array,
    inputs: Singles,
    roots: Ints,
    features: Array,
    thresholds: Singles,
    children: Array,
    values: Singles,
) -> None:
    """A block of rows goes down a tree together, with no branch, so that their loads overlap."""
    for start in range(0, len(inputs), BLOCK_ROWS):
        block = inputs[start : start + BLOCK_ROWS]
        for t in range(len(roots)):
            for i in range(len(block)):
                nodes[i] = roots[t]
            for _ in range(DEPTH):
                for i in range(len(block)):
                    node = nodes[i]
                    nodes[i] = children[
                        node, np.uint32(block[i, features[node]] > thresholds[node])
                    ]
            output = t % outputs.shape[1]
            for i in range(len(block)):
                outputs[start + i, output] += values[nodes[i]]
