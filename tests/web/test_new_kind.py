"""A kind of column that the front ends have never heard of is an ordered value, typed as text."""

import re

import numpy as np
import pytest
from showcase import FIXED

from nearkin import plots
from nearkin.cli.contents import contents
from nearkin.data import Column, Dataset, Schema
from nearkin.model.model import Model
from nearkin.report import write_report
from nearkin.tables.kinds import NUMBER


class Duration(type(NUMBER)):
    name = "duration"

    def value(self, column, cell):
        return f"{int(cell) // 60}m{int(cell) % 60:02}s"


@pytest.fixture
def data():
    seconds = np.arange(60.0, 660.0, 10.0)
    schema = Schema((Column("lap", Duration()), Column("age", NUMBER)), "pace")
    return Dataset(
        schema, np.column_stack([seconds, seconds % 7]), np.where(seconds < 300, "fast", "slow")
    )


def test_inspect_plots_and_the_report_show_its_own_values(data, tmp_path):
    assert re.search("lap +duration +0 +1m00s to 10m50s", "\n".join(contents(data)))
    ticks = plots.scatter(data, "lap", "age").axes[0].get_xticklabels()
    assert ticks and all(re.fullmatch(r"-?\d+m\d\ds", tick.get_text()) for tick in ticks)
    write_report(data, tmp_path / "report.html", options=FIXED)
    page = (tmp_path / "report.html").read_text(encoding="utf-8")
    assert re.search(r"<td>duration</td>\s*<td><span[^>]*>1m\d\ds to 10m\d\ds", page)


def test_the_form_and_the_api_take_it_as_text(data, connect):
    client = connect(Model.fit(data, FIXED))
    page = client.get("/").text
    assert re.findall(r'inputmode="(\w+)"', page) == ["text", "decimal"]
    assert re.search(r"usually 1m\d\ds to 10m\d\ds", page)
    body = client.get("/openapi.json").json()["paths"]["/predict"]["post"]["requestBody"]
    row = body["content"]["application/json"]["schema"]["properties"]["rows"]["items"]
    assert "string" in row["properties"]["lap"]["type"]
