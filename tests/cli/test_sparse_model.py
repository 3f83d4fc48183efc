import pytest
from scipy import sparse

from nearkin import KNNClassifier


@pytest.fixture(autouse=True)
def saved(in_an_empty_folder, write):
    KNNClassifier(1).fit(sparse.eye(4), list("aabb")).save("model.nearkin")
    write("new.csv", "1,0,0,0\n")


@pytest.mark.parametrize(
    "line", ["predict {} new.csv", "add {} new.csv", "ask {}", "serve {} --port 0"]
)
def test_a_command_that_needs_a_table_points_to_python(nearkin, line):
    assert "nearkin.load" in nearkin(line.format("model.nearkin"), status=2).err


def test_it_can_be_inspected_and_lose_rows(nearkin):
    nearkin("remove model.nearkin 1")
    assert "3 rows, 4 features" in nearkin("inspect model.nearkin").out
