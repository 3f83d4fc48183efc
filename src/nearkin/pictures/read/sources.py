"""Reads pictures into a Dataset: one file, an IDX or NumPy array, or a folder or zip of files."""

import os
import posixpath
import re
from pathlib import Path

import numpy as np

from nearkin._util.text import format_list
from nearkin.data import Array, Dataset, Schema
from nearkin.errors import NearkinError
from nearkin.io.archive import (
    MAX_EXPANDED_BYTES,
    MIB,
    Folder,
    natural_order,
    open_source,
    split_at_file,
)
from nearkin.pictures.pixels import as_pictures, stack_pictures
from nearkin.pictures.read.arrays import (
    Stack,
    is_array_file,
    read_arrays,
    read_idx,
    starts_like_idx,
)
from nearkin.pictures.read.decode import MAGIC, SUFFIXES, decode_picture, starts_like_bitmap
from nearkin.pictures.read.labels import LIST_NAME, LIST_SPELLINGS, find_labels, label_array

__all__ = ["decode_picture", "is_pictures", "read_pictures"]

SCHEMA = Schema(pictures=True, label="label")
HEAD_BYTES = 4096
_IDX_NAME = re.compile(r".*images.idx[34].ubyte(\.gz)?")


def is_pictures(source: str | os.PathLike[str]) -> bool:
    """Whether `read_pictures` is the reader for this path, if only to say what is wrong with it."""
    file, inner = split_at_file(Path(source))
    if not os.path.isfile(file) and not os.path.isdir(file):  # noqa: PTH112, PTH113
        return False  # Missing, or a pipe, which a look at its first bytes would drain.
    if is_array_file(source):
        return True
    zipped = file.is_file() and file.suffix.lower() == ".zip"
    try:
        with open_source(Path(source)) as (folder, name):
            if name is not None:
                return (zipped or not inner) and _is_picture_file(folder, name)
            for name in folder.walk():
                if name.endswith(".parquet"):
                    return False
                if _is_picture_name(name) or (_is_text(name) and _is_picture_file(folder, name)):
                    return not any(folder.path.glob("*.parquet"))
    except NearkinError:
        return zipped
    return False


def read_pictures(
    source: str | os.PathLike[str], *, labelled: bool, encoding: str | None = None
) -> Dataset:
    """The pictures at a path, in natural order of their names, with their labels if `labelled`.

    `encoding` is that of the names in a zip.
    """
    if is_array_file(source):
        return stacked_pictures(read_arrays(source, labelled))
    with open_source(Path(source), encoding) as (folder, name):
        if name is None:
            names, notes = _list_pictures(folder)
        elif _IDX_NAME.fullmatch(name) or starts_like_idx(folder.read(name, HEAD_BYTES)):
            return stacked_pictures(read_idx(folder, name, labelled))
        else:
            names, notes = [name], []
        notes += folder.notes
        if not labelled:
            return Dataset(SCHEMA, _decode(folder, names), ids=np.array(names), notes=tuple(notes))
        labels, note = find_labels(folder, names, single=name is not None)
        if left_out := [name for name in names if name not in labels]:
            notes.append(
                f"Left out, as {LIST_NAME} gives no label: {format_list(left_out, 3, str)}."
            )
        names = [name for name in names if name in labels]
        y, merged = label_array([labels[name] for name in names])
        rows = _decode(folder, names)
        return Dataset(SCHEMA, rows, y, np.array(names), notes=(note, *merged, *notes))


def stacked_pictures(stack: Stack) -> Dataset:
    try:
        pictures = as_pictures(stack.rows)
    except NearkinError as error:
        raise NearkinError(f"{stack.where}: {error}") from None
    ids = np.array([f"{stack.name}#{index}" for index in range(len(pictures))])
    y, merged = stack.labels, list[str]()
    if y is not None and y.dtype.kind == "U":
        if "" in (labels := [label.strip() for label in y.tolist()]):
            raise NearkinError(f"{ids[labels.index('')]}: its label is empty.\nGive it one.")
        y, merged = label_array(labels)
    return Dataset(SCHEMA, pictures, y, ids, notes=(stack.note, *merged))


def _is_text(name: str) -> bool:
    return name.lower().endswith(".txt")


def _is_picture_name(name: str) -> bool:
    return name.lower().endswith(SUFFIXES) or _IDX_NAME.fullmatch(name) is not None


def _is_picture_file(folder: Folder, name: str) -> bool:
    if _is_picture_name(name):
        return True
    head = folder.read(name, HEAD_BYTES)
    return head.startswith(MAGIC) or starts_like_bitmap(head) or starts_like_idx(head)


def _list_pictures(folder: Folder) -> tuple[list[str], list[str]]:
    """The picture files of a folder, and a note on the other files."""
    files = sorted(folder.walk(), key=natural_order)
    texts = [name for name in files if _is_text(name)]
    pictures = {name for name in files if name.lower().endswith(SUFFIXES)}
    if any(_is_picture_file(folder, name) for name in texts):
        # Among bitmaps, a numbered text file is one too, so a broken one is named and not skipped.
        pictures.update(
            name
            for name in texts
            if re.search("[0-9]", posixpath.basename(name)) or _is_picture_file(folder, name)
        )
    if not pictures:
        if arrays := [folder.where(name) for name in files if _IDX_NAME.fullmatch(name)]:
            raise NearkinError(
                f"{folder.path}: holds IDX files.\nName the one to read: {' or '.join(arrays)}"
            )
        raise NearkinError(
            f"{folder.path}: holds no pictures.\n"
            "Pass a folder or zip of PNG, JPEG, BMP or WebP files, or of text bitmaps."
        )
    others = [n for n in files if n not in pictures and posixpath.basename(n) not in LIST_SPELLINGS]
    notes = [f"Skipped, as not pictures: {format_list(others, 3, str)}."] if others else []
    return [name for name in files if name in pictures], notes


def _decode(folder: Folder, names: list[str]) -> Array:
    pictures, size = [], 0
    for name in names:
        pictures.append(decode_picture(folder.read(name), folder.where(name)))
        if (size := size + pictures[-1].size) > MAX_EXPANDED_BYTES:
            raise NearkinError(
                f"{folder.path}: its pictures expand past the limit of "
                f"{MAX_EXPANDED_BYTES // MIB:,} MiB.\nPass fewer at a time, or smaller copies."
            )
    return stack_pictures(pictures)
