"""An open file as every format sees it: as bytes, or as decoded text."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import cached_property
from itertools import chain, islice
from pathlib import Path

from nearkin.errors import NearkinError
from nearkin.io.header import Expected
from nearkin.io.options import ReadOptions
from nearkin.io.stream import Stream, joined, text_blocks


@dataclass
class Input:
    """`stream.start` and `first_block` may be looked at freely. The content can be read once."""

    stream: Stream
    options: ReadOptions = field(default_factory=ReadOptions)
    expected: Expected = field(default_factory=Expected)
    # None for standard input or a pipe.
    path: Path | None = None
    # Whether the caller holds one chunk at a time, so that no limit on size applies.
    streamed: bool = False
    notes: list[str] = field(default_factory=list)

    @property
    def where(self) -> str:
        return self.stream.where

    @cached_property
    def _blocks(self) -> Iterator[bytes]:
        return text_blocks(self.stream, self.options.encoding, self.notes)

    @cached_property
    def first_block(self) -> bytes:
        """The start of the text as UTF-8, in whole lines. Of a short file, it is all."""
        first = joined(islice(self._blocks, 1), self.where)
        if len(first) <= 2**20:
            # A last line without an end comes as a second block.
            first = joined(chain([first], islice(self._blocks, 1)), self.where)
        if not first or first.isspace():
            raise NearkinError(
                f"{self.where} is empty.\nCheck that the export or download finished."
            )
        return first

    def blocks(self) -> Iterator[bytes]:
        """The whole text as UTF-8, in blocks of whole lines."""
        return chain([self.first_block], self._blocks)

    def text(self) -> str:
        return joined(self.blocks(), self.where).decode()


def content_lines(text: str, comment: str | tuple[str, ...]) -> Iterator[tuple[int, str]]:
    """The number and content of each line that is neither blank nor a comment."""
    for line, content in enumerate(text.split("\n"), 1):
        if (content := content.strip()) and not content.startswith(comment):
            yield line, content
