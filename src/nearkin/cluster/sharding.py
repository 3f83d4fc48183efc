"""Many training rows: settles a model for a folder of Parquet files without gathering them."""

from typing import Any

import numpy as np
from distributed import Client

from nearkin.cluster import shards
from nearkin.cluster.sharded import Sharded, Table
from nearkin.cluster.stats import ShardStats
from nearkin.data import Array
from nearkin.errors import NearkinError
from nearkin.io.options import ReadOptions, Source
from nearkin.learn.settings import Options
from nearkin.model.model import Model
from nearkin.model.novelty import NoveltyDetector
from nearkin.tables.dimensions import quantiles_used
from nearkin.tables.distribution import Distribution, bincount
from nearkin.tables.encoding import encoding_of
from nearkin.tables.transformer import TableTransformer


def fit_sharded(estimator: Any, folder: Source, client: Client, **reading: Any) -> Sharded:
    """Learn from a folder of Parquet files that every worker can read, leaving the rows there.

    The parameters of the unfitted `estimator` are the settings. `reading` takes the options of
    `nearkin.read`, such as `label`.
    """
    options = ReadOptions(**{"task": estimator._task} | reading)
    settings = estimator._options()
    return shard(ShardStats(folder, client, options, 0.0, settings.seed), settings)


def shard(survey: ShardStats, options: Options) -> Sharded:
    """Choose the open settings on a sample, scale by the whole table, and index every shard."""
    outline = survey.outline()
    if outline.rows == 0:
        raise NearkinError("That split leaves no rows to learn from.\nChange --holdout.")
    model = Model.of(survey.sample(outline), options, None)
    distance, columns = model.distance, model.schema.columns
    assert isinstance(model.transformer, TableTransformer)
    scale = model.transformer.refit_scale
    profiles = survey.profiles(outline, quantiles_used(scale))
    transformer = model.transformer.refit_to(encoding_of(profiles, columns, scale, distance.power))
    built = [
        survey.submit(shards.build, p, transformer, distance, model.vote_params)
        for p in survey.pieces
    ]
    for future in built:
        if error := future.exception():  # Waits, and leaves the shard where it is.
            raise error
    table = Table(outline.rows, outline.target_totals, _familiarity(model, profiles), survey.notes)
    return Sharded(model, transformer, table, built, survey.client)


def _familiarity(model: Model, profiles: list[Distribution]) -> NoveltyDetector:
    ends: Array = np.array([p.values[[0, -1]] if len(p.values) else [np.nan] * 2 for p in profiles])
    seen = [
        bincount(profile.values, profile.mass, len(column.categories))
        for column, profile in zip(model.schema.columns, profiles, strict=True)
        if column.kind.categorical
    ]
    return NoveltyDetector.within(ends[:, 0], ends[:, 1], seen, np.array([np.inf]))
