"""Chooses the distance for a table."""

from collections.abc import Sequence

import numpy as np

from nearkin.data import Column, Floats
from nearkin.features.encoding import fit_encoding
from nearkin.features.table import TableRecipe
from nearkin.learn.cases import Cases
from nearkin.learn.electorate import Space
from nearkin.learn.settings import Distance, Options
from nearkin.learn.tune import best_rule, candidate_rules
from nearkin.learn.vote import Classes


def choose_distance(
    rows: Floats,
    cases: Cases,
    columns: Sequence[Column],
    options: Options,
    classes: Classes,
    threads: int | None,
) -> tuple[Distance, TableRecipe]:
    """The distance of least loss on a sample: `rows` has one row for each of `cases`."""
    cases = cases._replace(rows=np.arange(len(rows)))
    rules = candidate_rules(options, cases)
    tried = []
    for scale in [options.scale] if options.scale else ["minmax", "rank"]:
        for metric in [options.metric] if options.metric else ["manhattan", "euclidean"]:
            distance = Distance(metric, scale, options.p)
            recipe = TableRecipe.plain(
                fit_encoding(rows, cases.weights, columns, scale, distance.power)
            )
            space = Space.of(recipe.transform(rows), distance, threads)
            slate = space.leave_out(cases, cases, max(rule.needed for rule in rules))
            tried.append((best_rule(slate, cases, rules, classes).loss, distance, recipe))
    return min(tried, key=lambda entry: entry[0])[1:]
