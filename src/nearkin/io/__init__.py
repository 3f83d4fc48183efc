"""Decodes tables and pictures into a Dataset, and writes results.

The readers are imported at their first use, so that arrays and records never wait for Polars.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from nearkin.io.labels import match_labels as match_labels
    from nearkin.io.options import ReadOptions as ReadOptions
    from nearkin.io.reading import read as read
    from nearkin.io.reading import read_batches as read_batches
    from nearkin.io.reading import read_rows as read_rows

_HOMES = {
    "ReadOptions": "options",
    "match_labels": "labels",
    "read": "reading",
    "read_batches": "reading",
    "read_rows": "reading",
}
__all__ = list(_HOMES)


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'nearkin.io' has no attribute {name!r}")
    return getattr(import_module(f"nearkin.io.{_HOMES[name]}"), name)
