"""Saves a model to its file, and loads it again."""

from __future__ import annotations

from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from typing import TYPE_CHECKING

from nearkin.io.atomic import sole_writer
from nearkin.model.file import container
from nearkin.model.file.container import Source

if TYPE_CHECKING:
    from nearkin.model.model import Model


def save(model: Model, path: Source) -> None:
    """Write the model, its training rows included, to one file, after any other writer of it."""
    from nearkin.model.file.layout import to_state

    state = to_state(model)
    with sole_writer(path):
        container.write(path, *state)


def load(path: Source, threads: int | None = None) -> Model:
    """Read a model, which then owes nothing to its file."""
    with ThreadPoolExecutor(1) as pool:
        reading = pool.submit(container.read, path)
        # Imported here, so that a large file is read while Numba loads.
        from nearkin.model.file.layout import from_state
        from nearkin.model.file.migration import migrate

    version, header, arrays = reading.result()
    with container.reporting_damage(path):
        migrate(version, header, arrays)
        return from_state(header, arrays, threads)


def update(path: Source, change: Callable[[Model], Model], threads: int | None = None) -> Model:
    """Replace a saved model by `change(model)`. Other writers wait, so no rows are lost."""
    from nearkin.model.file.layout import to_state

    with sole_writer(path):
        model = change(load(path, threads))
        container.write(path, *to_state(model))
    return model
