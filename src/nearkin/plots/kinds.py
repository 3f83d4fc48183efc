"""Draws a figure by the name of its kind."""

from typing import Unpack

from matplotlib.figure import Figure

from nearkin.errors import NearkinError
from nearkin.io.options import Col
from nearkin.plots import KINDS
from nearkin.plots.charts import confusion, error_by_k, weights
from nearkin.plots.galleries import gallery, misread
from nearkin.plots.points import pairs, regions, ringed_mistakes, scatter
from nearkin.plots.study import How, Source, Study


def draw(
    data: Source,
    kind: str | None = None,
    *,
    x: Col | None = None,
    y: Col | None = None,
    **how: Unpack[How],
) -> Figure:
    """One of `KINDS`. With no kind: a scatter if a column is named, else pairs or a gallery."""
    if kind is not None and kind not in KINDS:
        raise NearkinError(f"There is no plot called {kind!r}.\nChoose from: {', '.join(KINDS)}.")
    study = Study.of(data, **how)
    named = x is not None or y is not None
    if kind == "scatter" or (kind is None and named):
        return scatter(study, x, y)
    if kind == "regions":
        return regions(study, x, y)
    if kind == "mistakes":
        return mistakes(study, x, y)
    if named:
        raise NearkinError(
            f'The plot "{kind}" is not of two columns.\n'
            "Leave out --x and --y, or choose scatter, regions or mistakes."
        )
    if kind is None:
        return gallery(study) if study.data.schema.pictures else pairs(study)
    if kind == "pairs":
        return pairs(study)
    return {"k": error_by_k, "confusion": confusion, "weights": weights}[kind](study)


def mistakes(
    source: Source, x: Col | None = None, y: Col | None = None, **how: Unpack[How]
) -> Figure:
    """Misread pictures beside their neighbours or, for a table, a scatter with mistakes ringed."""
    study = Study.of(source, **how)
    if not study.data.schema.pictures:
        return ringed_mistakes(study, x, y)
    if x is not None or y is not None:
        raise NearkinError("Pictures have no columns.\nLeave out --x and --y.")
    return misread(study)
