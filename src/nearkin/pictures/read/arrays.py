"""Files that hold many pictures in one array: IDX, as MNIST comes, and NumPy's NPZ."""

import io
import math
import re
import struct
import zlib
from pathlib import Path
from typing import NamedTuple
from zipfile import ZipFile

import numpy as np

from nearkin.data import Array
from nearkin.errors import NearkinError
from nearkin.io.archive import GZIP_MAGIC, Folder, gunzip, open_zip, read_member
from nearkin.pictures.pixels import as_pictures

IDX_TYPES = {8: "u1", 9: "i1", 11: ">i2", 12: ">i4", 13: ">f4", 14: ">f8"}
PICTURE_KEYS = ("x", "images", "image", "pictures", "data", "arr_0")
LABEL_KEYS = ("y", "labels", "label", "target", "targets", "arr_1")


class Stack(NamedTuple):
    """The pictures of one file, with their labels if these were asked for."""

    name: str
    pictures: Array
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
    pictures = _pictures(array, where)
    if not labelled:
        return Stack(name, pictures, None, "Read as IDX.")
    stem = re.sub("idx[234]", "idx1", name.removesuffix(".gz").replace("images", "labels"))
    beside = next((n for n in (stem, f"{stem}.gz") if n != name and n in folder), None)
    if beside is None:
        raise NearkinError(
            f"{where}: its labels file is not beside it.\nKeep the two in one folder, named as in "
            "train-images-idx3-ubyte and train-labels-idx1-ubyte."
        )
    labels = _labels(_idx_array(folder, beside), len(pictures), folder.where(beside))
    return Stack(name, pictures, labels, f"Labels are from {beside}.")


def read_npz(file: Path, part: str, labelled: bool) -> Stack:
    """The arrays X and y of an NPZ file, or of its part: "test" takes X_test and y_test."""
    with open_zip(file, str(file)) as archive:
        keys = [name.removesuffix(".npy") for name in archive.namelist() if name.endswith(".npy")]
        parts, label_parts = _by_part(keys, PICTURE_KEYS), _by_part(keys, LABEL_KEYS)
        if not parts and len(keys) == 1:
            parts = {"": keys[0]}
        if not parts:
            raise NearkinError(
                f"{file}: has no array of pictures called X or images (it holds "
                f"{', '.join(keys) or 'nothing'}).\nUse np.savez(file, X=pictures, y=labels)."
            )
        part = part.lower() or (next(iter(parts)) if len(parts) == 1 else "")
        if part not in parts:
            problem = f'has no part "{part}"' if part else "holds several sets of pictures"
            choices = " or ".join(str(file / name) for name in parts)
            raise NearkinError(f"{file}: {problem}.\nName the one to read: {choices}")
        name, key = f"{file.name}/{part}".rstrip("/"), parts[part]
        pictures = _pictures(_npz_array(archive, key, file), f"{file}, array {key}")
        if not labelled:
            return Stack(name, pictures, None, f"Pictures are the array {key}.")
        if (label_key := label_parts.get(part)) is None:
            raise NearkinError(
                f"{file}: has no labels for the array {key}.\n"
                f"Save them in it as {f'y_{part}'.rstrip('_')}."
            )
        labels = _npz_array(archive, label_key, file)
    labels = _labels(labels, len(pictures), f"{file}, array {label_key}")
    return Stack(
        name, pictures, labels, f"Pictures and labels are the arrays {key} and {label_key}."
    )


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


def _npz_array(archive: ZipFile, key: str, file: Path) -> Array:
    data = read_member(archive, archive.getinfo(f"{key}.npy"), str(file), -1)
    try:
        return np.lib.format.read_array(io.BytesIO(data), allow_pickle=False)
    except (ValueError, MemoryError):
        raise NearkinError(
            f"{file}: the array {key} is damaged or holds Python objects, which are never loaded.\n"
            "Save it again as an array of numbers or strings."
        ) from None


def _pictures(array: Array, where: str) -> Array:
    try:
        return as_pictures(array)
    except NearkinError as error:
        raise NearkinError(f"{where}: {error}") from None


def _labels(array: Array, count: int, where: str) -> Array:
    if array.ndim == 2 and array.shape[1] == 1:
        array = array[:, 0]
    elif array.ndim == 2 and np.isin(array, (0, 1)).all() and (array.sum(axis=1) == 1).all():
        array = array.argmax(axis=1)
    if array.shape != (count,):
        raise NearkinError(
            f"{where}: has shape {array.shape}, but there are {count:,} pictures.\n"
            "Give one label for each picture."
        )
    if array.dtype.kind == "f" and not np.isfinite(array).all():
        raise NearkinError(f"{where}: some labels are NaN.\nGive one label for each picture.")
    if array.dtype.kind in "iu" or (array.dtype.kind == "f" and (array % 1 == 0).all()):
        return array.astype(np.int64)
    return array.astype(str)
