"""Saves a model to its file, and loads it again."""

from __future__ import annotations

from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING

from nearkin.errors import NearkinError
from nearkin.model.file import container
from nearkin.model.file.container import Source

if TYPE_CHECKING:
    from nearkin.model.model import Model


def save(model: Model, path: Source) -> None:
    """Write the model, its training rows included, to one file."""
    from nearkin.model.file.layout import to_state

    container.write(path, *to_state(model))


def load(path: Source, threads: int | None = None, mapped: bool = True) -> Model:
    """Open a model. A large one is mapped into memory, unless `mapped` is false."""
    with container.opened(path, mapped) as (version, header, arrays):
        # Imported here, so that the checksum of a large file is verified while Numba loads.
        from nearkin.model.file.layout import from_state
        from nearkin.model.file.migration import migrate

        migrate(version, header, arrays)
        return from_state(header, arrays, threads)


def update(path: Source, change: Callable[[Model], Model], threads: int | None = None) -> Model:
    """Replace a saved model by `change(model)`. Writers take turns, so no rows are lost."""
    from filelock import FileLock

    target = Path(path).resolve()
    if not target.is_file():
        load(path)
    lock = FileLock(target.with_name(f".{target.name}.lock"))
    try:
        lock.acquire()
    except OSError as error:
        raise NearkinError(f"Cannot change {path}: {error.strerror}.") from error
    try:
        model = change(load(path, threads, mapped=False))
        save(model, path)
        return model
    finally:
        lock.release()
