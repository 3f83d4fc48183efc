"""Figures of a data set or of a fitted estimator.

Each function returns a Matplotlib `Figure` of its own and leaves pyplot alone.
"""

from nearkin.plots.charts import confusion, error_by_k, weights
from nearkin.plots.dispatch import KINDS, draw, mistakes
from nearkin.plots.files import save
from nearkin.plots.galleries import gallery
from nearkin.plots.points import pairs, regions, scatter
from nearkin.plots.ranking import calibration, lift, precision_recall

__all__ = [
    "KINDS",
    "calibration",
    "confusion",
    "draw",
    "error_by_k",
    "gallery",
    "lift",
    "mistakes",
    "pairs",
    "precision_recall",
    "regions",
    "save",
    "scatter",
    "weights",
]
