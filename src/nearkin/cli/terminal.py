"""All that the commands print. Text goes out as text: never as markup or control codes."""

import os
import re
import stat
import sys
from contextlib import suppress
from typing import TextIO

from nearkin._util.text import printable, quote
from nearkin.errors import Message, Option

_BARE_WORD = r"\w[\w.\-]*"
# The flags that are not their Python keyword with dashes.
_FLAGS = {"k": "-k", "costs": "--cost", "to_dict": "--json", "neighbours": "--show-neighbours"}


def as_flags(text: str) -> str:
    """The text, with any option that it mentions spelled as a flag."""
    return text.spelled(flag) if isinstance(text, Message) else text


def flag(option: Option) -> str:
    """An option as it is typed on the command line."""
    name = _FLAGS.get(option.name, f"--{option.name.replace('_', '-')}")
    if option.value is None or isinstance(option.value, bool):
        return f"--no{name[1:]}" if option.value is False else name
    value = str(option.value)
    return f"{name} {value if re.fullmatch(_BARE_WORD, value) else quote(value)}"


def say(*lines: str) -> None:
    """Print lines of the result."""
    for line in lines:
        print(printable(as_flags(line)))


def say_json(result: object) -> None:
    import json

    print(json.dumps(_with_flags(result), indent=2, default=str))


def _with_flags(value: object) -> object:
    if isinstance(value, dict):
        return {key: _with_flags(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return list(map(_with_flags, value))
    return as_flags(value) if isinstance(value, str) else value


def note(*lines: str, end: str = "\n") -> None:
    """Print lines that are not the result. The work goes on even if nobody reads them."""
    with suppress(OSError):  # The next write, or the flush at the end, reports it.
        sys.stdout.flush()
    with suppress(OSError):
        for line in lines:
            print(printable(as_flags(line)), end=end, file=sys.stderr, flush=True)


def has_room_for_a_bar(printing: bool) -> bool:
    """There is no bar among results that a command is `printing`, unless they go to a file: a pipe
    may well end on the same screen.
    """
    return not printing or _is_file(sys.stdout)


def _is_file(stream: TextIO) -> bool:
    try:
        return stat.S_ISREG(os.fstat(stream.fileno()).st_mode)
    except OSError:
        return False
