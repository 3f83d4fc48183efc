"""The bytes of a model file: a JSON header and plain arrays, under one checksum.

Nothing in a file can name code to run. The layout is described in docs/model-file.md.
"""

import json
import math
import os
import struct
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np
from xxhash import xxh3_128

from nearkin._util.checks import require
from nearkin.data import Array
from nearkin.errors import NearkinError
from nearkin.io.atomic import atomic_path, start_flush

MAGIC = b"\x89NEARKIN"
FORMAT_VERSION = 3
# The magic bytes, the format version, the header's length and the whole file's length.
PREFIX = struct.Struct("<8sQQQ")
ALIGNMENT = 64
CHECKSUM_BYTES = 16
PIECE_BYTES = 1 << 20  # Written at a time: a piece stays in the cache after it is hashed.
# Booleans, integers, floats, text, bytes, dates and durations: nothing that holds a pointer.
PLAIN_KINDS = "biufUSMm"

Source = str | os.PathLike[str]


def is_model_file(path: Source) -> bool:
    """Whether the path is named like a model file, or begins like one."""
    if Path(path).suffix == ".nearkin":
        return True
    try:
        if not Path(path).is_file():
            return False
        with Path(path).open("rb") as file:
            return file.read(len(MAGIC)) == MAGIC
    except OSError:
        return False


def write(path: Source, header: dict[str, Any], arrays: dict[str, Array]) -> None:
    """Write the file whole, or leave what was there."""
    blocks: list[memoryview] = []
    table, size = {}, 0
    for name, array in arrays.items():
        array = np.ascontiguousarray(array, dtype=array.dtype.newbyteorder("<"))
        table[name] = {"dtype": array.dtype.str, "shape": array.shape, "offset": size}
        blocks += [array.reshape(-1).view(np.uint8).data, _padding(array.nbytes).data]
        size += array.nbytes + len(blocks[-1])
    text = json.dumps({**header, "arrays": table}, default=_plain_value).encode()
    text += b" " * len(_padding(PREFIX.size + len(text)))
    total = PREFIX.size + len(text) + size + CHECKSUM_BYTES
    checksum = xxh3_128()
    with atomic_path(path) as temporary, temporary.open("wb") as file:
        for block in [
            memoryview(PREFIX.pack(MAGIC, FORMAT_VERSION, len(text), total) + text),
            *blocks,
        ]:
            for at in range(0, len(block), PIECE_BYTES):
                piece = block[at : at + PIECE_BYTES]
                checksum.update(piece)
                file.write(piece)
                if len(piece) == PIECE_BYTES:
                    start_flush(file, PIECE_BYTES)
        file.write(checksum.digest())


def read(path: Source) -> tuple[int, dict[str, Any], dict[str, Array]]:
    """The version, header and arrays of a file, in memory, where no later change to it reaches."""
    try:
        with Path(path).open("rb") as file:
            size = os.fstat(file.fileno()).st_size
            _check_prefix(Path(path), file.read(PREFIX.size), size)
            content = np.empty(size, np.uint8).data  # Unlike a bytearray, it is not zeroed first.
            file.seek(0)
            file.readinto(content)
    except OSError as error:
        raise NearkinError(f"Cannot read the model {path}: {error.strerror}.") from error
    with reporting_damage(path):
        body = content[:-CHECKSUM_BYTES]
        require(xxh3_128(body).digest() == content[-CHECKSUM_BYTES:])
        _, version, length, _ = PREFIX.unpack_from(body)
        start = PREFIX.size + length
        header = json.loads(bytes(body[PREFIX.size : start]))
        table = header.pop("arrays")
        arrays = {name: _array(body[start:], **entry) for name, entry in table.items()}
    return version, header, arrays


@contextmanager
def reporting_damage(path: Source) -> Iterator[None]:
    """Report any error that the content of a file can cause in the block as damage to it."""
    try:
        yield
    except (
        ValueError,
        TypeError,
        LookupError,
        AttributeError,
        ArithmeticError,
        RecursionError,
    ) as error:
        raise NearkinError(
            f"{path} is damaged.\nRestore it from a copy, or fit the model again."
        ) from error


def _check_prefix(path: Path, prefix: bytes, size: int) -> None:
    if not prefix.startswith(MAGIC):
        raise NearkinError(
            f"{path} is {'not a nearkin model' if size else 'empty'}.\n"
            "Make a model with: nearkin fit DATA -o MODEL"
        )
    _, version, _, total = PREFIX.unpack(prefix.ljust(PREFIX.size, b"\xff"))
    if len(prefix) == PREFIX.size and version > FORMAT_VERSION:
        raise NearkinError(
            f"{path} has format version {version}, and this nearkin reads up to version "
            f"{FORMAT_VERSION}.\nIt was saved by a newer nearkin: upgrade to open it."
        )
    if size != total:
        raise NearkinError(
            f"{path} is {'truncated' if size < total else 'damaged'}: it has the wrong length.\n"
            "Copy it again, or fit the model again."
        )


def _array(data: memoryview, dtype: str, shape: list[int], offset: int) -> Array:
    if np.dtype(dtype).kind not in PLAIN_KINDS or min(shape) < 0:
        raise ValueError(dtype)
    return np.frombuffer(data, dtype, math.prod(shape), offset).reshape(shape)


def _plain_value(value: object) -> object:
    return value.item() if isinstance(value, np.generic) else str(value)


def _padding(size: int) -> Array:
    return np.zeros(-size % ALIGNMENT, dtype=np.uint8)
