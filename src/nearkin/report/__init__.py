"""A report on a data set and its model, as one HTML file that works offline."""

import os
from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING, Unpack

from nearkin.errors import Message, NearkinError, Option
from nearkin.io.atomic import atomic_path
from nearkin.report.jinja import environment

if TYPE_CHECKING:
    from nearkin.plots.analysis import FitKeywords, Source

__all__ = ["write_report"]


def check_path(path: str | os.PathLike[str]) -> None:
    """Refuse a name that promises another format. Call it first, to fail before any work."""
    ending = Path(path).suffix.lower().removeprefix(".")
    if ending.isalpha() and ending not in ("html", "htm"):
        raise NearkinError(
            f"{path}: a report is written as HTML.\n"
            "End the file name with .html. For a PDF, open that in a browser and print it."
        )


def write_report(
    data: "Source",
    path: str | os.PathLike[str],
    *,
    title: str | None = None,
    file_names: tuple[str, str] = ("the training data", "the test data"),
    spell: Callable[[Option], str] = Option.as_keyword,
    **keywords: "Unpack[FitKeywords]",
) -> None:
    """Fit and test a model on a data set, or on an estimator's rows, and write what was found.

    `options`, `split` and `threads` are as for the plots. `spell` words the options that notes and
    warnings mention. With a separate test set, `file_names` say where each row number points.
    The file holds some of the rows.
    """
    check_path(path)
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
        page = templates.get_template("report.html").render(content, file_names=file_names)
        temporary.write_bytes(page.encode(errors="backslashreplace"))
