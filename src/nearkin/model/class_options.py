"""The options that name classes: their weights, and the costs of mistakes."""

import re
from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import numpy as np

from nearkin._util.text import format_list, quote
from nearkin.errors import NearkinError, Option
from nearkin.learn.costs import Costs
from nearkin.learn.settings import Options
from nearkin.model.training import Training

LISTED_CLASSES = 20
COSTS = Option("costs")


def checked(training: Training, options: Options) -> Options:
    """The options, if they suit these classes, with each cost under the classes' own labels."""
    _check_class_weight(training, options)
    labels, costs = training.classes.tolist(), cost_table(training, options)
    named = {(labels[true], labels[answer]): cost for (true, answer), cost in costs.items()}
    return replace(options, costs=named or None)


def cost_table(training: Training, options: Options) -> Costs:
    """The costs by the positions of their classes."""
    table: Costs = {}
    for mistake, cost in (options.costs or {}).items():
        true, answer = _find_pair(training, mistake)
        names = [quote(str(training.classes[place])) for place in (true, answer)]
        if true == answer:
            raise NearkinError(
                COSTS,
                f" names {names[0]} twice, and a right answer costs nothing.\n"
                "Name the true class, and then the wrong answer.",
            )
        if table.setdefault((true, answer), float(cost)) != cost:
            raise NearkinError(
                COSTS, " gives two amounts for taking {} for {}.\nGive one.".format(*names)
            )
    return dict(sorted(table.items()))


def class_position(training: Training, label: object, option: Option) -> int:
    """The position of a class that this option names."""
    if training.regression:
        raise NearkinError(option, " needs classes, and this label is a quantity.\nLeave it out.")
    if (place := training.find_class(label)) is None:
        raise NearkinError(
            option, f" names {quote(str(label))}, which is not a class.\n{_listed(training)}"
        )
    return place


def without_lost_classes(options: Options, old: Training, left: Training) -> Options:
    """The options for some of the rows, with no mention of a class that those lack."""
    lost = np.flatnonzero(~np.isin(old.classes, left.classes)).tolist()
    if isinstance(weights := options.class_weight, Mapping):
        weights = {label: w for label, w in weights.items() if old.find_class(label) not in lost}
    costs = {
        mistake: cost
        for mistake, cost in (options.costs or {}).items()
        if set(_find_pair(old, mistake)).isdisjoint(lost)
    }
    return replace(options, class_weight=weights, costs=costs or None)


def _find_pair(training: Training, mistake: tuple[Any, Any] | str) -> tuple[int, int]:
    """Text is cut at the colon that has a class on each side, as names may hold colons too."""
    if isinstance(mistake, str):
        colons = [found.start() for found in re.finditer("[:：]", mistake)]
        pairs = [(mistake[:at], mistake[at + 1 :]) for at in colons]
        known = [pair for pair in pairs if None not in map(training.find_class, pair)]
        if len(known) > 1:
            raise NearkinError(
                f"{quote(mistake)} can be cut into two classes in more than one way.\n"
                "Rename a class, or give the pair as a tuple in Python."
            )
        mistake = (known or pairs)[0]
    true, answer = (class_position(training, label, COSTS) for label in mistake)
    return true, answer


def _check_class_weight(training: Training, options: Options) -> None:
    """Refuse a weight for a class that is not there while a class that is there has none."""
    weights = options.class_weight
    training.weighted_classes(weights)
    if weights is None or isinstance(weights, str):
        return
    unknown = [label for label in weights if training.find_class(label) is None]
    if unknown and len(weights) - len(unknown) < len(training.classes):
        raise NearkinError(
            f"A class weight is given for {unknown[0]!r}, which is not a class.\n",
            _listed(training),
        )


def _listed(training: Training) -> str:
    return f"The classes are: {format_list(map(str, training.classes), LISTED_CLASSES, str)}."
