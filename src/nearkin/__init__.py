"""Exact, fast k-nearest-neighbour classification that you can point at a real file.

Names are imported at their first use, so that a command pays only for the libraries it needs.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from nearkin.data import Dataset as Dataset
    from nearkin.errors import NearkinError as NearkinError
    from nearkin.estimators import KNNClassifier as KNNClassifier
    from nearkin.estimators import KNNRegressor as KNNRegressor
    from nearkin.estimators import load as load
    from nearkin.estimators.digits import DigitFeatures as DigitFeatures
    from nearkin.estimators.evaluating import evaluate as evaluate
    from nearkin.pictures.transformer import clean_digits as clean_digits
    from nearkin.reading import read as read
    from nearkin.search import NeighborIndex as NeighborIndex

__version__ = "0.1.0"

_HOMES = {
    "Dataset": "data",
    "DigitFeatures": "estimators.digits",
    "KNNClassifier": "estimators",
    "KNNRegressor": "estimators",
    "NearkinError": "errors",
    "NeighborIndex": "search",
    "clean_digits": "pictures.transformer",
    "evaluate": "estimators.evaluating",
    "load": "estimators",
    "read": "reading",
}
__all__ = list(_HOMES)


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'nearkin' has no attribute {name!r}")
    return getattr(import_module(f"nearkin.{_HOMES[name]}"), name)


def __dir__() -> list[str]:
    return sorted({*globals(), *_HOMES})
