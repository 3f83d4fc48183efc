"""The template set-up that the report and the server's pages share."""

import math
from functools import partial
from pathlib import Path

import numpy as np
from jinja2 import Environment, FileSystemLoader, StrictUndefined

from nearkin import __version__
from nearkin._util.text import EXCERPT, clipped, pluralize
from nearkin.data import Floats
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
        excerpt=partial(clipped, most=EXCERPT),
        quantity=quantity,
        share=share,
        whole="{:,.0f}".format,
    )
    return pages


def cell(value: object) -> str:
    """A cell, label or id. A page has room for a large number's whole digits, and two more."""
    large = isinstance(value, float) and 1e4 <= abs(value) < 1e15
    return f"{value:.2f}".rstrip("0").rstrip(".") if large else cell_text(value)


def decimals_for(size: float, digits: int = 3) -> int:
    """The decimal places that show this many digits of a number of this size."""
    return max(0, digits - 1 - math.floor(math.log10(abs(size)))) if size else 0


def label_decimals(labels: Floats) -> int:
    """The decimal places that tell values of a quantity apart, however far from 0 they lie."""
    low, high = np.quantile(labels, [0.05, 0.95])
    places = decimals_for(high - low or np.ptp(labels))
    # More places than the labels have would claim too much, but a mean of whole numbers needs one.
    return next((n for n in range(1, places) if (labels.round(n) == labels).all()), places)


def quantity(value: float, decimals: int) -> str:
    """A predicted quantity to these decimal places, or to three digits if that takes more."""
    decimals = max(decimals, decimals_for(value))
    if decimals > 12 or abs(value) >= 1e15:
        return f"{value:.6g}"
    text = f"{value:.{decimals}f}"
    return text.rstrip("0").rstrip(".") if decimals else text


def share(part: float | None) -> str:
    """A share to a tenth of a per cent, which is never rounded into none or all."""
    if part is None:
        return "–"
    if 0 < part < 0.0005 or 0.9995 <= part < 1:
        return "<0.1%" if part < 0.5 else ">99.9%"
    return f"{part:.1%}"
