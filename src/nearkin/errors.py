"""The errors that nearkin raises on purpose, and the messages that they and its notes carry.

Library code never spells a flag or a keyword. It puts an `Option` in the message, and each front
end spells that in its own terms.
"""

from collections.abc import Callable
from typing import NamedTuple, Self


class Option(NamedTuple):
    """An option that a message points to, by its Python keyword, with the value to give it."""

    name: str
    value: str | int | float | bool | None = None

    def as_keyword(self) -> str:
        """The option as a Python caller writes it."""
        if self.value is None:
            return f"`{self.name}`"
        value = f'"{self.value}"' if isinstance(self.value, str) else self.value
        return f"`{self.name}={value}`"


class Message(str):
    """Text that mentions options, made of parts that are text, options or other messages.

    As a string it is worded for Python. Formatting or adding strings forgets the options, so
    extend a message with `Message("Test rows: ", message)`.
    """

    parts: tuple[str | Option, ...]

    def __new__(cls, *parts: str | Option) -> Self:
        flat = tuple(one for part in parts for one in getattr(part, "parts", [part]))
        message = super().__new__(cls, _joined(flat, Option.as_keyword))
        message.parts = flat
        return message

    @property
    def options(self) -> list[Option]:
        return [part for part in self.parts if isinstance(part, Option)]

    def spelled(self, spell: Callable[[Option], str]) -> str:
        """The text, with each option written by `spell`."""
        return _joined(self.parts, spell)


def _joined(parts: tuple[str | Option, ...], spell: Callable[[Option], str]) -> str:
    return "".join(spell(part) if isinstance(part, Option) else part for part in parts)


class NearkinError(ValueError):
    """A mistake that the user can mend. The message says where, what, and what to do.

    It takes the parts of a `Message`. `options` are those that may settle the mistake.
    """

    def __init__(self, *parts: str | Option) -> None:
        self.message = Message(*parts)
        super().__init__(self.message)

    @property
    def options(self) -> list[Option]:
        return self.message.options


def missing_extra(feature: str, extra: str) -> NearkinError:
    """The error for a feature that needs the packages of an optional extra."""
    return NearkinError(
        f'{feature} needs the "{extra}" extra.\n'
        f'In the nearkin folder, run: pip install ".[{extra}]"'
    )
