"""Bytes from a file, gzip or standard input, as blocks of whole UTF-8 lines."""

from __future__ import annotations

import codecs
import io
from collections.abc import Iterable, Iterator
from itertools import chain
from typing import Any, BinaryIO

import numpy as np

from nearkin.errors import NearkinError, Option
from nearkin.io.archive import GZIP_MAGIC, explained, gunzip_blocks
from nearkin.io.encoding import TEXT_ENCODINGS, detect_encoding

# Blocks of 2 to 16 MB read a 1,000,000 x 20 CSV equally fast; the small ones keep memory flat.
BLOCK_BYTES = 4 * 2**20
MAX_LINE_BYTES = 64 * 2**20


class Stream(io.RawIOBase):
    """A binary source whose first bytes are known, and which counts what has been read."""

    def __init__(self, file: BinaryIO, where: str, size: int | None) -> None:
        self.file, self.where, self.size = file, where, size
        self.start = self._unread = file.read(8)
        self.position = 0

    def read(self, size: Any = -1) -> bytes:
        held = self._unread if size < 0 else self._unread[:size]
        self._unread = self._unread[len(held) :]
        data = held + self.file.read(size - len(held) if size >= 0 else -1)
        self.position += len(data)
        return data

    def tell(self) -> int:
        return self.position

    @property
    def done(self) -> float | None:
        return min(1.0, self.position / self.size) if self.size else None

    def pieces(self) -> Iterator[bytes]:
        """The content, unpacked if it is gzip."""
        if self.start.startswith(GZIP_MAGIC):
            yield from gunzip_blocks(self, self.where, BLOCK_BYTES, streamed=True)
        else:
            with explained(self.where):
                yield from iter(lambda: self.read(BLOCK_BYTES), b"")


def text_blocks(stream: Stream, encoding: str | None, notes: list[str]) -> Iterator[bytes]:
    """The text as UTF-8, in blocks that end with a whole line. Every line end becomes LF."""
    pieces = stream.pieces()
    first = next(pieces, b"")
    encoding = encoding or detect_encoding(first, TEXT_ENCODINGS, stream.where, notes)
    return _whole_lines(_recoded(chain([first], pieces), encoding), stream.where)


class Undecodable(Exception):
    """Bytes that the encoding forbids, after the lines that have been handed over."""


def _recoded(pieces: Iterable[bytes], encoding: str) -> Iterator[bytes]:
    decoder = codecs.getincrementaldecoder(encoding)()
    unchanged = codecs.lookup(encoding).name == "utf-8"
    for piece in chain(pieces, [b""]):
        if unchanged and piece.isascii() and not decoder.getstate()[0]:
            yield piece
            continue
        try:
            yield decoder.decode(piece, final=not piece).encode()
        except UnicodeError as error:
            yield piece[: getattr(error, "start", 0)].decode(encoding, "ignore").encode()
            raise Undecodable(encoding) from None


def _whole_lines(pieces: Iterable[bytes], where: str) -> Iterator[bytes]:
    rest = b""
    started = after_return = False
    for piece in pieces:
        if not piece:
            continue
        if not started:
            piece, started = piece.removeprefix(codecs.BOM_UTF8), True
        if after_return:
            piece = piece.removeprefix(b"\n")
        after_return = piece.endswith(b"\r")
        if b"\r" in piece:
            piece = _line_feeds(piece)
        if end := piece.rfind(b"\n") + 1:
            yield b"".join((rest, memoryview(piece)[:end]))
            rest = piece[end:]
        elif len(rest := rest + piece) > MAX_LINE_BYTES:
            raise NearkinError(
                f"{where} has a line of over {MAX_LINE_BYTES >> 20} MiB, which is the limit.\n"
                "Put each row on a line of its own."
            )
    # Old Windows programs end a file with Ctrl-Z.
    if rest := rest.removesuffix(b"\x1a"):
        yield rest + b"\n"


def _line_feeds(piece: bytes) -> bytes:
    codes = np.frombuffer(piece, np.uint8)
    after = codes.take(np.flatnonzero(codes == 13) + 1, mode="clip")
    if (after == 10).all():
        return piece.replace(b"\r", b"")  # One byte is found far sooner than a pair.
    return piece.replace(b"\r\n", b"\n").replace(b"\r", b"\n")


def undecodable(where: str, line: int, error: Undecodable) -> NearkinError:
    return NearkinError(
        f"{where}, line {line}: these bytes are not {error.args[0]} text.\nPass ",
        Option("encoding"),
        " with the file's encoding, such as cp1252, gbk or utf-16.",
    )


def joined(blocks: Iterable[bytes], where: str) -> bytes:
    """The blocks as one, or an error that gives the line of any undecodable bytes."""
    held: list[bytes] = []
    try:
        for block in blocks:
            held.append(block)
    except Undecodable as error:
        raise undecodable(where, sum(b.count(b"\n") for b in held) + 1, error) from None
    return b"".join(held)
