"""Files that hold many pictures or vectors in one array: IDX, as MNIST comes, and NumPy's."""

import io
import math
import os
import re
import struct
import zlib
from contextlib import ExitStack
from pathlib import Path
from typing import NamedTuple
from zipfile import ZipFile

import numpy as np

from nearkin.data import Array
from nearkin.errors import NearkinError
from nearkin.io.archive import GZIP_MAGIC, Folder, gunzip, open_zip, read_member, split_at_file
from nearkin.io.options import Source

IDX_TYPES = {8: "u1", 9: "i1", 11: ">i2", 12: ">i4", 13: ">f4", 14: ">f8"}
ROW_KEYS = ("x", "images", "image", "pictures", "vectors", "embeddings", "data", "arr_0")
LABEL_KEYS = ("y", "labels", "label", "target", "targets", "arr_1")


class Stack(NamedTuple):
    """The array of one file as it is stored, with its labels if these were asked for."""

    name: str
    where: str
    rows: Array
    labels: Array | None
    note: str


def starts_like_idx(head: bytes) -> bool:
    """Whether a file, gzipped or not, opens with IDX's two zeros, type and number of axes."""
    if head.startswith(GZIP_MAGIC):
        try:
            head = zlib.decompressobj(wbits=31).decompress(head, 4)
        except zlib.error:
            return False
    return len(head) >= 4 and head[:2] == b"\0\0" and head[2] in IDX_TYPES and 1 <= head[3] <= 4


def read_idx(folder: Folder, name: str, labelled: bool) -> Stack:
    """An IDX file of pictures. Its labels are in the file with "labels" in place of "images"."""
    where, array = folder.where(name), _idx_array(folder, name)
    if array.ndim == 1:
        raise NearkinError(f'{where}: holds labels only.\nPass the "images" file beside it.')
    if not labelled:
        return Stack(name, where, array, None, "Read as IDX.")
    stem = re.sub("idx[234]", "idx1", name.removesuffix(".gz").replace("images", "labels"))
    beside = next((n for n in (stem, f"{stem}.gz") if n != name and n in folder), None)
    if beside is None:
        raise NearkinError(
            f"{where}: its labels file is not beside it.\nKeep the two in one folder, named as in "
            "train-images-idx3-ubyte and train-labels-idx1-ubyte."
        )
    labels = _labels(_idx_array(folder, beside), len(array), folder.where(beside))
    return Stack(name, where, array, labels, f"Labels are from {beside}.")


def is_array_file(source: Source) -> bool:
    """Whether the path is that of an NPY or NPZ file, or of a part of one."""
    file = split_at_file(Path(source))[0]
    return file.suffix.lower() in (".npy", ".npz") and os.path.isfile(file)  # noqa: PTH113


def read_arrays(source: Source, labelled: bool) -> Stack:
    """The arrays X and y of an NPZ file, or of its part: "test" takes X_test and y_test.

    An NPY file is X, and y is the file beside it that is named in the same way.
    """
    file, part = split_at_file(Path(source))
    with ExitStack() as stack:
        if file.suffix.lower() == ".npy":
            keys = [path.stem for path in sorted(file.parent.glob("*.npy"))]
            part = next(iter(_by_part([file.stem], ROW_KEYS)), "")
            name, key, archive = file.name, file.stem, None
        else:
            archive = stack.enter_context(open_zip(file, str(file)))
            keys = [n.removesuffix(".npy") for n in archive.namelist() if n.endswith(".npy")]
            part, key = _find_part(file, keys, part.lower())
            name = f"{file.name}/{part}".rstrip("/")
        rows, where = _array(file, archive, key), f"{file}, array {key}"
        if not labelled:
            return Stack(name, where, rows, None, f"The rows are the array {key}.")
        if (label_key := _by_part(keys, LABEL_KEYS).get(part)) is None:
            wanted = f"y_{part}".rstrip("_")
            raise NearkinError(
                f"{file}: has no labels for the array {key}.\n"
                f"Save them {f'in it as {wanted}' if archive else f'beside it as {wanted}.npy'}."
            )
        labels = _array(file, archive, label_key)
    labels = _labels(labels, len(np.atleast_1d(rows)), f"{file}, array {label_key}")
    return Stack(
        name, where, rows, labels, f"Rows and labels are the arrays {key} and {label_key}."
    )


def _find_part(file: Path, keys: list[str], part: str) -> tuple[str, str]:
    """The part that is meant, and the key of its rows."""
    parts = _by_part(keys, ROW_KEYS)
    if not parts and len(keys) == 1:
        parts = {"": keys[0]}
    if not parts:
        raise NearkinError(
            f"{file}: has no array of pictures or vectors called X or images (it holds "
            f"{', '.join(keys) or 'nothing'}).\nUse np.savez(file, X=rows, y=labels)."
        )
    part = part or (next(iter(parts)) if len(parts) == 1 else "")
    if part not in parts:
        problem = f'has no part "{part}"' if part else "holds several sets of rows"
        choices = " or ".join(str(file / name) for name in parts)
        raise NearkinError(f"{file}: {problem}.\nName the one to read: {choices}")
    return part, parts[part]


def _idx_array(folder: Folder, name: str) -> Array:
    data = gunzip(folder.read(name), folder.where(name))
    if starts_like_idx(data[:4]) and len(data) >= (start := 4 + 4 * data[3]):
        shape, dtype = struct.unpack(f">{data[3]}I", data[4:start]), np.dtype(IDX_TYPES[data[2]])
        if len(data) - start == math.prod(shape) * dtype.itemsize > 0:
            return np.frombuffer(data, dtype, offset=start).reshape(shape).copy()
    raise NearkinError(
        f"{folder.where(name)}: is not a whole IDX file, as its length does not match its header.\n"
        "Download it again."
    )


def _by_part(keys: list[str], words: tuple[str, ...]) -> dict[str, str]:
    """The key for each part: X_train and train_images belong to "train", and X to ""."""
    found: dict[str, str] = {}
    for word in words:
        for key in keys:
            pattern = rf"{word}|{word}_(\w+)|(\w+)_{word}|{word}(train|test)|(train|test){word}"
            if match := re.fullmatch(pattern, key.lower()):
                found.setdefault("".join(match.groups("")), key)
    return found


def _array(file: Path, archive: ZipFile | None, key: str) -> Array:
    """An array in an NPZ file, or beside an NPY file."""
    try:
        if archive is None:
            data = file.with_stem(key).read_bytes()
        else:
            data = read_member(archive, archive.getinfo(f"{key}.npy"), str(file), -1)
    except OSError as error:
        raise NearkinError(f"Cannot read {file.with_stem(key)}: {error.strerror}.") from None
    try:
        return np.lib.format.read_array(io.BytesIO(data), allow_pickle=False)
    except (ValueError, MemoryError):
        raise NearkinError(
            f"{file}: the array {key} is damaged or holds Python objects, which are never loaded.\n"
            "Save it again as an array of numbers or strings."
        ) from None


def _labels(array: Array, count: int, where: str) -> Array:
    if array.ndim == 2 and array.shape[1] == 1:
        array = array[:, 0]
    elif array.ndim == 2 and np.isin(array, (0, 1)).all() and (array.sum(axis=1) == 1).all():
        array = array.argmax(axis=1)
    if array.shape != (count,):
        raise NearkinError(
            f"{where}: has shape {array.shape}, but there are {count:,} pictures or vectors.\n"
            "Give one label for each."
        )
    if array.dtype.kind == "f" and not np.isfinite(array).all():
        raise NearkinError(f"{where}: some labels are NaN.\nGive one label for each row.")
    if array.dtype.kind in "iu" or (array.dtype.kind == "f" and (array % 1 == 0).all()):
        return array.astype(np.int64)
    return array.astype(str)
