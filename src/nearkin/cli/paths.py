"""The files that a command line names: wildcards, names for pictures, and safe outputs."""

import glob
import os
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

import numpy as np

from nearkin.data import Dataset
from nearkin.errors import NearkinError
from nearkin.io.archive import natural_order
from nearkin.io.atomic import atomic_path, refuse_overwrite
from nearkin.io.write import TABLE_EXTENSIONS

STDIN = "-"


def expand_wildcards(arguments: Iterable[str]) -> list[str]:
    """The paths that arguments stand for, where the shell has left their wildcards alone."""
    paths = []
    for given in arguments:
        if not given:
            raise NearkinError("A file name is empty.\nGive the path of the file.")
        path = given if os.path.lexists(given) else os.path.expanduser(given)  # noqa: PTH111
        if os.path.lexists(path) or not {"*", "?"} & set(path):
            paths.append(path)
        # Only * and ? are wildcards: a bracket is far more often part of a folder's name.
        elif found := glob.glob(path.replace("[", "[[]"), recursive=True):  # noqa: PTH207
            paths += sorted(found, key=natural_order)
        else:
            raise NearkinError(f"No file matches {given}.\nCheck the folder and the spelling.")
    return paths


def single_path(argument: str) -> str:
    """The single path that an argument stands for."""
    first, *others = expand_wildcards([argument])
    if others:
        raise NearkinError(
            f"{argument} matches {len(others) + 1:,} files, and one is wanted here.\n"
            "Name one file, or the folder that holds the pictures."
        )
    return first


def check_output(output: str | None, inputs: Iterable[str | None]) -> None:
    """Refuse, before any slow work, an output that cannot be written or is part of the input."""
    if output is None:
        return
    if output in ("", STDIN):
        raise NearkinError(f'"{output}" is not a file to write.\nGive the output a name.')
    sources = ["/dev/stdin" if source == STDIN else source for source in inputs if source]
    refuse_overwrite(output, [*sources, *_read_with(Path(output), sources)])
    with suppress(_OnlyTrying), atomic_path(output):
        raise _OnlyTrying


def check_model_output(output: str, inputs: Iterable[str]) -> None:
    """As `check_output`. A table's name is a slip, which would cost the table if there is one."""
    check_output(output, inputs)
    if output.lower().endswith(TABLE_EXTENSIONS):
        raise NearkinError(
            f"{output} is the name of a table, and a model is written here.\n"
            "Give it a name that ends in .nearkin."
        )


def named_by_path(data: Dataset, source: str, among_others: bool) -> Dataset:
    """Pictures named so that those of different arguments can be told apart.

    A file is named by its path as given. What a folder or zip holds is named from there on, with
    the path in front if there are other arguments.
    """
    if not data.schema.picture_files or data.ids is None:
        return data
    path = Path(source)
    if data.ids.tolist() == [path.name] and not path.is_dir():
        return replace(data, ids=np.array([source]))
    if not among_others:
        return data
    # The pictures of an array file are already called after it, as in "digits.npz#3".
    folder = path.parent if str(data.ids[0]).startswith(path.name) and path.is_file() else path
    return replace(data, ids=np.array([str(folder / name) for name in data.ids.tolist()], object))


class _OnlyTrying(Exception):
    """Abandons a trial write."""


def _read_with(file: Path, sources: list[str]) -> list[Path]:
    """The file, if it is a picture or the labels that come with one of the sources."""
    if not os.path.isfile(file):  # noqa: PTH113 (Path.is_file may raise)
        return []
    from nearkin.pictures.read.labels import LIST_NAME
    from nearkin.pictures.read.sources import is_pictures

    real = file.resolve()
    for source in (Path(source).resolve() for source in sources):
        inside, beside = source in real.parents, source.parent == real.parent
        labels = file.name == LIST_NAME or ("labels" in file.name and "idx1" in file.name)
        if (inside and is_pictures(file)) or (
            (inside or beside) and labels and is_pictures(source)
        ):
            return [file]
    return []
