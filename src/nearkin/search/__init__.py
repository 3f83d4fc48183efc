"""Exact nearest neighbours of numeric rows. This layer knows no labels, columns or files."""

from nearkin.metrics import METRICS
from nearkin.search.answers import Neighbourhoods
from nearkin.search.distance import TIE_TOLERANCE
from nearkin.search.distinct import DistinctIndex
from nearkin.search.index import NeighborIndex
from nearkin.search.rows import check_rows, distinct_rows, row_hashes

__all__ = [
    "METRICS",
    "TIE_TOLERANCE",
    "DistinctIndex",
    "NeighborIndex",
    "Neighbourhoods",
    "check_rows",
    "distinct_rows",
    "row_hashes",
]
