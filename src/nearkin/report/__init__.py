"""A report on a data set and its model, as one HTML file that works offline."""

import os
from collections.abc import Callable
from typing import TYPE_CHECKING, Unpack

from nearkin.errors import Message, Option
from nearkin.io.atomic import atomic_path
from nearkin.report.jinja import environment

if TYPE_CHECKING:
    from nearkin.plots.analysis import FitKeywords, Source

__all__ = ["write_report"]


def write_report(
    data: "Source",
    path: str | os.PathLike[str],
    *,
    title: str | None = None,
    spell: Callable[[Option], str] = Option.as_keyword,
    **keywords: "Unpack[FitKeywords]",
) -> None:
    """Fit and test a model on a data set, or on an estimator's rows, and write what was found.

    `options`, `split` and `threads` are as for the plots. `spell` words the options that notes and
    warnings mention. The file holds some of the rows.
    """
    # The server shares this package's templates, and must not wait for Matplotlib.
    from nearkin._util.text import format_quantity
    from nearkin.plots.analysis import Analysis
    from nearkin.report.content import report_content

    templates = environment()
    templates.filters.update(
        amount=format_quantity, spelled=lambda text: Message(text).spelled(spell)
    )
    with atomic_path(path) as temporary:
        content = report_content(Analysis.of(data, **keywords), title)
        page = templates.get_template("report.html").render(content)
        temporary.write_bytes(page.encode(errors="backslashreplace"))
