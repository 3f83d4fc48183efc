"""Settles whatever the user left open, for tables and pictures alike."""

from dataclasses import replace
from functools import partial
from typing import NamedTuple, TypeAlias

import numpy as np

from nearkin.data import Bools, Floats
from nearkin.learn.distances.pictures import PictureTransformer, choose_pictures, filled_by
from nearkin.learn.samples import UniqueSamples
from nearkin.learn.settings import Distance, Options, VoteParams
from nearkin.learn.tune import choose_rule
from nearkin.learn.voter import NO_SHIFTS, IndexedPoints
from nearkin.model.training import Training
from nearkin.tables.distribution import clip_bounds, value_counts
from nearkin.tables.encoding import fit_encoding
from nearkin.tables.transformer import TableTransformer

Recipe: TypeAlias = TableTransformer | PictureTransformer

# Cases that choose the settings of a larger table.
SAMPLE_CASES = 4000


class Settled(NamedTuple):
    training: Training
    transformer: Recipe
    indexed: IndexedPoints
    vote_params: VoteParams
    # The rows whose labels took part in any choice, and so cannot judge it.
    used_in_tuning: Bools


def settle(training: Training, options: Options, threads: int | None) -> Settled:
    """Choose the open settings from the training rows alone, and place those rows."""
    # Weights that sum to 1 would otherwise make every row vote, even at k = 1.
    unit = 1.0 if options.k else min(1.0, float(np.median(training.weights)))
    if not options.open:
        training, transformer, indexed, _ = _place(training, None, options, threads)
        vote_params = VoteParams(options.k or 1, options.vote or "uniform")
        return Settled(
            training, transformer, indexed, vote_params, np.zeros(len(training), dtype=bool)
        )

    samples, sample_of_row = training.samples(options.seed, unit)
    if training.regression:
        samples = samples._replace(targets=_tamed(samples.targets))
    sample = samples.take(slice(SAMPLE_CASES))
    training, transformer, indexed, shifts = _place(training, sample, options, threads)
    if options.k and options.vote:
        vote_params = VoteParams(options.k, options.vote)
    else:
        if isinstance(transformer, PictureTransformer):
            options = filled_by(transformer, options, samples)
        vote_params = choose_rule(indexed, samples, sample, options, training.even_classes, shifts)
    used_in_tuning = np.isin(samples.cv_groups, sample.cv_groups)[sample_of_row]
    return Settled(training, transformer, indexed, replace(vote_params, unit=unit), used_in_tuning)


def _tamed(targets: Floats) -> Floats:
    """Targets of about unit size, whose wild values are pulled in so that they choose nothing."""
    low, high = clip_bounds(*value_counts(targets, None))
    return (np.clip(targets, low, high) - low) / ((high - low) or 1.0)


def refitted(
    transformer: Recipe | None, training: Training, distance: Distance, threads: int | None
) -> Recipe:
    """A plain recipe scaled to these rows, or a learned one with room for what is new in them."""
    if isinstance(transformer, PictureTransformer):
        return transformer
    fit = partial(
        fit_encoding, training.rows, training.weights, training.schema.columns, threads=threads
    )
    if transformer is None or distance.learned == "none":
        return TableTransformer.plain(fit(distance.scale, distance.power))
    return transformer.extended(fit("minmax", distance.power))


def _place(
    training: Training, sample: UniqueSamples | None, options: Options, threads: int | None
) -> tuple[Training, Recipe, IndexedPoints, Floats]:
    """Choose the distance and apply it. The last value is the `shifts` of the sample."""
    transformer: Recipe
    shifts = NO_SHIFTS
    if training.schema.pictures:
        distance, transformer = choose_pictures(training, sample, options, threads)
        training = replace(training, rows=transformer.standardise(training.rows))
    elif sample is None or (options.metric and options.scale):
        distance = Distance(options.metric or "", options.scale or "", options.p)
        transformer = refitted(None, training, distance, threads)
    else:
        from nearkin.learn.select import choose_distance

        columns, classes = training.schema.columns, training.even_classes
        rows = training.rows[sample.rows]
        distance, transformer, shifts = choose_distance(
            rows, sample, columns, options, classes, threads
        )
        if len(rows) == SAMPLE_CASES:
            transformer = refitted(transformer, training, distance, threads)
    indexed = IndexedPoints.of(transformer.transform(training.rows, threads), distance, threads)
    return training, transformer, indexed, shifts
