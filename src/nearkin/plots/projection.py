"""Gives texts and vectors a place in a plot."""

from dataclasses import replace

import numpy as np

from nearkin.data import Column, Dataset, Floats
from nearkin.tables.contents.embeddings import Embeddings
from nearkin.tables.kinds import NUMBER

# The rows from which the axes are found.
SAMPLE_ROWS = 1000


def axis_name(column: str, number: int) -> str:
    return f"{column}, axis {number}"


def with_principal_axes(data: Dataset) -> Dataset:
    """The table with each column of texts or vectors as two of numbers: its principal axes."""
    if not (embeddings := Embeddings.fit(data)):
        return data
    columns, cells = [], []
    for j, (column, own) in enumerate(zip(data.schema.columns, data.rows.T, strict=True)):
        if column.contents is None:
            columns.append(column)
            cells.append(own)
            continue
        places = _principal(embeddings.coordinates(j, own), own)
        columns += [Column(axis_name(column.name, n + 1), NUMBER) for n in range(places.shape[1])]
        cells.append(np.where(np.isnan(own)[:, None], np.nan, places))
    schema = replace(data.schema, columns=tuple(columns))
    return replace(data, schema=schema, rows=np.column_stack(cells))


def _principal(coordinates: Floats, cells: Floats) -> Floats:
    sample = coordinates[np.unique(cells, return_index=True)[1][:SAMPLE_ROWS]]
    centre = sample.mean(axis=0)
    return np.asarray((coordinates - centre) @ np.linalg.svd(sample - centre, False)[2][:2].T)
