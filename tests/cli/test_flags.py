import ast
import json
import re
from pathlib import Path

import pytest

import nearkin as package
from nearkin.cli.commands import COMMANDS
from nearkin.cli.terminal import flag
from nearkin.errors import Option

SOURCE = Path(package.__file__).parent
KEYWORD = re.compile(r"`[a-z_]+(=[^`]*)?`")


def library_nodes():
    for path in sorted(SOURCE.rglob("*.py")):
        if not path.is_relative_to(SOURCE / "cli"):
            for node in ast.walk(ast.parse(path.read_text(encoding="utf-8"))):
                yield path.relative_to(SOURCE), node


def test_no_library_file_spells_a_flag():
    spelled = [
        f"{path}:{node.lineno}"
        for path, node in library_nodes()
        if isinstance(node, ast.Constant)
        and re.search(r"(?<![\w-])(--[a-z]|-k\b)", str(node.value))
    ]
    assert spelled == []


def test_every_option_that_the_library_names_has_a_flag():
    groups = [g for c in COMMANDS.values() for g in (c.own, *(s.options for s in c.shared))]
    flags = {name for group in groups for argument in group for name in argument.flags}
    named = {
        node.args[0].value
        for _, node in library_nodes()
        if isinstance(node, ast.Call) and ast.unparse(node.func) == "Option"
        if isinstance(node.args[0], ast.Constant)
    }
    assert "encoding" in named
    named.remove("columns")  # Of plots.pairs, which only Python can pass.
    assert {n for n in named if not {flag(Option(n)), flag(Option(n, False))} & flags} == set()


@pytest.mark.parametrize(
    ("option", "typed"),
    [
        (Option("k", 3), "-k 3"),
        (Option("class_weight", "balanced"), "--class-weight balanced"),
        (Option("header", False), "--no-header"),
        (Option("neighbours", True), "--show-neighbours"),
        (Option("label", "net pay"), '--label "net pay"'),
    ],
)
def test_an_option_is_spelled_as_it_is_typed(option, typed):
    assert flag(option) == typed


@pytest.fixture
def noise(write):
    """noise.csv draws a note and a warning that mention options, and test.csv a note of its own."""
    rows = [(n * 7 % 11, n * 5 % 13, "ab"[n % 2]) for n in range(40)]
    lines = "".join(f"{x},{y},{kind}\n" for x, y, _ in rows for kind in "ab")
    write("noise.csv", f"x,y,kind\n{lines}")
    Path("test.csv").write_bytes(
        f"x,y,kind,town\n{lines}".replace("a\n", "a,Besançon été\n")
        .replace("b\n", "b,Orléans à côté\n")
        .encode("cp1252")
    )


def test_notes_and_warnings_show_flags_in_text_and_in_json(nearkin, noise):
    line = "evaluate noise.csv --test test.csv"
    text, data = nearkin(line), nearkin(f"{line} --json")
    assert re.search("Warning: .*--label", text.out) and re.search("Warning: .*--label", data.err)
    assert re.search("Test rows: .*--encoding", text.err)
    result = json.loads(data.out)
    assert "--label" in result["notes"][0] and "--label" in result["warnings"][0]
    assert not KEYWORD.search(text.out + text.err + data.out + data.err)


def test_the_notes_of_several_files_show_flags(nearkin, noise):
    nearkin("fit noise.csv --preset book -o m.nearkin")
    assert re.search("test.csv: .*--encoding", nearkin("predict m.nearkin noise.csv test.csv").err)


def test_a_report_shows_flags_from_the_command_and_keywords_from_python(nearkin, noise):
    from nearkin.report import write_report

    nearkin("report noise.csv -o command.html")
    write_report(package.read("noise.csv"), "python.html")
    command, python = (Path(f"{n}.html").read_text(encoding="utf-8") for n in ("command", "python"))
    assert "pass --label" in command and "check --label" in command and not KEYWORD.search(command)
    assert "pass `label`" in python and "check `label`" in python and "--label" not in python
