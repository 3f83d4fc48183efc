"""The template set-up that the report and the server's pages share."""

from pathlib import Path

from jinja2 import Environment, FileSystemLoader, StrictUndefined

from nearkin import __version__
from nearkin._util.text import pluralize
from nearkin.model.explanation import cell_text, percent

TEMPLATES = Path(__file__).with_name("templates")


def environment(*folders: Path) -> Environment:
    """Templates from these folders and the shared one, with every value escaped."""
    pages = Environment(
        loader=FileSystemLoader([*folders, TEMPLATES]),
        autoescape=True,
        undefined=StrictUndefined,
        lstrip_blocks=True,
    )
    pages.globals["version"] = __version__
    pages.filters.update(
        cell=cell,
        chance=percent,
        counted=pluralize,
        share=share,
        whole="{:,.0f}".format,
    )
    return pages


def cell(value: object) -> str:
    """A cell, label or id. A page has room for all the whole digits of a large number."""
    large = isinstance(value, float) and 1e5 <= abs(value) < 1e15
    return f"{value:.0f}" if large else cell_text(value)


def share(part: float | None) -> str:
    """A share to a tenth of a per cent, which is never rounded into none or all."""
    if part is None:
        return "–"
    if 0 < part < 0.0005 or 0.9995 <= part < 1:
        return "<0.1%" if part < 0.5 else ">99.9%"
    return f"{part:.1%}"
