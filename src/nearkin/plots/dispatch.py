"""Draws a figure by the name of its kind. To add a kind, list its function in `KINDS`."""

from collections.abc import Callable
from typing import Unpack

from matplotlib.figure import Figure

from nearkin.errors import Message, NearkinError, Option
from nearkin.io.options import Col
from nearkin.plots.analysis import Analysis, FitKeywords, Source
from nearkin.plots.charts import confusion, error_by_k, weights
from nearkin.plots.galleries import gallery, misread
from nearkin.plots.points import pairs, regions, ringed_mistakes, scatter
from nearkin.plots.ranking import calibration, lift, precision_recall

_LEAVE_OUT_COLUMNS = Message("Leave out ", Option("x"), " and ", Option("y"))


def mistakes(
    source: Source, x: Col | None = None, y: Col | None = None, **keywords: Unpack[FitKeywords]
) -> Figure:
    """Misread pictures beside their neighbours or, for a table, a scatter with mistakes ringed."""
    analysis = Analysis.of(source, **keywords)
    if not analysis.data.schema.pictures:
        return ringed_mistakes(analysis, x, y)
    if x is not None or y is not None:
        raise NearkinError("Pictures have no columns.\n", _LEAVE_OUT_COLUMNS, ".")
    return misread(analysis)


KINDS: dict[str, Callable[..., Figure]] = {
    "scatter": scatter,
    "pairs": pairs,
    "regions": regions,
    "k": error_by_k,
    "confusion": confusion,
    "weights": weights,
    "mistakes": mistakes,
    "precision-recall": precision_recall,
    "lift": lift,
    "calibration": calibration,
}
_OF_TWO_COLUMNS = ("scatter", "regions", "mistakes")
# The kinds that fit a model, those that also test it, and those that show its answers.
TESTED = ("confusion", "mistakes", "precision-recall", "lift", "calibration")
FITTED = ("regions", "k", "weights", *TESTED)
ANSWERED = ("regions", "confusion", "mistakes")


def draw(
    data: Source,
    kind: str | None = None,
    *,
    x: Col | None = None,
    y: Col | None = None,
    **keywords: Unpack[FitKeywords],
) -> Figure:
    """One of `KINDS`. With no kind: a scatter if a column is named, else pairs or a gallery."""
    check_kind(kind)
    analysis = Analysis.of(data, **keywords)
    named = x is not None or y is not None
    if kind is None and not named:
        return gallery(analysis) if analysis.data.schema.pictures else pairs(analysis)
    if kind is None or kind in _OF_TWO_COLUMNS:
        return KINDS[kind or "scatter"](analysis, x, y)
    if named:
        raise NearkinError(
            f'The plot "{kind}" is not of two columns.\n',
            _LEAVE_OUT_COLUMNS,
            ", or choose scatter, regions or mistakes.",
        )
    return KINDS[kind](analysis)


def check_kind(kind: str | None) -> None:
    if kind is not None and kind not in KINDS:
        raise NearkinError(f"There is no plot called {kind!r}.\nChoose from: {', '.join(KINDS)}.")
