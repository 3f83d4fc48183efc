"""The order in which a scan takes the points: any first part of a cluster is a fair sample."""

from typing import NamedTuple

import numpy as np

from nearkin.data import Array, Ints
from nearkin.search.clusters import Partition
from nearkin.search.engines.scan.tiles import PANEL
from nearkin.search.sampling import spread_indices


class Layout(NamedTuple):
    """The row numbers of each panel, padded by -1, in the order in which they are best read.

    Panel i is then stored at `targets[i]`. Cluster c has `sizes[c]` points, stored from the panel
    `starts[c]` on.
    """

    rows: Array  # int32 (panels, PANEL)
    targets: Ints
    starts: Ints
    sizes: Ints


def flat_layout(size: int) -> Layout:
    """One cluster. A panel has a row from each of PANEL runs, which memory delivers as streams."""
    count = -(-size // PANEL)
    run = max(0, size // PANEL - 1 | 1) * (size >= PANEL)  # Odd, so streams share no cache set.
    rows = np.arange(count * PANEL, dtype=np.int32)
    rows[size:] = -1
    rows[: run * PANEL] = rows[: run * PANEL].reshape(PANEL, run).T.ravel()
    targets = np.arange(count)
    if run:
        targets[spread_indices(run, run)] = np.arange(run)
    return Layout(rows.reshape(count, PANEL), targets, np.array([0, count]), np.array([size]))


def clustered_layout(clusters: Partition) -> Layout:
    """Each cluster starts a new panel."""
    order = spread_indices(len(clusters.labels), len(clusters.labels))
    order = order[np.argsort(clusters.labels[order], kind="stable")]
    sizes = np.bincount(clusters.labels, minlength=len(clusters.origins))
    starts = np.concatenate([[0], np.cumsum(-(-sizes // PANEL))])
    rows = np.full(starts[-1] * PANEL, -1, np.int32)
    for start, size, end in zip(starts * PANEL, sizes, np.cumsum(sizes), strict=False):
        rows[start : start + size] = order[end - size : end]
    return Layout(rows.reshape(-1, PANEL), np.arange(starts[-1]), starts, sizes)
