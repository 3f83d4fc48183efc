import os
import signal
import subprocess
import sys
from pathlib import Path

import pytest

from nearkin import __version__
from nearkin.cli.commands import COMMANDS
from nearkin.cli.options import class_weight
from nearkin.cli.parser import parse

posix = pytest.mark.skipif(os.name != "posix", reason="sends POSIX signals")


def test_the_overview_lists_every_command(nearkin):
    for line in ("", "--help"):
        assert all(f"\n  {name} " in nearkin(line).out for name in COMMANDS)
    assert nearkin("--version").out == f"nearkin {__version__}\n"


@pytest.mark.parametrize("command", COMMANDS.values(), ids=COMMANDS)
def test_help_names_every_option_and_gives_an_example_that_parses(nearkin, command):
    printed = nearkin(f"{command.name} --help").out
    options = [*command.own, *(option for group in command.shared for option in group.options)]
    assert all(flag in printed for option in options for flag in option.flags)
    assert parse(command.example.split())[0] is command


def test_help_imports_no_heavy_library():
    code = "import sys, nearkin.cli; nearkin.cli.run(['fit', '-h']); print(*sys.modules)"
    loaded = subprocess.check_output([sys.executable, "-c", code], text=True).split()
    assert "argparse" in loaded
    assert not {"numpy", "numba", "polars", "rich"} & set(loaded)


@pytest.mark.parametrize(
    ("line", "cause"),
    [
        ("evalute people.csv", "Did you mean evaluate?"),
        ("evaluate people.csv --lable x", "Did you mean --label?"),
        ("evaluate", "needs DATA"),
        ("fit people.csv", "needs -o"),
        ("evaluate people.csv new.csv", "one argument too many"),
        ("evaluate people.csv -k many", "-k takes a whole number"),
        ("evaluate people.csv -k 500", "k is 500"),
        ("evaluate people.csv --holdout 10", "between 0 and 1"),
        ("evaluate people.csv --holdout 0.2 --folds 3", "Choose one"),
        ("evaluate people.csv --metric taxi", "Choose from"),
        ("evaluate people.csv --metric cosine --p 3", "minkowski"),
        ("evaluate people.csv --class-weight yes", "--class-weight takes"),
        ("evaluate people.csv --class-weight maybe=2", "not a class"),
        ("evaluate people.csv --threads 0", "--threads takes"),
        ("evaluate people.csv --label age", '"age"'),
        ("evaluate absent.csv", "absent.csv"),
        ("evaluate empty.csv", "empty.csv"),
        ("evaluate short.csv", "short.csv, line 3"),
        ("evaluate *.tsv", "No file matches"),
        ("evaluate *.csv", "one is wanted"),
        ("evaluate m.nearkin", "is a model"),
        ("evaluate - --test -", "only once"),
        ("inspect m.nearkin --label 2", "is a model"),
        ("predict people.csv new.csv", "not a nearkin model"),
        ("predict m.nearkin short.csv", "short.csv"),
        ("predict m.nearkin new.csv --coverage 90", "between 0 and 1"),
        ("ask absent.nearkin", "absent.nearkin"),
        ("demo iris", "dating"),
        ("serve m.nearkin --port 70000", "0 to 65535"),
    ],
)
def test_a_mistake_exits_2_with_one_plain_message(nearkin, model, write, line, cause):
    write("empty.csv", "")
    write("short.csv", "a,b,c\n1,2,x\n3,y\n5,6,x\n")
    result = nearkin(line, status=2)
    assert result.out == ""
    assert result.err.count("Error: ") == 1
    assert cause in result.err.partition("Error: ")[2]


@pytest.mark.parametrize(
    "line",
    [
        "fit people.csv -o people.csv",
        "fit peo*.csv -o ./people.csv",
        "evaluate people.csv --predictions people.csv",
        "evaluate new.csv --test people.csv --predictions people.csv",
        "predict m.nearkin new.csv people.csv -o people.csv",
        "predict model.csv new.csv -o model.csv",
        "report people.csv -o people.csv",
    ],
)
def test_no_command_overwrites_its_input(nearkin, model, line):
    Path("m.nearkin").with_name("model.csv").write_bytes(Path("m.nearkin").read_bytes())
    before = {path: path.read_bytes() for path in Path().iterdir()}
    assert "would overwrite" in nearkin(line, status=2).err
    assert {path: path.read_bytes() for path in Path().iterdir()} == before


@pytest.mark.parametrize(
    "line",
    ["fit a -o a/one.png", "plot a -o a/one.png", "predict d.nearkin a -o a/labels.csv"],
)
def test_no_command_overwrites_a_file_of_its_input_folder(nearkin, digit_model, write, line):
    write("a/labels.csv", "file,label\none.png,0\n")
    assert "would overwrite" in nearkin(line, status=2).err


@pytest.mark.parametrize(
    "line",
    [
        "fit absent.csv -o nowhere/out.nearkin",
        "evaluate absent.csv --predictions nowhere/out.csv",
        "evaluate absent.csv --predictions out.docx",
        "predict absent.nearkin absent.csv -o nowhere/out.csv",
        "plot absent.csv -o out.docx",
        "report absent.csv -o nowhere/out.html",
        "demo --save nowhere/out.nearkin",
    ],
)
def test_a_bad_output_is_refused_before_anything_is_read(nearkin, line):
    result = nearkin(line, status=2)
    assert line.split()[-1].split("/")[-1] in result.err and result.out == ""
    assert list(Path().iterdir()) == []


def test_class_weights_may_name_classes_with_signs_in_them():
    assert class_weight("<=50K=1, >50K=2.5") == {"<=50K": 1, ">50K": 2.5}
    assert class_weight("Paris, TX=3,1=2") == {"Paris, TX": 3, "1": 2}


def test_users_text_is_neither_markup_nor_control_codes(nearkin, write):
    labels = ["[bold]a[/x]", "b\x1b[2J\x07"]
    write("t.csv", "x\x1b[31m,label\n" + "".join(f"{n % 7},{labels[n % 2]}\n" for n in range(20)))
    printed = ""
    for line in ("inspect {}", "evaluate {} -k 1", "fit {} -k 1 -o m", "ask m", "predict m {}"):
        result = nearkin(line.format("t.csv --encoding utf-8"), typed="\x1b[0m\n1\n")
        printed += result.out + result.err
    assert "[bold]a[/x]" in printed and "\\x1b" in printed
    assert not {"\x1b", "\x07"} & set(printed)


def test_output_survives_a_console_that_is_not_utf8(process, write):
    write("t.csv", "身高,标签\n" + "".join(f"{n % 7},{'好坏'[n % 2]}\n" for n in range(20)))
    with process("inspect t.csv", {"PYTHONIOENCODING": "ascii"}) as child:
        out, err = child.communicate()
    assert (child.returncode, err) == (0, b"")
    assert b"\\u8eab\\u9ad8" in out


def test_a_closed_pipe_ends_quietly(process, model, write):
    write("many.csv", "height,team\n" + "170,red\n" * 50_000)
    with process("predict m.nearkin many.csv", {"PYTHONUNBUFFERED": "1"}) as child:
        assert child.stdout.readline().startswith(b"prediction")
        child.stdout.close()
        err = child.stderr.read()
    assert child.returncode == 141
    assert b"Error" not in err and b"Exception" not in err


@posix
@pytest.mark.parametrize("name", ["SIGINT", "SIGTERM"])
def test_a_signal_ends_quietly(process, model, name):
    with process("ask m.nearkin") as child:
        child.stderr.readline()
        child.send_signal(getattr(signal, name))
        child.wait(timeout=60)
        err = child.stderr.read()
    assert child.returncode == 128 + getattr(signal, name)
    assert b"Traceback" not in err


def test_predict_opens_the_model_before_it_imports_numba():
    modules = "sys, nearkin.cli.commands.predict, nearkin.cli.answers"
    code = f"import {modules}; print('numba' in sys.modules)"
    assert subprocess.check_output([sys.executable, "-c", code]).strip() == b"False"
