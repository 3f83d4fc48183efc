"""Settles whatever the user left open, for tables and pictures alike."""

from dataclasses import replace
from functools import partial
from typing import NamedTuple, TypeAlias

import numpy as np

from nearkin.data import Bools, Floats
from nearkin.features.encoding import fit_encoding
from nearkin.features.profile import distribution, fences
from nearkin.features.table import TableRecipe
from nearkin.learn.cases import Cases
from nearkin.learn.electorate import NO_SHIFTS, Space
from nearkin.learn.settings import Distance, Options, Rule
from nearkin.learn.tune import choose_rule
from nearkin.model.pictures import PictureRecipe, choose_pictures, filled_by
from nearkin.model.training import Training

Recipe: TypeAlias = TableRecipe | PictureRecipe

# Cases that choose the settings of a larger table.
SAMPLE_CASES = 4000


class Settled(NamedTuple):
    training: Training
    recipe: Recipe
    space: Space
    rule: Rule
    # The rows whose labels took part in any choice, and so cannot judge it.
    chose: Bools


def settle(training: Training, options: Options, threads: int | None) -> Settled:
    """Choose the open settings from the training rows alone, and place those rows."""
    # Weights that sum to 1 would otherwise make every row vote, even at k = 1.
    unit = 1.0 if options.k else min(1.0, float(np.median(training.weights)))
    if not options.open:
        training, recipe, space, _ = _place(training, None, options, threads)
        rule = Rule(options.k or 1, options.vote or "uniform")
        return Settled(training, recipe, space, rule, np.zeros(len(training), dtype=bool))

    cases, case_of_row = training.cases(options.seed, unit)
    if training.regression:
        cases = cases._replace(targets=_tamed(cases.targets))
    sample = cases.take(slice(SAMPLE_CASES))
    training, recipe, space, shifts = _place(training, sample, options, threads)
    if options.k and options.vote:
        rule = Rule(options.k, options.vote)
    else:
        if isinstance(recipe, PictureRecipe):
            options = filled_by(recipe, options, cases)
        rule = choose_rule(space, cases, sample, options, training.even_classes, shifts)
    chose = np.isin(cases.owners, sample.owners)[case_of_row]
    return Settled(training, recipe, space, replace(rule, unit=unit), chose)


def _tamed(targets: Floats) -> Floats:
    """Targets of about unit size, whose wild values are pulled in so that they choose nothing."""
    low, high = fences(*distribution(targets, None))
    return (np.clip(targets, low, high) - low) / ((high - low) or 1.0)


def refitted(
    recipe: Recipe | None, training: Training, distance: Distance, threads: int | None
) -> Recipe:
    """A plain recipe scaled to these rows, or a learned one with room for what is new in them."""
    if isinstance(recipe, PictureRecipe):
        return recipe
    fit = partial(
        fit_encoding, training.rows, training.weights, training.schema.columns, threads=threads
    )
    if recipe is None or distance.learned == "none":
        return TableRecipe.plain(fit(distance.scale, distance.power))
    return recipe.extended(fit("minmax", distance.power))


def _place(
    training: Training, sample: Cases | None, options: Options, threads: int | None
) -> tuple[Training, Recipe, Space, Floats]:
    """Choose the distance and apply it. The last value is the `shifts` of the sample."""
    recipe: Recipe
    shifts = NO_SHIFTS
    if training.schema.pictures:
        distance, recipe = choose_pictures(training, sample, options, threads)
        training = replace(training, rows=recipe.standardise(training.rows))
    elif sample is None or (options.metric and options.scale):
        distance = Distance(options.metric or "", options.scale or "", options.p)
        recipe = refitted(None, training, distance, threads)
    else:
        from nearkin.learn.select import choose_distance

        columns, classes = training.schema.columns, training.even_classes
        rows = training.rows[sample.rows]
        distance, recipe, shifts = choose_distance(rows, sample, columns, options, classes, threads)
        if len(rows) == SAMPLE_CASES:
            recipe = refitted(recipe, training, distance, threads)
    space = Space.of(recipe.transform(training.rows, threads), distance, threads)
    return training, recipe, space, shifts
