"""Many training rows: fits a model for a folder of Parquet files without gathering them."""

from dataclasses import replace
from typing import Any

import numpy as np
from distributed import Client

from nearkin.cluster import shards
from nearkin.cluster.sharded import Sharded, Table
from nearkin.cluster.stats import ShardStats
from nearkin.data import Array
from nearkin.errors import NearkinError, Option
from nearkin.io.options import ReadOptions, Source
from nearkin.learn.settings import Options
from nearkin.learn.voter import IndexedPoints
from nearkin.model.model import Model
from nearkin.model.novelty import NoveltyDetector
from nearkin.tables.dimensions import quantiles_used
from nearkin.tables.distribution import Distribution, bincount
from nearkin.tables.transformer import TableTransformer


def fit_sharded(estimator: Any, folder: Source, client: Client, **reading: Any) -> Sharded:
    """Learn from a folder of Parquet files that every worker can read, leaving the rows there.

    The parameters of the unfitted `estimator` are the settings. `reading` takes the options of
    `nearkin.read`, such as `label`.
    """
    options = ReadOptions(**{"task": estimator._task, "time": estimator.time} | reading)
    settings = estimator._options()
    return shard(ShardStats(folder, client, options, 0.0, settings.seed), settings)


def shard(stats: ShardStats, options: Options) -> Sharded:
    """Choose the open settings on a sample, scale by the whole table, and index every shard."""
    summary = stats.summary()
    if summary.rows == 0:
        raise NearkinError(
            "That split leaves no rows to learn from.\nChange ", Option("holdout"), "."
        )
    model = Model.of(stats.sample(summary), options, None)
    base = model.transformer.base
    assert isinstance(base, TableTransformer)
    distributions = stats.distributions(summary, quantiles_used(base.refit_scaling.scale))
    transformer = model.transformer.with_base(base.refit_to(distributions, model.schema))
    built = [
        stats.submit(shards.build, p, transformer, model.distance, model.vote_params)
        for p in stats.pieces
    ]
    for future in built:
        if error := future.exception():  # Waits, and leaves the shard where it is.
            raise error
    table = Table(
        summary.rows, summary.target_totals, _novelty_detector(model, distributions), stats.notes
    )
    indexed = IndexedPoints.of(transformer.transform(model.training.rows), model.distance, None)
    return Sharded(replace(model, transformer=transformer, indexed=indexed), table, built, stats)


def _novelty_detector(model: Model, distributions: list[Distribution]) -> NoveltyDetector:
    ends: Array = np.array(
        [p.values[[0, -1]] if len(p.values) else [np.nan] * 2 for p in distributions]
    )
    seen = [
        bincount(found.values, found.mass, len(column.categories))
        for column, found in zip(model.schema.columns, distributions, strict=True)
        if column.kind.categorical
    ]
    return NoveltyDetector.within(ends[:, 0], ends[:, 1], seen, np.array([np.inf]))
