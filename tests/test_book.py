import io
import re
import shutil
import zipfile

import numpy as np
import pytest

import nearkin.book as kNN
from nearkin import NearkinError
from nearkin.cli import run

DATING_FILES = ["datingTestSet.txt", "datingTestSet2.txt"]
ANSWER = re.compile(r"the classifier came back with: (\w+), the real answer is: (\w+)")


@pytest.fixture
def book(data_dir):
    return data_dir / "book"


def mistakes(printed):
    answers = ANSWER.findall(printed)
    return sum(answer != truth for answer, truth in answers), len(answers)


def write_bitmap(path, column):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(("0" * column + "1111" + "0" * (28 - column) + "\n") * 32)


def test_the_origin_is_class_b_among_the_four_points():
    group, labels = kNN.createDataSet()
    assert group.tolist() == [[1, 1.1], [1, 1], [0, 0], [0, 0.1]]
    assert labels == ["A", "A", "B", "B"]
    for point in ([0, 0], np.zeros(2), np.zeros((1, 2))):
        answer = kNN.classify0(point, group, labels, 3)
        assert answer == "B" and type(answer) is str


def test_all_k_neighbours_vote_and_the_label_is_a_plain_value():
    rows, labels = [[0], [2], [3]], np.array([1, 2, 2])
    assert [kNN.classify0([0], rows, labels, k) for k in (1, 3)] == [1, 2]
    assert type(kNN.classify0([0], rows, labels, 3)) is int


def test_classify0_sees_rows_and_labels_that_changed_in_place():
    group, labels = kNN.createDataSet()
    assert kNN.classify0([0, 0], group, labels, 3) == "B"
    group[:] = group[::-1].copy()
    assert kNN.classify0([0, 0], group, labels, 3) == "A"
    labels.reverse()
    assert kNN.classify0([0, 0], group, labels, 3) == "B"


@pytest.mark.parametrize(
    ("point", "labels", "k", "cause"),
    [
        ([0, 0], "AABB", 5, "only 4 training rows"),
        ([0, 0], "AABB", 0, "k must be"),
        ([0, 0], "AABB", None, "k must be"),
        ([0, 0, 0], "AABB", 3, "one row of 2 numbers"),
        (["a", 0], "AABB", 3, "only numbers"),
        ([0, 0], "AAB", 3, "4 rows but 3 labels"),
    ],
)
def test_classify0_names_what_is_wrong(point, labels, k, cause):
    with pytest.raises(NearkinError, match=cause):
        kNN.classify0(point, kNN.createDataSet()[0], list(labels), k)


def test_a_constant_column_scales_to_zero():
    scaled, ranges, minima = kNN.autoNorm([[1, 5], [3, 5], [2, 5]])
    assert scaled.tolist() == [[0, 0], [1, 0], [0.5, 0]]
    assert (ranges.tolist(), minima.tolist()) == ([2, 0], [1, 5])


def test_the_dating_files_give_the_same_rows_with_int_or_text_labels(book):
    (rows, words), (same, codes) = (kNN.file2matrix(book / name) for name in DATING_FILES)
    assert rows.shape == (1000, 3) and (rows == same).all()
    assert codes[:3] == [3, 2, 1] and type(codes[0]) is int
    assert words[:3] == ["largeDoses", "smallDoses", "didntLike"] and type(words[0]) is str


def test_the_dating_ranges_and_minima_are_the_books(book):
    scaled, ranges, minima = kNN.autoNorm(kNN.file2matrix(book / "datingTestSet2.txt")[0])
    assert ranges == pytest.approx([91273, 20.919349, 1.694361])
    assert minima == pytest.approx([0, 0, 0.001156])
    assert scaled[0] == pytest.approx([0.44832535, 0.39805139, 0.56233353])


@pytest.mark.parametrize("name", DATING_FILES)
@pytest.mark.parametrize(
    ("share", "errors", "rate"), [(0.1, (5, 100), "0.050000"), (0.5, (34, 500), "0.068000")]
)
def test_the_dating_test_gives_the_right_errors(book, capsys, name, share, errors, rate):
    kNN.datingClassTest(book / name, share)
    printed = capsys.readouterr().out
    assert mistakes(printed) == errors
    assert printed.endswith(f"the total error rate is: {rate}\n")


@pytest.mark.parametrize(
    ("scaled", "k", "errors"), [(True, 3, 5), (False, 3, 24), (True, 1, 8)], ids=str
)
def test_a_readers_own_loop_over_classify0_gives_the_right_errors(book, scaled, k, errors):
    rows, labels = kNN.file2matrix(book / "datingTestSet2.txt")
    rows = kNN.autoNorm(rows)[0] if scaled else rows
    answers = [kNN.classify0(row, rows[100:], labels[100:], k) for row in rows[:100]]
    assert sum(map(int.__ne__, answers, labels)) == errors


def test_scaling_on_the_test_rows_too_turns_34_errors_of_500_into_33(book):
    rows, labels = kNN.file2matrix(book / "datingTestSet2.txt")
    rows = kNN.autoNorm(rows)[0]
    answers = [kNN.classify0(row, rows[500:], labels[500:], 3) for row in rows[:500]]
    assert sum(map(int.__ne__, answers, labels)) == 33


@pytest.mark.parametrize("name", DATING_FILES)
def test_the_books_person_is_liked_in_small_doses(book, monkeypatch, capsys, name):
    monkeypatch.setattr("sys.stdin", io.StringIO("ten\n\n10\n10000\n0.5\n"))
    kNN.classifyPerson(book / name)
    printed = capsys.readouterr().out
    assert printed.index("games") < printed.index("miles") < printed.index("ice cream")
    assert printed.count("Please type a number") == 2
    assert printed.endswith("You will probably like this person: in small doses\n")


def test_a_bitmap_becomes_one_row_of_its_own_bits(tmp_path):
    write_bitmap(tmp_path / "1_0.txt", 3)
    row = kNN.img2vector(tmp_path / "1_0.txt")
    assert row.shape == (1, 1024)
    assert row[0].tolist() == [
        int(bit) for bit in "".join((tmp_path / "1_0.txt").read_text().split())
    ]


@pytest.mark.parametrize("under", [".", "digits"])
def test_test_digits_come_from_the_test_folder(tmp_path, monkeypatch, capsys, under):
    monkeypatch.chdir(tmp_path)
    for n in range(3):
        write_bitmap(tmp_path / under / "trainingDigits" / f"1_{n}.txt", n)
        write_bitmap(tmp_path / under / "trainingDigits" / f"7_{n}.txt", 20 + n)
    (tmp_path / under / "trainingDigits" / ".DS_Store").write_bytes(b"\0\1")
    write_bitmap(tmp_path / under / "testDigits" / "1_0.txt", 21)
    kNN.handwritingClassTest()
    assert ANSWER.findall(capsys.readouterr().out) == [("7", "1")]


@pytest.mark.parametrize("unzipped", [True, False])
def test_raw_pixels_misread_10_of_946_digits(book, tmp_path, monkeypatch, capsys, unzipped):
    monkeypatch.chdir(tmp_path)
    if unzipped:
        with zipfile.ZipFile(book / "digits.zip") as archive:
            archive.extractall()
    else:
        shutil.copyfile(book / "digits.zip", "digits.zip")
    kNN.handwritingClassTest()
    printed = capsys.readouterr().out
    assert mistakes(printed) == (10, 946)
    assert "the total number of errors is: 10\n" in printed
    assert printed.endswith("the total error rate is: 0.010571\n")


@pytest.mark.parametrize("name", DATING_FILES)
@pytest.mark.parametrize(
    ("options", "errors"),
    [
        ("--holdout 0.1", "5 errors of 100"),
        ("--holdout 0.1 --scale none", "24 errors of 100"),
        ("--holdout 0.5", "34 errors of 500"),
    ],
)
def test_the_command_gives_the_dating_figures(book, capsys, name, options, errors):
    words = ["evaluate", str(book / name), "--preset", "book", "--no-shuffle", *options.split()]
    assert run(words) == 0
    assert f"\n{errors}:" in capsys.readouterr().out


def test_the_command_gives_the_digit_figure(book, capsys):
    training, test = (str(book / "digits.zip" / name) for name in ("trainingDigits", "testDigits"))
    assert run(["evaluate", training, "--test", test, "--preset", "book"]) == 0
    assert "\n10 errors of 946:" in capsys.readouterr().out
