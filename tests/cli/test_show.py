from pathlib import Path

from nearkin.cli.commands import COMMANDS
from nearkin.cli.terminal import flag


def test_plot_draws_the_columns_that_are_named(nearkin, houses):
    nearkin("plot houses.csv --x area --y 2 -o out.png")
    assert Path("out.png").read_bytes().startswith(b"\x89PNG")
    assert '"age"' in nearkin("plot houses.csv --x age --y 2 -o out.png", status=2).err


def test_the_help_lists_every_kind_of_plot(nearkin):
    from nearkin.plots import KINDS

    (kind,) = (option for option in COMMANDS["plot"].own if option.flags == ["--kind"])
    assert set(kind.help.replace(" or", ",").split(", ")) == set(KINDS)
    assert "Choose from" in nearkin("plot t.csv --kind pie -o out.png", status=2).err


def test_the_report_is_named_after_its_data(nearkin, people):
    nearkin("report people.csv --preset book -o out.html")
    assert "people.csv" in Path("out.html").read_text(encoding="utf-8")


def test_serve_stays_on_this_machine_unless_told(nearkin, model, monkeypatch):
    calls = []
    monkeypatch.setattr("nearkin.web.serve", lambda model, **given: calls.append(given))
    nearkin("serve m.nearkin")
    nearkin("serve m.nearkin --port 9 --show-neighbours")
    nearkin("serve m.nearkin --no-show-neighbours")
    usual = {"name": "m.nearkin", "host": "127.0.0.1", "port": 8000, "neighbours": None}
    usual["spell"] = flag
    assert calls == [usual, usual | {"port": 9, "neighbours": True}, usual | {"neighbours": False}]
