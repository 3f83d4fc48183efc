"""Runs the examples of each page, in order, in an empty folder.

In a `console` block, a line that starts with `$` and runs nearkin is run; the rest is what the
reader sees. A `python` block is run whole. Blocks in any other language are not run.
"""

import doctest
import io
import os
import re
import runpy
import shlex
import shutil
import subprocess
import sys
import zipfile
from collections import Counter
from pathlib import Path
from urllib.parse import unquote

import pytest

from nearkin.cli import run
from nearkin.cli.parser import parse

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
BLOCK = re.compile(r"^( *)```(console|python)\n(.*?)^\1```", re.M | re.S)
BOOK_FILES = re.compile(r"datingTestSet|digits\.zip|trainingDigits|testDigits|ClassTest\(")
# What a reader types after a prompt of `ask`, or of the book's classifyPerson.
TYPED = re.compile(r"^(?:\S.*\(.*\)|Picture):(?: (.*))?$", re.M)
PERSON = "10\n10000\n0.5\n"
# These pages fix every setting, so what they show must also be what is printed.
EXACT = ("textbook.md", "textbook.zh.md")


def examples(text):
    """(language, code, the output shown) for each example."""
    for indent, language, body in BLOCK.findall(text):
        body = re.sub(f"^{indent}", "", body, flags=re.M)
        if language == "console":
            for step in re.split(r"^\$ ", body.replace("\\\n", " "), flags=re.M)[1:]:
                line, _, shown = step.partition("\n")
                if re.search(r"(^|\| *)nearkin ", line):
                    yield language, line, shown
        elif body.startswith(">>>"):
            for step in doctest.DocTestParser().get_examples(body):
                yield "prompt", step.source, step.want
        else:
            yield language, body, ""


def run_command(line, shown, monkeypatch):
    words = shlex.split(line, comments=True)
    if words[0] != "nearkin" or {"|", ">", "<", "2>", "&&"} & set(words):
        if os.name != "posix":
            pytest.skip("this page uses a POSIX shell")
        define = f'nearkin() {{ {shlex.quote(sys.executable)} -m nearkin "$@"; }}\n'
        return subprocess.run(["sh", "-c", define + line], stdin=subprocess.DEVNULL).returncode
    if words[1] == "serve":  # It would never end, so only its arguments are checked.
        return 0 if parse(words[1:]) else 1
    typed = TYPED.findall(shown.partition("Prediction")[0])
    monkeypatch.setattr("sys.stdin", io.StringIO("".join(f"{text}\n" for text in typed)))
    return run(words[1:])


def fetch_book_files(book):
    for name in ("datingTestSet.txt", "datingTestSet2.txt", "digits.zip"):
        shutil.copyfile(book / name, name)
    with zipfile.ZipFile("digits.zip") as archive:
        archive.extractall()


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_the_examples_of_a_page_work(page, tmp_path, monkeypatch, capfd, request):
    steps = list(examples(page.read_text(encoding="utf-8")))
    needs_book = any(BOOK_FILES.search(code) for _, code, _ in steps)
    book = request.getfixturevalue("data_dir") / "book" if needs_book else None
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("COLUMNS", "100")
    if book:
        fetch_book_files(book)
    names = {"__name__": "__main__"}
    for language, code, shown in steps:
        status = 0
        if language == "console":
            status = run_command(code, shown, monkeypatch)
        else:
            monkeypatch.setattr("sys.stdin", io.StringIO(PERSON))
            exec(compile(code, page.name, "single" if language == "prompt" else "exec"), names)
        printed = "\n".join(capfd.readouterr())
        assert status == (2 if re.search("^Error:", shown, re.M) else 0), f"{code}\n{printed}"
        if page.name in EXACT:
            for line in shown.splitlines():
                if line.strip() != "..." and not re.search(r"\? [\d.]+$", line):
                    assert line.strip() in printed, f"{code}\n{printed}"


def test_only_nearkin_lines_and_python_blocks_count_as_examples():
    text = "```console\n$ ls\n$ nearkin demo\nok\n```\n```sh\nnearkin x\n```\n```python\na = 1\n```"
    assert list(examples(text)) == [("console", "nearkin demo", "ok\n"), ("python", "a = 1\n", "")]


def prose(page):
    return re.sub(r"^ *```.*?^ *```", "", page.read_text(encoding="utf-8"), flags=re.M | re.S)


def anchors(text):
    """The anchor that GitHub gives each heading. A repeated one is numbered."""
    seen = Counter()
    for heading in re.findall(r"^#+ +(.*)", text, re.M):
        slug = re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-")
        yield f"{slug}-{seen[slug]}" if seen[slug] else slug
        seen[slug] += 1


def broken_links(page):
    for link in re.findall(r"\]\(([^)\s]+)", re.sub(r"`[^`\n]*`", "", prose(page))):
        if re.match("[a-z]+:", link):
            continue
        name, _, anchor = unquote(link).partition("#")
        target = page.parent / name if name else page
        if not target.exists() or (anchor and anchor not in anchors(prose(target))):
            yield link


@pytest.mark.parametrize("page", sorted({*PAGES, *ROOT.glob("*.md")}), ids=lambda page: page.name)
def test_every_link_leads_to_a_file_and_a_heading(page):
    assert list(broken_links(page)) == []


def test_a_missing_file_or_heading_counts_as_a_broken_link(tmp_path):
    page = tmp_path / "a.md"
    links = "[a](#the-k-in-knn) [b](a.md#安装) [c](#code) [d](b.md) [e](https://example.org)"
    page.write_text(f"# The `k`, in kNN\n## 安装\n```\n# code\n```\n{links}", encoding="utf-8")
    assert list(broken_links(page)) == ["#code", "b.md"]


def test_the_command_reference_is_current():
    script = runpy.run_path(str(ROOT / "docs" / "make_commands.py"))
    written = script["PAGE"].read_text(encoding="utf-8")
    assert written == script["page"](), "Run: python docs/make_commands.py"


def test_the_chinese_textbook_page_has_the_same_examples_as_the_english():
    english, chinese = (examples((ROOT / "docs" / n).read_text(encoding="utf-8")) for n in EXACT)
    assert list(english) == list(chinese)
