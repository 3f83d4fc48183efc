"""Turns the words of a command line into a command and its arguments, or into help."""

from argparse import ArgumentParser, Namespace, RawDescriptionHelpFormatter
from collections.abc import Iterable, Sequence
from textwrap import fill
from typing import Any, NoReturn

from nearkin import __version__
from nearkin.cli.commands import COMMANDS, Command
from nearkin.cli.options import Argument, Group
from nearkin.cli.terminal import say
from nearkin.errors import NearkinError

HELP_FLAGS = ("-h", "--help")
HELP_WIDTH = 78
HELP_INDENT = 26


def parse(arguments: Sequence[str]) -> tuple[Command, Namespace] | None:
    """The command to run, or None where help or the version was asked for and has been printed."""
    name, *rest = arguments or ["--help"]
    if name == "help" and rest:
        name, rest = rest[0], ["--help"]
    if name in ("help", *HELP_FLAGS):
        say(*overview())
        return None
    if name in ("-V", "--version"):
        say(f"nearkin {__version__}")
        return None
    if name not in COMMANDS:
        raise NearkinError(
            f'There is no command "{name}".{_guess(name, COMMANDS)}\n'
            f"The commands are {', '.join(COMMANDS)}."
        )
    command = COMMANDS[name]
    parser = _Parser(command)
    # Intermixed parsing lets DATA follow an option, but some Pythons lose "--" in it.
    read = parser.parse_known_args if "--" in rest else parser.parse_known_intermixed_args
    try:
        args, extra = read(rest)
    except SystemExit:  # Help has been printed.
        return None
    for word in extra:
        if word.startswith("-") and word != "-":
            flag = word.partition("=")[0]
            parser.error(f"{name} has no option {flag}.{_guess(flag, parser.flags)}")
        parser.error(f'"{word}" is one argument too many. Put quotes round a name with spaces')
    return command, args


def overview() -> list[str]:
    return [
        "Usage: nearkin COMMAND [ARGUMENTS] [OPTIONS]",
        "",
        "Exact k-nearest-neighbour classification that you can point at a real file.",
        "",
        "Commands:",
        *(f"  {command.name:10}{command.summary}" for command in COMMANDS.values()),
        "",
        "Options:",
        "  -h, --help     Show this, or after a command its own help",
        "  -V, --version  Show the version",
        "",
        "New here? Run: nearkin demo",
    ]


def usage(command: Command) -> str:
    """Such as "nearkin fit DATA -o MODEL [OPTIONS]"."""
    words = ["nearkin", command.name]
    for option in command.own:
        if not option.flags:
            form = {"+": "{}...", "?": "[{}]"}.get(option.details.get("nargs", ""), "{}")
            words.append(form.format(option.metavar))
        elif option.details.get("required"):
            words.append(f"{option.flags[0]} {option.metavar}")
    return " ".join([*words, "[OPTIONS]"])


class _Parser(ArgumentParser):
    def __init__(self, command: Command) -> None:
        super().__init__(
            prog=f"nearkin {command.name}",
            usage=usage(command),
            description=fill(f"{command.summary}. {command.about}", HELP_WIDTH),
            epilog=f"Example:\n  nearkin {command.example}",
            formatter_class=lambda prog: RawDescriptionHelpFormatter(prog, 2, HELP_INDENT),
            add_help=False,
            allow_abbrev=False,
        )
        self.flags: list[str] = []
        asking = Argument(" ".join(HELP_FLAGS), "show this help", action="help")
        for group in (Group("Arguments and options", [*command.own, asking]), *command.shared):
            about = group.about and fill(group.about, HELP_WIDTH - 2)
            section = self.add_argument_group(group.title, about)
            for option in group.options:
                details: dict[str, Any] = (
                    {"metavar": option.metavar} if option.metavar else {"action": "store_true"}
                )
                names = option.flags or [str(option.metavar).lower()]
                added = section.add_argument(*names, help=option.help, **details | option.details)
                self.flags += added.option_strings

    def error(self, message: str) -> NoReturn:
        message = message.replace("the following arguments are required:", f"{self.prog} needs")
        message = message.removeprefix("argument ").replace(": takes", " takes", 1)
        ending = "" if message.endswith((".", "?")) else "."
        raise NearkinError(f"{message}{ending}\nUsage: {self.usage}. See: {self.prog} --help")


def _guess(word: str, known: Iterable[str]) -> str:
    from difflib import get_close_matches

    return "".join(f" Did you mean {match}?" for match in get_close_matches(word, known, 1, 0.7))
