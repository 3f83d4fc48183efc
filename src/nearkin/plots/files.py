"""Writes a figure as PNG, SVG or PDF."""

import io
import os
import warnings
from pathlib import Path
from typing import Any

from matplotlib import rc_context
from matplotlib.figure import Figure

from nearkin.errors import NearkinError
from nearkin.io.atomic import atomic_path

DOTS_PER_INCH = 160
# Each format, with the metadata to leave out so that the same figure gives the same bytes.
FORMATS: dict[str, dict[str, Any]] = {
    "png": {},
    "svg": {"Date": None},
    "pdf": {"CreationDate": None},
}


def check_path(path: str | os.PathLike[str]) -> str:
    """The format that the file name asks for. Call it first, to fail before any work is done."""
    form = Path(path).suffix.lower().removeprefix(".")
    if form not in FORMATS:
        raise NearkinError(
            f"{path}: a plot is written as PNG, SVG or PDF.\n"
            "End the file name with .png, .svg or .pdf."
        )
    return form


def render(figure: Figure, form: str) -> bytes:
    """The bytes of the figure in one of `FORMATS`."""
    buffer = io.BytesIO()
    with rc_context({"svg.hashsalt": "nearkin"}), warnings.catch_warnings():
        # Letters that no font has were named once already, when the figure was made.
        warnings.filterwarnings("ignore", "Glyph .* missing from")
        figure.savefig(buffer, format=form, dpi=DOTS_PER_INCH, metadata=FORMATS[form])
    return buffer.getvalue()


def save(figure: Figure, path: str | os.PathLike[str]) -> None:
    """Write the figure in the format that the name ends with. A failure leaves the old file."""
    content = render(figure, check_path(path))
    with atomic_path(path) as temporary:
        temporary.write_bytes(content)
