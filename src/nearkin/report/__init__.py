"""A report on a data set and its model, as one HTML file that works offline."""

import os
from typing import TYPE_CHECKING, Unpack

if TYPE_CHECKING:
    from nearkin.plots.study import How, Source

__all__ = ["write_report"]


def write_report(
    data: "Source", path: str | os.PathLike[str], *, title: str | None = None, **how: "Unpack[How]"
) -> None:
    """Fit and test a model on a data set, or on an estimator's rows, and write what was found.

    `options`, `split` and `threads` are as for the plots. The file holds some of the rows.
    """
    # The server shares this package's templates, and must not wait for Matplotlib.
    from nearkin.io.atomic import atomic_path
    from nearkin.plots.study import Study
    from nearkin.report.findings import gather
    from nearkin.report.pages import environment

    with atomic_path(path) as temporary:
        report = gather(Study.of(data, **how), title)
        page = environment().get_template("report.html").render(vars(report))
        temporary.write_bytes(page.encode(errors="backslashreplace"))
